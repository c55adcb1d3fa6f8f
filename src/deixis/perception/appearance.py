"""Two ways to look closely at one person: in the space of words, and for what is written on them."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from PIL import Image

from deixis.geometry import Box, Floats

LOGIT_SCALE = 112.7
"""SigLIP's own, from a cosine to a logit."""


class Encoder(Protocol):
    """Pictures and texts as unit vectors in one space."""

    side: int
    """Of the squares that it takes in."""

    def embed_pictures(self, pictures: Sequence[Image.Image]) -> Floats: ...

    def embed_texts(self, texts: Sequence[str]) -> Floats: ...


class Lettering(NamedTuple):
    text: str
    box: Box
    score: float


class TextReader(Protocol):
    def read(self, picture: Image.Image) -> Sequence[Lettering]:
        """All the writing in a small picture."""
