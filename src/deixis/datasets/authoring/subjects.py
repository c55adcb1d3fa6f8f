"""The people to be written about, from each kind of source."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from PIL import Image

from deixis.datasets.examples.cihp import is_cihp, read_cihp
from deixis.datasets.examples.example import Example
from deixis.datasets.readers.coco import Photo, read_coco
from deixis.datasets.readers.visual_genome import is_visual_genome, read_visual_genome
from deixis.errors import InputError
from deixis.geometry import Box
from deixis.media.images import pictures_in
from deixis.models import load

_SMALLEST = 32  # pixels along a box's longer side
_SAME_PICTURE = 6  # of a fingerprint's 64 bits may differ


@dataclass(frozen=True)
class Candidate:
    """A picture whose people have not been read, or found, yet."""

    image: Path
    people: Callable[[], Sequence[Example]]


def candidates(source: Path) -> list[Candidate]:
    """From COCO's JSON file, CIHP's or Visual Genome's folder, or a plain folder; in a fixed, mixed order."""
    found: list[Candidate]
    if source.is_file():
        found = [
            Candidate(photo.path, partial(_coco_people, photo))
            for photo in _coco_photos(source)
            if photo.people
        ]
    elif is_cihp(source):
        found = [Candidate(photo.image, photo.people) for photo in read_cihp(source)]
    elif is_visual_genome(source):
        found = [
            Candidate(image, partial(_boxed, image, boxes)) for image, boxes in read_visual_genome(source)
        ]
    else:
        model = cache(load)

        def detected(image: Path) -> list[Example]:
            boxes = [match.box for match in model().look(image).describe(caption=False).matches]
            return [replace(person, model_labelled=("box",)) for person in _boxed(image, boxes)]

        found = [Candidate(image, partial(detected, image)) for image in pictures_in(source)]
    if not found:
        raise InputError(f"{source} has no pictures of people in it")
    return sorted(found, key=lambda each: (zlib.crc32(each.image.name.encode(errors="replace")), each.image))


def main_person(people: Sequence[Example]) -> Example | None:
    """The one with the fullest labels, and of those the largest."""

    def labels(person: Example) -> int:
        joints = 0 if person.keypoints is None else np.count_nonzero(person.keypoints[:, 2])
        return int(joints) + len(person.parts.names if person.parts else ())

    large = [person for person in people if max(person.box.width, person.box.height) >= _SMALLEST]
    return max(large, key=lambda person: (labels(person), person.box.area), default=None)


def fingerprint(picture: Image.Image) -> int:
    """A difference hash. Visual Genome holds many of COCO's photos, under other names and at other sizes."""
    grey = np.asarray(picture.convert("L").resize((9, 8), Image.Resampling.BOX))
    return int.from_bytes(np.packbits(grey[:, 1:] > grey[:, :-1]).tobytes())


def is_among(mark: int, marks: Sequence[int]) -> bool:
    """Whether a fingerprint is that of one of these pictures."""
    return any((mark ^ other).bit_count() <= _SAME_PICTURE for other in marks)


def _coco_photos(path: Path) -> list[Photo]:
    """The pictures lie beside the file or, as COCO ships, in `../train2017` for `*_train2017.json`."""
    shipped = path.resolve().parents[1] / path.name.split(".")[0].rpartition("_")[2]
    return read_coco(
        path, shipped if path.parent.resolve().name == "annotations" and shipped.is_dir() else None
    )


def _coco_people(photo: Photo) -> list[Example]:
    return [
        Example(str(person.id), photo.path, person.box, keypoints=person.keypoints, area=person.area)
        for person in photo.people
    ]


def _boxed(image: Path, boxes: Sequence[Box]) -> list[Example]:
    return [Example(f"{image.stem}/{number}", image, box) for number, box in enumerate(boxes)]
