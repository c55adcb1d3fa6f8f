"""Part maps as pictures: CIHP's labels, a mask, or the pixels cut out."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from deixis.anatomy import PART_GROUPS, PARTS
from deixis.errors import InputError
from deixis.export.needs import parts_of
from deixis.results import Answer, overlaid


def part_names(listed: str) -> tuple[str, ...]:
    """From text such as "coat, left shoe"."""
    names = [re.sub(r"[\s-]+", "_", name.strip().lower()) for name in listed.split(",") if name.strip()]
    if unknown := [name for name in names if name not in (*PARTS[1:], *PART_GROUPS)]:
        raise InputError(
            f"no part is named {unknown[0]!r}; give any of {', '.join((*PARTS[1:], *PART_GROUPS))}"
        )
    return tuple(part for name in names for part in PART_GROUPS.get(name, (name,)))


def to_labels(answer: Answer) -> NDArray[np.uint8]:
    """(height, width) CIHP labels of all the matches, with the best on top."""
    return overlaid(parts_of(answer), (answer.width, answer.height))


def to_mask(answer: Answer, parts: str | Sequence[str] = "") -> Image.Image:
    """White on black: the named parts of all the matches, or the whole of them."""
    names = part_names(parts if isinstance(parts, str) else ",".join(parts)) or PARTS[1:]
    return Image.fromarray((np.isin(PARTS, names) * np.uint8(255))[to_labels(answer)])


def to_cutout(answer: Answer, parts: str | Sequence[str] = "") -> Image.Image:
    """RGBA at the picture's size. What is transparent is also blanked, so that it cannot be brought back."""
    cutout = Image.new("RGBA", (answer.width, answer.height))
    cutout.paste(answer.require_picture(), mask=to_mask(answer, parts))
    return cutout
