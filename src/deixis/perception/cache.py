"""All that is known of one picture. Each network runs when first needed, and once only."""

import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np
from PIL import Image

from deixis.geometry import Box, Floats
from deixis.perception.appearance import Encoder, Lettering, TextReader
from deixis.perception.bodies import Body, BodyModel, PoseModel, Quality, Segmenter
from deixis.perception.close_ups import in_context, singled_out, window_of
from deixis.perception.detections import Detections, Detector
from deixis.perception.identity import AppearanceModel
from deixis.perception.outlines import Outliner, Outlining
from deixis.perception.parts import parts_of
from deixis.perception.people import People
from deixis.perception.writing import Crop
from deixis.results import Parts, Pose

Value = TypeVar("Value")

_READING_SIDES = (256, 512)  # pixels along a person: large writing is found at one, and small at the other


class PersonDetector(Protocol):
    def find_people(self, perception: "Perception") -> People:
        """Everyone in `seen.picture`. Its `view` and `thorough` are hints, which only save time."""


@dataclass(frozen=True)
class Networks:
    """The parts of a model that look at pictures."""

    detector: Detector
    people: PersonDetector
    body: BodyModel
    segmenter: Segmenter
    encoder: Encoder
    reader: TextReader
    outliner: Outliner
    pose: PoseModel | None = None
    appearance: AppearanceModel | None = None
    """By default, colours and the body model's features."""


class Perception:
    def __init__(
        self, networks: Networks, picture: Image.Image, *, view: Box | None = None, thorough: bool = True
    ) -> None:
        """
        Args:
            view: the part of the picture in which people are wanted; by default all of it.
            thorough: whether small people are worth more passes of a detector, and large ones finer edges.
        """
        self.picture, self.thorough = picture, thorough
        self.view = view or Box(0, 0, *picture.size)
        self._networks = networks
        self.may_detect = True
        """Whether an answer may be made surer by running the detector of things."""
        self._results: dict[Hashable, Any] = {}
        # Two threads would each run a network on one person, and in int8 get results that differ a little.
        self._turn = threading.RLock()

    def cached(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Keep what a task works out from this picture, for the next question about it."""
        with self._turn:
            if key not in self._results:
                self._results[key] = compute()
        result: Value = self._results[key]
        return result

    def sparing(self) -> "Perception":
        """The same, with the same cache, for questions that are not worth running the detector of things."""
        twin = copy(self)
        twin.may_detect = False
        return twin

    @property
    def people(self) -> People:
        found = self.cached(People, lambda: self._networks.people.find_people(self))
        return replace(found, source=self)  # not in the cache, where the cycle would keep the picture alive

    def people_in(self, boxes: Sequence[Box]) -> People:
        """A table of those who are taken on trust, in their order."""
        return People(np.reshape(boxes, (-1, 4)).astype(float), np.ones(len(boxes)), source=self)

    @property
    def smallest(self) -> float:
        """As `Detector.smallest`."""
        return self._networks.detector.smallest

    def detections(self, window: Box, detector: Detector | None = None) -> Detections:
        """The regions of one window. A head that was trained on one detector names it."""
        chosen = detector or self._networks.detector
        return self.cached((Detections, id(chosen), window), lambda: chosen.detect(self.picture, window))

    def regions(self, detector: Detector | None = None) -> Detections:
        """The regions of the whole view, and of any tiles that its people called for."""
        return Detections.join([self.detections(each, detector) for each in (self.view, *self.people.tiles)])

    def score(self, detections: Detections, texts: Sequence[str]) -> Floats:
        """As `Detector.score`."""
        return self._networks.detector.score(detections, texts)

    def log_odds_of(self, text: str | None, detections: Detections) -> Floats:
        """(regions,): that each is `text` or, for None, any thing at all."""
        return (
            self._networks.detector.objectness(detections)
            if text is None
            else self.score(detections, [text])[:, 0]
        )

    def bodies(self, boxes: Sequence[Box], quality: Quality = Quality.DETAILED) -> list[Body]:
        def estimate(new: list[Box]) -> Sequence[Body]:
            bodies = self._networks.body.estimate(self.picture, new, quality)
            if self._networks.pose is None:
                return bodies
            return [
                replace(body, pose=pose) for body, pose in zip(bodies, self.poses(new, quality), strict=True)
            ]

        return self._each((Body, quality), boxes, estimate)

    def poses(self, boxes: Sequence[Box], quality: Quality = Quality.DETAILED) -> list[Pose]:
        if (model := self._networks.pose) is None:
            return [body.pose for body in self.bodies(boxes, quality)]
        return self._each(
            (Pose, quality), boxes, lambda new: model.estimate_poses(self.picture, new, quality)
        )

    def embed_texts(self, texts: Sequence[str]) -> Floats:
        """As `Encoder.embed_texts`."""
        return self._networks.encoder.embed_texts(texts)

    def embed_boxes(self, boxes: Sequence[Box]) -> Floats:
        """(boxes, width): each as it is."""
        return self._embedded(in_context, boxes, list)

    def embed_windows(self, windows: Sequence[Box]) -> Floats:
        """The same for squares, which are padded where they overrun the picture."""
        return self._embedded(window_of, windows, list)

    def embed_people(self, boxes: Sequence[Box]) -> Floats:
        """(people, 2, width): each in their context, and singled out from it."""
        alone = self._embedded(singled_out, boxes, partial(self.bodies, quality=Quality.COARSE))
        return np.stack([self.embed_boxes(boxes), alone], 1)

    def writing(self, box: Box) -> list[Lettering]:
        """What is written on the person in a box."""

        def read(side: int) -> list[Lettering]:
            (body,) = self.bodies([box], Quality.COARSE)
            return Crop.of(self.picture, body, side).writing(self._networks.reader)

        return self.cached((Lettering, box), lambda: [each for side in _READING_SIDES for each in read(side)])

    def outlining(self, window: Box) -> Outlining:
        """As `Outliner.prepare`."""
        return self.cached((Outlining, window), lambda: self._networks.outliner.prepare(self.picture, window))

    def parts(self, body: Body) -> Parts:
        """At the picture's resolution, and in one outfit."""
        outlining = self.outlining if self.thorough else None
        return self.cached(
            (Parts, body), lambda: parts_of(self.picture, body, self._networks.segmenter, outlining)
        )

    def _embedded(
        self,
        cut: Callable[[Image.Image, Value, int], Image.Image],
        boxes: Sequence[Box],
        subjects: Callable[[list[Box]], Sequence[Value]],
    ) -> Floats:
        encoder = self._networks.encoder

        def embed(new: list[Box]) -> Floats:
            return encoder.embed_pictures([cut(self.picture, each, encoder.side) for each in subjects(new)])

        return np.stack(self._each(cut, boxes, embed))

    def _each(
        self, column: Hashable, boxes: Sequence[Box], compute: Callable[[list[Box]], Iterable[Value]]
    ) -> list[Value]:
        """One value for each box. Those that are new are worked out in one batch."""
        with self._turn:
            if new := [box for box in dict.fromkeys(boxes) if (column, box) not in self._results]:
                self._results.update(zip(((column, box) for box in new), compute(new), strict=True))
        return [self._results[column, box] for box in boxes]
