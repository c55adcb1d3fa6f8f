"""Training crops for the body network, from three kinds of partial label.

COCO gives joints, and for some people an outline. CCP gives what covers each pixel of one person. PASCAL
gives head, torso, arms and legs, but does not tell people apart.
"""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from deixis.anatomy import JOINTS, MIRRORED_JOINTS
from deixis.datasets.folder import DataFolder, is_held_out
from deixis.datasets.readers.coco import OUTLINE_SHARE, Instance, Photo
from deixis.datasets.readers.label_maps import ClothingClass, LabelledPhoto, box_around, wearer_box
from deixis.errors import InputError
from deixis.geometry import Box, Floats
from deixis.media.images import read_image
from deixis.models.compact.body_network import COVERS, REGIONS
from deixis.models.compact.crops import Size, Window, body_input
from deixis.runtime.imagenet import PADDING
from deixis.training.compact.body_phases import Phase
from deixis.training.loop import Batch, Batches

HELD_OUT_PERCENT = 3
NOT_THEIRS, THEIRS, UNKNOWN = 0, 1, 2
"""The values of an `own` map."""

_SHARES = {"outlined": 0.27, "jointed": 0.49, "clothing": 0.17, "anatomy": 0.07}
_PASCAL_REGIONS = (None, "head", "torso", "arm", "arm", "leg", "leg")
_SMALLEST = 24  # pixels along a box's longer side


@dataclass(frozen=True)
class _Labels:
    """One person's labels, at the picture's size. What is None is unknown."""

    box: Box
    keypoints: Floats | None = None
    own: NDArray[np.uint8] | None = None
    cover: NDArray[np.uint8] | None = None
    """Rows of `BodyBatches.cover_sets`."""
    region: NDArray[np.uint8] | None = None
    """1 + an index into `REGIONS`; 0 is unknown."""


@dataclass(frozen=True)
class _CocoPerson:
    photo: Photo
    person: Instance

    @property
    def image(self) -> Path:
        return self.photo.path

    def labels(self) -> _Labels:
        size = self.photo.width, self.photo.height
        own = self.person.mask(*size).view(np.uint8) if self.person.outline else None
        return _Labels(self.person.box.clipped(*size), self.person.keypoints, own)


@dataclass(frozen=True)
class _Wearer:
    photo: LabelledPhoto
    box: Box
    ownership: NDArray[np.uint8]
    """For each class id."""

    @property
    def image(self) -> Path:
        return self.photo.image

    def labels(self) -> _Labels:
        labels = self.photo.labels()
        return _Labels(self.box, own=self.ownership[labels], cover=labels)


@dataclass(frozen=True)
class _Figure:
    """A connected piece of a PASCAL map: one person if it has one head, else maybe several."""

    photo: LabelledPhoto
    box: Box
    alone: bool

    @property
    def image(self) -> Path:
        return self.photo.image

    def labels(self) -> _Labels:
        regions = np.zeros(256, np.uint8)
        regions[1 : len(_PASCAL_REGIONS)] = [1 + REGIONS.index(name) for name in _PASCAL_REGIONS if name]
        labels = self.photo.labels()
        own = np.where(labels == 0, NOT_THEIRS, THEIRS if self.alone else UNKNOWN).astype(np.uint8)
        return _Labels(self.box, own=own, region=regions[labels])


_Example = _CocoPerson | _Wearer | _Figure


