"""Pickles of plain values, as several data sets keep their labels, read without running anything."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from deixis.errors import InputError
from deixis.io.files import open_input

_LARGEST = 2**30  # bytes


def read_plain_pickle(path: Path) -> Any:
    """Lists, dicts, text and numbers. NumPy's are rebuilt here, and any other object is refused."""
    with open_input(path) as stream:
        if path.stat().st_size > _LARGEST:
            raise InputError(f"{path} is over {_LARGEST >> 20} MB, far too large for labels")
        try:
            return _PlainUnpickler(stream, encoding="latin1").load()  # the encoding of Python 2's strings
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except Exception:  # damaged pickles fail in every way that Python can
            raise InputError(f"{path} is damaged or is not a pickle") from None


class _Dtype:
    """Stands in for `numpy.dtype`, whose own `__setstate__` trusts what it is given."""

    def __init__(self, code: str, *_flags: object) -> None:
        self.code, self.order = code, "<"

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.order = ">" if state[1] == ">" else "<"

    def values(self, data: bytes) -> list[Any]:
        dtype = np.dtype(self.order + self.code)
        if dtype.kind not in "biufU":
            raise InputError(f"it holds an array of {dtype}, not of numbers")
        return list(np.frombuffer(data, dtype).tolist())


class StoredArray:
    """A NumPy array's bytes, as protocol 5 passes them or as older ones set them afterwards."""

    def __init__(self, *arguments: Any) -> None:
        self.data, self.dtype = arguments[:2]

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype, self.data = state[2], state[4]

    def values(self) -> list[Any]:
        return _Dtype.values(self.dtype, self.data)


_STAND_INS = {
    "dtype": _Dtype,
    "ndarray": None,
    "_reconstruct": StoredArray,
    "_frombuffer": StoredArray,
    "scalar": lambda dtype, data: _Dtype.values(dtype, data)[0],
}


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "numpy" and name in _STAND_INS:
            return _STAND_INS[name]
        if (module, name) == ("collections", "defaultdict"):
            return lambda *_factory: {}
        if module in ("builtins", "__builtin__") and name in ("float", "int"):
            return None  # named only as such a dict's factory
        if (module, name) == ("_codecs", "encode"):  # how protocol 2 writes bytes
            return lambda text, _: str.encode(text, "latin-1")
        raise InputError(f"it names {module}.{name:.60}, which could run code; only plain values are read")
