"""Linear layers whose weights are kept in oneDNN's own layout, for inference on x86 CPUs."""

import torch
from torch import Tensor, nn


class PackedLinear(nn.Module):
    """Uses the operators that Inductor does. `nn.Linear` rearranges its weights at every call."""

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


def can_pack(device: torch.device, dtype: torch.dtype) -> bool:
    on_x86 = device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    if not (on_x86 and torch.backends.mkldnn.is_available()):
        return False
    return dtype == torch.float32 or (
        dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )
