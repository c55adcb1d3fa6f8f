"""What a tracker needs of a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from PIL import Image

from deixis.geometry import Box
from deixis.perception import Appearance, Body
from deixis.results import Details, Match

Reading = Callable[[], str | None]
"""The number on someone's shirt, if one can be read. That is costly, so it is done only when called."""


@dataclass(frozen=True, eq=False)
class Observation:
    box: Box
    score: float
    """That this is a person."""
    appearance: Appearance
    body: Body
    outline: Box
    """Around the pixels that the body model gives them."""
    number: Reading | None = None


class Search(NamedTuple):
    people: Sequence[Observation]
    fits: Callable[[str], Sequence[float]]
    """Each one's score for a phrase; 0 for those whom it does not mean."""


class Observer(Protocol):
    def search(self, picture: Image.Image, view: Box | None) -> Search:
        """Everyone in the view, or in the whole picture. This is the costly one."""

    def follow(self, picture: Image.Image, boxes: Sequence[Box]) -> Sequence[Observation]:
        """Whoever is in about each box. This is the cheap one."""

    def outlined(self, picture: Image.Image, match: Match, body: Body, details: Details) -> Match:
        """With the parts and things that are asked for."""
