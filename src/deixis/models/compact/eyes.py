"""The default model as a tracker's eyes."""

from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image
from scipy import ndimage

from deixis.geometry import Box
from deixis.models.compact.body import Body, Reading
from deixis.models.compact.crops import GLANCE, MEDIUM, Window
from deixis.models.compact.people import Surveyor
from deixis.results import Match
from deixis.tracking.eyes import Sighting
from deixis.tracking.looks import REGIONS, Look

_SOMEONE = 0.25  # the finder's chance; lower than for an answer, since looks and motion must agree as well
_MOST_PEOPLE = 24

Choose = Callable[[Image.Image, str], tuple[Sequence[Match], Sequence[Match]]]
"""Gives those whom a phrase fits, and everyone."""


class CompactEyes:
    def __init__(self, surveyor: Surveyor, body: Body, choose: Choose) -> None:
        self._surveyor, self._body, self._choose = surveyor, body, choose

    def choose(self, picture: Image.Image, phrase: str) -> tuple[list[Sighting], list[Sighting]]:
        fitting, everyone = self._choose(picture, phrase)
        if not fitting:
            return [], []
        rest = [each for each in everyone if all(each.box != other.box for other in fitting)]
        seen = self._glance(picture, [*fitting, *rest])
        return seen[: len(fitting)], seen[len(fitting) :]

    def search(self, picture: Image.Image, view: Box | None) -> list[Sighting]:
        survey = self._surveyor.survey(picture, view=view, closer=view is None)
        people = [Match(*each) for each in zip(survey.boxes, survey.chances.tolist(), strict=True)]
        return self._glance(picture, [each for each in people if each.score >= _SOMEONE])

    def follow(self, picture: Image.Image, box: Box) -> Sighting:
        # A crop larger than the person's own pixels would show the network nothing more.
        size = GLANCE if Window.around(box).height <= GLANCE[1] else MEDIUM
        (reading,) = self._body.read(picture, [box], size, mirror=False)
        filled = _filled_box(reading)
        surest = float(np.sort(reading.pose.confidence)[-4:].mean())
        return _sighting(reading, filled or box, surest if filled else 0.0)

    def _glance(self, picture: Image.Image, people: Sequence[Match]) -> list[Sighting]:
        people = people[:_MOST_PEOPLE]
        readings = self._body.read(picture, [each.box for each in people], GLANCE, mirror=False)
        return [
            _sighting(reading, each.box, each.score) for reading, each in zip(readings, people, strict=True)
        ]


def _sighting(reading: Reading, box: Box, chance: float) -> Sighting:
    _, rows, columns = reading.chances.shape
    pixels = Window.around(reading.box).cut(reading.picture, (columns, rows))[::2, ::2]
    weights = np.stack([reading.chance_of(*parts)[::2, ::2] for parts in REGIONS.values()])
    theirs = weights.sum(0) > 0.5
    return Sighting(
        box, chance, Look.of(pixels[theirs], weights[:, theirs] ** 2), reading.pose, reading.parts
    )


def _filled_box(reading: Reading) -> Box | None:
    """Around the person's own pixels, without stray specks."""
    pieces, count = ndimage.label(reading.chances[0].numpy() < 0.5)
    if not count:
        return None
    sizes = np.bincount(pieces.ravel())[1:]
    rows, columns = np.nonzero(np.isin(pieces, 1 + np.flatnonzero(sizes >= 0.15 * sizes.max())))
    corners = (
        np.array([(columns.min(), rows.min()), (columns.max() + 1, rows.max() + 1)]) / pieces.shape[::-1]
    )
    box = Box(*Window.around(reading.box).to_picture(corners).ravel().tolist()).clipped(*reading.picture.size)
    return box if min(box.width, box.height) >= 2 else None
