"""Fit the head that says what someone holds, from COCO's boxes at their hands."""

from collections.abc import Iterator

import numpy as np

from deixis.attributes.holding import HOLDABLE, TEXTS, hand_cues, person_cues
from deixis.datasets.folder import DataFolder
from deixis.datasets.readers.coco import Photo
from deixis.geometry import Floats, pairwise_gap
from deixis.media.images import read_image
from deixis.perception import Body, Networks, Perception, Quality
from deixis.perception.close_ups import hands_of
from deixis.progress import tracked
from deixis.training.logistic import fit_logistic

UNKNOWN = -1

_COCO_NAMES = {
    "a ball": ("sports ball",), "a phone": ("cell phone",), "a remote control": ("remote",),
    "a bag": ("handbag", "backpack"), "a sandwich": ("sandwich", "hot dog"), "a slice of pizza": ("pizza",),
    "a doughnut": ("donut",),
}  # fmt: skip
# COCO labels none of these. It lacks others too, but those are so rare in it that they count as absent.
_UNLABELLED = ("a plate", "a baby", "a sign", "ski poles", "a camera", "flowers")
_MOST_PHOTOS = 400  # there are only ten weights to fit
_LEAST_AREA = 3000  # pixels of a person
_GRIP = 0.05  # how far from a hand a held thing's box may be, in units of the person's size


def fit_holding(data: DataFolder, networks: Networks) -> dict[str, Floats]:
    texts = {name: networks.encoder.embed_texts(own).astype(np.float16) for name, own in TEXTS.items()}
    cues, truth = [], []
    for photo, perception, body in people_with_hands(data, networks):
        cues.append(np.hstack([person_cues(perception, body, texts), hand_cues(perception, body, texts)]))
        truth.append(truth_of(photo, body))
    known = np.array(truth) != UNKNOWN
    return texts | fit_logistic(np.array(cues)[known], np.array(truth)[known])


def people_with_hands(data: DataFolder, networks: Networks) -> Iterator[tuple[Photo, Perception, Body]]:
    """Up to two a photo. Our photos from train2017 are blurred, and so are left out."""
    photos = [photo for photo in data.photos() if photo.people and photo.source_split != "train2017"]
    for photo in tracked(photos[:_MOST_PHOTOS], "looking at hands"):
        perception = Perception(networks, read_image(photo.path), thorough=False)
        boxes = [person.box for person in photo.people if person.area > _LEAST_AREA][:2]
        bodies = perception.bodies(boxes, Quality.COARSE)
        yield from ((photo, perception, body) for body in bodies if len(hands_of(body)))


def truth_of(photo: Photo, body: Body) -> list[int]:
    """For each of `HOLDABLE`: 1 if one is at a hand, 0 if none is, and `UNKNOWN` if COCO cannot say."""
    hands, truth = np.tile(hands_of(body), 2), []
    for thing in HOLDABLE:
        names = _COCO_NAMES.get(thing, (thing.removeprefix("a ").removeprefix("an "),))
        gaps = pairwise_gap([each.box for each in photo.instances if each.category in names], hands)
        is_held = gaps.min(initial=np.inf) <= _GRIP * np.sqrt(body.box.area)
        truth.append(UNKNOWN if thing in _UNLABELLED else int(is_held))
    return truth
