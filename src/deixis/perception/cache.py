"""All that is known of one picture. Each network runs when first needed, and once only."""

import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeVar

import numpy as np
from PIL import Image

from deixis.geometry import Box, Floats
from deixis.perception.appearance import Encoder, Lettering, TextReader, in_context, singled_out, window_of
from deixis.perception.bodies import Body, BodyModel, Quality, Segmenter
from deixis.perception.detections import Detections, Detector, People
from deixis.perception.outfits import in_one_outfit
from deixis.perception.outlines import Outliner, Outlining, filling, window_around
from deixis.perception.writing import Crop
from deixis.results import Mask, Parts

Value = TypeVar("Value")

_READING_SIDES = (256, 512)  # pixels along a person: large writing is found at one, and small at the other
_LARGE = 800  # pixels along a person; over three times what the body model sees of them
_MARGIN = 0.04  # of a box's longer side, around it


class PersonDetector(Protocol):
    def find_people(self, seen: "Perception") -> People:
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
        self._bodies: dict[tuple[Box, Quality], Body] = {}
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

    @property
    def people(self) -> People:
        return self.cached(People, lambda: self._networks.people.find_people(self))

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
        """One estimate for each box. Those that are new are made in one batch."""
        with self._turn:
            if new := [box for box in dict.fromkeys(boxes) if (box, quality) not in self._bodies]:
                estimates = self._networks.body.estimate(self.picture, new, quality)
                self._bodies |= {(box, quality): body for box, body in zip(new, estimates, strict=True)}
        return [self._bodies[box, quality] for box in boxes]

    def embed_texts(self, texts: Sequence[str]) -> Floats:
        """As `Encoder.embed_texts`."""
        return self._networks.encoder.embed_texts(texts)

    def embed_boxes(self, boxes: Sequence[Box]) -> Floats:
        """(boxes, width): each as it is."""
        return self._embedded(in_context, boxes, boxes)

    def embed_windows(self, windows: Sequence[Box]) -> Floats:
        """The same for squares, which are padded where they overrun the picture."""
        return self._embedded(window_of, windows, windows)

    def embed_people(self, boxes: Sequence[Box]) -> Floats:
        """(people, 2, width): each in their context, and singled out from it."""
        alone = self._embedded(singled_out, boxes, self.bodies(boxes, Quality.COARSE))
        return np.stack([self.embed_boxes(boxes), alone], 1)

    def writing(self, box: Box) -> list[Lettering]:
        """What is written on the person in a box."""

        def read(side: int) -> list[Lettering]:
            (body,) = self.bodies([box], Quality.COARSE)
            return Crop.of(self.picture, body, side).writing(self._networks.reader)

        return self.cached((Lettering, box), lambda: [each for side in _READING_SIDES for each in read(side)])

    def _embedded(
        self,
        cut: Callable[[Image.Image, Value, int], Image.Image],
        boxes: Sequence[Box],
        subjects: Sequence[Value],
    ) -> Floats:
        encoder = self._networks.encoder
        with self._turn:
            if new := {
                box: each
                for box, each in zip(boxes, subjects, strict=True)
                if (cut, box) not in self._results
            }:
                embeddings = encoder.embed_pictures(
                    [cut(self.picture, each, encoder.side) for each in new.values()]
                )
                self._results |= {(cut, box): each for box, each in zip(new, embeddings, strict=True)}
        return np.stack([self._results[cut, box] for box in boxes])

    def outlining(self, window: Box) -> Outlining:
        """As `Outliner.prepare`."""
        return self.cached((Outlining, window), lambda: self._networks.outliner.prepare(self.picture, window))

    def parts(self, body: Body) -> Parts:
        """At the picture's resolution, and in one outfit."""

        def segment() -> Parts:
            dressed = replace(body, parts=in_one_outfit(body.parts))
            if self.thorough and max(body.box.width, body.box.height) >= _LARGE:
                from deixis.perception.refining import refined  # which imports OpenCV

                window = window_around(body.box, _MARGIN, self.picture.size)
                dressed = replace(body, parts=refined(dressed, window, self.outlining(window)))
            return self._networks.segmenter.segment(self.picture, dressed)

        return self.cached((Parts, body), segment)

    def mask_of(self, box: Box) -> Mask:
        """The pixels of the thing that fills a box."""
        window = window_around(box, 4 * _MARGIN, self.picture.size)
        return self.cached((Mask, box), lambda: filling(box, self.outlining(window)).mask(self.picture.size))
