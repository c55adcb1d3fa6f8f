"""How someone looks, as far as that tells them from others in a video."""

from collections.abc import Sequence
from typing import Protocol, Self

from PIL import Image

from deixis.perception.bodies import Body


class Appearance(Protocol):
    def similarity(self, other: Self) -> float:
        """From 0 to 1. Two views of one person should mostly be above 0.8, and two people below 0.6."""


class AppearanceModel(Protocol):
    def appearances(self, picture: Image.Image, bodies: Sequence[Body]) -> Sequence[Appearance]:
        """One for each body, in their order."""
