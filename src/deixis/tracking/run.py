"""Frames in, one answer a frame out. Only a couple of seconds of frames are ever held."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

from deixis.media.video import Frame
from deixis.results import FrameAnswer, Match
from deixis.tracking.observer import Observation, Observer
from deixis.tracking.picking import Pick, Picker
from deixis.tracking.smoothing import smoothed
from deixis.tracking.track import Identity, Track

_HELD_SECONDS = 2.0
_HELD_PIXELS = 70_000_000  # 280 MB, or a second of 1080p

_Found = tuple[Frame, Match | None, bool]
"""A frame, who is in it, and whether that carries on from the frame before."""


@dataclass(frozen=True)
class Tracker:
    observer: Observer
    picker: Picker
    blank: FrameAnswer
    """What all the answers have in common."""
    pose: bool
    parts: bool

    def run(
        self, frames: Iterable[Frame], again: Callable[[], Iterable[Frame]] | None
    ) -> Iterator[FrameAnswer]:
        """`again` gives the frames from the start once more, where the source allows it."""

        def answers() -> Iterator[tuple[FrameAnswer, int]]:
            stretch = 0
            for frame, match, carries_on in self._all(iter(frames), again):
                stretch += not carries_on
                width, height = frame.picture.size
                own = replace(self.blank, width=width, height=height, picture=frame.picture)
                yield (
                    replace(own, frame=frame.number, time=frame.time, matches=(match,) if match else ()),
                    stretch,
                )

        return smoothed(answers())

    def _all(self, frames: Iterator[Frame], again: Callable[[], Iterable[Frame]] | None) -> Iterator[_Found]:
        held: deque[Frame] = deque()
        for frame in frames:
            held.append(frame)
            if pick := self.picker.see(frame):
                break
            while _too_many(held):
                early = held.popleft()
                if again is None:
                    yield early, None, False
        else:
            pick = self.picker.finish()
        rest = chain(_emptying(held), frames)
        if again and held and held[0].number:
            held.clear()
            rest = chain(again())
        yield from self._following(pick, rest) if pick else ((frame, None, False) for frame in rest)

    def _following(self, pick: Pick, frames: Iterable[Frame]) -> Iterator[_Found]:
        """Before the pick's own frame, the person is known by looks alone."""
        identity = Identity(pick.person.appearance, [other.appearance for other in pick.others])
        track = Track(self.observer, identity)
        unseen: deque[Frame] = deque()

        def match(seen: Observation) -> Match:
            score = pick.person.score * identity.gallery.similarity(seen.appearance)
            return Match(
                seen.box, score, seen.pose if self.pose else None, seen.parts() if self.parts else None
            )

        for frame in frames:
            seen: Observation | None
            if frame.number == pick.number:
                track.place(frame, pick.person.box, pick.others)
                seen = replace(self.observer.follow(frame.picture, pick.person.box), box=pick.person.box)
            else:
                # Just before the pick, going back from it is surer and cheaper than a search.
                seen = track.step(frame, may_search=not 0 < pick.time - frame.time < _HELD_SECONDS / 2)
            if seen is None:
                unseen.append(frame)
                while _too_many(unseen):
                    yield unseen.popleft(), None, False
                continue
            filled, back = [], track.reversed(frame)
            while unseen and (earlier := back.step(unseen[-1], may_search=frame.number == pick.number)):
                filled.append((unseen.pop(), match(earlier), not back.has_cut))
            yield from ((gap, None, False) for gap in _emptying(unseen))
            yield from reversed(filled)
            yield frame, match(seen), not track.has_cut
        yield from ((gap, None, False) for gap in _emptying(unseen))


def _too_many(frames: deque[Frame]) -> bool:
    pixels = len(frames) * frames[-1].picture.width * frames[-1].picture.height
    return len(frames) > 2 and (
        frames[-1].time - frames[0].time > _HELD_SECONDS or pixels > _HELD_PIXELS or len(frames) > 500
    )


def _emptying(frames: deque[Frame]) -> Iterator[Frame]:
    while frames:
        yield frames.popleft()
