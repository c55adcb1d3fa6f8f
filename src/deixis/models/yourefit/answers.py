"""From the network's candidates to an answer, which may be that there is none."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from deixis.language.phrases import parse
from deixis.models.yourefit.locator import FrameFeatures, Locator, RankedBoxes
from deixis.models.yourefit.people import PoseSource
from deixis.pointing.gesture.arms import POINTING
from deixis.results import Gesture, Match, Moment, Pointed

_LEAST_SCORE = 0.15


@dataclass(frozen=True, eq=False)
class PointingFrame:
    """One frame, as the body network and then the pointing network saw it."""

    people: PoseSource
    phrase: str | None
    glimpse: FrameFeatures

    @classmethod
    def of(cls, locator: Locator, people: PoseSource, phrase: str | None) -> Self:
        picture = people.painted_out if locator.architecture.inpaint else people.picture
        return cls(people, phrase, locator.glimpse(picture, people.poses, phrase))

    @property
    def gesture(self) -> Gesture | None:
        """The network names no arm, so this is the body network's reading."""
        likeliest = max(self.people.gestures, key=lambda gesture: gesture.score, default=None)
        return likeliest if likeliest and likeliest.score >= POINTING else None


def referent_of(observation: PointingFrame, match: Match, *, best: bool, has_cue: bool) -> Pointed:
    """The network always has a likeliest box. That is an answer only if it had a cue and is fairly sure."""
    matches = (match,) if best or (has_cue and match.score >= _LEAST_SCORE) else ()
    return Pointed(matches, observation.gesture, observation.glimpse.saliency if matches else None)


def moment_of(
    start: float, end: float, frames: Sequence[tuple[float, PointingFrame, RankedBoxes]], best: bool
) -> Moment:
    """The held frames vote on the anchor, and the middle one gives its box."""
    time, observation, candidates = frames[len(frames) // 2]
    match = candidates.best(np.mean([each.chances for *_, each in frames], 0))
    referent = referent_of(observation, match, best=best, has_cue=True)
    return Moment(
        start=start,
        end=end,
        time=time,
        text=observation.phrase,
        parse=parse(observation.phrase).parse,
        picture=observation.people.picture,
        matches=referent.matches,
        gesture=referent.gesture,
        heat=referent.heat,
    )
