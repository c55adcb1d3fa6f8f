"""Fit the head that says whether a region at a person is the thing named, from COCO's boxes."""

from collections.abc import Iterator

import numpy as np

from deixis.datasets.folder import DataFolder
from deixis.datasets.readers.coco import Instance, Photo
from deixis.geometry import Floats, pairwise_gap, pairwise_iou
from deixis.grounding.belongings import proposals
from deixis.language.tree import Description
from deixis.media.images import read_image
from deixis.perception import Networks, Perception
from deixis.progress import tracked
from deixis.training.logistic import fit_logistic

_CARRIED = (
    "backpack", "umbrella", "handbag", "tie", "suitcase", "frisbee", "skis", "snowboard", "sports ball",
    "kite", "baseball bat", "baseball glove", "skateboard", "surfboard", "tennis racket", "bottle", "cup",
    "wine glass", "banana", "sandwich", "hot dog", "pizza", "donut", "cake", "laptop", "remote", "cell phone",
    "book", "scissors", "teddy bear", "toothbrush", "bicycle", "dog", "cat", "knife",
)  # fmt: skip
# COCO does not label these, but so few of its people have one that they serve as names of what is absent.
_RARE = ("camera", "guitar", "microphone", "sword", "violin", "broom", "balloon", "flag", "hammer", "trophy")
_PHOTOS, _ABSENT_NAMES = 650, 12
_LEAST_AREA = 5000  # pixels of a person


def fit_belongings(data: DataFolder, networks: Networks, random: np.random.Generator) -> dict[str, Floats]:
    features, truth = [], []
    for photo, person, names in tracked(list(_carriers(data))[:_PHOTOS], "looking at belongings"):
        perception = Perception(networks, read_image(photo.path))
        absent = sorted({*_CARRIED, *_RARE} - {each.category for each in photo.instances})
        for name in (*names, *random.choice(absent, _ABSENT_NAMES, replace=False)):
            boxes, own = proposals(perception, person.box, Description(name))
            labelled = [each.box for each in photo.instances if each.category == name]
            features.append(own)
            truth.append(pairwise_iou(boxes, labelled).max(1, initial=0) > 0.5)
    return fit_logistic(np.vstack(features), np.hstack(truth))


def _carriers(data: DataFolder) -> Iterator[tuple[Photo, Instance, list[str]]]:
    """One person a photo, with the things that they touch. Our photos from train2017 are blurred."""
    for photo in data.photos():
        things = [each for each in photo.instances if each.category in _CARRIED]
        for person in photo.people if photo.source_split != "train2017" else ():
            names = {each.category for each in things if not pairwise_gap(each.box, person.box).item()}
            if names and person.area > _LEAST_AREA:
                yield photo, person, sorted(names)
                break
