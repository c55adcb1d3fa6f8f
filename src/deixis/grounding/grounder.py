"""What it takes to say who is meant."""

from typing import NamedTuple, Protocol

from deixis.geometry import Box
from deixis.language.phrases import Phrase
from deixis.perception import Perception


class Choice(NamedTuple):
    box: Box
    score: float
    """The probability that this person is meant or, where several are, that this one fits."""


class Grounder(Protocol):
    def ground(self, seen: Perception, phrase: Phrase, *, best: bool = False) -> list[Choice]:
        """Those of `seen.people` who are meant, best first; or with `best`, the likeliest alone."""
