"""A clothing photo's garments with their colours. Those are model-labelled, by the model's own rule."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image

from deixis.attributes.colours import COLOURS, SHADES, VOTES, shades_of
from deixis.datasets.readers.label_maps import ClothingClass, LabelledPhoto
from deixis.datasets.synthetic.outfits import Outfit
from deixis.geometry import Box, Floats

_SURE, _RULED_OUT = 0.55, 0.08  # shares of a garment's colour votes


@dataclass(frozen=True, eq=False)
class ColouredGarment:
    name: str
    part: str
    votes: Floats
    """(colours,): how its pixels divide between `COLOURS`."""

    @property
    def colour(self) -> str | None:
        return COLOURS[self.votes.argmax()] if self.votes.max() >= _SURE else None


@dataclass(frozen=True, eq=False)
class ColouredOutfit:
    box: Box
    garments: tuple[ColouredGarment, ...]
    lacks: tuple[str, ...]

    @classmethod
    def read(
        cls, photo: LabelledPhoto, picture: Image.Image, classes: dict[int, ClothingClass]
    ) -> Self | None:
        labels, shades = photo.labels(), shades_of(np.asarray(picture))
        if (outfit := Outfit.read(labels, classes)) is None:
            return None
        garments = []
        for each in outfit.garments:
            counts = np.bincount(shades[labels == each.label], minlength=len(SHADES))
            garments.append(ColouredGarment(each.name, each.part, counts / counts.sum() @ VOTES))
        return cls(outfit.box, tuple(garments), outfit.lacks)

    def colours_not_worn(self) -> list[str]:
        votes = np.max([garment.votes for garment in self.garments], 0, initial=0) + np.zeros(len(COLOURS))
        return [colour for colour, share in zip(COLOURS, votes, strict=True) if share < _RULED_OUT]
