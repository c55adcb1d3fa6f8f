"""A batch's answers file, in which work is known by its content and not by its name.

Beside each answer, `request` is a digest of the question and the model, and `source` says which picture it
was, which details were asked for, and what the matches were before anyone corrected them.
"""

import json
import os
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import permutations
from pathlib import Path
from typing import Any, NamedTuple

from deixis.errors import InputError
from deixis.io.files import file_digest, file_identity, located, parse_object, read_json_lines, value_digest
from deixis.io.journal import Journal
from deixis.media.images import check_image
from deixis.media.video import is_video
from deixis.results import Answer, Details, PointAnswer
from deixis.results.requests import DETAILS, Request

Fields = Mapping[str, Any]
Id = str | int

_EVERY_DETAILS = [None, *(some for count in range(len(DETAILS) + 1) for some in permutations(DETAILS, count))]


class _Earlier(NamedTuple):
    """How a stored answer stands to a request with its id."""

    details: Details
    is_same_question: bool
    is_same_place: bool
    is_same_picture: bool
    is_corrected: bool | None
    """None where there is no telling."""

    def answers(self, details: Details) -> bool:
        return self.is_same_question and self.is_same_picture and details <= self.details


class AnswersFile:
    """An answer that is out of date stays until its replacement has been written."""

    def __init__(self, path: Path, model: str, identity: str, *, overwrite: bool = False) -> None:
        """`model` is the answerer as the user named it, and `identity` the same by its content."""
        self._journal, self._overwrite = Journal(path), overwrite
        self._model, self._identity = model, identity
        self._pictures: dict[Path, str | None] = {}
        self._outdated: dict[Id, set[int]] = {}  # their lines' numbers

    def resume(self, requests: Mapping[Id, Request]) -> dict[Id, Request]:
        """Drop failures and a cut-off last line, and return what is left to ask."""
        waiting, path = dict(requests), self._journal.path
        dropped, outdated = set(), defaultdict[Id, set[int]](set)
        for request in requests.values():
            self._picture(request)  # before it is answered, so that an edit meanwhile shows next time
        for number, line in self._journal.lines():
            fields = _answer_in(line)
            if fields is None and not self._overwrite:
                raise InputError(
                    f"{path}, line {number} is not an answer; give --out a new file, or --overwrite"
                )
            if not fields or "error" in fields:
                dropped.add(number)
            elif asked := requests.get(fields["id"]):
                with located(f"{path}, line {number}"):
                    again = self._still_to_ask(asked, self._compared(asked, fields))
                if again is None:
                    waiting.pop(asked.id, None)
                else:
                    outdated[asked.id].add(number)
                    if asked.id in waiting:
                        waiting[asked.id] = again
        # A kill may have come between writing a replacement and dropping what it replaced.
        dropped.update(number for name in outdated.keys() - waiting.keys() for number in outdated.pop(name))
        self._journal.drop(dropped)
        gone = sorted(dropped)
        self._outdated = {
            name: {number - bisect(gone, number) for number in numbers} for name, numbers in outdated.items()
        }
        return waiting

    @contextmanager
    def appending(self) -> Iterator[Callable[[Id, Fields], None]]:
        replaced: set[int] = set()

        def append(name: Id, fields: Fields) -> None:
            append_line(json.dumps({"id": name, **fields}))
            if "error" not in fields:
                replaced.update(self._outdated.pop(name, ()))

        try:
            with self._journal.appending() as append_line:
                yield append
        finally:
            if replaced:
                self._journal.drop(replaced)

    def answers(self, requests: Mapping[Id, Request], details: Details) -> Iterator[tuple[Request, Answer]]:
        """Those that hold for their requests and have `details`, even if a fuller one could not be made."""
        for _, fields in read_json_lines(self._journal.path):
            if "error" not in fields and (request := requests.get(fields["id"])):
                with located(f"{self._journal.path}, the answer to {request.id!r}"):
                    if request.id in self._outdated and not self._compared(request, fields).answers(details):
                        continue
                    answer = (PointAnswer if request.task == "point" else Answer).from_dict(fields)
                yield request, answer

    def signature(self, request: Request, answer: Fields) -> dict[str, Any]:
        source = {
            "picture": self._picture(request),
            "place": self._place(request.image),
            "with": vars(request.wanted),
            "matches": value_digest(answer["matches"]),
        }
        return {"request": self._question(request), "source": source}

    def _compared(self, request: Request, fields: Fields) -> _Earlier:
        if source := fields.get("source"):
            is_same_place = source["place"] == self._place(request.image)
            has_gone = is_same_place and self._picture(request) is None
            return _Earlier(
                Details(**source["with"] | {"things": tuple(source["with"]["things"])}),
                is_same_question=fields["request"] == self._question(request),
                is_same_place=is_same_place,
                is_same_picture=has_gone or self._picture(request) == source["picture"],
                is_corrected=source["matches"] != value_digest(fields["matches"]),
            )
        asked = self._as_first_asked(request, fields)  # the first release recorded no content
        is_same_place = _may_be_same_file(Path(fields.get("image") or ""), request.image)
        return _Earlier(
            (asked or request).wanted,
            is_same_question=asked is not None,
            is_same_place=is_same_place,
            is_same_picture=is_same_place and _may_have_size(request.image, fields),
            is_corrected=None,
        )

    def _still_to_ask(self, request: Request, earlier: _Earlier) -> Request | None:
        """None if the answer stands. One that is only out of date is made again, unless it was corrected."""
        if earlier.answers(request.wanted):
            return None
        fault = None
        if not earlier.is_same_question:
            fault = "is answered for another request or model"
        elif not (earlier.is_same_picture or earlier.is_same_place):
            fault = "is answered for another picture"
        elif earlier.is_corrected is not False:
            fault = f"{'was' if earlier.is_corrected else 'may have been'} corrected, and is out of date"
        if fault and not self._overwrite:
            raise InputError(f"{request.id!r} {fault}; give --out a new file, or --overwrite")
        return request.also_with(earlier.details) if earlier.is_same_question else request

    def _question(self, request: Request) -> str:
        return value_digest(
            [self._identity, request.task, request.text, request.box, request.best, request.min_score]
        )

    def _as_first_asked(self, request: Request, fields: Fields) -> Request | None:
        """The request, with whichever details give the digest of version 1."""
        for details in (request.details, *_EVERY_DETAILS):
            asked = replace(request, details=details, things=())
            if value_digest([self._model, asked.to_dict() | {"image": asked.image.name}]) == fields.get(
                "request"
            ):
                return asked
        return None

    def _picture(self, request: Request) -> str | None:
        if request.image not in self._pictures:
            try:
                self._pictures[request.image] = (
                    file_digest(request.image) if request.image.is_file() else None
                )
            except OSError:  # answering it will say why
                self._pictures[request.image] = None
        return self._pictures[request.image]

    def _place(self, picture: Path) -> str:
        """As seen from the answers, so that both may move together."""
        whole, folder = picture.absolute(), self._journal.path.absolute().parent
        return value_digest(os.path.relpath(whole, folder) if whole.anchor == folder.anchor else str(whole))


def _answer_in(line: bytes) -> Fields | None:
    """Empty for a blank line or one that a kill cut short, and None for what a batch did not write."""
    try:
        fields = parse_object(line.decode("utf-8-sig"))
    except ValueError:
        is_cut = not line.endswith(b"\n") and b'{"id": '.startswith(line[:7])
        return {} if is_cut or not line.strip() else None
    return fields if type(fields.get("id")) in (str, int) and fields.keys() & {"matches", "error"} else None


def _may_be_same_file(stored: Path, picture: Path) -> bool:
    """A folder that has moved leaves nothing at its old path, and keeps its name."""
    if all(map(os.path.isfile, (stored, picture))):  # which, unlike a path's own method, never raises
        return file_digest(stored) == file_digest(picture)
    return stored.parent.name in ("", picture.absolute().parent.name)


def _may_have_size(picture: Path, fields: Fields) -> bool:
    try:
        return is_video(picture) or sorted(check_image(picture)) == sorted(
            (fields["width"], fields["height"])
        )
    except InputError:
        return file_identity(picture) is None
