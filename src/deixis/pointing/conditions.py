"""How well each thing fits a phrase's logic: its relations, its ranking, and what it rules out."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageStat
from scipy.special import softmax

from deixis.attributes.colours import COLOURS
from deixis.geometry import Box, Floats, sigmoid
from deixis.language import lexicon
from deixis.language.pointing import as_thing, query_for, relation_in
from deixis.language.tree import Condition, Description, Not, Place, Referent, Related
from deixis.perception import Detections, Perception
from deixis.pointing import relations
from deixis.pointing.candidates import PRESENT, Candidates, find_candidates

_NOT_THINGS = ("me", "you", "us", "camera")
_MOST_INSPECTED = 8  # candidates whose crops are embedded
_RULED_OUT = 0.002  # the factor for one that plainly is what the phrase says it is not
_OTHER_COLOUR = 0.3  # and for one whose colour is not that named, which light and words both blur
_A_TINGE = 0.005  # a colour's least probability, for a thing to be called by it
_SHARPNESS = 150  # turns a difference of the encoder's cosines into log-odds


@dataclass(frozen=True)
class Surroundings:
    seen: Perception
    regions: Detections
    facing: float
    """The probability that the speaker faces the camera."""

    def fit(self, candidates: Candidates, referent: Referent) -> Floats:
        """(candidates,) factors from 0 to 1. A condition about an unseen thing is passed over."""
        boxes, fit = candidates.boxes, np.ones(len(candidates.boxes))
        size, ranking = self.seen.picture.size, referent.ranking

        def rivals() -> Floats:
            """All that are at least half as likely as the best are surely of the kind."""
            return np.asarray(
                np.clip(3 * candidates.scores / candidates.scores.max() - 0.5, 0, 1) * fit / fit.max()
            )

        if (colour := _colour_of(referent.description)) and (rivals() > 0.5).sum() > 1:
            # The detector scores cups of any colour much alike.
            fit *= self._has_colour(colour, referent.description, candidates).clip(min=_OTHER_COLOUR)
        for condition in referent.conditions:
            if (holds := self._holds(condition, referent, candidates, rivals())) is not None:
                fit *= holds
        counted = ranking and ranking.order in (
            lexicon.EXTREMES[place.side] for place in referent.description.places
        )
        for place in referent.description.places:
            fit *= relations.fit_place(
                place, boxes, rivals(), size, self.facing, ranking.rank if ranking and counted else 1
            )
        if ranking and not counted:
            lightness = partial(_lightness, self.seen.picture)
            fit *= relations.fit_comparative(
                ranking.order, ranking.rank, boxes, rivals(), size, self.facing, lightness, None
            )
        return fit

    def _holds(
        self, condition: Condition, subject: Referent, candidates: Candidates, rivals: Floats
    ) -> Floats | None:
        match condition:
            case Not(inner):
                holds = self._holds(inner, subject, candidates, rivals)
                return None if holds is None else np.maximum(1 - holds / max(holds.max(), 0.5), _RULED_OUT)
            case Related(side, _, own_side=True):
                place = Place(side, lexicon.SPEAKER)
                return relations.fit_place(
                    place, candidates.boxes, rivals, self.seen.picture.size, self.facing
                )
            case Related():
                return self._related(condition, candidates.boxes, rivals)
            case Description(modifiers=(modifier,), noun=None) if related := relation_in(modifier):
                return self._related(related, candidates.boxes, rivals)
            case Description():
                return self._looks_so(condition, subject.description, candidates)
            case Referent() if condition.is_plain and not condition.description.places:
                return self._looks_so(condition.description, subject.description, candidates)
            case Referent():  # "not the largest", "not on the left"
                return self.fit(candidates, as_thing(condition))
        return None

    def _related(self, related: Related, boxes: Floats, rivals: Floats) -> Floats | None:
        found = [self._landmarks(each) for each in related.landmarks]
        if related.relation == "between":
            ends = [box for one in found if one for box in one.boxes[: 3 - len(found)]]
            return relations.fit_between(boxes, *ends) if len(ends) == 2 else None
        if related.relation in lexicon.DEGREES:
            kind, lightness = lexicon.DEGREES[related.relation], partial(_lightness, self.seen.picture)
            anchor = found[0].boxes[0] if found[0] else None
            return relations.fit_comparative(
                kind, 1, boxes, rivals, self.seen.picture.size, self.facing, lightness, anchor
            )
        if found[0] is None:
            return None
        return relations.fit_relation(related.relation, boxes, found[0].boxes, found[0].scores, self.facing)

    def _landmarks(self, referent: Referent) -> Candidates | None:
        referent = as_thing(referent)
        if referent.description.noun in _NOT_THINGS or query_for(referent.description) is None:
            return None
        found = find_candidates(self.seen, self.regions, referent)
        if not len(found.boxes):
            return None
        fit = self.fit(found, referent)
        scores = found.scores * fit / fit.max()
        likely = scores >= max(PRESENT, scores.max() / 3)
        return Candidates(found.boxes[likely], scores[likely]) if likely.any() else None

    def _looks_so(self, said: Description, subject: Description, candidates: Candidates) -> Floats:
        """Whether the thing with those words suits each crop better than the thing alone does."""
        noun = subject.noun or "object"
        is_another_thing = said.noun not in (None, noun) and said.noun not in lexicon.ATTRIBUTES
        if said.noun in lexicon.ATTRIBUTES:  # "not orange"
            said = replace(said, noun=None, qualifiers=(*said.qualifiers, said.noun))
        if not is_another_thing and (colour := _colour_of(said)):
            return self._has_colour(colour, subject, candidates)
        texts = [
            query_for(each) or noun
            for each in (said if is_another_thing else replace(said, noun=noun), Description(noun))
        ]
        rows, crops = self._inspected(candidates)
        so, plain = self.seen.embed_texts([f"a photo of {text}." for text in texts])
        holds = np.full(len(candidates.boxes), 0.5)
        holds[rows] = sigmoid(_SHARPNESS * (crops * (so - plain)).sum(1))
        return holds

    def _has_colour(self, colour: str, subject: Description, candidates: Candidates) -> Floats:
        """Beside the likely candidate that has most of it: of a brown cup and a blue, the brown is red."""
        rows, crops = self._inspected(candidates)
        things = [query_for(Description(subject.noun, (each,))) for each in COLOURS]
        texts = self.seen.embed_texts([f"a photo of {thing}." for thing in things])
        shares = softmax(_SHARPNESS * np.einsum("cw,tw->ct", crops, texts), 1)[:, COLOURS.index(colour)]
        holds = np.full(len(candidates.boxes), 0.5)
        holds[rows] = shares / max(shares.max(), _A_TINGE)
        return holds

    def _inspected(self, candidates: Candidates) -> tuple[NDArray[np.intp], Floats]:
        """The likely candidates, and their crops' embeddings."""
        rows = np.argsort(-candidates.scores)[:_MOST_INSPECTED]
        rows = rows[candidates.scores[rows] >= candidates.scores.max() / 4]
        return rows, self.seen.embed_boxes([Box(*box) for box in candidates.boxes[rows].tolist()])


def _colour_of(description: Description) -> str | None:
    """If it names just one."""
    named = {lexicon.COLOUR_WORDS.get(word) for word in description.qualifiers}.intersection(COLOURS)
    return named.pop() if len(named) == 1 else None


def _lightness(picture: Image.Image, boxes: Floats) -> Floats:
    """From 0 to 1, in the middle of each box."""
    middles = (picture.resize((1, 1), Image.Resampling.BOX, Box(*box).grown(0.6)) for box in boxes.tolist())
    return np.array([ImageStat.Stat(middle.convert("L")).mean[0] / 255 for middle in middles])
