"""What all models have in common: look at a picture once, then ask about it many times.

The public methods check their input and wrap the result, so a model implements only the underscored ones.
"""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple

from PIL import Image

from deixis.errors import InputError, UnsupportedError
from deixis.geometry import Box
from deixis.io.files import StrPath
from deixis.language.checking import LATIN, check_phrase, check_script, optional_phrase
from deixis.language.phrases import Phrase, parse
from deixis.language.transcript import Transcript
from deixis.language.tree import Unreadable
from deixis.media.images import ImageSource, read_image
from deixis.media.video import Frame, Span, numbered_frames, read_frames
from deixis.pointing.video.clips import answer_clip
from deixis.pointing.video.watching import Phrases, Watcher
from deixis.results import (
    Answer,
    ClipAnswer,
    Details,
    FrameAnswer,
    Mask,
    Match,
    Moment,
    Point,
    PointAnswer,
    Reason,
    Referent,
)
from deixis.results.requests import check_min_score, check_things

if TYPE_CHECKING:
    from torch import nn

    from deixis.backends.whisper import Listener
    from deixis.tracking.observer import Observer

_POINTERS = "compact or a yourefit training run"


class Finding(NamedTuple):
    """What a model makes of a phrase."""

    matches: Sequence[Match]
    reason: Reason = "nobody_fits"
    """Why, if there are none."""
    understood: str | None = None
    """How it was read, if not as the grammar alone reads it."""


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

    def look(self, image: ImageSource) -> "Scene":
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
    def _look(self, picture: Image.Image, path: str | None) -> "Scene": ...

    def _understood(self, phrase: Phrase) -> str:
        return phrase.understood

    def _observer(self) -> "Observer":
        raise UnsupportedError(f"the model {self.name} cannot follow a person through a video; use compact")

    def _watcher(self, phrases: Phrases, best: bool) -> Watcher:
        raise UnsupportedError(f"the model {self.name} cannot read pointing; use {_POINTERS}")

    @cached_property
    def _listener(self) -> "Listener":
        from deixis.backends.whisper import Listener  # which imports torch

        return Listener()


