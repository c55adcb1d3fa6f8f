"""A YouRefIt training run behind the common interface."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from PIL import Image

from deixis.language.phrases import Phrase
from deixis.models.interface import Model
from deixis.models.scene import Scene
from deixis.models.yourefit.answers import PointingFrame, referent_of
from deixis.models.yourefit.locator import Locator
from deixis.models.yourefit.people import PeopleReader, PoseSource
from deixis.models.yourefit.storage import load_network
from deixis.models.yourefit.watchers import HeadWatcher, PoseWatcher
from deixis.perception import Networks
from deixis.pointing.video.watching import Phrases, Watcher
from deixis.results import Pointed
from deixis.runtime.hardware import choose_device


def load(source: Path, device: str | None, _precision: str, networks: Callable[[], Networks]) -> "YouRefIt":
    """`networks` gives those that read people's poses. Its own is always in float32."""
    return YouRefIt(str(source), Locator(load_network(source), choose_device(device)), PeopleReader(networks))


class YouRefIt(Model):
    def __init__(self, name: str, locator: Locator, people: PeopleReader) -> None:
        self.name, self.locator, self.people = name, locator, people

    def _look(self, picture: Image.Image, path: str | None) -> Scene:
        return _Scene(self, picture, path)

    def _watcher(self, phrases: Phrases, best: bool) -> Watcher:
        kind = HeadWatcher if self.locator.architecture.video_head else PoseWatcher
        return kind(self.locator, self.people, phrases, best)


class _Scene(Scene):
    def __init__(self, model: YouRefIt, picture: Image.Image, path: str | None) -> None:
        super().__init__(model, picture, path)
        self._model = model

    @cached_property
    def _people(self) -> PoseSource:
        return self._model.people.read(self.picture)

    def _point(self, phrase: Phrase, best: bool) -> Pointed:
        locator = self._model.locator
        observation = PointingFrame.of(locator, self._people, phrase.text)
        (candidates,) = locator.locate([observation.glimpse])
        gesture = observation.gesture
        has_cue = gesture is not None or (
            locator.architecture.language and phrase.parse.description is not None
        )
        return referent_of(observation, candidates.best(), best=best, has_cue=has_cue)
