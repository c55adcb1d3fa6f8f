"""Relative position biases. In the published RefHCM, positions only bias attention."""

import math
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from deixis.runtime.hardware import compute_dtype

MAX_POSITIONS = 1024
"""The most tokens in a prompt or an output sequence."""
MAX_GRID = 42
"""The most patches along a picture's side."""

TOKEN_BUCKETS = 511
PATCH_BUCKETS = (2 * MAX_GRID - 1) ** 2 + 3

_EXACT = 128


def token_buckets(queries: Tensor, keys: Tensor) -> Tensor:
    """(..., n) and (..., m) positions to (..., n, m) rows of a token bias table."""
    offsets = queries[..., :, None] - keys[..., None, :]
    return _bucket_of_offset(offsets.device)[offsets + MAX_POSITIONS - 1]


@cache
def _bucket_of_offset(device: torch.device) -> Tensor:
    """A bucket for each offset up to 128, and logarithmically wider ones beyond."""
    offsets = torch.arange(1 - MAX_POSITIONS, MAX_POSITIONS)
    distance = offsets.abs()
    far = torch.log(distance.clamp(min=_EXACT) / _EXACT) / math.log((MAX_POSITIONS - 1) / _EXACT)
    rank = distance.clamp(max=_EXACT) + torch.ceil(far.clamp(max=1) * (_EXACT - 1)).long()
    return (TOKEN_BUCKETS // 2 + offsets.sign() * rank).to(device)


def patch_positions(grid: int, device: torch.device) -> Tensor:
    """(grid * grid,) rows of the patch position table."""
    steps = torch.arange(grid, device=device)
    return (MAX_GRID * steps[:, None] + steps + 1).flatten()


class SelfBias:
    """One encoder layer's relative bias and padding mask, written out a few heads at a time.

    Whole, it has 18 million values a layer. But between patches it depends only on the two offsets, so each
    query's row is a window on a short strip, and writing it out is plain copying with no look-ups.
    """

    def __init__(self, patch_table: Tensor, grid: int, text: Tensor, text_mask: Tensor) -> None:
        """`text` is the (heads, n, n) bias between tokens, and `text_mask` the (batch, n) one of padding."""
        side, centre = 2 * MAX_GRID - 1, MAX_GRID - 1
        steps = torch.arange(grid, device=patch_table.device)
        row_offsets = torch.arange(grid - 1, -grid, -1, device=patch_table.device)
        column_offsets = steps[:, None, None] - steps
        buckets = side * (row_offsets[:, None] + centre) + column_offsets + centre
        strips = patch_table.T.contiguous()[:, buckets.flatten(1)]  # (heads, query column, key offset)
        # (heads, query row from the bottom, query column, key)
        self._windows = strips.unfold(2, grid * grid, grid).transpose(1, 2)
        self._text, self._text_mask = text, text_mask[:, None, None]

    def __call__(self, heads: slice) -> Tensor:
        """(batch, heads, length, length), where the patches come before the tokens."""
        between_patches, text = self._windows[heads].flip(1).flatten(1, 2), self._text[heads]
        patches, tokens = between_patches.shape[-1], text.shape[-1]
        if torch.is_grad_enabled():  # the gradient of each write to a slice would copy the whole bias
            shared = F.pad(between_patches, (0, tokens) * 2) + F.pad(text, (patches, 0) * 2)
            dtype = compute_dtype(shared)
            return shared.to(dtype) + F.pad(self._text_mask, (patches, 0)).to(dtype)
        bias = text.new_empty(len(self._text_mask), len(text), patches + tokens, patches + tokens)
        bias[..., :patches, :patches] = between_patches
        bias[..., :patches, patches:] = self._text_mask
        bias[..., patches:, :patches] = 0
        bias[..., patches:, patches:] = text + self._text_mask
        return bias
