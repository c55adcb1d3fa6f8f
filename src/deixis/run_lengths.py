"""Reading COCO's run-length masks. pycocotools trusts its input, and a damaged mask corrupts its memory."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deixis.errors import InputError

_FIRST_CHARACTER, _BITS = ord("0"), 5
_NEGATIVE, _MORE = 0x10, 0x20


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
