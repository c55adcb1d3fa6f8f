"""YouRefIt's official layout. Its labels are pickles, which are read here without running anything."""

import io
import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from deixis.errors import InputError
from deixis.files import located, read_lines
from deixis.geometry import Box

_SPLITS = ("train", "test")
_LARGEST_PICKLE = 16 * 2**20


def read_yourefit(folder: Path, split: str) -> Iterator[tuple[str, Path, str, Box]]:
    """Yield each reference's id, picture, sentence and box.

    The boxes come from the pickles. The authors' index files repeat them, but some at the wrong scale.
    """
    if split not in _SPLITS:
        raise InputError(f"YouRefIt has no split {split!r}, only train and test")
    for _, line in read_lines(folder / f"{split}_id.txt"):
        name = line.strip()
        path = folder / "pickle" / f"{name}.p"
        labels = read_plain_pickle(path)
        with located(str(path)):
            corners = labels["bbox"].values() if isinstance(labels["bbox"], _Array) else labels["bbox"]
            yield name, folder / "images" / f"{name}.jpg", str(labels["anno_sentence"]), Box.of(corners)


def read_plain_pickle(path: Path) -> Any:
    """A pickle of plain values. NumPy's numbers are rebuilt here, and any other object is refused."""
    try:
        if path.stat().st_size > _LARGEST_PICKLE:
            raise InputError(f"{path} is over {_LARGEST_PICKLE // 2**20} MB, far too large for one label")
        return _PlainUnpickler(io.BytesIO(path.read_bytes())).load()
    except InputError as error:
        raise InputError(str(error) if str(path) in str(error) else f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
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


class _Array:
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
    "_reconstruct": _Array,
    "_frombuffer": _Array,
    "scalar": lambda dtype, data: _Dtype.values(dtype, data)[0],
}


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "numpy" and name in _STAND_INS:
            return _STAND_INS[name]
        if (module, name) == ("_codecs", "encode"):  # how protocol 2 writes bytes
            return lambda text, _: str.encode(text, "latin-1")
        raise InputError(f"it names {module}.{name:.60}, which could run code; only plain values are read")
