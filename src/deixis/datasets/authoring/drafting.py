"""Have the model write about each chosen person."""

import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from PIL import Image

from deixis.datasets.authoring import prompts
from deixis.datasets.authoring.subjects import candidates, fingerprint, is_among, main_person
from deixis.datasets.authoring.workspace import Draft, Workspace
from deixis.datasets.examples.cihp import read_cihp
from deixis.datasets.examples.example import Example
from deixis.errors import InputError
from deixis.geometry import Box
from deixis.language.checking import LATIN, check_phrase, check_script
from deixis.media.images import data_url, read_image
from deixis.progress import tracked
from deixis.runtime.chat import Client

Warn = Callable[[str], None]

_QUESTIONS: dict[str, Mapping[str | None, str]] = {
    "reasonref": {dimension: prompts.reasoning(dimension) for dimension in prompts.DIMENSIONS},
    "refcihp": {None: prompts.REFERENCE},
    "capcihp": {None: prompts.CAPTION},
}
_SENT_SIDE = 1024  # pixels, at most


@dataclass(frozen=True)
class Subject:
    person: Example
    people: Sequence[Box]
    picture: Image.Image
    split: str


def reasoning_subjects(
    sources: Sequence[Path], limit: int, train_share: float, warn: Warn
) -> Iterator[Subject]:
    """One person from each of up to `limit` pictures of each source. No picture comes twice."""
    marks: list[int] = []

    def subjects(source: Path) -> Iterator[Subject]:
        for candidate in listed[source]:
            try:
                picture, people = read_image(candidate.image), candidate.people()
                if (person := main_person(people)) is None or is_among(mark := fingerprint(picture), marks):
                    continue
                person.check_fits(picture.size)
            except InputError as error:  # a crawled folder always has some broken files
                warn(f"passed over: {error}")
                continue
            marks.append(mark)
            split = "train" if zlib.crc32(mark.to_bytes(8)) < train_share * 2**32 else "test"
            yield Subject(replace(person, id=f"{mark:016x}"), [each.box for each in people], picture, split)

    listed = {source: candidates(source) for source in sources}  # so that a bad source costs no request
    for source in sources:
        yield from islice(subjects(source), limit)


def cihp_subjects(root: Path, limit: int | None) -> Iterator[Subject]:
    """Everyone in up to `limit` pictures of each split."""
    photos = read_cihp(root)
    for split in ("train", "val"):
        for photo in [photo for photo in photos if photo.split == split][:limit]:
            picture, people = read_image(photo.image), photo.people()
            for person in people:
                person.check_fits(picture.size)
                yield Subject(person, [each.box for each in people], picture, split)


def draft(kind: str, subjects: Iterable[Subject], client: Client, workspace: Workspace, parallel: int) -> int:
    """Add to the workspace's drafts, and return how many it now has. An earlier draft is never replaced."""
    drafts = {each.fields["id"]: each for each in workspace.earlier_drafts(kind)}

    def write_about(subject: Subject) -> list[Draft]:
        crop = subject.picture.crop(subject.person.box.clipped(*subject.picture.size).pixels())
        pictures = [data_url(picture, _SENT_SIDE) for picture in (subject.picture, crop)]
        written, mark = [], fingerprint(subject.picture)
        for dimension, prompt in _QUESTIONS[kind].items():
            name = "/".join(filter(None, (subject.person.id, dimension)))
            if name not in drafts and (text := _usable(client.ask(prompt, pictures))):
                example = _with_text(replace(subject.person, id=name, group=dimension), text, kind)
                written.append(Draft.of(kind, subject.split, example, subject.people, mark, workspace.folder))
        return written

    waiting: deque[Future[list[Draft]]] = deque()
    pool = ThreadPoolExecutor(parallel)

    def collect(most_waiting: int) -> None:
        while len(waiting) > most_waiting:
            drafts.update({each.fields["id"]: each for each in waiting.popleft().result()})

    try:
        for subject in tracked(subjects, "people"):
            waiting.append(pool.submit(write_about, subject))
            collect(parallel)
        collect(0)
    finally:
        pool.shutdown(cancel_futures=True)
        if drafts:
            workspace.save_drafts(drafts.values())
    return len(drafts)


def _usable(text: str | None) -> str | None:
    if text is None or text.strip(" .").upper() == prompts.DECLINED:
        return None
    try:
        check_script(text, LATIN)
        return check_phrase(text)
    except InputError:
        return None


def _with_text(person: Example, text: str, kind: str) -> Example:
    if kind == "capcihp":
        return replace(
            person, captions=(text,), parts=None, model_labelled=(*person.model_labelled, "captions")
        )
    return replace(person, text=text, model_labelled=(*person.model_labelled, "text"))
