"""Many requests with one model load. The answers file is the only record of progress."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, groupby
from pathlib import Path
from typing import Any

from deixis.apps.answers_file import AnswersFile
from deixis.errors import DeixisError, InputError
from deixis.export import FORMATS, Export
from deixis.export.sinks import Faults, write_all
from deixis.io.files import files_in, parse_object, read_lines
from deixis.media.images import is_picture_name, read_image
from deixis.media.video import is_video
from deixis.models import Answerer, Model
from deixis.progress import progress_bar, tracked
from deixis.results import Answer
from deixis.results.requests import Request

Outcome = tuple[str | int, dict[str, Any]]
"""A request's id, with its answer or its `error`."""
Answering = Callable[[Sequence[Sequence[Request]]], Iterable[Outcome]]
"""Answers requests that come grouped by picture, in any order."""

_BRIEF = 16  # requests on one picture


@dataclass(frozen=True)
class BadRequest:
    id: str | int
    error: str


@dataclass(frozen=True)
class Tally:
    answered: int
    failed: int
    already_done: int


def read_requests(path: Path) -> list[Request | BadRequest]:
    """One for each line. A line with no `id` is given its number."""
    requests: dict[str | int, Request | BadRequest] = {}
    for number, line in read_lines(path):
        name: str | int = f"line {number}"
        request: Request | BadRequest
        try:
            fields = parse_object(line)
            if type(fields.get("id")) not in (str, int, type(None)):
                raise InputError(f'"id" is a string or a whole number, not {fields["id"]!r}')
            name = name if fields.get("id") is None else fields["id"]
            request = Request.from_dict(fields | {"id": name}, path.parent)
        except InputError as error:
            request = BadRequest(name, f"{path}, line {number}: {error}")
        if name in requests:
            raise InputError(f"{path}, line {number}: the id {name!r} is used twice; each must differ")
        requests[name] = request
    if not requests:
        raise InputError(f"{path} has no requests in it")
    return list(requests.values())


def folder_requests(folder: Path, template: Request) -> tuple[list[Request | BadRequest], list[Path]]:
    """The same request for every picture in a folder or below it, and the files that are skipped.

    Each id is the picture's relative path.
    """
    files = files_in(folder)
    requests: list[Request | BadRequest] = [
        replace(template, id=file.relative_to(folder).as_posix(), image=file)
        for file in files
        if is_picture_name(file)
    ]
    if not requests:
        raise InputError(f"{folder} has no pictures in it")
    return requests, [file for file in files if not is_picture_name(file)]


def run_batch(requests: Sequence[Request | BadRequest], record: AnswersFile, answering: Answering) -> Tally:
    """Answer what the file does not answer yet, trying again any request that failed before.

    Requests for one picture are answered together, so the answers' order can differ from the requests'.
    """
    good = {request.id: request for request in requests if isinstance(request, Request)}
    waiting = record.resume(good)
    done = len(good) - len(waiting)
    failures = {each.id: each.error for each in requests if isinstance(each, BadRequest)}
    groups: dict[Path, list[Request]] = defaultdict(list)
    for request in waiting.values():
        groups[request.image].append(request)
    answered = 0
    with record.appending() as append, progress_bar(hidden=not groups) as bar:
        task = bar.add_task("answering", total=len(good), completed=done)
        for name, fields in answering(list(groups.values())) if groups else ():
            if asked := waiting.pop(name, None):  # a worker that was thought lost may have answered as well
                if "error" in fields:
                    failures[name] = fields["error"]
                else:
                    append(name, fields | record.signature(asked, fields))
                    answered += 1
                bar.advance(task)
        for name, error in failures.items():  # last, so that trying them again only shortens the file
            append(name, {"error": error})
    return Tally(answered, len(failures) + len(waiting), done)


def answer_here(groups: Sequence[Sequence[Request]], load: Callable[[], Model]) -> Iterator[Outcome]:
    from deixis.runtime.workers import in_workers  # which imports torch

    model = load()

    def outcomes(group: Sequence[Request]) -> Iterator[Outcome]:
        answer = Answerer(model)
        for request in group:
            try:
                yield request.id, answer(request).to_dict()
            except DeixisError as error:
                yield request.id, {"error": str(error)}

    # A lane cannot be interrupted, and its answers are written only once it has made them all.
    for is_brief, run in groupby(groups, lambda group: len(group) <= _BRIEF and not is_video(group[0].image)):
        jobs = list(map(outcomes, run))
        workers = min(model.lanes, len(jobs))
        yield from chain.from_iterable(in_workers(list, jobs, workers) if is_brief and workers > 1 else jobs)


def export_batch(
    requests: Sequence[Request | BadRequest],
    record: AnswersFile,
    exports: Sequence[Export],
    inputs: Sequence[Path],
) -> None:
    """From the answers' file, so that a resumed batch is exported whole. Each file is named after its id."""
    known = {request.id: request for request in requests if isinstance(request, Request)}
    faults, unread = Faults(), Faults()
    for export in exports:
        with faults.noting():
            answers = _answers_for(export, record.answers(known, export.needs), unread)
            write_all(tracked(answers, f"exporting {export.format}"), [export.open("pictures", inputs)])
    if unread:
        faults.append(InputError(f"{len(unread)} left out of the cutouts: {unread[0]}"))
    faults.raise_any()


def _answers_for(
    export: Export, answers: Iterable[tuple[Request, Answer]], unread: Faults
) -> Iterator[tuple[Answer, str]]:
    """A batch may mix people with things, for which most formats have no place."""
    picture_of = lru_cache(1)(read_image)  # the answers come grouped by picture
    for request, answer in answers:
        if request.task != "point" or export.fits_things:
            needs_picture = FORMATS[export.format].shows_pixels and not is_video(request.image)
            with unread.noting():  # a picture that has gone costs only its own file
                picture = picture_of(request.image) if needs_picture else None
                name = str(request.id).removesuffix(request.image.suffix)
                yield replace(answer, image=str(request.image), picture=picture), name
