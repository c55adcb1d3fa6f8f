"""The other way round: from a person to a phrase that singles them out."""

from collections.abc import Mapping

from deixis.attributes.captions import candidate_phrases, counted_phrase
from deixis.geometry import Box
from deixis.grounding.grounder import Grounder
from deixis.language.phrases import parse
from deixis.perception import LIKELY, Perception

_UNMISTAKABLE = 0.75  # the score at which a phrase is taken to single someone out
_SAME_PERSON = 0.5  # IoU


def referring_phrase(seen: Perception, grounder: Grounder, box: Box, attributes: Mapping[str, str]) -> str:
    """Speak as a listener would need: the first phrase that our own grounder takes to mean this person."""
    others = [other for other in seen.people.above(LIKELY) if other.iou(box) < _SAME_PERSON]
    if not others:
        return "the person"
    for phrase in candidate_phrases(attributes, box, others):
        match grounder.ground(seen, parse(phrase)):
            case [only] if only.box.iou(box) >= _SAME_PERSON and only.score >= _UNMISTAKABLE:
                return phrase
    return counted_phrase(box, others)
