"""From a video and whom to follow, to an answer for each frame."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from deixis.errors import InputError
from deixis.geometry import Box
from deixis.language.phrases import parse
from deixis.language.tree import how_many
from deixis.media.video import Frame
from deixis.results import Details, FrameAnswer, Match
from deixis.tracking.crowd import Step
from deixis.tracking.flicker import SteadyParts
from deixis.tracking.observer import Observer
from deixis.tracking.picking import Admission, BoxPicker, PhrasePicker, Picker
from deixis.tracking.run import Tracker
from deixis.tracking.smoothing import smoothed


def whom_to_follow(observer: Observer, phrase: str, box: Box | None, at: float | None) -> Picker | Admission:
    if box is not None:
        return BoxPicker(observer, box, -math.inf if at is None else at)
    count = how_many(parse(phrase).tree)
    return PhrasePicker(observer, phrase) if count == 1 else Admission(phrase, count)


def answer_frames(
    tracker: Tracker,
    frames: Callable[[], Iterable[Frame]],
    blank: FrameAnswer,
    details: Details,
    *,
    can_repeat: bool,
) -> Iterator[FrameAnswer]:
    """`blank` has what all answers share. A fault in the video is raised after the frames before it."""
    faults: list[InputError] = []

    def readable() -> Iterator[Frame]:
        is_empty = True
        try:
            for frame in frames():
                is_empty = False
                yield frame
        except InputError as fault:
            if is_empty:
                raise
            faults.append(fault)

    steps = tracker.run(readable(), readable if can_repeat else None)
    yield from smoothed(_answers(steps, tracker.observer, blank, details))
    if faults:
        raise faults[0]


def _answers(
    steps: Iterable[Step], observer: Observer, blank: FrameAnswer, details: Details
) -> Iterator[tuple[FrameAnswer, int]]:
    """Each with the number of its shot."""
    shot, steadiers = 0, defaultdict[int, SteadyParts](SteadyParts)
    for step in steps:
        frame, matches = step.frame, []
        wanted = {track.id: track for track in step.observations if track.id}
        shot += step.warp is None
        for gone in [name for name in steadiers if step.warp is None or name not in wanted]:
            del steadiers[gone]
        for name, track in sorted(wanted.items()):
            observation = step.observations[track]
            score = track.score * track.gallery.similarity(observation.appearance)
            match = Match(observation.box, score, observation.body.pose if details.pose else None, id=name)
            if details.parts or details.things:
                parts = steadiers[name](frame.picture, observation.body.parts, frame.time)
                match = observer.outlined(
                    frame.picture, match, replace(observation.body, parts=parts), details
                )
            matches.append(match)
        width, height = frame.picture.size
        own = replace(
            blank, width=width, height=height, picture=frame.picture, frame=frame.number, time=frame.time
        )
        yield replace(own, matches=tuple(matches)), shot
