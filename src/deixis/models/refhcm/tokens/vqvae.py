"""The VQ-VAE that turns one person's parsing map into a short grid of codes and back (equations 10 to 13).

Attributes are named after the keys of the authors' `vqgan/model.ckpt`.
"""

from dataclasses import dataclass
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from deixis.anatomy import PARTS

Framing = Literal["resize", "pad", "whole"]


@dataclass(frozen=True)
class VQConfig:
    """Codebook, stride and map size default to the paper's. It gives no widths: those are VQGAN's."""

    channels: tuple[int, ...] = (128, 128, 256, 256, 512)
    """Of each level, finest first; multiples of 32. Each level after the first halves the map."""
    blocks: int = 2
    """Residual blocks in an encoder level. A decoder level has one more."""
    attention_levels: tuple[int, ...] = (4,)
    stem_channels: int = 128
    latent_channels: int = 256
    code_width: int = 256
    codebook_size: int = 32
    map_size: tuple[int, int] = (128, 96)
    """Rows and columns."""
    framing: Framing = "resize"
    """What a map covers: the person's box, that box padded to the map's shape, or the whole picture."""
    fold: int = 1
    """The finest level takes cells of this many pixels each way, which saves most of the work."""

    @property
    def stride(self) -> int:
        return self.fold << (len(self.channels) - 1)

    @property
    def grid(self) -> tuple[int, int]:
        """Rows and columns of codes."""
        return self.map_size[0] // self.stride, self.map_size[1] // self.stride

    @property
    def code_count(self) -> int:
        return self.grid[0] * self.grid[1]


