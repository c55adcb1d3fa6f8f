"""What it takes to say who is meant."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from deixis.geometry import Box, Floats
from deixis.language.phrases import Phrase
from deixis.perception import People, Perception
from deixis.results import Reason


class Choice(NamedTuple):
    box: Box
    score: float
    """The probability that this person is meant or, where several are, that this one fits."""

    @classmethod
    def each_of(cls, people: People) -> list["Choice"]:
        return [cls(*each) for each in people.items()]


class Grounding(NamedTuple):
    choices: list[Choice]
    """Best first."""
    reason: Reason = "nobody_fits"
    """Why, if there are none."""
    understood: str | None = None
    """What was evaluated, if not the grammar's tree as it is."""

    def scores_of(self, people: People) -> Floats:
        """(people,): 0 for those who are not chosen."""
        scores = dict(self.choices)
        return np.array([scores.get(box, 0.0) for box in people])


class Grounder(Protocol):
    def ground(self, perception: Perception, phrase: Phrase, *, best: bool = False) -> Grounding:
        """Those of `seen.people` who are meant; or with `best`, the likeliest alone."""


@runtime_checkable
class KnowsThings(Protocol):
    """A grounder that can tell from the words alone how it reads them, and whether they name a thing."""

    def names_a_thing(self, phrase: Phrase, embed: Callable[[Sequence[str]], Floats]) -> bool: ...

    def understood(self, phrase: Phrase, embed: Callable[[Sequence[str]], Floats]) -> str: ...
