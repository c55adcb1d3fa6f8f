"""Stand-ins for hardware that this machine lacks: a GPU, and the other kind of x86 CPU."""

from contextlib import contextmanager, nullcontext

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from deixis.runtime import hardware, packing

ELSEWHERE = torch.device("cpu", 1)

_DEVICE, _INDEXING = torch.Tensor.device.__get__, (torch.Tensor.__getitem__, torch.Tensor.__setitem__)


class Elsewhere(TorchFunctionMode):
    """The CPU computes, but what was sent to `ELSEWHERE` is marked, and mixes with the rest as on CUDA."""

    def __init__(self):
        super().__init__()
        self.operations = 0

    def __torch_function__(self, function, _, arguments=(), options=None):
        options, name = options or {}, function.__name__
        if function == _DEVICE and is_elsewhere(arguments[0]):
            return ELSEWHERE
        if function is torch._has_compatible_shallow_copy_type:
            return False  # so that a module's `to` makes new parameters, which keep the mark
        given = tree_leaves((arguments, options))
        tensors = [each for each in given if isinstance(each, torch.Tensor)]
        marks = {is_elsewhere(each) for each in tensors if each.ndim or is_elsewhere(each)}
        if function in _INDEXING and is_elsewhere(arguments[0]):
            marks = {True}  # an index may be on the CPU
        assert len(marks) < 2, f"{name} got tensors on two devices"
        assert not (name in ("numpy", "__array__") and True in marks), "a tensor was not brought back"
        result = function(*arguments, **options)
        named = [each for each in given if isinstance(each, torch.device)]
        mark = named == [ELSEWHERE] if named or name == "cpu" else True in marks
        if isinstance(result, torch.Tensor) and name in ("to", "cpu") and mark != is_elsewhere(result):
            result = result.clone()
        for each in tree_leaves(result) if mark else ():
            if isinstance(each, torch.Tensor):
                each.untyped_storage().is_elsewhere = True
        self.operations += mark
        return result


def is_elsewhere(tensor):
    return not tensor.is_mkldnn and hasattr(tensor.untyped_storage(), "is_elsewhere")


@contextmanager
def other_cpu():
    """Networks that are loaded in the block take the paths of a CPU with bfloat16, or with AVX2 alone."""
    is_native = hardware.cpu_has("avx512_bf16")
    with pytest.MonkeyPatch.context() as patch, nullcontext() if is_native else Bfloat16():
        patch.setattr(hardware, "cpu_has", lambda _: not is_native)
        patch.setattr(packing, "has_vnni", lambda: False)  # 7-bit weights, which no CPU overflows
        if not is_native:
            patch.setattr(packing, "can_pack", lambda *_: False)
        yield


class Bfloat16(TorchDispatchMode):
    """Products as the hardware makes them: summed in float32, and then rounded. Torch's own take minutes."""

    PRODUCTS = ("mm", "addmm", "bmm", "linear", "convolution",
                "_scaled_dot_product_flash_attention_for_cpu")  # fmt: skip

    def __torch_dispatch__(self, function, _, arguments=(), options=None):
        given = arguments, options or {}
        if function.overloadpacket.__name__ not in self.PRODUCTS or not any(
            map(_is_half, tree_leaves(given))
        ):
            return function(*given[0], **given[1])
        arguments, options = tree_map(_widened, given)
        result = function(*arguments, **options)
        return (result[0].bfloat16(), *result[1:]) if isinstance(result, tuple) else result.bfloat16()


def _is_half(value):
    return getattr(value, "dtype", value) is torch.bfloat16


def _widened(value):
    return (value.float() if torch.is_tensor(value) else torch.float32) if _is_half(value) else value
