"""Read other people's pickles and `torch.save` files without running any code that they name."""

import pickle
import threading
import zipfile
from pathlib import Path
from typing import Any

import torch
from torch.serialization import get_unsafe_globals_in_checkpoint, safe_globals

from deixis.errors import InputError, ModelError
from deixis.files import open_input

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


def read_plain_pickle(path: Path) -> Any:
    """A pickle of lists, dicts, text and numbers, as the RefCOCO sets and CIDEr's tables are stored."""
    with open_input(path) as stream:
        try:
            return _PlainUnpickler(stream, encoding="latin1").load()  # the encoding of Python 2's strings
        except InputError as error:
            raise InputError(f"{path} {error}") from None
        except Exception as error:
            raise InputError(f"{path} is damaged or is not a pickle ({error!r:.120})") from None


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "defaultdict"):
            return lambda *_factory: {}
        if module in ("builtins", "__builtin__") and name in ("float", "int"):
            return StandIn  # named only as such a dict's factory
        raise InputError(f"names {module}.{name}, and only plain data is read, since a pickle can run code")
