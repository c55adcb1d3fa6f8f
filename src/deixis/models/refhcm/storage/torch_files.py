"""Read other people's `torch.save` files without running any code that they name."""

import pickle
import threading
import zipfile
from pathlib import Path
from typing import Any

import torch
from torch.serialization import get_unsafe_globals_in_checkpoint, safe_globals

from deixis.errors import ModelError

_ALLOW_LIST_LOCK = threading.Lock()  # torch keeps one allow-list for the whole process


class StandIn:
    """Takes the place of any class or function that a file names. It keeps attributes and does nothing."""

    def __init__(self, *_arguments: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        if isinstance(state, dict):
            vars(self).update(state)


def read_checkpoint(path: Path) -> Any:
    """What the file holds, with a `StandIn` for each object that is not a tensor or a plain value.

    The file is mapped, so a tensor that is never touched, such as optimiser state, costs no memory.
    """
    try:
        with path.open("rb") as stream:
            if not zipfile.is_zipfile(stream):
                raise ModelError(f"{path} is cut off, or is not a checkpoint saved by PyTorch 1.6 or later")
        with _ALLOW_LIST_LOCK:
            # A class each, as some torch releases keep only one name for a class.
            names = get_unsafe_globals_in_checkpoint(path)
            with safe_globals([(type("StandIn", (StandIn,), {}), name) for name in names]):
                return torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except ModelError:
        raise
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror or error}") from None
    except pickle.UnpicklingError:  # torch's message would advise turning the safeguard off
        raise ModelError(
            f"{path} is damaged, or holds objects that cannot be read without running code"
        ) from None
    except Exception as error:  # damaged pickles fail in every way that Python can
        raise ModelError(
            f"{path} is damaged or is not a checkpoint ({str(error).partition(chr(10))[0]:.120})"
        ) from None