class VQVAE(nn.Module):
    def __init__(self, config: VQConfig) -> None:
        super().__init__()
        self.config = config
        self.encoder = _Encoder(config)
        self.quant_conv = nn.Conv2d(config.latent_channels, config.code_width, 1)
        self.quantize = _Codebook(config.codebook_size, config.code_width)
        self.post_quant_conv = nn.Conv2d(config.code_width, config.latent_channels, 1)
        self.decoder = _Decoder(config)

    def forward(self, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Reconstruct (batch, rows, columns) labels: (batch, 20, rows, columns) logits, and the VQ loss."""
        return self.reconstruct(self.latent(labels))

    def reconstruct(self, latent: Tensor) -> tuple[Tensor, Tensor]:
        nearest = self.quantize.vectors(self.quantize.nearest(latent))
        # The authors put 0.25 on the codebook's term, where the paper has it on the commitment term.
        loss = F.mse_loss(latent, nearest.detach()) + 0.25 * F.mse_loss(nearest, latent.detach())
        straight_through = latent + (nearest - latent).detach()
        return self.decoder(self.post_quant_conv(straight_through)), loss

    def latent(self, labels: Tensor) -> Tensor:
        # Channels-last input would take other kernels, which move the latent enough to change codes.
        planes = one_hot(labels).contiguous()
        latent: Tensor = self.quant_conv(self.encoder(planes.to(self.quant_conv.weight.dtype)))
        return latent

    def encode(self, labels: Tensor) -> Tensor:
        """(batch, rows, columns) labels to (batch, code_count) codes, row by row."""
        return self.quantize.nearest(self.latent(labels)).flatten(1)

    def decode(self, codes: Tensor) -> Tensor:
        """(batch, code_count) codes to (batch, 20, rows, columns) logits."""
        vectors = self.quantize.vectors(codes.unflatten(1, self.config.grid))
        logits: Tensor = self.decoder(self.post_quant_conv(vectors))
        return logits


def one_hot(labels: Tensor) -> Tensor:
    """(batch, rows, columns) labels to (batch, 20, rows, columns) truth values."""
    return (
        labels[:, None] == torch.arange(len(PARTS), dtype=labels.dtype, device=labels.device)[:, None, None]
    )


class _Codebook(nn.Module):
    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        start = torch.empty(size, width).uniform_(-1 / size, 1 / size)
        self.embedding = nn.Embedding(size, width, _weight=start)

    def nearest(self, latent: Tensor) -> Tensor:
        """(batch, width, rows, columns) to (batch, rows, columns) codes."""
        points = latent.detach().permute(0, 2, 3, 1).float()
        return torch.cdist(points, self.embedding.weight.detach().float()).argmin(-1)

    def vectors(self, codes: Tensor) -> Tensor:
        return F.embedding(codes, self.embedding.weight).permute(0, 3, 1, 2)


class _Encoder(nn.Module):
    def __init__(self, config: VQConfig) -> None:
        super().__init__()
        inputs, last = (config.stem_channels, *config.channels), len(config.channels) - 1
        self.conv_in = _conv(len(PARTS), config.stem_channels)
        if config.fold > 1:
            self.conv_in = nn.Conv2d(len(PARTS), config.stem_channels, config.fold, stride=config.fold)
        self.down = nn.ModuleList(
            _Level(inputs[i], width, config.blocks, i in config.attention_levels, halve=i < last)
            for i, width in enumerate(config.channels)
        )
        self.mid = _middle(config.channels[-1])
        self.norm_out = _norm(config.channels[-1])
        self.conv_out = _conv(config.channels[-1], config.latent_channels)

    def forward(self, x: Tensor) -> Tensor:
        for step in (self.conv_in, *self.down, self.mid):
            x = step(x)
        latent: Tensor = self.conv_out(F.silu(self.norm_out(x)))
        return latent


class _Decoder(nn.Module):
    def __init__(self, config: VQConfig) -> None:
        super().__init__()
        inputs = (*config.channels[1:], config.channels[-1])
        self.conv_in = _conv(config.latent_channels, config.channels[-1])
        self.mid = _middle(config.channels[-1])
        self.up = nn.ModuleList(
            _Level(inputs[i], width, config.blocks + 1, i in config.attention_levels, double=i > 0)
            for i, width in enumerate(config.channels)
        )
        self.norm_out = _norm(config.channels[0])
        self.conv_out = _conv(config.channels[0], len(PARTS) * config.fold**2)
        self.unfold = nn.PixelShuffle(config.fold)

    def forward(self, x: Tensor) -> Tensor:
        for step in (self.conv_in, self.mid, *reversed(list(self.up))):
            x = step(x)
        logits: Tensor = self.unfold(self.conv_out(F.silu(self.norm_out(x))))
        return logits


class _Level(nn.Module):
    def __init__(
        self, inputs: int, width: int, blocks: int, attend: bool, *, halve: bool = False, double: bool = False
    ) -> None:
        super().__init__()
        self.block = nn.ModuleList(_Residual(width if i else inputs, width) for i in range(blocks))
        self.attn = nn.ModuleList(_Attention(width) if attend else nn.Identity() for _ in range(blocks))
        self.downsample, self.upsample = nn.Sequential(), nn.Sequential()
        if halve:
            self.downsample = _named(
                pad=nn.ZeroPad2d((0, 1, 0, 1)), conv=nn.Conv2d(width, width, 3, stride=2)
            )
        if double:
            self.upsample = _named(enlarge=nn.Upsample(scale_factor=2), conv=_conv(width, width))

    def forward(self, x: Tensor) -> Tensor:
        for block, attention in zip(self.block, self.attn, strict=True):
            x = attention(block(x))
        resized: Tensor = self.upsample(self.downsample(x))
        return resized


class _Residual(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.norm1, self.conv1 = _norm(inputs), _conv(inputs, width)
        self.norm2, self.conv2 = _norm(width), _conv(width, width)
        self.nin_shortcut = nn.Identity() if inputs == width else nn.Conv2d(inputs, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        y = self.conv1(F.silu(self.norm1(x)))
        return torch.add(self.nin_shortcut(x), self.conv2(F.silu(self.norm2(y))))


class _Attention(nn.Module):
    """One head over all pixels."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = _norm(width)
        self.q, self.k, self.v, self.proj_out = (nn.Conv2d(width, width, 1) for _ in range(4))

    def forward(self, x: Tensor) -> Tensor:
        y = self.norm(x)
        q, k, v = (project(y).flatten(2).mT for project in (self.q, self.k, self.v))
        return x.add(self.proj_out(F.scaled_dot_product_attention(q, k, v).mT.reshape(x.shape)))


def _middle(width: int) -> nn.Sequential:
    return _named(block_1=_Residual(width, width), attn_1=_Attention(width), block_2=_Residual(width, width))


def _named(**modules: nn.Module) -> nn.Sequential:
    sequence = nn.Sequential()
    for name, module in modules.items():
        sequence.add_module(name, module)
    return sequence


def _conv(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1)


def _norm(width: int) -> nn.GroupNorm:
    return nn.GroupNorm(32, width, eps=1e-6)
