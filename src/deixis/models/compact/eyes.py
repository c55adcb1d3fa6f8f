"""The default model as a tracker's eyes."""

import numpy as np
from PIL import Image
from scipy import ndimage

from deixis.geometry import Box
from deixis.models.compact.body import Reading
from deixis.models.compact.crops import GLANCE, MEDIUM, Window
from deixis.models.compact.model import Compact, CompactScene
from deixis.tracking.eyes import Sighting
from deixis.tracking.looks import REGIONS, Look

_SOMEONE = 0.25  # the finder's chance; lower than for an answer, since looks and motion must agree as well
_MOST_PEOPLE = 24


class CompactEyes:
    def __init__(self, model: Compact) -> None:
        self._model = model

    def choose(self, picture: Image.Image, phrase: str) -> tuple[list[Sighting], list[Sighting]]:
        scene = CompactScene(self._model, picture, None)
        fitting = {each.box: each.score for each in scene.find(phrase).matches}
        if not fitting:
            return [], []
        others = {
            each.box: each.score for each in scene.describe(caption=False).matches if each.box not in fitting
        }
        people = list((fitting | others).items())[:_MOST_PEOPLE]
        seen = [_sighting(scene.glances[box], box, chance) for box, chance in people]
        return seen[: len(fitting)], seen[len(fitting) :]

    def search(self, picture: Image.Image, view: Box | None) -> list[Sighting]:
        survey = self._model.surveyor.survey(picture, view=view, closer=view is None)
        chances = survey.chances[survey.chances >= _SOMEONE][:_MOST_PEOPLE].tolist()
        glances = self._model.body.glance(picture, survey.boxes[: len(chances)])  # the likeliest come first
        return [_sighting(each, each.box, chance) for each, chance in zip(glances, chances, strict=True)]

    def follow(self, picture: Image.Image, box: Box) -> Sighting:
        # A crop larger than the person's own pixels would show the network nothing more.
        size = GLANCE if Window.around(box).height <= GLANCE[1] else MEDIUM
        (reading,) = self._model.body.read(picture, [box], size, mirror=False)
        filled = _filled_box(reading)
        surest = float(np.sort(reading.pose.confidence)[-4:].mean())
        return _sighting(reading, filled or box, surest if filled else 0.0)


def _sighting(reading: Reading, box: Box, chance: float) -> Sighting:
    pixels = reading.colours[::2, ::2]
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
