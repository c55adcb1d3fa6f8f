"""The people whom the body network learns from. Each data set labels only some of what it must give.

COCO gives joints, and for some people an outline. Sports photos give the 12 joints of the limbs. CCP, ATR and
Fashionista give what covers each pixel of one person. PASCAL gives head, torso, arms and legs, but no
identities.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from deixis.anatomy import HEAD, JOINTS
from deixis.backends.dino_body.decoding import COVERS, REGIONS
from deixis.datasets.folder import DataFolder, is_held_out
from deixis.datasets.readers.coco import Instance, Photo
from deixis.datasets.readers.hints import Hint
from deixis.datasets.readers.label_maps import (
    ATR_CLASSES,
    ClothingClass,
    LabelledPhoto,
    box_around,
    wearer_box,
)
from deixis.datasets.readers.sport import Athlete
from deixis.errors import InputError
from deixis.geometry import Box, Floats
from deixis.io.run_lengths import decode_mask

HELD_OUT_PERCENT = 3
NOT_THEIRS, THEIRS, UNKNOWN = 0, 1, 2
"""The values of an `own` map."""

_SHARES = {"coco": 0.56, "sport": 0.17, "clothing": 0.19, "anatomy": 0.08}
_PASCAL_REGIONS = (None, "head", "torso", "arm", "arm", "leg", "leg")
_SMALLEST = 24  # pixels along a box's longer side
_GOOD_MASK = 0.75  # the predicted IoU from which a model-labelled mask is used


@dataclass(frozen=True)
class BodyLabels:
    """One person's labels, at the picture's size. What is None is unknown."""

    box: Box
    keypoints: Floats | None = None
    """(17, 3), as in COCO."""
    annotated: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(len(JOINTS), bool))
    """(17,): the joints for which a missing label means that they cannot be seen."""
    own: NDArray[np.uint8] | None = None
    covers: NDArray[np.int16] | None = None
    """A bit for each of `COVERS` that the pixel may be; 0 is unknown."""
    region: NDArray[np.uint8] | None = None
    """1 + an index into `REGIONS`; 0 is unknown."""
    wearing: Mapping[str, float] = field(default_factory=dict)
    """Model-labelled, as in a `Hint`."""


class Person(Protocol):
    @property
    def image(self) -> Path: ...

    def labels(self, size: tuple[int, int]) -> BodyLabels:
        """`size` is the picture's."""


def training_people(data: DataFolder) -> tuple[list[Person], Floats]:
    """Everyone who is not held out, and the probability of drawing each."""
    hints = data.hints()
    pools: dict[str, Iterator[tuple[Person, float]]] = {
        "coco": _coco_people(data.photos(), hints),
        "sport": ((_Athlete(each, hints.get(each.image, Hint())), 1.0) for each in data.athletes()),
        "clothing": _wearers(
            [
                (data.clothing(), data.clothing_classes()),
                (data.atr(), ATR_CLASSES),
                *(([photo], classes) for photo, classes in data.fashionista()),
            ]
        ),
        "anatomy": (figure for photo in data.anatomy() for figure in _figures(photo)),
    }
    people, shares = [], []
    for name, pool in pools.items():
        kept = [
            (person, weight) for person, weight in pool if not is_held_out(person.image, HELD_OUT_PERCENT)
        ]
        total = sum(weight for _, weight in kept)
        people += [person for person, _ in kept]
        shares += [_SHARES[name] * weight / total for _, weight in kept]
    if not people:
        raise InputError(f"{data.root} has no keypoints, outlines or part maps to train the body network on")
    return people, np.array(shares) / sum(shares)


@dataclass(frozen=True)
class _CocoPerson:
    image: Path
    person: Instance
    hint: Hint

    def labels(self, size: tuple[int, int]) -> BodyLabels:
        person = self.person
        mask = person.mask(*size) if person.outline else None
        if (finer := _hinted_mask(self.hint, size)) is not None and (mask is None or _iou(mask, finer) > 0.8):
            mask = finer  # COCO's polygons cut corners
        annotated = np.full(len(JOINTS), person.keypoints is not None)
        own = None if mask is None else mask.astype(np.uint8)
        return BodyLabels(
            person.box.clipped(*size), person.keypoints, annotated, own, wearing=self.hint.wearing
        )


def _coco_people(photos: Sequence[Photo], hints: Mapping[int | Path, Hint]) -> Iterator[tuple[Person, float]]:
    """Those with more labelled joints are drawn more often."""
    for photo in photos:
        for person in photo.people:
            joints = 0 if person.keypoints is None else np.count_nonzero(person.keypoints[:, 2])
            is_large = max(person.box.clipped(photo.width, photo.height).xywh[2:]) >= _SMALLEST
            if is_large and (joints or person.outline):
                weight = 0.7 + float(joints) / len(JOINTS) if joints else 0.2
                yield _CocoPerson(photo.path, person, hints.get(person.id, Hint())), weight


