"""Reading COCO's masks. pycocotools trusts its input, and a damaged mask corrupts its memory."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as rle

from deixis.errors import InputError

_FIRST_CHARACTER, _BITS = ord("0"), 5
_NEGATIVE, _MORE = 0x10, 0x20
_LONGEST_OUTLINE = 10_000_000  # pixels; pycocotools allocates for each, and never checks that it could


def decode_mask(runs: Mapping[str, Any], size: tuple[int, int]) -> NDArray[np.bool_]:
    """The (height, width) mask in a picture of `size`. Its `counts` are a list, or packed as text."""
    (width, height), counts = size, runs["counts"]
    if list(runs["size"]) != [height, width]:
        raise InputError(f"a mask is {runs['size']}, but the picture is {[height, width]}")
    counts = counts.encode() if isinstance(counts, str) else counts
    lengths = _unpacked(counts) if isinstance(counts, bytes) else np.array(counts, np.int64)
    if not 0 <= lengths.min(initial=0) <= lengths.max(initial=0) <= width * height == lengths.sum():
        raise InputError("a mask is damaged: its runs do not add up to the picture")
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(width, height).T


def fill_polygons(polygons: Sequence[Sequence[float]], size: tuple[int, int]) -> NDArray[np.bool_]:
    """The (height, width) mask of polygons, each a flat list of x and y, exactly as COCO fills them."""
    shapes = [np.array(polygon, float).reshape(-1, 2) for polygon in polygons]
    shapes = [shape for shape in shapes if len(shape) > 2]  # a stray click; pycocotools takes it for a box
    if not shapes:
        return np.zeros(size[::-1], bool)
    if not all((np.abs(shape / size - 0.5) <= 1.5).all() for shape in shapes):
        raise InputError(f"an outline has a point far outside its {size[0]} x {size[1]} picture")
    if sum(np.abs(shape - np.roll(shape, 1, 0)).sum() for shape in shapes) > _LONGEST_OUTLINE:
        raise InputError(f"an outline is over the limit of {_LONGEST_OUTLINE:,} pixels long")
    runs = rle.frPyObjects([shape.ravel().tolist() for shape in shapes], *size[::-1])
    return decode_mask(rle.merge(runs), size)


def _unpacked(text: bytes) -> NDArray[np.int64]:
    """Five bits a character, lowest first. From the fourth on, a number is the change from two before."""
    codes = np.frombuffer(text, np.uint8).astype(np.int64) - _FIRST_CHARACTER
    ends = np.flatnonzero(codes & _MORE == 0)
    if not len(ends) or ends[-1] != len(codes) - 1:
        raise InputError("a mask is damaged: its runs are cut off")
    widths = np.diff(ends, prepend=-1)
    starts = ends + 1 - widths
    places = np.arange(len(codes)) - np.repeat(starts, widths)
    numbers: NDArray[np.int64] = np.add.reduceat(codes % 2**_BITS << _BITS * places, starts)
    numbers -= (codes[ends] & _NEGATIVE != 0) << _BITS * widths
    for first in (1, 2):
        numbers[first::2] = numbers[first::2].cumsum()
    return numbers
