"""A device, with the precision in which networks work on it."""

from typing import NamedTuple, Self

import torch

from deixis.runtime.batching import shares_passes
from deixis.runtime.hardware import choose_device, fastest_dtype
from deixis.runtime.packing import has_int8

_MOST_WORKERS = 8  # each holds a picture, and all share one interpreter


class Placement(NamedTuple):
    device: torch.device
    dtype: torch.dtype = torch.float32
    int8: bool = False
    """For the transformers' linear layers."""

    @classmethod
    def choose(cls, device: str | None, precision: str = "auto") -> Self:
        """Beside bfloat16, int8 saves only an eighth of the time, for nine times the error."""
        place = choose_device(device)
        dtype = fastest_dtype(place, precision)
        return cls(place, dtype, precision == "auto" and dtype == torch.float32 and has_int8(place))

    @property
    def workers(self) -> int:
        """How many pictures are best worked on at once."""
        return _MOST_WORKERS if shares_passes(self.device) else min(_MOST_WORKERS, torch.get_num_threads())
