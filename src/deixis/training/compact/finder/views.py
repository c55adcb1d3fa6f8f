"""The pictures that the finder's head learns from: photos as they are, and what is rare in them."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from deixis.datasets.readers.coco import Instance, Photo
from deixis.geometry import Box, Floats, areas
from deixis.media.images import read_image

_LEAST_FACE = 40  # pixels
_LEAST_LEFT = 0.25  # of someone whom a crop cuts; with less, finding them is neither right nor wrong


class TrainingView(NamedTuple):
    """A picture, with the boxes of its people and of its unlabelled crowds."""

    picture: Image.Image
    people: Floats
    crowds: Floats
    quarters: NDArray[np.int_]
    """How many quarter turns each person has been given."""

    @classmethod
    def of(cls, photo: Photo) -> Self:
        crowds = [each.box for each in photo.instances if each.crowd and each.category == "person"]
        people = np.reshape([person.box for person in photo.people], (-1, 4))
        return cls(read_image(photo.path), people, np.reshape(crowds, (-1, 4)), np.zeros(len(people), int))

    @classmethod
    def mosaic(cls, views: Sequence[Self]) -> Self:
        """Four views, two by two, so that their people are small and may be turned different ways."""
        width, height = views[0].picture.size
        canvas, people, crowds = Image.new("RGB", (2 * width, 2 * height)), [], []
        for view, corner in zip(views, ((0, 0), (width, 0), (0, height), (width, height)), strict=True):
            panel = ImageOps.contain(view.picture, (width, height))
            canvas.paste(panel, corner)
            people.append(view.people * panel.width / view.picture.width + corner * 2)
            crowds.append(view.crowds * panel.width / view.picture.width + corner * 2)
        return cls(canvas, np.vstack(people), np.vstack(crowds), np.hstack([view.quarters for view in views]))

    def cropped(self, window: Box) -> "TrainingView":
        left, top, right, bottom = window.clipped(*self.picture.size).pixels()
        picture = self.picture.crop((left, top, right, bottom))
        people, crowds = (
            (boxes - (left, top) * 2).clip(0, picture.size * 2) for boxes in (self.people, self.crowds)
        )
        counts = areas(people) > _LEAST_LEFT * np.minimum(areas(self.people), math.prod(picture.size))
        return TrainingView(
            picture, people[counts], np.vstack([crowds, people[~counts]]), self.quarters[counts]
        )

    def mirrored(self) -> "TrainingView":
        people, crowds = (
            boxes[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (self.picture.width, 0) * 2
            for boxes in (self.people, self.crowds)
        )
        return TrainingView(ImageOps.mirror(self.picture), people, crowds, -self.quarters % 4)

    def turned(self, quarters: int = 1) -> "TrainingView":
        """Anticlockwise."""
        if not quarters:
            return self
        people, crowds = (
            boxes[:, [1, 2, 3, 0]] * (1, -1, 1, -1) + (0, self.picture.width) * 2
            for boxes in (self.people, self.crowds)
        )
        once = TrainingView(
            self.picture.transpose(Image.Transpose.ROTATE_90), people, crowds, (self.quarters + 1) % 4
        )
        return once.turned(quarters - 1)


def views_of(photos: Sequence[Photo], rng: np.random.Generator) -> Iterator[TrainingView]:
    """Each photo as it is and in a mirror; a part of it, as a tile would be; and one of the rarer kinds."""
    for number, photo in enumerate(photos):
        view = TrainingView.of(photo)
        yield from (view, view.mirrored())
        size = np.multiply(view.picture.size, rng.uniform(0.35, 0.75, 2))
        corner = rng.random(2) * (view.picture.size - size)
        yield view.cropped(Box.around([corner, corner + size]))
        if number % 3:
            yield view.turned(2 if number % 3 == 1 else rng.choice((1, 3)))
        if number % 3 != 1:
            others = (TrainingView.of(photos[index]) for index in rng.integers(len(photos), size=3))
            turns = rng.choice(4, 4, p=(0.7, 0.05, 0.2, 0.05)) * (number % 3 == 0)
            yield TrainingView.mosaic(
                [each.turned(own) for each, own in zip((view, *others), turns, strict=True)]
            )
        for face in filter(None, map(_face, photo.people[:1])):
            yield view.cropped(face.grown(rng.uniform(0.8, 2)))


def _face(person: Instance) -> Box | None:
    """Around a face that is large enough to fill a picture."""
    if person.keypoints is None or not (person.keypoints[:3, 2] == 2).all():
        return None
    nose, *eyes = person.keypoints[:3, :2]
    reach = 1.5 * math.dist(*eyes)
    return Box.around([nose - reach, nose + reach]) if reach >= _LEAST_FACE / 2 else None