class BodyBatches(Batches):
    def __init__(self, data: DataFolder, size: int, phase: Phase) -> None:
        self._size, self._phase = size, phase
        classes = data.clothing_classes()
        self.cover_sets = _cover_sets(classes)
        """(256, covers): what each clothing class may be. A row of False teaches nothing."""

        people = [
            _CocoPerson(photo, person)
            for photo in data.photos()
            for person in photo.people
            if max(person.box.clipped(photo.width, photo.height).xywh[2:]) >= _SMALLEST
        ]
        wearers, rarities = _wearers(data.clothing(), classes, self.cover_sets, phase.rarity_power)
        pools: dict[str, list[tuple[_Example, float]]] = {
            "outlined": [(each, _worth(each.person, phase)) for each in people if each.person.outline],
            "jointed": [
                (each, _worth(each.person, phase))
                for each in people
                if each.person.keypoints is not None and not each.person.outline
            ],
            "clothing": list(zip(wearers, rarities, strict=True)),
            "anatomy": [(figure, 1.0) for photo in data.anatomy() for figure in _figures(photo)],
        }
        self._examples: list[_Example] = []
        chances = []
        for name, pool in pools.items():
            kept = [(each, weight) for each, weight in pool if not is_held_out(each.image, HELD_OUT_PERCENT)]
            total = sum(weight for _, weight in kept)
            self._examples += [each for each, _ in kept]
            chances += [_SHARES[name] * weight / total for _, weight in kept]
        if not chances:
            raise InputError(
                f"{data.root} has no keypoints, outlines or part maps to train the body network on"
            )
        self._chances = np.array(chances) / sum(chances)

    def draw(self, rng: np.random.Generator) -> Batch:
        size = self._phase.crop_size(rng)
        chosen = rng.choice(len(self._examples), self._size, p=self._chances)
        crops = [_augmented(*_load(self._examples[index]), size, rng) for index in chosen]
        return {name: torch.from_numpy(np.stack([crop[name] for crop in crops])) for name in crops[0]}


def _load(example: _Example) -> tuple[Image.Image, _Labels]:
    picture, labels = read_image(example.image), example.labels()
    if labels.own is not None and labels.own.shape != picture.size[::-1]:
        raise InputError(f"{example.image} is {picture.width} x {picture.height}, which its labels are not")
    return picture, labels


