"""Photos with a label for each pixel: `images/` and `labels/` side by side, as in CCP, PASCAL and CIHP."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from deixis.anatomy import PARTS
from deixis.errors import InputError
from deixis.geometry import Box
from deixis.io.files import located, read_json_lines
from deixis.media.images import pictures_in


@dataclass(frozen=True)
class LabelledPhoto:
    image: Path
    label_file: Path

    def labels(self) -> NDArray[np.uint8]:
        return read_label_map(self.label_file)


@dataclass(frozen=True)
class ClothingClass:
    """One of a clothing data set's own classes."""

    name: str
    parts: tuple[str, ...] | None
    """The CIHP parts that it may be; None if it is to be ignored."""


ATR_CLASSES = {
    label: ClothingClass(name, parts)
    for label, (name, parts) in enumerate(
        {
            "background": ("background",),
            "hat": ("hat",),
            "hair": ("hair",),
            "sunglasses": ("sunglasses",),
            "upper clothes": ("upper_clothes", "coat"),
            "skirt": ("skirt",),
            "pants": ("pants",),
            "dress": ("dress",),
            "belt": None,
            "left shoe": ("left_shoe",),
            "right shoe": ("right_shoe",),
            "face": ("face", "torso_skin"),
            "left leg": ("left_leg",),
            "right leg": ("right_leg",),
            "left arm": ("left_arm",),
            "right arm": ("right_arm",),
            "bag": ("background",),
            "scarf": ("scarf",),
        }.items()
    )
}
"""The fixed classes of ATR (Liang et al., 2015)."""

LOWER_GARMENTS = ("dress", "skirt")


def fashionista_classes(lower: str | None) -> dict[int, ClothingClass]:
    """Those of Fashionista (Yamaguchi et al., 2012), merged into six. Its class 7, "other", is unknown.

    Args:
        lower: which of `LOWER_GARMENTS` class 6 is in one photo, if that is known.
    """
    kinds = {
        "background": ("background",),
        "skin": ("face", "torso_skin"),
        "hair": ("hair",),
        "top": ("upper_clothes", "coat"),
        "shoes": ("left_shoe", "right_shoe"),
        "pants or tights": ("pants", "socks"),
        "dress or skirt": (lower,) if lower in LOWER_GARMENTS else LOWER_GARMENTS,
    }
    return {label: ClothingClass(*kind) for label, kind in enumerate(kinds.items())}


def read_label_map(path: Path) -> NDArray[np.uint8]:
    """(height, width) class ids."""
    try:
        with Image.open(path, formats=["PNG"]) as labels:
            if labels.mode not in ("L", "P"):
                raise InputError(f"{path} is {labels.mode}, not one 8-bit class id a pixel")
            return np.array(labels)
    except OSError as error:
        raise InputError(f"cannot read the label map {path}: {error}") from None


def read_labelled_photos(folder: Path) -> list[LabelledPhoto]:
    """Every picture in `folder/images`, with the PNG of the same stem in `folder/labels`."""
    images = pictures_in(folder / "images")
    return [LabelledPhoto(image, folder / "labels" / f"{image.stem}.png") for image in images]


def read_clothing_classes(path: Path) -> dict[int, ClothingClass]:
    """Lines of `id`, `name` and `cihp`, the labels that the class may be."""
    classes = {}
    for number, line in read_json_lines(path):
        with located(f"{path}, line {number}"):
            parts = None if line["cihp"] is None else tuple(PARTS[label] for label in line["cihp"])
            classes[int(line["id"])] = ClothingClass(line["name"], parts)
    return classes


def box_around(mask: NDArray[np.bool_]) -> Box | None:
    corners = Image.fromarray(mask).getbbox()
    return Box(*corners) if corners else None


def wearer_box(labels: NDArray[np.uint8], classes: dict[int, ClothingClass]) -> Box | None:
    """The box of the one labelled person, without what they carry."""
    worn = [label for label, kind in classes.items() if kind.parts and kind.parts != ("background",)]
    return box_around(np.isin(labels, worn))
