"""This machine's best rates, which turn counts of operations and bytes into the least possible time."""

from functools import partial

import torch
from torch import nn
from unit import seconds

from deixis.runtime.packing import Int8Linear, PackedLinear, can_pack

_SIDE = 2048


@torch.inference_mode()
def product_rate(dtype: torch.dtype) -> float:
    """Operations a second in a large matrix product, with the fastest of our kernels."""
    linear, rows = nn.Linear(_SIDE, _SIDE), torch.randn(_SIDE, _SIDE)
    if dtype == torch.int8:
        kernels = [Int8Linear(linear)]
    else:
        kernels, rows = [linear.to(dtype)], rows.to(dtype)
        if can_pack(rows.device, dtype):
            kernels.append(PackedLinear(linear, dtype, _SIDE))
    return 2 * _SIDE**3 / min(seconds(partial(kernel, rows), 7) for kernel in kernels)


def read_rate() -> float:
    """Bytes a second, from a block too large for the caches."""
    block = torch.ones(2**26)
    return block.nbytes / seconds(block.sum, 7)
