"""One person, as far as the tracker knows them: where they are, how they look, and who they are not."""

from collections import Counter, deque
from dataclasses import replace
from typing import Self
from weakref import WeakSet

import numpy as np
from PIL import Image

from deixis.geometry import Box, Floats
from deixis.perception import Appearance
from deixis.tracking.appearance import Gallery
from deixis.tracking.motion import Motion, common_shift
from deixis.tracking.observer import Observation, Reading
from deixis.tracking.trail import FlowPoints

_GROWING, _SHRINKING = 0.03, 0.1  # seconds in which an edge of the box follows the outline, each way
_SETTLING = 1.0  # seconds for which the detector's correction of the outline lasts
_READINGS, _CHECKS = 4, 3
_STRETCH = 0.35  # of similarity
_MOSTLY = 0.6  # of a trail's spots


class Track:
    def __init__(self, observation: Observation, time: float) -> None:
        self.id: int | None = None
        """Only those who are wanted have one. The others are kept so as not to be taken for them."""
        self.score = 0.0
        """That they are who is meant."""
        self.gallery = Gallery(observation.appearance, 24)
        self.latest = observation.appearance
        self.others: WeakSet[Track] = WeakSet()
        """Those who have been seen apart from them, and so are someone else."""
        self.motion: Motion | None = None
        """None once place says nothing: after a cut, or long unseen."""
        self.in_sight = False
        self.seen_at = time
        self.misses = 0
        """Searches in a row that have not found them."""
        self.checks = 0
        """Searches that are still to check their number, since they were lost or overlapped."""
        self.fits: list[float] = []
        self.judged_at_size = 0.0
        self._readings: deque[Reading] = deque(filter(None, [observation.number]), _READINGS)
        self._numbers: Counter[str] = Counter()
        self._margins: Floats = np.zeros(4)
        self.detected(observation, time)

    def detected(self, observation: Observation, time: float) -> None:
        """The detector's box is the surer. How it differs from the outline is kept for later frames."""
        self._margins, self.misses = np.subtract(observation.box, observation.outline), 0
        self.presence = observation.score
        """That they are a person at all, when the detector last saw them."""
        self._move(observation, time)

    def followed(self, observation: Observation, time: float) -> None:
        self._margins = self._margins * np.exp(-abs(time - self.seen_at) / _SETTLING) ** (
            not self._is_at_rest(observation)
        )
        self._move(observation, time)

    def steadied(self, observation: Observation, time: float, size: tuple[int, int]) -> Observation:
        """With a box that goes where the outline has gone, but is slow to shrink.

        The box tells the body model who is meant, so a limb that it once left out would never come back.
        """
        assert self.motion is not None
        expected = np.array(self.motion.expected(time).clipped(*size))
        error = observation.outline + self._margins - expected
        shift = np.tile(common_shift(error), 2)
        lasting = np.where((error - shift) * (-1, -1, 1, 1) > 0, _GROWING, _SHRINKING)
        edges = expected + shift + (error - shift) * (1 - np.exp(-abs(time - self.seen_at) / lasting))
        box = Box(*edges.tolist()).clipped(*size)
        return replace(observation, box=box) if min(box.width, box.height) >= 2 else observation

    def remember(self, observation: Observation) -> None:
        """Call it only where nobody overlaps them."""
        self.gallery.add(observation.appearance)
        if observation.number:
            self._readings.append(observation.number)

    def mark(self, picture: Image.Image, observation: Observation) -> None:
        """Begin a new trail. Call it only where nobody overlaps them."""
        assert self.motion is not None
        self.motion.trail = FlowPoints(picture, observation.body, knows_pace=self.motion.observations > 1)

    @property
    def has_trail(self) -> bool:
        return bool(self.motion and self.motion.trail)

    def trails_to(self, observation: Observation, time: float) -> bool:
        """Whether their trail has come unbroken to this very body."""
        motion = self.motion
        return bool(
            motion
            and motion.trail
            and motion.time == time
            and motion.box.iou(observation.box)
            and motion.trail.share_on(observation.body) >= _MOSTLY
        )

    def is_not(self, other: "Track") -> bool:
        """A bystander who was never seen apart from them may yet turn out to be them."""
        return other is not self and (other.id is not None or other in self.others)

    def similarity(self, appearance: Appearance) -> float:
        """Their latest look vouches for a change, but only so far: in two frames it could reach anyone."""
        known, latest = self.gallery.similarity(appearance), self.latest.similarity(appearance)
        return max(known, min(latest, known + _STRETCH) * self.in_sight)

    def doubt(self) -> None:
        """They may have been swapped with a teammate."""
        self.checks = _CHECKS

    def has_number_of(self, observation: Observation) -> bool | None:
        """None unless both can be read. A number that is partly hidden settles nothing."""
        while self._readings and max(self._numbers.values(), default=0) < 2:
            self._numbers.update(filter(None, [self._readings.pop()()]))
        if not self._numbers or not (theirs := observation.number and observation.number()):
            return None
        ((own, _),) = self._numbers.most_common(1)
        return None if own != theirs and (own in theirs or theirs in own) else own == theirs

    def going_back(self, observation: Observation, time: float) -> Self:
        """The same person, for the frames before this one, in which they have just been seen."""
        back = type(self)(observation, time)
        back.gallery, back.others = self.gallery, self.others
        back.misses = 1  # since no search vouches for those frames
        return back

    def _move(self, observation: Observation, time: float) -> None:
        if self.motion:
            if not self.trails_to(observation, time):
                self.motion.trail = None
            self.motion.update(observation.box, time)
            if not self.in_sight:
                self.doubt()
        else:
            self.motion = Motion(observation.box, time)
        self.latest, self.seen_at, self.in_sight = observation.appearance, time, True

    def _is_at_rest(self, observation: Observation) -> bool:
        return self.latest.similarity(observation.appearance) > 0.97