def _augmented(
    picture: Image.Image, labels: _Labels, size: Size, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    # CCP shows only whole people from afar, so it needs cutting off more often than the others.
    view, box = Box(0, 0, *picture.size), labels.box
    if rng.random() < (0.12 if labels.cover is None else 0.4):
        view = _cut_off(box, view, rng)
        box = _within(view, labels)
    box = Box(*(np.array(box) + rng.normal(0, 0.025, 4) * ([box.width, box.height] * 2)).tolist())

    window = Window.around(box)
    window = replace(
        window,
        x=window.x + window.height * rng.normal(0, 0.025),
        y=window.y + window.height * rng.normal(0, 0.025),
        height=window.height * math.exp(rng.uniform(-0.2, 0.17)),
        turn=rng.normal(0, 0.35) if rng.random() < 0.35 else 0.0,
        mirrored=bool(rng.random() < 0.5),
    )
    crop = body_input(picture, box, window, size)
    crop[~window.covered_by(view, size), :3] = PADDING

    map_size = size[0] * 8 // 14, size[1] * 8 // 14
    in_view = window.covered_by(view, map_size)

    def cut(values: NDArray[np.uint8] | None) -> NDArray[np.uint8]:
        if values is None:
            return np.zeros(in_view.shape, np.uint8)
        return window.cut_labels(Image.fromarray(values), map_size) * in_view

    own = cut(labels.own)
    if labels.own is None:  # even so, nothing well outside the box is theirs
        own[in_view & window.covered_by(labels.box.grown(1.1), map_size)] = UNKNOWN

    joints = np.zeros((len(JOINTS), 3), np.float32)
    if labels.keypoints is not None:
        xy = labels.keypoints[:, :2]
        joints[:, :2] = window.from_picture(xy)
        shown = ((xy >= view[:2]) & (xy <= view[2:]) & (np.abs(joints[:, :2] - 0.5) <= 0.5)).all(1)
        joints[:, 2] = labels.keypoints[:, 2] * shown
    return {
        "crop": crop,
        "joints": joints[list(MIRRORED_JOINTS)] if window.mirrored else joints,
        "has_joints": np.array(labels.keypoints is not None),
        "extent": np.array(
            math.sqrt(OUTLINE_SHARE * box.area) / window.height, np.float32
        ),  # as OKS measures a person
        "own": own,
        "cover": cut(labels.cover),
        "region": cut(labels.region),
        "in_view": in_view,
    }


def _cut_off(box: Box, view: Box, rng: np.random.Generator) -> Box:
    """Move one edge of the picture in through the person, so that joints beyond it are seen to be missing."""
    edge = rng.choice(["bottom", "top", "left", "right"], p=[0.7, 0.1, 0.1, 0.1])
    if edge == "bottom":
        return view._replace(y2=box.y1 + box.height * rng.uniform(0.25, 0.85))
    if edge == "top":
        return view._replace(y1=box.y1 + box.height * rng.uniform(0.1, 0.5))
    if edge == "left":
        return view._replace(x1=box.x1 + box.width * rng.uniform(0.15, 0.5))
    return view._replace(x2=box.x2 - box.width * rng.uniform(0.15, 0.5))


def _within(view: Box, labels: _Labels) -> Box:
    """The box of what is left of a person who was cut off."""
    box = Box(*np.maximum(labels.box[:2], view[:2]).tolist(), *np.minimum(labels.box[2:], view[2:]).tolist())
    if labels.own is not None:
        left, top, right, bottom = box.pixels()
        tight = box_around(labels.own[top:bottom, left:right] == THEIRS)
        if tight and tight.area > 0.2 * box.area:
            return Box(tight.x1 + left, tight.y1 + top, tight.x2 + left, tight.y2 + top)
    return box


def _worth(person: Instance, phase: Phase) -> float:
    """How often to draw someone: more, the more of their joints are labelled."""
    labelled = 0 if person.keypoints is None else np.count_nonzero(person.keypoints[:, 2])
    return phase.least_worth + float(labelled) / len(JOINTS)


def _cover_sets(classes: dict[int, ClothingClass]) -> NDArray[np.bool_]:
    sets = np.zeros((256, len(COVERS)), bool)
    for label, kind in classes.items():
        for part in set(kind.parts or ()) - {"background"}:
            cover = part if part in COVERS else "shoe" if part.endswith("_shoe") else "skin"
            sets[label, COVERS.index(cover)] = True
    return sets


def _wearers(
    photos: list[LabelledPhoto],
    classes: dict[int, ClothingClass],
    cover_sets: NDArray[np.bool_],
    power: float,
) -> tuple[list[_Wearer], list[float]]:
    """Each photo's person, and a weight that draws those with rare garments more often."""
    ownership = np.full(256, UNKNOWN, np.uint8)
    for label, kind in classes.items():
        ownership[label] = NOT_THEIRS if kind.parts == ("background",) else THEIRS
    wearers, worn = [], []
    certain = cover_sets * (cover_sets.sum(1, keepdims=True) == 1)
    for photo in photos:
        labels = photo.labels()
        if box := wearer_box(labels, classes):
            wearers.append(_Wearer(photo, box, ownership))
            worn.append(certain[np.unique(labels)].any(0))
    if not wearers:
        return [], []
    rarity = (0.25 / np.maximum(np.mean(worn, 0), 0.01)) ** power
    return wearers, [max(1.0, rarity[present].max(initial=0)) for present in worn]


def _figures(photo: LabelledPhoto) -> list[_Figure]:
    labels = photo.labels()
    heads = ndimage.label(labels == _PASCAL_REGIONS.index("head"), np.ones((3, 3)))[0]
    if np.count_nonzero(np.bincount(heads.ravel())[1:] > 10) == 1:
        boxes, alone = [box_around(labels > 0)], True
    else:
        pieces = ndimage.find_objects(ndimage.label(labels > 0)[0])
        boxes, alone = [Box(x.start, y.start, x.stop, y.stop) for y, x in pieces], False
    return [
        _Figure(photo, box, alone) for box in boxes if box and max(box.width, box.height) >= 2 * _SMALLEST
    ]
