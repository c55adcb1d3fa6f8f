"""The RefHCM authors' tab-separated files. They have no header, and the columns tell which task's it is."""

import base64
import binascii
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from deixis.anatomy import JOINTS, PARTS
from deixis.datasets.examples.example import Embedded, Example
from deixis.datasets.examples.rows import Rows
from deixis.errors import InputError
from deixis.geometry import Box, Floats
from deixis.io.files import located
from deixis.media.images import SUFFIXES
from deixis.results import Parts
from deixis.tasks import Task

COLUMNS: dict[Task, tuple[str, ...]] = {
    "rec": ("id", "image id", "text", "box", "image"),
    "rkpt": ("id", "image id", "text", "box", "keypoints", "image"),
    "rpar": ("id", "text", "box", "codes", "mask", "image"),
    "rhrc": ("id", "captions", "box", "image"),
}

_NO_TEXT = "the person"
"""For a parsing row whose text is `None`."""


class Table:
    def __init__(self, path: Path) -> None:
        self._rows = Rows(path)
        first = self._rows[0]
        with located(self._rows.place(0)):
            self.task = _task_of(first.rstrip("\t").split("\t"))

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Example]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int) -> Example:
        cells, place = self._rows[index].rstrip("\t").split("\t"), self._rows.place(index)
        names = COLUMNS[self.task]
        with located(place):
            if len(cells) != len(names):
                raise InputError(f"{len(cells)} columns, not the {len(names)} of {', '.join(names)}")
            row = dict(zip(names, cells, strict=True))
            text = row.get("text")
            captions = tuple(filter(None, map(str.strip, row.get("captions", "").split("&&"))))
            if not (captions or (text or "").strip()):
                raise InputError("the text is empty")
            return Example(
                row["id"],
                self._image(row["image"]),
                Box.of(_numbers(row["box"], 4, "box").tolist()),
                _NO_TEXT if text == "None" else text,
                _keypoints(row["keypoints"]) if "keypoints" in row else None,
                # A row's codes fit only the VQ-VAE that made them, so training makes its own from the mask.
                parts=_parts(self._beside("gts", row["mask"])) if "mask" in row else None,
                captions=captions,
                line=place,
            )

    def _image(self, cell: str) -> Path | Embedded:
        if cell[cell.rfind(".") :].lower() in SUFFIXES:  # base64 has no full stop
            return self._beside("imgs", cell)
        try:
            padded = cell + "=" * (-len(cell) % 4)
            return Embedded(base64.b64decode(padded.replace("-", "+").replace("_", "/"), validate=True))
        except (binascii.Error, ValueError):
            raise InputError("the image is neither base64 nor a picture's path") from None

    def _beside(self, kind: str, name: str) -> Path:
        """A file of `annos.zip`, which is unpacked in the table's folder or in the authors' `rpar`."""
        folder = self._rows.path.parent
        homes = [folder, *(parent / "rpar" for parent in folder.resolve().parents[:2])]
        files = [home / "annos" / kind / name for home in homes]
        if found := next(filter(Path.is_file, files), None):
            return found
        raise InputError(f"{files[0]} is missing; unpack annos.zip there")


def _task_of(cells: list[str]) -> Task:
    if len(cells) == 1:
        raise InputError("the row has no tabs; save the table with tabs between its columns")
    fitting = [task for task, names in COLUMNS.items() if len(names) == len(cells)]
    if not fitting:
        raise InputError(f"{len(cells)} columns, where RefHCM's tables have 4, 5 or 6")
    return fitting[-1] if cells[-2].endswith(".npy") else fitting[0]


def _numbers(cell: str, count: int, name: str) -> Floats:
    try:
        values = np.array(cell.strip('"').split(","), float)  # a spreadsheet quotes a cell with commas
    except ValueError:
        values = np.empty(0)
    if len(values) != count or not np.isfinite(values).all():
        raise InputError(f"the {name} column is {count} numbers with commas between, not {cell!r:.60}")
    return values


def _keypoints(cell: str) -> Floats:
    xy = _numbers(cell, 2 * len(JOINTS), "keypoints").reshape(-1, 2)
    return np.column_stack([xy, 2 * (xy.max(1) > 0)])


def _parts(path: Path) -> Parts:
    try:
        labels = np.load(path, mmap_mode="r", allow_pickle=False)
    except (OSError, EOFError, ValueError):
        raise InputError(f"{path} is not a NumPy array of labels") from None
    if (
        getattr(labels, "ndim", 0) != 2
        or not labels.size
        or not 0 <= labels.min() <= labels.max() < len(PARTS)
    ):
        raise InputError(f"{path} is not a 2-D map of labels from 0 to {len(PARTS) - 1}")
    return Parts.from_labels(np.array(labels, np.uint8))