class Scene:
    """One picture as a model sees it. Boxes and joints, in and out, are in pixels of the upright picture."""

    _finds_things = False

    def __init__(self, model: Model, picture: Image.Image, path: str | None) -> None:
        self.picture: Image.Image = picture
        """Upright and in sRGB."""
        self._model_name, self._scripts, self._reads_logic = model.name, model.scripts, model.reads_logic
        self._path = path

    def find(
        self,
        text: str,
        *,
        pose: bool = False,
        parts: bool = False,
        caption: bool = False,
        things: Iterable[str] = (),
        best: bool = False,
        min_score: float = 0,
    ) -> Answer:
        """The people whom `text` means, best first; none if it fits nobody.

        `best` forces the single best candidate, however poor, as benchmarks expect. Matches that score
        less than `min_score` are left out. Each of `things`, such as "bag", is looked for on each person.
        """
        check_min_score(min_score)
        phrase = self._parsed(check_phrase(text))
        found = Finding(*self._find(phrase, self._details(pose, parts, caption, things), best))
        answer = self._answer(found.matches, found.reason, text, phrase)
        return replace(answer, understood=found.understood or answer.understood).above(min_score)

    def describe(
        self,
        box: Iterable[float] | None = None,
        *,
        pose: bool = False,
        parts: bool = False,
        caption: bool = True,
        things: Iterable[str] = (),
    ) -> Answer:
        """Describe the person in `box` (x1, y1, x2, y2), or everyone if there is no box.

        The box is trusted, so it always gets an answer. Any part of it outside the picture is clipped.
        """
        details = self._details(pose, parts, caption, things)
        if box is None:
            return self._answer(self._describe_everyone(details), "no_people")
        return self._answer([self._describe(Box.of(box).within(*self.picture.size), details)])

    def point(self, text: str | None = None, *, best: bool = False, mask: bool = False) -> PointAnswer:
        """What someone in the picture points at, and names if there is `text`.

        Either cue is enough alone. With no gesture and no words that name a thing, there is no match.
        `best` forces the single best candidate, however poor, as benchmarks expect. `mask` adds its pixels.
        """
        phrase = self._parsed(optional_phrase(text))
        referent = self._point(phrase, best)
        has_a_cue = referent.gesture is not None or phrase.parse.description is not None
        reason: Reason = (
            "nobody_fits" if has_a_cue and not isinstance(phrase.tree, Unreadable) else "cannot_tell"
        )
        answer = self._answer(
            self._masked(referent.matches) if mask else referent.matches, reason, text, phrase
        )
        return PointAnswer(
            **vars(
                replace(answer, understood=answer.understood and (referent.understood or answer.understood))
            ),
            gesture=referent.gesture,
            parse=phrase.parse,
            heat=referent.heat,
            other_gestures=referent.other_gestures,
        )

    def retouch(self, mask: Mask, point: Iterable[float], *, add: bool = True) -> Mask:
        """The mask with whatever lies at `point` (x, y) added to it or, without `add`, taken from it."""
        x, y = point
        if mask.size != self.picture.size or not (
            0 <= x < self.picture.width and 0 <= y < self.picture.height
        ):
            raise InputError(
                f"the mask and the point {x:g},{y:g} must both be of this {self.picture.size} picture"
            )
        return self._retouch(mask, (x, y), add)

    def _masked(self, things: Sequence[Match]) -> tuple[Match, ...]:
        return tuple(replace(thing, mask=self._mask_of(thing.box)) for thing in things)

    def _details(self, pose: bool, parts: bool, caption: bool, things: Iterable[str]) -> Details:
        if (names := check_things(things)) and not self._finds_things:
            raise self._cannot(f"look for {names[0]!r} on a person", "compact")
        return Details(pose, parts, caption, names)

    def _mask_of(self, box: Box) -> Mask:
        raise self._cannot("outline a thing", "compact")

    def _retouch(self, mask: Mask, point: Point, add: bool) -> Mask:
        raise self._cannot("retouch a mask", "compact")

    def _find(self, phrase: Phrase, details: Details, best: bool) -> Finding:
        raise self._cannot("find people", "compact or refhcm")

    def _describe(self, box: Box, details: Details) -> Match:
        raise self._cannot("describe a person", "compact or refhcm")

    def _describe_everyone(self, details: Details) -> Sequence[Match]:
        raise self._cannot("list everyone in a picture", "compact")

    def _point(self, phrase: Phrase, best: bool) -> Referent:
        raise self._cannot("read pointing", _POINTERS)

    def _cannot(self, job: str, able: str) -> UnsupportedError:
        return UnsupportedError(f"the model {self._model_name} cannot {job}; use {able}")

    def _parsed(self, checked: str | None) -> Phrase:
        check_script(checked, self._scripts)
        return parse(checked)

    def _answer(
        self,
        matches: Sequence[Match],
        reason: Reason | None = None,
        text: str | None = None,
        phrase: Phrase | None = None,
    ) -> Answer:
        return Answer(
            matches=tuple(matches),
            width=self.picture.width,
            height=self.picture.height,
            model=self._model_name,
            image=self._path,
            text=text,
            understood=phrase.understood if phrase and phrase.text and self._reads_logic else None,
            reason=None if matches else reason,
            picture=self.picture,
        )


def check_target(text: str | None, box: Box | None, at: float | None, span: Span) -> str:
    """Whom to follow is given one way or the other. Return the checked phrase, if that is the way."""
    if (text is None) == (box is None):
        raise InputError("say whom to follow: either a phrase, or a box and its time")
    if at is not None and (box is None or not math.isfinite(at)):
        raise InputError("a time goes with a box, and is a number of seconds")
    if at is not None and (not span.has_begun(at) or span.is_over(at)):
        raise InputError(f"the box's time, {at:g} s, lies outside the start and the end")
    return "" if text is None else check_phrase(text)
