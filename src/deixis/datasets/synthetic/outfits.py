"""What the person in a clothing photo wears and does not wear, read by rule from its label map."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from deixis.datasets.readers.label_maps import ClothingClass, wearer_box
from deixis.geometry import Box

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


@dataclass(frozen=True, eq=False)
class Garment:
    name: str
    """The data set's own word, with its article: "a blazer", "jeans"."""
    part: str
    label: int


@dataclass(frozen=True, eq=False)
class Outfit:
    box: Box
    garments: tuple[Garment, ...]
    lacks: tuple[str, ...]
    """The parts in `GARMENT_NAMES` that no label in the photo could be."""

    @classmethod
    def read(cls, labels: NDArray[np.uint8], classes: dict[int, ClothingClass]) -> Self | None:
        box = wearer_box(labels, classes)
        if box is None:
            return None
        garments, possible = [], set()
        for label in np.unique(labels).tolist():
            name, parts = (classes[label].name, classes[label].parts or ()) if label in classes else ("", ())
            possible |= set(parts)
            if (
                len(parts) == 1
                and parts[0] in GARMENT_NAMES
                and (labels == label).sum() >= _LEAST_SHARE * box.area
            ):
                is_plural = name.endswith("s") and not name.endswith("ss")
                garments.append(Garment(name if is_plural else f"a {name}", parts[0], label))
        # A shirt may be hidden under a coat, so its absence is never certain.
        lacks = tuple(part for part in GARMENT_NAMES if part not in possible and part != "upper_clothes")
        return cls(box, tuple(garments), lacks)
