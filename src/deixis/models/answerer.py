"""Requests put to a model."""

from pathlib import Path

from deixis.media.video import is_video
from deixis.models.interface import Model
from deixis.models.scene import Scene
from deixis.results import Answer
from deixis.results.requests import Request


class Answerer:
    """Answers requests, and looks at a picture only once for as long as they stay on it."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._latest: tuple[Path, Scene] | None = None

    def __call__(self, request: Request) -> Answer:
        return self._answer(request).above(request.min_score)

    def _answer(self, request: Request) -> Answer:
        if request.task == "point" and is_video(request.image):
            return self._model.point_clip(
                request.image, request.text, best=request.best, mask=request.wanted.parts
            )
        if self._latest is None or self._latest[0] != request.image:
            self._latest = None  # free the last picture before reading the next
            self._latest = request.image, self._model.look(request.image)
        scene = self._latest[1]
        details = vars(request.wanted)
        if request.task == "find":
            return scene.find(request.text or "", best=request.best, **details)
        if request.task == "describe":
            return scene.describe(request.box, **details)
        return scene.point(request.text, best=request.best, mask=request.wanted.parts)
