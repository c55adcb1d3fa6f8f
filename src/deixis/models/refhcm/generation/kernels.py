"""Ready a network for inference: the same function, computed faster, and no longer fit for training."""

from typing import TypeVar

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from deixis.models.refhcm.generation.search import BEAMS
from deixis.models.refhcm.modeling.layers import GeluLinear
from deixis.runtime.packing import PackedLinear, can_pack

_Module = TypeVar("_Module", bound=nn.Module)


def prepare(network: _Module, device: torch.device, dtype: torch.dtype) -> _Module:
    """Convert `network` in place, a layer at a time, so that two copies of the weights never exist."""
    network.eval().requires_grad_(False)
    pack = can_pack(device, dtype)  # it halves the time of a decoder step
    for parent in [module for module in network.modules() if next(module.children(), None) is not None]:
        previous = None
        for name, child in list(parent.named_children()):
            if isinstance(child, nn.BatchNorm2d) and isinstance(previous, nn.Conv2d):
                _fold(child, previous)
                previous.to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
                setattr(parent, name, nn.Identity())
            elif isinstance(child, nn.Linear) and pack:
                setattr(parent, name, PackedLinear(child, dtype, BEAMS, gelu=isinstance(child, GeluLinear)))
            previous = child
    return network.to(device, dtype)


def _fold(norm: nn.BatchNorm2d, conv: nn.Conv2d) -> None:
    """Move a batch norm into the convolution before it, in float32."""
    mean, variance, gain, shift = (
        norm.state_dict()[name].float() for name in ("running_mean", "running_var", "weight", "bias")
    )
    conv.weight, conv.bias = fuse_conv_bn_weights(
        conv.weight.float(), None, mean, variance, norm.eps, gain, shift
    )
