"""The parsing merger and dispenser around the VQ-VAE, and the sequence of Query Parallel Generation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from deixis.geometry import Box
from deixis.models.refhcm.tokens.coordinates import BOX_LENGTH, Size, dispense_points
from deixis.models.refhcm.tokens.vocabulary import BOS, CODES, EOS, PAD, Tokens
from deixis.models.refhcm.tokens.vqvae import VQVAE, VQConfig
from deixis.results import Parts

Labels = NDArray[np.uint8]


@torch.no_grad()
def merge_parts(vqvae: VQVAE, labels: Labels, box: Box) -> Tokens:
    """Code tokens for the boxed piece of a (height, width) map that shows one person."""
    crop = framed_map(vqvae.config, Parts.from_labels(labels), box)
    codes = vqvae.encode(torch.from_numpy(crop)[None].to(vqvae.quant_conv.weight.device))
    return tuple(CODES[code] for code in codes[0].tolist())


@torch.no_grad()
def dispense_parts(vqvae: VQVAE, box: Sequence[int], codes: Sequence[int], size: Size) -> Parts:
    """The map that code tokens stand for, laid over their box. Other tokens count as the nearest code.

    A `size` of 512 x 512 gives the canvas on which the paper's mIoU is computed.
    """
    entries = torch.tensor([codes], device=vqvae.quant_conv.weight.device) - CODES.start
    logits = vqvae.decode(entries.clamp(0, vqvae.config.codebook_size - 1))
    labels = logits[0].argmax(0).to("cpu", torch.uint8).numpy()

    start, (right, bottom) = dispense_points(box, size).astype(int).clip(0, size).tolist()
    left, top = max(0, min(start[0], right - 1)), max(0, min(start[1], bottom - 1))
    left, top, right, bottom = _frame(vqvae.config, (left, top, right, bottom), size)
    patch = stretch(labels, bottom - top, right - left)
    inside = patch[max(-top, 0) : size[1] - top, max(-left, 0) : size[0] - left]
    return Parts(inside, (max(left, 0), max(top, 0)), size)


def framed_map(config: VQConfig, parts: Parts, box: Box) -> Labels:
    """The VQ-VAE's input for the person in `box`."""
    left, top, right, bottom = _frame(config, box.clipped(*parts.size).pixels(), parts.size)
    x, y = parts.origin
    crop = Image.fromarray(parts.patch).crop((left - x, top - y, right - x, bottom - y))  # pads with 0
    return stretch(np.asarray(crop), *config.map_size)


def _frame(config: VQConfig, box: tuple[int, int, int, int], size: Size) -> tuple[int, int, int, int]:
    """The pixels that a map covers. Padding can reach beyond the picture."""
    if config.framing == "whole":
        return 0, 0, *size
    if config.framing == "resize":
        return box
    (left, top, right, bottom), (rows, columns) = box, config.map_size
    scale = max((right - left) / columns, (bottom - top) / rows)
    width, height = round(scale * columns), round(scale * rows)
    left, top = (left + right - width) // 2, (top + bottom - height) // 2
    return left, top, left + width, top + height


def stretch(labels: Labels, rows: int, columns: int) -> Labels:
    """Resize by torch's rule for the nearest neighbour, which is the authors'."""

    def sources(old: int, new: int) -> NDArray[np.intp]:
        step = np.float32(old) / np.float32(max(new, 1))
        return (np.arange(new, dtype=np.float32) * step).astype(np.intp).clip(max=old - 1)

    return labels.take(sources(labels.shape[0], rows), 0).take(sources(labels.shape[1], columns), 1)


@dataclass(frozen=True)
class ParsingTokens:
    """QPG's sequence: BOS, the box, `begin`, one query for each code, `end`.

    The queries all see one another, and each predicts a code at its own position, so one pass gives them all.
    """

    begin: int
    count: int

    @classmethod
    def of(cls, config: VQConfig) -> Self:
        """They borrow the code tokens from number 40 on, or from the end of a larger codebook."""
        return cls(CODES[max(40, config.codebook_size)], config.code_count)

    @property
    def tokens(self) -> range:
        return range(self.begin + 2, self.begin + 2 + self.count)

    @property
    def places(self) -> slice:
        """Where the queries stand in `inputs`."""
        return slice(BOX_LENGTH + 2, BOX_LENGTH + 2 + self.count)

    def inputs(self, box: Tokens) -> Tokens:
        return (BOS, *box, self.begin, *self.tokens, self.begin + 1)

    def targets(self, box: Tokens, codes: Tokens) -> Tokens:
        return (*box, self.begin, PAD, *codes, EOS)

    def visible(self, *, with_end: bool = False) -> Tensor:
        """(length, length): which inputs each one sees. The authors' inference adds `end` to the block."""
        length = self.places.stop + 1
        block = slice(self.places.start, self.places.stop + with_end)
        visible = torch.ones(length, length, dtype=torch.bool).tril()
        visible[block, block] = True
        return visible
