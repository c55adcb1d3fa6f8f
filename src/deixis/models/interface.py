"""What all models have in common: look at a picture once, then ask about it many times.

The public methods check their input and wrap the result, so a model implements only the underscored ones.
"""

import os
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from PIL import Image

from deixis.errors import InputError, ModelError
from deixis.geometry import Box
from deixis.media.images import ImageSource, read_image
from deixis.results import Answer, Match

MAX_PHRASE_LENGTH = 1000
"""In characters."""


@dataclass(frozen=True)
class Details:
    """What to work out for each person besides the box."""

    pose: bool = False
    parts: bool = False
    caption: bool = False


class Model(ABC):
    """A loaded model. Get one from `deixis.load`."""

    name: str
    """What answers give as their `model`."""

    def look(self, image: ImageSource) -> "Scene":
        """Take in a picture: a path, a PIL image or a (height, width, 3) uint8 RGB array.

        The scene does the costly work on the picture once, and keeps it for every later question.
        """
        path = os.fspath(image) if isinstance(image, str | os.PathLike) else None
        return self._look(read_image(image), path)

    @abstractmethod
    def _look(self, picture: Image.Image, path: str | None) -> "Scene": ...


class Scene:
    """One picture as a model sees it. Boxes and joints, in and out, are in pixels of the upright picture."""

    def __init__(self, model_name: str, picture: Image.Image, path: str | None) -> None:
        self.picture = picture
        self._model_name = model_name
        self._path = path

    def find(
        self, text: str, *, pose: bool = False, parts: bool = False, caption: bool = False, best: bool = False
    ) -> Answer:
        """The people whom `text` means, best first; none if it fits nobody.

        `best` forces the single best candidate, however poor, as benchmarks expect.
        """
        return self._answer(self._find(check_phrase(text), Details(pose, parts, caption), best), text)

    def describe(
        self,
        box: Iterable[float] | None = None,
        *,
        pose: bool = False,
        parts: bool = False,
        caption: bool = True,
    ) -> Answer:
        """Describe the person in `box` (x1, y1, x2, y2), or everyone if there is no box.

        The box is trusted, so it always gets an answer. Any part of it outside the picture is clipped.
        """
        details = Details(pose, parts, caption)
        if box is None:
            return self._answer(self._describe_everyone(details))
        given = Box.of(box)
        inside = given.clipped(*self.picture.size)
        if inside.area == 0:
            width, height = self.picture.size
            raise InputError(f"the box {given} lies wholly outside the {width} x {height} picture")
        return self._answer([self._describe(inside, details)])

    def _find(self, phrase: str, details: Details, best: bool) -> Sequence[Match]:
        raise self._cannot("find people", "compact or refhcm")

    def _describe(self, box: Box, details: Details) -> Match:
        raise self._cannot("describe a person", "compact or refhcm")

    def _describe_everyone(self, details: Details) -> Sequence[Match]:
        raise self._cannot("list everyone in a picture", "compact")

    def _cannot(self, job: str, able: str) -> ModelError:
        return ModelError(f"the model {self._model_name} cannot {job}; use {able}")

    def _answer(self, matches: Sequence[Match], text: str | None = None) -> Answer:
        return Answer(
            matches=tuple(matches),
            width=self.picture.width,
            height=self.picture.height,
            model=self._model_name,
            image=self._path,
            text=text,
            picture=self.picture,
        )


def check_phrase(text: str) -> str:
    """Return `text` in Unicode's plain form (NFKC), or raise if no model could read it."""
    if not isinstance(text, str):
        raise InputError(f"a phrase is text, not {type(text).__name__}")
    if len(text) > MAX_PHRASE_LENGTH:
        raise InputError(f"the phrase has {len(text)} characters, over the limit of {MAX_PHRASE_LENGTH}")
    phrase = unicodedata.normalize("NFKC", text)
    if any(unicodedata.category(character) == "Cs" for character in phrase):
        raise InputError("the phrase is not valid Unicode text; check the terminal's or the file's encoding")
    if not any(character.isalnum() for character in phrase):
        raise InputError('the phrase is empty; describe the person, as in "the woman in red on the left"')
    for letter in filter(str.isalpha, phrase):
        script = unicodedata.name(letter, "UNKNOWN").split()[0]
        if script not in ("LATIN", "MODIFIER"):
            name = "Chinese (CJK)" if script == "CJK" else script.title()
            raise InputError(
                f"the phrase is in {name} script, which the model cannot read; write it in English"
            )
    return phrase
