"""Linear layers whose weights are kept in oneDNN's or FBGEMM's own layout, for inference on x86 CPUs.

They use torch's private operators. `nn.Linear` rearranges its weights at every call.
"""

from collections.abc import Callable
from functools import cache, partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from deixis.runtime.hardware import cpu_has

_TOP_LEVEL = 254  # of an input, which is unsigned as the fast kernels need; one is left spare for rounding
_TINY = 1e-12


class PackedLinear(nn.Module):
    def __init__(self, linear: nn.Linear, dtype: torch.dtype, rows: int, *, gelu: bool = False) -> None:
        """`rows` is the input's usual number of rows, for which the layout is chosen."""
        super().__init__()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach().to(dtype), rows)
        self.bias = linear.bias.detach().to(dtype)
        self._activation = "gelu" if gelu else "none"

    def forward(self, x: Tensor) -> Tensor:
        # The last argument is GELU's approximation.
        y: Tensor = torch.ops.mkldnn._linear_pointwise(
            x.to(self.bias.dtype), self._weight, self.bias, self._activation, [], "none"
        )
        return y


class HalfLinear(nn.Module):
    """Weights in float16 and all else in float32: half as much to read, on a CPU without bfloat16."""

    def __init__(self, linear: nn.Linear, *, gelu: bool = False) -> None:
        super().__init__()
        weight, bias = (each.detach().float() for each in (linear.weight, linear.bias))
        self._packed, self._gelu = torch.ops.quantized.linear_prepack_fp16(weight, bias), gelu

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = torch.ops.quantized.linear_dynamic_fp16(x, self._packed)
        return F.gelu(y) if self._gelu else y


class Int8Linear(nn.Module):
    """Each output's weights have a scale of their own, and each token's range is measured at each call."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weight = linear.weight.detach().float()
        # Without VNNI, pairs of products are summed in 16 bits, which full-range weights would overflow.
        self._scales = torch.maximum(weight.amax(1), -weight.amin(1)).clamp(min=_TINY) / (
            127 if has_vnni() else 63
        )
        levels = (weight / self._scales[:, None]).round_()
        self._weight = torch.ops.onednn.qlinear_prepack(levels.char(), None)
        self._sums, self._bias = levels.sum(1) * self._scales, linear.bias.detach().float().clone()
        self._zeros = torch.zeros(len(weight), dtype=torch.long)

    def forward(self, x: Tensor) -> Tensor:
        """The result is in float32."""
        rows = x.flatten(0, -2)
        low, high = rows.amin(1, keepdim=True).float(), rows.amax(1, keepdim=True).float()
        steps = ((high - low) / _TOP_LEVEL).clamp_(min=_TINY)
        levels = (rows - (low - steps / 2)).div_(steps).byte()
        # The input and the weights, each with its scale and zero; a bias; the output's scale, zero and type.
        y: Tensor = torch.ops.onednn.qlinear_pointwise(
            *(levels, 1.0, 0, self._weight, self._scales, self._zeros, None),
            *(1.0, 0, torch.float32, "none", [], "none"),
        )
        return y.mul_(steps).addcmul_(low, self._sums).add_(self._bias).view(*x.shape[:-1], -1)


class CastLinear(nn.Module):
    """For any device: a plain layer that takes its input in any precision."""

    def __init__(self, linear: nn.Linear, dtype: torch.dtype) -> None:
        super().__init__()
        self.weight, self.bias = (
            nn.Parameter(each.detach().to(dtype, copy=True)) for each in (linear.weight, linear.bias)
        )

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x.to(self.weight.dtype), self.weight, self.bias)


def fastest(
    linear: nn.Linear, device: torch.device, dtype: torch.dtype, rows: int, *, int8: bool
) -> nn.Module:
    """A copy of the layer, for inference on about `rows` tokens."""
    if int8:
        return Int8Linear(linear)
    return PackedLinear(linear, dtype, rows) if can_pack(device, dtype) else CastLinear(linear, dtype)


def linear_of(weight: Tensor, bias: Tensor) -> nn.Linear:
    """A plain layer around these very tensors."""
    linear = nn.Linear(weight.shape[1], len(weight), device="meta")
    linear.load_state_dict({"weight": weight.detach(), "bias": bias.detach()}, assign=True)
    return linear


def has_int8(device: torch.device) -> bool:
    return _is_x86(device) and _int8_works()


def can_pack(device: torch.device, dtype: torch.dtype) -> bool:
    return _is_x86(device) and _packing_works(dtype)


def has_half_weights(device: torch.device) -> bool:
    return _is_x86(device) and _half_works()


def has_vnni() -> bool:
    """Whether the CPU multiplies and sums bytes in one instruction."""
    return cpu_has("vnni")


def _is_x86(device: torch.device) -> bool:
    return device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")


@cache
def _int8_works() -> bool:
    return _agrees(Int8Linear, torch.float32)


@cache
def _half_works() -> bool:
    return _agrees(HalfLinear, torch.float32)


@cache
def _packing_works(dtype: torch.dtype) -> bool:
    return _agrees(partial(PackedLinear, dtype=dtype, rows=4, gelu=True), dtype, F.gelu)


@torch.no_grad()
def _agrees(
    make: Callable[[nn.Linear], nn.Module], dtype: torch.dtype, then: Callable[[Tensor], Tensor] = torch.clone
) -> bool:
    """Torch may change these private operators in any release, so each is tried before it is trusted."""
    values = torch.rand(69, 64, generator=torch.Generator().manual_seed(0)) * 2 - 1
    linear, x = linear_of(values[:64], values[64]), values[None, 65:]
    expected = then(linear(x))
    try:
        return bool((make(linear)(x.to(dtype)) - expected).norm() < 0.05 * expected.norm())
    except (AttributeError, RuntimeError, TypeError):
        return False
