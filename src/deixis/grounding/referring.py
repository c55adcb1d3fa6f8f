"""The other way round: from a person to a phrase that singles them out."""

from collections.abc import Iterator, Mapping, Sequence

from deixis.attributes.captions import PLACES, marks_of
from deixis.geometry import Box
from deixis.grounding.grounder import Grounder
from deixis.language.inflection import ordinal
from deixis.language.phrases import parse
from deixis.perception import LIKELY, Perception

_UNMISTAKABLE = 0.75  # the score at which a phrase is taken to single someone out
_SAME_PERSON = 0.5  # IoU
_NOTICED = 0.1  # of the largest person's area


def referring_phrase(
    perception: Perception, grounder: Grounder, box: Box, attributes: Mapping[str, str]
) -> str:
    """Speak as a listener would need: the first phrase that our own grounder takes to mean this person."""
    others = [other for other in perception.people.above(LIKELY) if other.iou(box) < _SAME_PERSON]
    if not others:
        return "the person"
    found: dict[str, float] = {}
    for phrase in candidate_phrases(attributes, box, others):
        match grounder.ground(perception.sparing(), parse(phrase)).choices:
            case [only] if only.box.iou(box) >= _SAME_PERSON:
                if only.score >= _UNMISTAKABLE:
                    return phrase
                found[phrase] = only.score
    return max(found, key=found.__getitem__, default=next(counted_phrases(box, others)))


def candidate_phrases(attributes: Mapping[str, str], box: Box, others: Sequence[Box]) -> Iterator[str]:
    """True things to call a person, the plainest first."""
    across = [other.centre[0] for other in others]
    side = "left" if box.centre[0] < min(across) else "right" if box.centre[0] > max(across) else None
    where = PLACES[side or attributes["position"]]
    marks = marks_of(attributes)
    if side:
        yield f"the person {where}"
    yield from (f"the person {mark}" for mark in marks)
    yield from (f"the person {mark} {where}" for mark in marks[:1])
    yield from counted_phrases(box, others)


def counted_phrases(box: Box, others: Sequence[Box]) -> Iterator[str]:
    """Their place in line from either side; then by size, height and depth, which count everyone."""
    largest = max(each.area for each in (box, *others))
    noticed = [other for other in others if other.area >= _NOTICED * largest]
    for line in (noticed, others) if len(noticed) < len(others) else (others,):
        before = sum(other.centre < box.centre for other in line)
        for rank, side in sorted([(before + 1, "left"), (len(line) - before + 1, "right")]):
            yield f"the {side}most person" if rank == 1 else f"the {ordinal(rank)} person from the {side}"
    ahead = {
        "smallest": sum(other.area < box.area for other in others),
        "highest": sum(other.centre[1] < box.centre[1] for other in others),
        "farthest": sum(other.y2 < box.y2 for other in others),
    }
    for order, count in ahead.items():
        yield f"the {ordinal(count + 1)} {order} person" if count else f"the {order} person"
