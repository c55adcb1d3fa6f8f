"""The paper's gesture-only baselines: object proposals, scored by the mean of a heat map inside each.

The proposals are OWL-ViT's, where the paper has Faster R-CNN's. The words are never read.
"""

from pathlib import Path

import numpy as np
import torch
from PIL import Image

from deixis.errors import InputError
from deixis.geometry import Box, Floats
from deixis.language.phrases import Phrase
from deixis.models.interface import Model
from deixis.models.scene import Scene
from deixis.models.yourefit.locator import Locator
from deixis.models.yourefit.people import NO_POSES, PeopleReader
from deixis.models.yourefit.storage import load_network
from deixis.pointing.gesture.arms import POINTING
from deixis.pointing.gesture.rays import heat_points, miss
from deixis.pointing.gesture.reading import gestures_in
from deixis.pointing.pointer import proposals
from deixis.results import Gesture, Match, Pointed
from deixis.runtime.hardware import choose_device

RAYS = {"ray15": 15.0, "ray30": 30.0}
"""Each baseline's standard deviation, in degrees."""
BASELINES = (*RAYS, "saliency")

_PROPOSALS = 30


class GestureOnly(Model):
    def __init__(
        self, baseline: str, people: PeopleReader, run: Path | None = None, device: str | None = None
    ) -> None:
        """The `saliency` baseline takes its network from a training `run`."""
        if baseline not in BASELINES:
            raise InputError(f"there is no baseline {baseline!r}; choose {', '.join(BASELINES)}")
        self.name, hardware = baseline, choose_device(device)
        self.people = people
        self.locator = _saliency_of(run, hardware) if baseline == "saliency" else None

    def _look(self, picture: Image.Image, path: str | None) -> Scene:
        return _Scene(self, picture, path)


class _Scene(Scene):
    def __init__(self, model: GestureOnly, picture: Image.Image, path: str | None) -> None:
        super().__init__(model, picture, path)
        self._model = model

    def _point(self, phrase: Phrase, best: bool) -> Pointed:
        perception, size = self._model.people.perceive(self.picture, thorough=True), self.picture.size
        gesture = max(gestures_in(perception).gestures, key=lambda each: each.score, default=None)
        if not best and (gesture is None or gesture.score < POINTING):
            return Pointed()
        if self._model.locator:
            heat = self._model.locator.glimpse(self.picture, NO_POSES, None).saliency
        else:
            heat = ray_heat(gesture, RAYS[self._model.name], size) if gesture else None
        boxes = proposals(perception, gesture)[:_PROPOSALS]
        if heat is None or not len(boxes):
            return Pointed()
        means = mean_heat(heat, boxes, size)
        match = Match(Box(*boxes[means.argmax()].tolist()), float(means.max() / max(means.sum(), 1e-30)))
        return Pointed((match,), gesture, heat)


def ray_heat(gesture: Gesture, degrees: float, size: tuple[int, int]) -> Floats:
    """A Gaussian in the angle from the arm's own direction, in a cone that opens at the fingertip."""
    onward = 2 * np.array(gesture.fingertip) - gesture.rays[-1].origin
    return np.asarray(
        np.exp(-((miss(gesture.fingertip, tuple(onward), heat_points(size)) / degrees) ** 2) / 2)
    )


def mean_heat(heat: Floats, boxes: Floats, size: tuple[int, int]) -> Floats:
    """(n,) means of a map that spans a picture of `size`."""
    scale = np.tile(np.divide(heat.shape[::-1], size), 2)
    cells = (Box(*box).pixels() for box in (boxes * scale).tolist())
    return np.array([heat[top:bottom, left:right].mean() for left, top, right, bottom in cells])


def _saliency_of(run: Path | None, device: torch.device) -> Locator:
    network = load_network(run) if run else None
    if network is None or not network.architecture.saliency:
        raise InputError(
            "the saliency baseline needs, as the model, a yourefit run of the variant full or no-language"
        )
    return Locator(network, device)
