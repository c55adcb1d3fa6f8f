"""Frames in, and who is where in each of them out. Only a couple of seconds of frames are ever held."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TypeVar

import cv2
import numpy as np

from deixis.media.video import Frame
from deixis.tracking.crowd import Step, TrackSet, follow
from deixis.tracking.observer import Observer
from deixis.tracking.picking import Admission, Pick, Picker
from deixis.tracking.track import Track

Held = TypeVar("Held")

_HELD_SECONDS = 2.0
_HELD_PIXELS = 70_000_000  # 280 MB, or a second of 1080p
_HELD_BODIES = 400  # of about a megabyte each


@dataclass(frozen=True)
class Tracker:
    observer: Observer
    whom: Picker | Admission

    def run(self, frames: Iterable[Frame], again: Callable[[], Iterable[Frame]] | None) -> Iterator[Step]:
        """`again` gives the frames from the start once more, where the source allows it."""
        if isinstance(self.whom, Admission):
            crowd = TrackSet(self.observer, self.whom)
            return self._filled(crowd, map(crowd.step, frames), lambda _: False)
        return self._one(self.whom, iter(frames), again)

    def _one(
        self, picker: Picker, frames: Iterator[Frame], again: Callable[[], Iterable[Frame]] | None
    ) -> Iterator[Step]:
        held: deque[Frame] = deque()
        has_dropped = False
        for frame in frames:
            held.append(frame)
            if pick := picker.see(frame):
                break
            while _too_many(held[0], held[-1], len(held)):
                early, has_dropped = held.popleft(), True
                if again is None:
                    yield Step(early, None)
        else:
            pick = picker.finish()
        rest = chain(_emptying(held), frames)
        if again and has_dropped:
            held.clear()
            rest = chain(again())
        if pick is None:
            yield from (Step(frame, None) for frame in rest)
            return
        crowd = TrackSet(self.observer)
        them = crowd.introduce(pick)
        yield from self._filled(
            crowd, (_step(crowd, frame, pick) for frame in rest), lambda step: them in step.observations
        )

    def _filled(
        self, crowd: TrackSet, steps: Iterable[Step], is_complete: Callable[[Step], bool]
    ) -> Iterator[Step]:
        """Whoever turns up is followed backwards, through the frames that are held for that."""
        held: deque[Step] = deque()
        known: set[Track] = set()  # who was in the frame before, and already wanted
        for step in steps:
            held.append(step)
            known = self._fill(list(held), known)
            while held and (
                is_complete(step)
                or sum(len(each.observations) for each in held) > _HELD_BODIES
                or _too_many(held[0].frame, step.frame, len(held))
            ):
                yield held.popleft()
        if held:
            crowd.finish(held[-1])
            self._fill(list(held), known)
        yield from _emptying(held)

    def _fill(self, steps: Sequence[Step], known: set[Track]) -> set[Track]:
        """Returns those who are wanted in the last step."""
        wanted = {track for track in steps[-1].observations if track.id}
        for track in sorted(wanted - known, key=lambda track: track.id or 0):
            self._go_back(track, steps)
        return wanted

    def _go_back(self, track: Track, steps: Sequence[Step]) -> None:
        back = track.going_back(steps[-1].observations[track], steps[-1].frame.time)
        for later, step in zip(steps[:0:-1], steps[-2::-1], strict=True):
            if later.warp is None or back.motion is None:
                return
            back.motion.advance(step.frame, np.asarray(cv2.invertAffineTransform(later.warp), float))
            if track in step.observations:  # a search saw them, perhaps before they were wanted
                back.detected(step.observations[track], step.frame.time)
            elif observation := follow(
                self.observer, step.frame, [back], list(track.others), step.observations
            ).get(back):
                back.followed(observation, step.frame.time)
                step.observations[track] = observation
            else:
                return


def _step(crowd: TrackSet, frame: Frame, pick: Pick) -> Step:
    if frame.number == pick.number:
        return crowd.place(frame, pick)
    # Just before the pick, going back from it is surer and cheaper than a search.
    return crowd.step(frame, may_search=not 0 < pick.time - frame.time < _HELD_SECONDS / 2)


def _too_many(first: Frame, last: Frame, count: int) -> bool:
    pixels = count * last.picture.width * last.picture.height
    return count > 2 and (last.time - first.time > _HELD_SECONDS or pixels > _HELD_PIXELS or count > 500)


def _emptying(held: deque[Held]) -> Iterator[Held]:
    while held:
        yield held.popleft()
