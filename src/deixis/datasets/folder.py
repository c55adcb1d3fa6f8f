"""The layout of a data folder. Every file is optional: a reader gives nothing for one that is absent."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

from deixis.datasets.readers.coco import Photo, read_coco
from deixis.datasets.readers.hints import Hint, read_hints
from deixis.datasets.readers.label_maps import (
    ClothingClass,
    LabelledPhoto,
    fashionista_classes,
    read_clothing_classes,
    read_labelled_photos,
)
from deixis.datasets.readers.phrases import (
    Layout,
    NaturalPhrase,
    Reference,
    read_absent,
    read_layouts,
    read_natural,
    read_references,
)
from deixis.datasets.readers.sport import Athlete, read_athletes
from deixis.errors import InputError
from deixis.io.files import located, read_json

Record = TypeVar("Record")


@dataclass(frozen=True)
class DataFolder:
    root: Path
    split: str

    def __post_init__(self) -> None:
        if not is_data_folder(self.root):
            raise InputError(f"{self.root} is not a data folder: it has none of people/, parts/ and sport/")

    def photos(self) -> list[Photo]:
        return self._read(f"people/{self.split}.json", read_coco)

    def references(self) -> list[Reference]:
        return self._read(f"people/refs_{self.split}.jsonl", read_references)

    def absent(self) -> list[Reference]:
        return self._read(f"people/absent_{self.split}.jsonl", read_absent)

    def natural(self) -> list[NaturalPhrase]:
        known = cache(lambda: {person.id: person.box for photo in self.photos() for person in photo.people})
        return self._read(f"people/natural_{self.split}.jsonl", partial(read_natural, known=known))

    def everyday(self) -> list[NaturalPhrase]:
        """For scoring only, so it has no splits."""
        return self._read("everyday/phrases.jsonl", partial(read_natural, known=dict))

    def layouts(self) -> list[Layout]:
        return self._read(f"people/layouts_{self.split}.jsonl", read_layouts)

    def clothing(self) -> list[LabelledPhoto]:
        return read_labelled_photos(self.root / "parts" / "ccp" / self.split)

    def clothing_classes(self) -> dict[int, ClothingClass]:
        return read_clothing_classes(self.root / "parts" / "ccp" / "labels.jsonl") if self.clothing() else {}

    def atr(self) -> list[LabelledPhoto]:
        return read_labelled_photos(self.root / "parts" / "atr" / self.split)

    def fashionista(self) -> list[tuple[LabelledPhoto, dict[int, ClothingClass]]]:
        """Each photo with its own classes, since one of them is a dress in some and a skirt in others."""
        folder = self.root / "parts" / "fashionista"
        verdicts = folder / "dress_or_skirt.json"
        with located(str(verdicts)):
            lower = dict(read_json(verdicts)) if verdicts.exists() else {}
        photos = read_labelled_photos(folder / self.split)
        return [(photo, fashionista_classes(lower.get(photo.image.stem))) for photo in photos]

    def athletes(self) -> list[Athlete]:
        return self._read(f"sport/{self.split}.jsonl", read_athletes)

    def hints(self) -> dict[int | Path, Hint]:
        files = (f"{folder}/model_labels_{self.split}.jsonl" for folder in ("people", "sport"))
        return {key: hint for file in files for key, hint in self._read(file, read_hints)}

    def anatomy(self) -> list[LabelledPhoto]:
        return read_labelled_photos(self.root / "parts" / "pascal" / self.split)

    def cihp(self) -> list[LabelledPhoto]:
        """For scoring only, so it has no splits."""
        return read_labelled_photos(self.root / "parts" / "cihp")

    def sources(self) -> list[Path]:
        """The files and folders that the split is read from, with the photos that they name."""
        labels = sorted(
            file for kind in ("people", "sport") for file in self.root.glob(f"{kind}/*{self.split}.json*")
        )
        maps = sorted([*self.root.glob(f"parts/*/{self.split}"), *self.root.glob("parts/*/*.json*")])
        photos = [photo.path for photo in self.photos()] + [athlete.image for athlete in self.athletes()]
        return [*labels, *maps, *photos]

    def _read(self, name: str, reader: Callable[[Path], list[Record]]) -> list[Record]:
        paths = (self.root / name, self.root / f"{name}.gz")
        return next((reader(path) for path in paths if path.exists()), [])


def is_data_folder(path: Path) -> bool:
    return any((path / name).is_dir() for name in ("people", "parts", "sport"))


def is_held_out(image: Path, percent: int) -> bool:
    """Whether a training photo is kept aside for tuning. A smaller share lies within a larger one."""
    return zlib.crc32(image.stem.encode()) % 100 < percent
