"""Things by their names, and the world in which a phrase about one is evaluated."""

from dataclasses import replace

import numpy as np

from deixis.attributes.colours import COLOURS
from deixis.geometry import Floats, nms, sigmoid
from deixis.grounding.arrangement import Arrangement
from deixis.grounding.evaluate import Belief
from deixis.language import lexicon
from deixis.language.pointing import query_for
from deixis.language.tree import Description, Referent, Writing
from deixis.perception import Candidates, Detections, Perception

PRESENT = 0.04
"""The probability below which a thing is taken not to be there."""

_MOST_THINGS = 60
_MOST_INSPECTED = 8  # things whose crops are embedded
_OTHER_COLOUR = 0.3  # the factor for one whose colour is not that named, which light and words both blur
_A_TINGE = 0.005  # a colour's least probability, for a thing to be called by it
_SHARPNESS = 150  # turns a difference of the encoder's cosines into log-odds


def named_rows(
    perception: Perception, regions: Detections, description: Description, overlap: float
) -> tuple[list[int], Floats]:
    """The regions that the words could name, likeliest first, with their log-odds. None overlap by more."""
    log_odds = perception.log_odds_of(query_for(description), regions)
    if description.noun and (description.qualifiers or description.modifiers):
        # The detector can fix on one word: "red" must not make a red chair into a cup.
        compound = tuple(word for word in description.qualifiers if word not in lexicon.ATTRIBUTES)
        noun = perception.log_odds_of(query_for(Description(description.noun, compound)), regions)
        log_odds = (log_odds + np.minimum(log_odds, noun)) / 2
    rows = np.flatnonzero((regions.boxes[:, 2:] - regions.boxes[:, :2] >= 2).all(1))
    rows = rows[np.argsort(-log_odds[rows])[: 5 * _MOST_THINGS]]
    rows = rows[nms(regions.boxes[rows], log_odds[rows], overlap)[:_MOST_THINGS]]
    return rows.tolist(), log_odds[rows]


def named_things(
    perception: Perception, regions: Detections, description: Description, overlap: float
) -> Candidates:
    rows, log_odds = named_rows(perception, regions, description, overlap)
    return Candidates(regions.boxes[rows].astype(float), sigmoid(log_odds))


class ThingWorld:
    """Its rows are what the detector took for `subject`. The encoder judges whatever else is asked."""

    def __init__(
        self, perception: Perception, regions: Detections, subject: Description, things: Candidates
    ) -> None:
        self._perception, self._regions, self._subject = perception, regions, subject
        self._scores = things.scores
        # All that are about half as likely as the best are surely of the kind.
        among = (1.5 * things.scores / things.scores.max()).clip(max=1)
        self.rows = Arrangement(things.rescored(among), perception.picture.size)

    @classmethod
    def of(cls, perception: Perception, regions: Detections, landmark: Referent) -> "ThingWorld":
        things = named_things(perception, regions, landmark.description, 0.3)
        if not len(things):  # which only a picture of a few pixels has
            things = Candidates(np.array([perception.view], float), np.full(1, 1e-9))
        return cls(perception, regions, landmark.description, things.above(things.scores.max() / 3))

    def of_thing(self, landmark: Referent) -> "ThingWorld":
        return self.of(self._perception, self._regions, landmark)

    def judge(self, description: Description, *, everyone: bool) -> Belief:
        holds: Floats = np.ones(len(self._scores))
        if description != self._subject and not description.is_bare:
            holds = self._looks_so(description)
        elif (colour := _colour_of(description)) and (self.rows.certainty > 0.5).sum() > 1:
            holds = self._has_colour(colour).clip(min=_OTHER_COLOUR)  # the detector scores all colours alike
        weights = self._scores * (holds + 1e-6)
        return Belief(self.rows.presence * holds, weights / weights.sum(), float(weights.max()))

    def reads(self, writing: Writing) -> tuple[Floats, Floats]:
        """Things are not read."""
        return np.zeros(len(self._scores)), np.zeros(len(self._scores))

    def _looks_so(self, said: Description) -> Floats:
        """Whether the thing with those words suits each crop better than the thing alone does."""
        noun = self._subject.noun or "object"
        if said.noun in lexicon.ATTRIBUTES:  # "not orange"
            said = replace(said, noun=None, qualifiers=(*said.qualifiers, said.noun))
        if said.noun in (None, noun) and not said.modifiers and (colour := _colour_of(said)):
            return self._has_colour(colour)
        rows, logits = self._logits([replace(said, noun=said.noun or noun), Description(noun)])
        holds = np.full(len(self._scores), 0.5)
        holds[rows] = sigmoid(logits[:, 0] - logits[:, 1])
        return holds

    def _has_colour(self, colour: str) -> Floats:
        """Beside the likely thing that has most of it: of a brown cup and a blue, the brown is red."""
        rows, logits = self._logits([Description(self._subject.noun, (each,)) for each in COLOURS])
        shares = np.exp(logits[:, COLOURS.index(colour)] - np.logaddexp.reduce(logits, 1))
        holds = np.full(len(self._scores), 0.5)
        holds[rows] = shares / max(shares.max(), _A_TINGE)
        return holds

    def _logits(self, descriptions: list[Description]) -> tuple[list[int], Floats]:
        """The likely rows, and the encoder's (rows, descriptions) logits for them."""
        order = np.argsort(-self._scores)[:_MOST_INSPECTED]
        rows = order[self._scores[order] >= self._scores.max() / 4].tolist()
        crops = self._perception.embed_boxes(self.rows.table[rows].boxes)
        texts = self._perception.embed_texts([f"a photo of {query_for(each)}." for each in descriptions])
        return rows, _SHARPNESS * np.einsum("cw,tw->ct", crops, texts)


def _colour_of(description: Description) -> str | None:
    """If it names just one."""
    named = {lexicon.COLOUR_WORDS.get(word) for word in description.qualifiers}.intersection(COLOURS)
    return named.pop() if len(named) == 1 else None
