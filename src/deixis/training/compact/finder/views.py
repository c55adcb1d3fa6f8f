"""The pictures that the person classifier learns from."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple, Self

import numpy as np
from PIL import Image

from deixis.datasets.readers.coco import Instance, Photo
from deixis.geometry import Box, Floats, areas, pairwise_iou
from deixis.media.images import read_image

_CLOSE_PAIRS, _TURNED, _FACES = 200, 70, 60  # views; each costs a pass of the detector
_LEAST_FACE = 60  # pixels


class View(NamedTuple):
    """A picture, with the boxes of its people and of its unlabelled crowds."""

    picture: Image.Image
    people: Floats
    crowds: Floats

    @classmethod
    def of(cls, photo: Photo) -> Self:
        crowds = [each.box for each in photo.instances if each.crowd and each.category == "person"]
        people = [person.box for person in photo.people]
        return cls(read_image(photo.path), np.reshape(people, (-1, 4)), np.reshape(crowds, (-1, 4)))

    def cropped(self, window: Box) -> "View":
        """Someone of whom a mere sliver is left counts as a crowd, so finding them is not wrong."""
        left, top, right, bottom = window.clipped(*self.picture.size).pixels()
        picture = self.picture.crop((left, top, right, bottom))
        boxes = (np.vstack([self.people, self.crowds]) - (left, top) * 2).clip(0, picture.size * 2)
        counts = (areas(boxes) > 0.15 * math.prod(picture.size)) & (np.arange(len(boxes)) < len(self.people))
        return View(picture, boxes[counts], boxes[~counts])

    def turned(self) -> "View":
        """By a quarter, anticlockwise."""
        people, crowds = (
            boxes[:, [1, 2, 3, 0]] * (1, -1, 1, -1) + (0, self.picture.width) * 2 for boxes in self[1:]
        )
        return View(self.picture.transpose(Image.Transpose.ROTATE_90), people, crowds)


def views_to_learn_from(usual: Sequence[Photo], everything: Sequence[Photo]) -> Iterator[View]:
    """The usual photos, and more of what is rare in them: close pairs, people on their side, and faces."""
    yield from map(View.of, usual)
    paths = {photo.path for photo in usual}
    others = [photo for photo in everything if photo.path not in paths]
    yield from map(View.of, sorted(filter(_closeness, others), key=_closeness, reverse=True)[:_CLOSE_PAIRS])
    for index, photo in enumerate([photo for photo in others if photo.people][-_TURNED:]):
        yield View.of(photo).turned().turned().turned() if index % 2 else View.of(photo).turned()
    faces = ((photo, face) for photo in others for person in photo.people if (face := _face(person)))
    for index, (photo, face) in enumerate(islice(faces, _FACES)):
        yield View.of(photo).cropped(face.grown(0.9 + 0.2 * (index % 5)))


def _closeness(photo: Photo) -> float:
    """The largest IoU between two of its prominent people."""
    boxes = [person.box for person in photo.people if person.box.height > photo.height / 4]
    return float(np.triu(pairwise_iou(boxes, boxes), 1).max(initial=0))


def _face(person: Instance) -> Box | None:
    """Around a face that is large enough to fill a picture."""
    if person.keypoints is None or not (person.keypoints[:3, 2] == 2).all():
        return None
    nose, *eyes = person.keypoints[:3, :2]
    reach = 1.5 * math.dist(*eyes)
    return Box.around([nose - reach, nose + reach]) if reach >= _LEAST_FACE / 2 else None
