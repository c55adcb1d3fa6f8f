"""Many requests with one model load.

The answers file is the only record of progress: each answer is one line, written whole and flushed. A rerun
drops a last line that a kill cut short, and then answers what is left.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from deixis.errors import DeixisError, InputError
from deixis.export import Export
from deixis.io.files import parse_object, read_json_lines, read_lines, writing_text
from deixis.media.images import pictures_in, read_image
from deixis.models import Answerer, Model
from deixis.progress import progress_bar, tracked
from deixis.results import Answer, PointAnswer
from deixis.results.requests import Request

Outcome = tuple[str | int, dict[str, Any]]
"""A request's id, with its answer or its `error`."""
Answering = Callable[[Sequence[Sequence[Request]]], Iterable[Outcome]]
"""Answers requests that come grouped by picture, in any order."""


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


def folder_requests(folder: Path, template: Request) -> list[Request | BadRequest]:
    """The same request for every picture in a folder or below it. Each id is the picture's relative path."""
    shown = [path.relative_to(folder) for path in pictures_in(folder)]
    if not shown:
        raise InputError(f"{folder} has no pictures in it")
    return [replace(template, id=name.as_posix(), image=folder / name) for name in shown]


def run_batch(
    requests: Sequence[Request | BadRequest], out: Path, model_name: str, answering: Answering
) -> Tally:
    """Answer what `out` does not answer yet, trying again any request that failed before.

    Requests for one picture are answered together, so the answers' order can differ from the requests'.
    """
    out.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(out.with_name(f".{out.name}.lock")).acquire(blocking=False)
    except Timeout:
        raise InputError(f"another batch is writing to {out}") from None
    with lock:
        digests = {each.id: _digest(each, model_name) for each in requests}
        done = _keep_finished(out, digests) if out.exists() else set()
        waiting = [request for request in requests if request.id not in done]
        if not waiting:
            return Tally(0, 0, len(done))
        groups: dict[Path, list[Request]] = defaultdict(list)
        for request in waiting:
            if isinstance(request, Request):
                groups[request.image].append(request)
        bad = ((each.id, {"error": each.error}) for each in waiting if isinstance(each, BadRequest))
        failed, unwritten = 0, {request.id for request in waiting}
        with out.open("a", encoding="utf-8", newline="\n") as stream, progress_bar() as bar:
            task = bar.add_task("answering", total=len(requests), completed=len(done))
            for name, fields in chain(answering(list(groups.values())) if groups else (), bad):
                if name in unwritten:  # a worker that was thought lost may have answered as well
                    unwritten.remove(name)
                    failed += "error" in fields
                    signature = {} if "error" in fields else {"request": digests[name]}
                    print(json.dumps({"id": name, **fields, **signature}), file=stream, flush=True)
                    bar.advance(task)
    return Tally(len(waiting) - failed - len(unwritten), failed + len(unwritten), len(done))


def answer_here(groups: Sequence[Sequence[Request]], load: Callable[[], Model]) -> Iterator[Outcome]:
    answer = Answerer(load())
    for request in chain.from_iterable(groups):
        try:
            yield request.id, answer(request).to_dict()
        except DeixisError as error:
            yield request.id, {"error": str(error)}


def export_batch(requests: Sequence[Request | BadRequest], out: Path, exports: Sequence[Export]) -> None:
    """From the answers' file, so that a resumed batch is exported whole. Each file is named after its id."""
    known = {request.id: request for request in requests if isinstance(request, Request)}
    picture_of = lru_cache(1)(read_image)  # the answers come grouped by picture
    with ExitStack() as stack:
        sinks = [(export, stack.enter_context(export.open(many=True))) for export in exports]
        for _, fields in tracked(read_json_lines(out), "exporting"):
            if "error" in fields or (request := known.get(fields["id"])) is None:
                continue
            is_thing = request.task == "point"
            answer = replace(
                (PointAnswer if is_thing else Answer).from_dict(fields), image=str(request.image)
            )
            if not is_thing and any(export.format == "cutout" for export in exports):
                answer = replace(answer, picture=picture_of(request.image))
            for export, add in sinks:
                if not (is_thing and export.needs):
                    add(answer, str(request.id).removesuffix(request.image.suffix))


def _digest(request: Request | BadRequest, model_name: str) -> str:
    """Tells a finished request from another with the same id. It survives a move of the folder."""
    fields = request.to_dict() | {"image": request.image.name} if isinstance(request, Request) else {}
    return hashlib.sha256(json.dumps([model_name, fields]).encode()).hexdigest()[:12]


def _keep_finished(out: Path, digests: dict[str | int, str]) -> set[str | int]:
    """Rewrite `out` without failures and a cut-off last line, and return the ids that it answers."""
    done = set()
    with writing_text(out) as kept:
        for number, line in read_lines(out):
            try:
                fields = parse_object(line)
            except InputError:
                if not line.endswith("\n") and '{"id": '.startswith(line[:7]):
                    break
                fields = {}
            if type(fields.get("id")) not in (str, int) or not fields.keys() & {"matches", "error"}:
                raise InputError(f"{out}, line {number} is not an answer; give --out a new file")
            if "error" in fields:
                continue
            if fields["id"] in digests:
                if fields.get("request") != digests[fields["id"]]:
                    raise InputError(
                        f"{out} answers {fields['id']!r} for another request or model; give --out a new file"
                    )
                done.add(fields["id"])
            kept.write(line.rstrip("\n") + "\n")
    return done