@dataclass(frozen=True)
class _Athlete:
    athlete: Athlete
    hint: Hint

    @property
    def image(self) -> Path:
        return self.athlete.image

    def labels(self, size: tuple[int, int]) -> BodyLabels:
        keypoints, box, own = self.athlete.keypoints, self.athlete.box.clipped(*size), None
        annotated = keypoints[:, 2] > 0  # these sets also leave out joints that can be seen
        annotated[HEAD] = False
        if (mask := _hinted_mask(self.hint, size)) is not None and annotated.any():
            x, y = keypoints[annotated, :2].clip(0, np.subtract(size, 1)).astype(int).T
            if ndimage.binary_dilation(mask, iterations=2)[y, x].mean() > 0.85:  # else it is of someone else
                box, own = box_around(mask) or box, mask.astype(np.uint8)
        return BodyLabels(box, keypoints, annotated, own, wearing=self.hint.wearing)


def _hinted_mask(hint: Hint, size: tuple[int, int]) -> NDArray[np.bool_] | None:
    return decode_mask(hint.mask, size) if hint.mask and hint.predicted_iou > _GOOD_MASK else None


def _iou(first: NDArray[np.bool_], second: NDArray[np.bool_]) -> float:
    return float((first & second).sum() / max((first | second).sum(), 1))


@dataclass(frozen=True)
class _Wearer:
    photo: LabelledPhoto
    box: Box
    ownership: NDArray[np.uint8]
    covers: NDArray[np.int16]
    """Both are by class id."""

    @property
    def image(self) -> Path:
        return self.photo.image

    def labels(self, size: tuple[int, int]) -> BodyLabels:
        classes = self.photo.labels()
        return BodyLabels(self.box, own=self.ownership[classes], covers=self.covers[classes])


def _wearers(
    sets: Sequence[tuple[list[LabelledPhoto], dict[int, ClothingClass]]],
) -> Iterator[tuple[Person, float]]:
    """Those with rare garments are drawn more often."""
    wearers, worn = [], []
    for photos, classes in sets:
        ownership, covers = np.full(256, UNKNOWN, np.uint8), np.zeros(256, np.int16)
        for label, kind in classes.items():
            ownership[label] = NOT_THEIRS if kind.parts == ("background",) else THEIRS
            covers[label] = sum({1 << _cover_of(part) for part in kind.parts or () if part != "background"})
        for photo in photos:
            labels = photo.labels()
            if box := wearer_box(labels, classes):
                wearers.append(_Wearer(photo, box, ownership, covers))
                worn.append(np.isin(1 << np.arange(len(COVERS)), covers[np.unique(labels)]))
    rarity = np.sqrt(0.25 / (np.sum(worn, 0) / max(len(worn), 1)).clip(min=0.01))
    for wearer, own in zip(wearers, worn, strict=True):
        yield wearer, float(rarity[own].max(initial=1))


def _cover_of(part: str) -> int:
    return COVERS.index(part if part in COVERS else "shoe" if part.endswith("_shoe") else "skin")


@dataclass(frozen=True)
class _Figure:
    """A connected piece of a PASCAL map: one person if it has one head, else maybe several."""

    photo: LabelledPhoto
    box: Box
    alone: bool

    @property
    def image(self) -> Path:
        return self.photo.image

    def labels(self, size: tuple[int, int]) -> BodyLabels:
        regions = np.zeros(256, np.uint8)
        regions[1 : len(_PASCAL_REGIONS)] = [1 + REGIONS.index(name) for name in _PASCAL_REGIONS if name]
        labels = self.photo.labels()
        own = np.where(labels == 0, NOT_THEIRS, THEIRS if self.alone else UNKNOWN).astype(np.uint8)
        return BodyLabels(self.box, own=own, region=regions[labels])


def _figures(photo: LabelledPhoto) -> Iterator[tuple[Person, float]]:
    labels = photo.labels()
    heads = ndimage.label(labels == _PASCAL_REGIONS.index("head"), np.ones((3, 3)))[0]
    alone = bool(np.count_nonzero(np.bincount(heads.ravel())[1:] > 10) == 1)
    pieces = ndimage.find_objects((labels > 0).astype(np.uint8) if alone else ndimage.label(labels > 0)[0])
    for box in (Box(x.start, y.start, x.stop, y.stop) for y, x in pieces):
        if max(box.width, box.height) >= 2 * _SMALLEST:
            yield _Figure(photo, box, alone), 1.0 if alone else 0.5
