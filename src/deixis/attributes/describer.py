"""What the encoder adds to a caption: a top's colour, and a check on glasses."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from deixis.attributes.colours import COLOURS, colour_votes
from deixis.errors import ModelError
from deixis.geometry import Floats
from deixis.language.inflection import in_colour
from deixis.perception.appearance import LOGIT_SCALE

TEXTS = {
    "colours": [f"a photo of a person wearing {in_colour('a top', colour)}." for colour in COLOURS],
    "glasses": [
        f"a photo of a person wearing {what}."
        for what in ("glasses", "sunglasses", "a shirt", "a jacket", "a hat")
    ],
}
"""Training embeds these, so that a caption never waits for the text encoder."""


class Describer:
    """`people` is always one person's (2, width) embeddings."""

    def __init__(self, weights: Mapping[str, ArrayLike]) -> None:
        self._weights = {name: np.asarray(value, np.float32) for name, value in weights.items()}
        if any(len(self._weights.get(name, ())) != len(texts) for name, texts in TEXTS.items()):
            raise ModelError("the stored weights do not fit this release's Describer")

    def colour_cues(self, people: Floats, shades: Floats) -> Floats:
        """(colours, 4): what the pixels and each of the two crops say for each colour."""
        votes = colour_votes(shades)
        return np.column_stack(
            [np.log(votes + 0.02), 3 * votes, *_log_softmax(self._logits(people, "colours"))]
        )

    def top_colour(self, people: Floats, shades: Floats) -> tuple[str, float]:
        """The name that people would give it, and the probability of that."""
        logits = _log_softmax(
            (self.colour_cues(people, shades) * self._weights["colour_weights"]).sum(1)
            + self._weights["colour_biases"]
        )
        return COLOURS[logits.argmax()], float(np.exp(logits.max()))

    def wears_glasses(self, people: Floats) -> bool:
        return bool(np.exp(_log_softmax(self._logits(people, "glasses").mean(0)))[:2].sum() > 0.5)

    def _logits(self, people: Floats, texts: str) -> Floats:
        return np.asarray(LOGIT_SCALE * np.einsum("cw,tw->ct", people, self._weights[texts]))


def _log_softmax(logits: Floats) -> Floats:
    return np.asarray(logits - np.logaddexp.reduce(logits, -1, keepdims=True))
