"""CIHP (Gong et al., 2018) as it is published: a map of parts and a map of people for each picture."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from deixis.datasets.examples.example import Example
from deixis.datasets.readers.label_maps import box_around, read_label_map
from deixis.errors import InputError
from deixis.io.files import located
from deixis.media.images import pictures_in
from deixis.results import Parts

SPLITS = {"train": "Training", "val": "Validation"}


@dataclass(frozen=True)
class CihpPhoto:
    image: Path
    split: str

    def people(self) -> list[Example]:
        """Each person's own part map, and the box around it."""
        files = [
            self.image.parents[1] / kind / f"{self.image.stem}.png" for kind in ("Category_ids", "Human_ids")
        ]
        parts, owners = map(read_label_map, files)
        if parts.shape != owners.shape:
            raise InputError(f"{files[0]} and {files[1]} differ in size")
        people = []
        for person in np.unique(owners[owners > 0]).tolist():
            own = np.where(owners == person, parts, np.uint8(0))
            if box := box_around(own > 0):
                with located(str(files[0])):
                    people.append(
                        Example(f"{self.image.stem}/{person}", self.image, box, parts=Parts.from_labels(own))
                    )
        return people


def is_cihp(root: Path) -> bool:
    return any((root / name / "Human_ids").is_dir() for name in SPLITS.values())


def read_cihp(root: Path) -> list[CihpPhoto]:
    if not is_cihp(root):
        raise InputError(f"{root} is not CIHP: it has neither Training/Human_ids nor Validation/Human_ids")
    return [
        CihpPhoto(image, split)
        for split, name in SPLITS.items()
        for image in pictures_in(root / name / "Images")
    ]
