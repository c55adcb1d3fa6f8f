"""What a tracker needs of a model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from PIL import Image

from deixis.geometry import Box
from deixis.results import Parts, Pose
from deixis.tracking.appearance import Appearance


@dataclass(frozen=True, eq=False)
class Observation:
    box: Box
    score: float
    """That this is a person or, from `Observer.choose`, that the phrase means them."""
    appearance: Appearance
    pose: Pose
    parts: Callable[[], Parts]


class Observer(Protocol):
    def choose(self, picture: Image.Image, phrase: str) -> tuple[list[Observation], list[Observation]]:
        """Those whom the phrase fits, best first, and everyone else."""

    def search(self, picture: Image.Image, view: Box | None) -> list[Observation]:
        """Everyone in the view, or in the whole picture. This is the costly one."""

    def follow(self, picture: Image.Image, box: Box) -> Observation:
        """Whoever is in about this box, with the box that they really fill. This is the cheap one."""
