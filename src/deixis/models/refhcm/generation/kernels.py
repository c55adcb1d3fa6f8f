"""Ready a network for inference: the same function, computed faster, and no longer fit for training."""

from functools import partial
from typing import TypeVar

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from deixis.models.refhcm.generation.search import BEAMS
from deixis.models.refhcm.modeling.layers import GeluLinear
from deixis.models.refhcm.modeling.network import Network
from deixis.runtime.packing import HalfLinear, PackedLinear, can_pack, has_half_weights, linear_of
from deixis.runtime.workers import in_workers

_Module = TypeVar("_Module", bound=nn.Module)


def prepare(network: _Module, device: torch.device, dtype: torch.dtype, *, exact: bool = True) -> _Module:
    """Convert `network` in place, a few layers at a time, so that two copies of the weights never exist.

    Unless it is to be `exact`, float32 weights may be kept in float16, which halves a decoder step's time.
    """
    network.eval().requires_grad_(False)
    linears = []
    for parent in [module for module in network.modules() if next(module.children(), None) is not None]:
        previous = None
        for name, child in list(parent.named_children()):
            if isinstance(child, nn.BatchNorm2d) and isinstance(previous, nn.Conv2d):
                _fold(child, previous)
                previous.to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
                setattr(parent, name, nn.Identity())
            elif isinstance(child, nn.Linear):
                linears.append((parent, name))
            previous = child
    if can_pack(device, dtype):
        if isinstance(network, Network):
            table = network.embed_tokens.weight
            network.output = linear_of(table, table.new_zeros(len(table)))
            linears.insert(0, (network, "output"))
        half = not exact and dtype == torch.float32 and has_half_weights(device)
        list(in_workers(partial(_pack, dtype, half), linears, torch.get_num_threads() if half else 1))
    return network.to(device, dtype)


def _pack(dtype: torch.dtype, half: bool, place: tuple[nn.Module, str]) -> None:
    gelu = isinstance(linear := getattr(*place), GeluLinear)
    setattr(*place, HalfLinear(linear, gelu=gelu) if half else PackedLinear(linear, dtype, BEAMS, gelu=gelu))


def _fold(norm: nn.BatchNorm2d, conv: nn.Conv2d) -> None:
    """Move a batch norm into the convolution before it, in float32."""
    mean, variance, gain, shift = (
        norm.state_dict()[name].float() for name in ("running_mean", "running_var", "weight", "bias")
    )
    conv.weight, conv.bias = fuse_conv_bn_weights(
        conv.weight.float(), None, mean, variance, norm.eps, gain, shift
    )
