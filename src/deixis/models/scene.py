"""One picture as a model sees it, and the questions that can be asked of it.

The public methods check their input and wrap the result, so a model implements only the underscored ones.
"""

from collections.abc import Iterable, Sequence, Set
from dataclasses import replace
from typing import NamedTuple, Protocol

from PIL import Image

from deixis.errors import InputError, UnsupportedError
from deixis.geometry import Box
from deixis.language.checking import check_phrase, check_script, optional_phrase
from deixis.language.phrases import Phrase, parse
from deixis.language.tree import Unreadable
from deixis.results import (
    Answer,
    Details,
    Mask,
    Match,
    Point,
    PointAnswer,
    Pointed,
    Reason,
)
from deixis.results.requests import check_min_score, check_things

POINTERS = "compact or a yourefit training run"


class Finding(NamedTuple):
    """What a model makes of a phrase."""

    matches: Sequence[Match]
    reason: Reason = "nobody_fits"
    """Why, if there are none."""
    understood: str | None = None
    """How it was read, if not as the grammar alone reads it."""


class Reader(Protocol):
    """What a scene needs to know of its model."""

    name: str
    scripts: Set[str]
    reads_logic: bool


class Scene:
    """One picture as a model sees it. Boxes and joints, in and out, are in pixels of the upright picture."""

    _finds_things = False

    def __init__(self, model: Reader, picture: Image.Image, path: str | None) -> None:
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

    def _point(self, phrase: Phrase, best: bool) -> Pointed:
        raise self._cannot("read pointing", POINTERS)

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
