"""What a tracker needs of a model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from PIL import Image

from deixis.geometry import Box
from deixis.results import Parts, Pose
from deixis.tracking.looks import Look


@dataclass(frozen=True, eq=False)
class Sighting:
    box: Box
    chance: float
    """That this is a person or, from `Eyes.choose`, that the phrase means them."""
    look: Look
    pose: Pose
    parts: Callable[[], Parts]


class Eyes(Protocol):
    def choose(self, picture: Image.Image, phrase: str) -> tuple[list[Sighting], list[Sighting]]:
        """Those whom the phrase fits, best first, and everyone else."""

    def search(self, picture: Image.Image, view: Box | None) -> list[Sighting]:
        """Everyone in the view, or in the whole picture. This is the costly one."""

    def follow(self, picture: Image.Image, box: Box) -> Sighting:
        """Whoever is in about this box, with the box that they really fill. This is the cheap one."""
