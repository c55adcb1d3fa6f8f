"""Where, and in what precision, networks run."""

from contextlib import AbstractContextManager, nullcontext

import torch

from deixis.errors import InputError
from deixis.io.terminal import say


def choose_device(name: str | None) -> torch.device:
    """The named device once it has been seen to work; by default CUDA if it works, and else the CPU."""
    if name is None:
        if not torch.cuda.is_available():
            return torch.device("cpu")
        if fault := _fault_of("cuda"):  # such as a card that is older than this torch's kernels
            say(f"Using the CPU, since CUDA does not work here ({fault})")
        return torch.device("cpu" if fault else "cuda")
    if fault := _fault_of(name):
        raise InputError(f"cannot use the device {name!r} ({fault}); try cpu or cuda, or mps on a Mac")
    return torch.device(name)


def _fault_of(device: str) -> str | None:
    try:
        (torch.ones(1, device=device) + 1).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        return str(error).partition("\n")[0][:120] or type(error).__name__
    return None


def computing_in(dtype: torch.dtype, device: torch.device) -> AbstractContextManager[object]:
    """Autocast, which on some devices warns even when it is off."""
    return nullcontext() if dtype == torch.float32 else torch.autocast(device.type, dtype)


def compute_dtype(weight: torch.Tensor) -> torch.dtype:
    """The precision that a layer with this weight will work in. Casting once spares autocast's repeats."""
    device = weight.device.type
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else weight.dtype


def fastest_dtype(device: torch.device, precision: str = "auto") -> torch.dtype:
    """bfloat16 where the hardware has it. Emulated, it is far slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        native = device.type == "cpu" and cpu_has("avx512_bf16")
    return torch.bfloat16 if native and precision == "auto" else torch.float32


def cpu_has(feature: str) -> bool:
    """Torch's probes are private. Where one has gone, the CPU is taken to lack that feature."""
    return bool(getattr(torch.cpu, f"_is_{feature}_supported", bool)())
