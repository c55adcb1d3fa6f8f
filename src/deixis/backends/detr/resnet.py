"""DETR's ResNet-50, with its batch norms folded in. Its structure is written once, over any arithmetic."""

from collections.abc import Mapping
from typing import Protocol, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Maps = TypeVar("Maps")

STRIDE = 32

_AT = "model.backbone.conv_encoder.model"
_DEPTHS = (3, 4, 6, 3)


class Convolution(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor, stride: int = 1, *, relu: bool = True) -> None:
        super().__init__()
        self.weight, self.bias = (nn.Parameter(each, requires_grad=False) for each in (weight, bias))
        self.stride, self.padding, self.relu = stride, weight.shape[2] // 2, relu


class Arithmetic(Protocol[Maps]):
    def convolve(self, layer: Convolution, maps: Maps, added: Maps | None = None) -> Maps:
        """`added` joins the result before its ReLU."""

    def pool(self, maps: Maps) -> Maps:
        """The highest of each 3 x 3, at a stride of 2."""


class TorchArithmetic:
    def convolve(self, layer: Convolution, maps: Tensor, added: Tensor | None = None) -> Tensor:
        result = F.conv2d(maps.to(layer.weight.dtype), layer.weight, layer.bias, layer.stride, layer.padding)
        result = result if added is None else result.add_(added)
        return result.relu_() if layer.relu else result

    def pool(self, maps: Tensor) -> Tensor:
        return F.max_pool2d(maps, 3, 2, 1)


class ResNet(nn.Module):
    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.stem = _folded(weights, f"{_AT}.conv1", f"{_AT}.bn1", stride=2)
        self._blocks = [
            _Bottleneck(weights, f"{_AT}.layer{stage}.{index}", 2 if index == 0 and stage > 1 else 1)
            for stage, depth in enumerate(_DEPTHS, 1)
            for index in range(depth)
        ]
        self.blocks = nn.ModuleList(self._blocks)
        self.projection = Convolution(
            weights["model.input_projection.weight"].clone(),
            weights["model.input_projection.bias"].clone(),
            relu=False,
        )

    def forward(self, values: Tensor) -> Tensor:
        """Normalised (batch, 3, height, width) pictures to (batch, 256, height / 32, width / 32)."""
        return self.run(values, TorchArithmetic())

    def run(self, maps: Maps, by: Arithmetic[Maps]) -> Maps:
        maps = by.pool(by.convolve(self.stem, maps))
        for block in self._blocks:
            inner = by.convolve(block.mix, by.convolve(block.narrow, maps))
            maps = by.convolve(
                block.widen, inner, by.convolve(block.shortcut, maps) if block.shortcut else maps
            )
        return by.convolve(self.projection, maps)


class _Bottleneck(nn.Module):
    def __init__(self, weights: Mapping[str, Tensor], at: str, stride: int) -> None:
        super().__init__()
        self.narrow, self.mix, self.widen = (
            _folded(weights, f"{at}.conv{number}", f"{at}.bn{number}", stride=stride if number == 2 else 1)
            for number in (1, 2, 3)
        )
        self.shortcut = (
            _folded(weights, f"{at}.downsample.0", f"{at}.downsample.1", stride=stride, relu=False)
            if at.endswith(".0")
            else None
        )


def _folded(
    weights: Mapping[str, Tensor], at: str, norm: str, *, stride: int, relu: bool = True
) -> Convolution:
    gain = weights[f"{norm}.weight"] * torch.rsqrt(weights[f"{norm}.running_var"] + 1e-5)
    bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * gain
    return Convolution(weights[f"{at}.weight"] * gain[:, None, None, None], bias, stride, relu=relu)
