"""Watching a clip with the network: canonical frames come from its video head or, without one, from poses."""

from collections.abc import Sequence

from PIL import Image

from deixis.geometry import Box
from deixis.models.yourefit.answers import PointingFrame, moment_of
from deixis.models.yourefit.locator import Locator, RankedBoxes
from deixis.models.yourefit.people import PeopleReader
from deixis.pointing.video.holds import HELD, GestureWatcher, Hold, Holds
from deixis.pointing.video.watching import Phrases, Verdict, Watcher
from deixis.results import Gesture, Moment

_Located = tuple[PointingFrame, RankedBoxes]


class PoseWatcher(GestureWatcher[_Located]):
    def __init__(self, locator: Locator, people: PeopleReader, phrases: Phrases, best: bool) -> None:
        super().__init__(phrases, best)
        self._locator, self._people = locator, people

    def _read(self, time: float, picture: Image.Image) -> tuple[Sequence[Gesture], _Located]:
        observation = PointingFrame.of(self._locator, self._people.read(picture), self._phrases(time, time))
        return observation.people.gestures, (observation, self._locator.locate([observation.glimpse])[0])

    def _box(self, observation: _Located) -> Box:
        return observation[1].best().box

    def _moment(self, hold: Hold[tuple[Gesture, _Located]]) -> Moment:
        return moment_of(
            hold.start, hold.end, [(time, *observation) for time, (_, observation) in hold.frames], self._best
        )


class HeadWatcher(Watcher):
    """Slides the head's window along by halves, and judges each frame where it has most on both sides."""

    def __init__(self, locator: Locator, people: PeopleReader, phrases: Phrases, best: bool) -> None:
        super().__init__(phrases, best)
        self._locator, self._people = locator, people
        self._holds: Holds[_Located] = Holds()
        self._window: list[tuple[float, PointingFrame]] = []
        self._judged = 0

    def finish(self) -> list[Moment]:
        ended = self._judge(len(self._window)) + self._holds.close()
        self._window, self._judged = [], 0
        return [self._moment(hold) for hold in ended]

    def _see(self, time: float, picture: Image.Image) -> list[Moment]:
        length, ended = self._locator.architecture.window, []
        if len(self._window) == length:
            ended = self._judge(length - length // 4)
            self._window, self._judged = self._window[length // 2 :], self._judged - length // 2
        self._window.append(
            (time, PointingFrame.of(self._locator, self._people.read(picture), self._phrases(time, time)))
        )
        return [self._moment(hold) for hold in ended]

    def _judge(self, until: int) -> list[Hold[_Located]]:
        if not self._window:
            return []
        located = self._locator.locate([observation.glimpse for _, observation in self._window], as_clip=True)
        ended = []
        for (time, observation), candidates in list(zip(self._window, located, strict=True))[
            self._judged : until
        ]:
            held = candidates.held or 0.0
            self.on_verdict(Verdict(time, held, candidates.best().box))
            ended += (
                self._holds.add(time, (observation, candidates)) if held >= HELD else self._holds.idle(time)
            )
        self._judged = until
        return ended

    def _moment(self, hold: Hold[_Located]) -> Moment:
        return moment_of(
            hold.start, hold.end, [(time, *observation) for time, observation in hold.frames], self._best
        )
