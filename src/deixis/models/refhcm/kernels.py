"""Ready a network for inference: the same function, computed faster, and no longer fit for training."""

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from deixis.models.refhcm.layers import GeluLinear
from deixis.models.refhcm.network import Network
from deixis.models.refhcm.search import BEAMS


def prepare(network: Network, device: torch.device, dtype: torch.dtype) -> Network:
    """Convert `network` in place, a layer at a time, so that two copies of the weights never exist."""
    network.eval().requires_grad_(False)
    pack = device.type == "cpu" and _has_onednn_kernels(dtype)
    for parent in [module for module in network.modules() if next(module.children(), None) is not None]:
        previous = None
        for name, child in list(parent.named_children()):
            if isinstance(child, nn.BatchNorm2d) and isinstance(previous, nn.Conv2d):
                _fold(child, previous)
                previous.to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
                setattr(parent, name, nn.Identity())
            elif isinstance(child, nn.Linear) and pack:
                setattr(parent, name, PackedLinear(child, dtype))
            previous = child
    return network.to(device, dtype)


class PackedLinear(nn.Module):
    """A linear layer whose weights are kept in oneDNN's own layout, with the operators that Inductor uses.

    `nn.Linear` rearranges its weights at every call, which is half of the time of a decoder step.
    """

    def __init__(self, linear: nn.Linear, dtype: torch.dtype) -> None:
        super().__init__()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.to(dtype), BEAMS)
        self._bias = linear.bias.to(dtype)
        self._activation = "gelu" if isinstance(linear, GeluLinear) else "none"

    def forward(self, x: Tensor) -> Tensor:
        # The last argument is GELU's approximation.
        y: Tensor = torch.ops.mkldnn._linear_pointwise(
            x, self._weight, self._bias, self._activation, [], "none"
        )
        return y


def _has_onednn_kernels(dtype: torch.dtype) -> bool:
    on_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    if not (on_x86 and torch.backends.mkldnn.is_available()):
        return False
    return dtype == torch.float32 or (
        dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


def _fold(norm: nn.BatchNorm2d, conv: nn.Conv2d) -> None:
    """Move a batch norm into the convolution before it, in float32."""
    mean, variance, gain, shift = (
        norm.state_dict()[name].float() for name in ("running_mean", "running_var", "weight", "bias")
    )
    conv.weight, conv.bias = fuse_conv_bn_weights(
        conv.weight.float(), None, mean, variance, norm.eps, gain, shift
    )
