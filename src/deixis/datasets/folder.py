"""The layout of a data folder. Every file is optional: a reader gives nothing for one that is absent."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from deixis.datasets.readers.coco import Photo, read_coco
from deixis.datasets.readers.label_maps import (
    ClothingClass,
    LabelledPhoto,
    read_clothing_classes,
    read_labelled_photos,
)
from deixis.datasets.readers.phrases import Layout, Reference, read_absent, read_layouts, read_references
from deixis.errors import InputError

Record = TypeVar("Record")


@dataclass(frozen=True)
class DataFolder:
    root: Path
    split: str

    def __post_init__(self) -> None:
        if not is_data_folder(self.root):
            raise InputError(f"{self.root} is not a data folder: it has neither people/ nor parts/")

    def photos(self) -> list[Photo]:
        return self._read(f"{self.split}.json", read_coco)

    def references(self) -> list[Reference]:
        return self._read(f"refs_{self.split}.jsonl", read_references)

    def absent(self) -> list[Reference]:
        return self._read(f"absent_{self.split}.jsonl", read_absent)

    def layouts(self) -> list[Layout]:
        return self._read(f"layouts_{self.split}.jsonl", read_layouts)

    def clothing(self) -> list[LabelledPhoto]:
        return read_labelled_photos(self.root / "parts" / "ccp" / self.split)

    def clothing_classes(self) -> dict[int, ClothingClass]:
        return read_clothing_classes(self.root / "parts" / "ccp" / "labels.jsonl") if self.clothing() else {}

    def anatomy(self) -> list[LabelledPhoto]:
        return read_labelled_photos(self.root / "parts" / "pascal" / self.split)

    def cihp(self) -> list[LabelledPhoto]:
        """For scoring only, so it has no splits."""
        return read_labelled_photos(self.root / "parts" / "cihp")

    def _read(self, name: str, reader: Callable[[Path], list[Record]]) -> list[Record]:
        paths = (self.root / "people" / name, self.root / "people" / f"{name}.gz")
        return next((reader(path) for path in paths if path.exists()), [])


def is_data_folder(path: Path) -> bool:
    return any((path / name).is_dir() for name in ("people", "parts"))


def is_held_out(image: Path, percent: int) -> bool:
    """Whether a training photo is kept aside for tuning. A smaller share lies within a larger one."""
    return zlib.crc32(image.stem.encode()) % 100 < percent
