"""Linear layers whose weights are kept in oneDNN's own layout, for inference on x86 CPUs.

They use the operators that Inductor does. `nn.Linear` rearranges its weights at every call.
"""

import math

import torch
from torch import Tensor, nn

_LEVELS = 127  # on each side of zero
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
            x, self._weight, self.bias, self._activation, [], "none"
        )
        return y


class Int8Linear(nn.Module):
    """Each output's weights have a scale of their own, and the input's is measured at each call."""

    def __init__(self, linear: nn.Linear, dtype: torch.dtype, activation: str = "none") -> None:
        """`activation` is oneDNN's name for one that is applied on the way out."""
        super().__init__()
        weight = linear.weight.detach().float()
        self._scales = weight.abs().amax(1).clamp(min=_TINY) / _LEVELS
        self._weight = torch.ops.onednn.qlinear_prepack(
            (weight / self._scales[:, None]).round_().char(), None
        )
        self._zeros, self._activation = torch.zeros(len(weight), dtype=torch.long), activation
        self.bias, self._exact_bias = linear.bias.detach().to(dtype), linear.bias.detach().float()

    def forward(self, x: Tensor) -> Tensor:
        low, high = map(float, x.aminmax())
        step = (max(high, _TINY) - min(low, 0)) / (2 * _LEVELS)
        zero = math.ceil(-min(low, 0) / step)
        return self._product(_levels(x, 1 / step, zero), step, zero, self._exact_bias)

    def _product(self, levels: Tensor, step: float, zero: int, bias: Tensor | None) -> Tensor:
        # After the bias come the output's scale, zero and type; last is GELU's approximation.
        y: Tensor = torch.ops.onednn.qlinear_pointwise(
            *(levels, step, zero, self._weight, self._scales, self._zeros, bias),
            *(1.0, 0, self.bias.dtype, self._activation, [], "none"),
        )
        return y


class Int8TokenLinear(Int8Linear):
    """Slower, with a scale for each token: where no norm comes before, a few are far larger than the rest."""

    def forward(self, x: Tensor) -> Tensor:
        steps = (x.abs().amax(-1, keepdim=True) / (_LEVELS - 1)).clamp_(min=_TINY)
        y = self._product(_levels(x, 1 / steps.float(), _LEVELS), 1.0, _LEVELS, None)
        return y.mul_(steps).add_(self.bias)


def _levels(x: Tensor, scale: Tensor | float, zero: int) -> Tensor:
    """Unsigned, as oneDNN's fast kernels need."""
    return x.to(torch.float32, copy=True).mul_(scale).add_(zero + 0.5).byte()


def has_int8(device: torch.device) -> bool:
    """Without VNNI, 8-bit products overflow their 16-bit sums, and gain little."""
    return can_pack(device, torch.float32) and bool(torch.cpu._is_vnni_supported())


def can_pack(device: torch.device, dtype: torch.dtype) -> bool:
    on_x86 = device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    if not (on_x86 and torch.backends.mkldnn.is_available()):
        return False
    return dtype == torch.float32 or (
        dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )
