"""What all models have in common: look at a picture once, then ask about it many times.

The public methods check their input and wrap the result, so a model implements only the underscored ones.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import replace
from functools import cache, cached_property
from typing import TYPE_CHECKING

from PIL import Image

from deixis.errors import UnsupportedError
from deixis.geometry import Box
from deixis.io.files import StrPath
from deixis.language.checking import LATIN, check_script, optional_phrase
from deixis.language.phrases import Phrase, parse
from deixis.language.transcript import Transcript
from deixis.media.images import ImageSource, read_image
from deixis.media.video import Frame, Span, numbered_frames, read_frames
from deixis.models.scene import POINTERS, Scene
from deixis.pointing.video.clips import answer_clip
from deixis.pointing.video.watching import Phrases, Watcher
from deixis.results import (
    ClipAnswer,
    Details,
    FrameAnswer,
    Moment,
)
from deixis.results.requests import check_min_score, check_things
from deixis.tracking.targets import check_target

if TYPE_CHECKING:
    from torch import nn

    from deixis.backends.whisper import Listener
    from deixis.tracking.observer import Observer


class Model(ABC):
    """A loaded model. Get one from `deixis.load`."""

    name: str
    """What answers give as their `model`."""
    scripts: Set[str] = LATIN
    """Those in which it can read a phrase."""
    reads_logic = False
    """Whether it acts on a phrase as the grammar reads it, so that its answers can say how that was."""
    lanes = 1
    """How many pictures it does best to work on at once, each from a thread of its own."""
    shares_passes = False
    """Whether those threads' pictures go through its networks together, as they do on a GPU."""
    torch_modules: "Sequence[nn.Module]" = ()
    """Those on its device, for a host that moves them away between jobs. It must move them back."""

    def look(self, image: ImageSource) -> Scene:
        """Take in a picture: a path, a PIL image or a (height, width, 3) uint8 RGB array.

        The scene does the costly work on the picture once, and keeps it for every later question.
        """
        path = os.fspath(image) if isinstance(image, str | os.PathLike) else None
        return self._look(read_image(image), path)

    def track(
        self,
        video: StrPath | Iterable[tuple[float, ImageSource]],
        text: str | None = None,
        *,
        box: Iterable[float] | None = None,
        at: float | None = None,
        pose: bool = False,
        parts: bool = False,
        things: Iterable[str] = (),
        min_score: float = 0,
        start: float | None = None,
        end: float | None = None,
    ) -> Iterator[FrameAnswer]:
        """Follow people through a video file or (seconds, frame) pairs, with an answer for each frame.

        They are whoever `text` keeps fitting (all who do, if it is plural), or whoever is in `box` at `at`
        seconds (by default, the start). Each keeps one `id`. `start` and `end`, in seconds, limit the frames.
        """
        from deixis.tracking.answering import answer_frames, whom_to_follow  # which imports OpenCV
        from deixis.tracking.run import Tracker

        corners, span = None if box is None else Box.of(box), Span.of(start, end)
        phrase, observer = check_target(text, corners, at, span), self._observer()
        check_script(phrase, self.scripts)
        check_min_score(min_score)
        details = Details(pose, parts, things=check_things(things))
        path = os.fspath(video) if isinstance(video, str | os.PathLike) else None
        blank = FrameAnswer(
            matches=(),
            width=0,
            height=0,
            model=self.name,
            image=path,
            text=text,
            understood=self._understood(parse(phrase)) if phrase and self.reads_logic else None,
        )

        def frames() -> Iterator[Frame]:
            return (
                read_frames(video, span=span)
                if isinstance(video, str | os.PathLike)
                else numbered_frames(video, span)
            )

        tracker = Tracker(observer, whom_to_follow(observer, phrase, corners, at))
        answers = answer_frames(
            tracker, frames, blank, details, can_repeat=path is not None or isinstance(video, Sequence)
        )
        return (answer.above(min_score) for answer in answers)

    def watch(
        self, frames: Iterable[tuple[float, ImageSource]], text: str | None = None, *, best: bool = False
    ) -> Iterator[Moment]:
        """Take (seconds, frame) pairs in order, and yield each pointing gesture as it ends."""
        return self.watcher(text, best=best).run(frames)

    def watcher(self, text: str | None = None, *, best: bool = False) -> Watcher:
        """The same as `watch` for a camera's callback: `push` each frame, and `finish` at the end."""
        phrase = optional_phrase(text)
        check_script(phrase, self.scripts)
        return self._watcher(lambda start, end: phrase, best)

    def point_clip(
        self, path: StrPath, text: str | None = None, *, best: bool = False, mask: bool = False
    ) -> ClipAnswer:
        """Every pointing gesture in a video file. With no `text`, each gets the words spoken with it.

        `mask` adds the pixels of the best moment's matches.
        """
        if (phrase := optional_phrase(text)) is None:
            # Transcribed at the first gesture, so that a clip with none never loads Whisper.
            transcript = cache(lambda: Transcript(self._listener.transcribe(path)))
            watcher = self._watcher(lambda start, end: transcript().during(start, end), best)
        else:
            watcher = self.watcher(text, best=best)
        answer = answer_clip(watcher, path, phrase and text, self.name)
        return (
            replace(answer, matches=self.look(answer.require_picture())._masked(answer.matches))
            if mask
            else answer
        )

    @abstractmethod
    def _look(self, picture: Image.Image, path: str | None) -> Scene: ...

    def _understood(self, phrase: Phrase) -> str:
        return phrase.understood

    def _observer(self) -> "Observer":
        raise UnsupportedError(f"the model {self.name} cannot follow a person through a video; use compact")

    def _watcher(self, phrases: Phrases, best: bool) -> Watcher:
        raise UnsupportedError(f"the model {self.name} cannot read pointing; use {POINTERS}")

    @cached_property
    def _listener(self) -> "Listener":
        from deixis.backends.whisper import Listener  # which imports torch

        return Listener()
