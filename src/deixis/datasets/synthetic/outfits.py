"""What the person in a clothing photo wears and does not wear, read by rule from its label map."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image

from deixis.datasets.readers.label_maps import ClothingClass, LabelledPhoto, wearer_box
from deixis.geometry import Box, Floats
from deixis.models.compact.colours import COLOURS, SHADES, VOTES, shades_of

GARMENT_NAMES = {
    "hat": ("a hat", "a cap"),
    "sunglasses": ("sunglasses", "glasses"),
    "glove": ("gloves",),
    "scarf": ("a scarf",),
    "upper_clothes": ("a shirt", "a top"),
    "coat": ("a coat", "a jacket"),
    "dress": ("a dress",),
    "skirt": ("a skirt",),
    "pants": ("pants", "trousers", "jeans", "shorts"),
}
"""The parts that people call by name. The first name fits any garment of that part."""

_LEAST_SHARE = 0.002  # of the person's box
_SURE, _RULED_OUT = 0.55, 0.08  # shares of a garment's colour votes


@dataclass(frozen=True, eq=False)
class Garment:
    name: str
    """The data set's own word, with its article: "a blazer", "jeans"."""
    part: str
    votes: Floats
    """(colours,): how its pixels divide between `COLOURS`."""

    @property
    def colour(self) -> str | None:
        return COLOURS[self.votes.argmax()] if self.votes.max() >= _SURE else None


@dataclass(frozen=True, eq=False)
class Outfit:
    box: Box
    garments: tuple[Garment, ...]
    lacks: tuple[str, ...]
    """The parts in `GARMENT_NAMES` that no label in the photo could be."""

    @classmethod
    def read(
        cls, photo: LabelledPhoto, picture: Image.Image, classes: dict[int, ClothingClass]
    ) -> Self | None:
        labels, shades = photo.labels(), shades_of(np.asarray(picture))
        box = wearer_box(labels, classes)
        if box is None:
            return None
        garments, possible = [], set()
        for label in np.unique(labels).tolist():
            name, parts = (classes[label].name, classes[label].parts or ()) if label in classes else ("", ())
            possible |= set(parts)
            counts = np.bincount(shades[labels == label], minlength=len(SHADES))
            if len(parts) == 1 and parts[0] in GARMENT_NAMES and counts.sum() >= _LEAST_SHARE * box.area:
                is_plural = name.endswith("s") and not name.endswith("ss")
                garments.append(
                    Garment(name if is_plural else f"a {name}", parts[0], counts / counts.sum() @ VOTES)
                )
        # A shirt may be hidden under a coat, so its absence is never certain.
        lacks = tuple(part for part in GARMENT_NAMES if part not in possible and part != "upper_clothes")
        return cls(box, tuple(garments), lacks)

    def colours_not_worn(self) -> list[str]:
        votes = np.max([garment.votes for garment in self.garments], 0, initial=0) + np.zeros(len(COLOURS))
        return [colour for colour, share in zip(COLOURS, votes, strict=True) if share < _RULED_OUT]
