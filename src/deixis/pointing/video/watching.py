"""Frames in, moments out: what every model's way of watching a clip has in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from PIL import Image

from deixis.geometry import Box
from deixis.media.images import ImageSource, read_image
from deixis.media.video import Sampler, checked_pair, checked_time
from deixis.results import Moment

FRAME_RATE = 5
"""Frames looked at a second, as in YouRefIt."""

Phrases = Callable[[float, float], str | None]
"""Gives the words that go with a gesture held between two times."""


class Verdict(NamedTuple):
    """What a model made of one sampled frame. Evaluation needs it; the moments are built from it."""

    time: float
    held: float
    """From 0 to 1: this is a canonical frame."""
    box: Box | None = None
    """From a model that places the target in every frame."""


class Watcher(ABC):
    """Takes frames one at a time, and hands back each gesture as it ends. Its memory does not grow."""

    def __init__(self, phrases: Phrases, best: bool) -> None:
        self.on_verdict: Callable[[Verdict], object] = lambda _: None
        """Called once for each sampled frame, in order, possibly a few frames late."""
        self._phrases, self._best = phrases, best
        self._sampler = Sampler(FRAME_RATE)
        self._latest = -math.inf
        self._size: tuple[int, int] | None = None

    def push(self, time: float, frame: ImageSource) -> list[Moment]:
        """Take the frame seen at `time` seconds, on any clock. Frames beyond five a second cost nothing."""
        self._latest = checked_time(time, after=self._latest)
        if not self._sampler.wants(time):
            return []
        picture = read_image(frame)
        ended = self.finish() if self._size not in (None, picture.size) else []  # as when a phone is turned
        self._size = picture.size
        return ended + self._see(float(time), picture)

    def run(self, frames: Iterable[tuple[float, ImageSource]]) -> Iterator[Moment]:
        for pair in frames:
            yield from self.push(*checked_pair(pair))
        yield from self.finish()

    @abstractmethod
    def finish(self) -> list[Moment]:
        """End the stream, and hand back a gesture that is still held."""

    @abstractmethod
    def _see(self, time: float, picture: Image.Image) -> list[Moment]: ...
