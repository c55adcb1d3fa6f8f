"""The ResNet in int8 on ONNX Runtime, with ranges that were measured beforehand.

Torch's own int8 convolutions are as quick only for the size of picture that their weights were laid out for.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import ArrayLike, DTypeLike
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor

from deixis.backends.detr.resnet import Convolution, ResNet, TorchArithmetic

_TOP_WEIGHT = 63  # without VNNI, larger ones overflow; with it they are not used either, so that CPUs agree
_PIXELS = (-2.7, 2.7)  # the range of a normalised picture
_CLIPS = (0.25, 0.3, 0.36, 0.43, 0.5, 0.6, 0.7, 0.85, 1.0)  # shares of the extremes, tried for each range
_RUNTIME = "com.microsoft"


def int8_graph(resnet: ResNet, ranges: Tensor) -> bytes:
    """An ONNX model that does what `resnet` does. `ranges` is from `measure_ranges`."""
    return _Graph(ranges).of(resnet)


@torch.no_grad()
def measure_ranges(resnet: ResNet, pictures: Iterable[Tensor]) -> Tensor:
    """(results, 2): for each result in turn, the lowest and highest level that lose least of it."""
    measured = []
    for values in pictures:
        resnet.run(values, meter := _Meter())
        measured.append(meter.ranges)
    return torch.tensor(measured).mean(0)


class _Meter(TorchArithmetic):
    def __init__(self) -> None:
        self.ranges: list[tuple[float, float]] = []

    def convolve(self, layer: Convolution, maps: Tensor, added: Tensor | None = None) -> Tensor:
        if added is not None:
            self._note(super().convolve(Convolution(layer.weight, layer.bias, relu=False), maps))
        return self._note(super().convolve(layer, maps, added))

    def _note(self, maps: Tensor) -> Tensor:
        low, high = min(float(maps.min()), 0), float(maps.max())

        def error(share: float) -> float:
            step = share * (high - low) / 255
            return float(
                ((maps.clamp(share * low, share * high) / step).round() * step - maps).square().sum()
            )

        share = min(_CLIPS, key=error)
        self.ranges.append((share * low, share * high))
        return maps


class _Levels(NamedTuple):
    """Maps in the graph, as bytes that each stand for `(value - zero) * step`."""

    name: str
    step: float
    zero: int


class _Graph:
    """An arithmetic that computes nothing, but writes down what it is asked for."""

    def __init__(self, ranges: Tensor) -> None:
        self._ranges = iter(ranges.tolist())
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def of(self, resnet: ResNet) -> bytes:
        last = resnet.run(self._quantised("QuantizeLinear", ["values"], _PIXELS), self)
        output = self._node("DequantizeLinear", self._inputs(last))
        ends = [
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, (None, channels, None, None))]
            for name, channels in (("values", 3), (output, None))
        ]
        model = helper.make_model(
            helper.make_graph(self._nodes, "resnet", ends[0], ends[1], self._constants),
            opset_imports=[helper.make_opsetid("", 13), helper.make_opsetid(_RUNTIME, 1)],
            ir_version=8,
        )
        return bytes(model.SerializeToString())

    def convolve(self, layer: Convolution, maps: _Levels, added: _Levels | None = None) -> _Levels:
        """A ReLU needs no node, since the range of its result starts at 0."""
        steps = layer.weight.abs().amax((1, 2, 3)).clamp(min=1e-12) / (_TOP_WEIGHT - 1)
        # Each rounding error is carried on to the next weight, so that a filter for edges still sums to zero.
        sums = (layer.weight / steps[:, None, None, None]).flatten(2).cumsum(2).round_()
        weights = [
            self._constant(F.pad(sums, (1, 0)).diff().view_as(layer.weight), np.int8),
            self._constant(steps, np.float32),
            self._constant(0, np.int8),
        ]
        bias = self._constant((layer.bias / steps / maps.step).round().clamp(-(2**30), 2**30), np.int32)
        result = self._quantised(
            "QLinearConv",
            [*self._inputs(maps), *weights],
            next(self._ranges),
            bias,
            strides=[layer.stride] * 2,
            pads=[layer.padding] * 4,
        )
        if added is None:
            return result
        terms = [*self._inputs(result), *self._inputs(added)]
        return self._quantised("QLinearAdd", terms, next(self._ranges), domain=_RUNTIME)

    def pool(self, maps: _Levels) -> _Levels:
        return maps._replace(
            name=self._node("MaxPool", [maps.name], kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        )

    def _quantised(
        self, kind: str, inputs: list[str], limits: Iterable[float], *last: str, **settings: Any
    ) -> _Levels:
        low, high = limits
        levels = _Levels("", (high - low) / 255, round(-255 * low / (high - low)))
        return levels._replace(name=self._node(kind, [*inputs, *self._inputs(levels)[1:], *last], **settings))

    def _inputs(self, maps: _Levels) -> list[str]:
        return [maps.name, self._constant(maps.step, np.float32), self._constant(maps.zero, np.uint8)]

    def _node(self, kind: str, inputs: list[str], **settings: Any) -> str:
        self._nodes.append(helper.make_node(kind, inputs, [name := f"node{len(self._nodes)}"], **settings))
        return name

    def _constant(self, value: ArrayLike, dtype: DTypeLike) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value).astype(dtype), name))
        return name
