"""Where exported answers go: one file, a folder of files, or a video. Each appears only once it is whole."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from itertools import count
from pathlib import Path
from typing import IO, Any

from PIL import Image

from deixis.errors import DeixisError, InputError
from deixis.io.files import writing_text
from deixis.io.outputs import Output, frame_name
from deixis.media.video_writer import VideoWriter, writing_video
from deixis.results import Answer, FrameAnswer

Add = Callable[[Answer, str], None]
"""Takes an answer, and the name to give it where each has a file of its own."""
Writer = AbstractContextManager[Add]
Render = Callable[[Answer], Image.Image | str]


class Sink:
    """A context in which answers are added to an output. It spares the pictures that they are about."""

    def __init__(
        self, output: Output, scratch: AbstractContextManager[Path], writer: Callable[[Path], Writer]
    ) -> None:
        self.output, self._scratch, self._writer = output, scratch, writer

    def __enter__(self) -> Add:
        with ExitStack() as stack:
            write = stack.enter_context(self._writer(stack.enter_context(self._scratch)))
            self._open = stack.pop_all()

        def add(answer: Answer, name: str) -> None:
            self.output.spare([Path(answer.image)] if answer.image else [])
            write(answer, name)

        return add

    def __exit__(self, *error: Any) -> None:
        self._open.__exit__(*error)


class Faults(list[Exception]):
    """Faults that should not stop the rest of the work."""

    @contextmanager
    def noting(self) -> Iterator[None]:
        try:
            yield
        except (DeixisError, OSError) as fault:
            self.append(fault)

    def raise_any(self) -> None:
        """As one error, since each may say where a result was kept."""
        if len(self) > 1:
            raise InputError(". ".join(dict.fromkeys(map(str, self))))
        if self:
            raise self[0]


def write_all(answers: Iterable[tuple[Answer, str]], sinks: Sequence[Sink]) -> None:
    """Give each named answer to every sink. One fault costs as little as it can, and is raised at the end.

    A sink that fails leaves no output, and the others go on. If the answers themselves fail midway, as
    those of a video that is cut off do, the sinks keep what came before, but replace nothing with it.
    """
    faults, is_empty = Faults(), True
    with ExitStack() as all_of_them:
        working: dict[ExitStack, Add] = {}
        for sink in sinks:
            own = all_of_them.enter_context(ExitStack())
            working[own] = own.enter_context(sink)
            sink.output.is_whole = False
        with faults.noting():
            for answer, name in answers:
                is_empty = False
                for own, add in list(working.items()):
                    try:
                        add(answer, name)
                    except (DeixisError, OSError):
                        del working[own]
                        with faults.noting(), own:  # the sink sees the fault, and so leaves nothing
                            raise
                if sinks and not working:
                    break
            for sink in sinks:
                sink.output.is_whole = True
        if is_empty:
            faults.raise_any()
            raise InputError("there are no answers to export")
        for own in working:
            with faults.noting():
                own.close()
    faults.raise_any()


def named(answers: Iterable[Answer]) -> Iterator[tuple[Answer, str]]:
    """Each with the name of its frame or picture."""
    for number, answer in enumerate(answers):
        if isinstance(answer, FrameAnswer):
            yield answer, frame_name(answer.frame)
        else:
            yield answer, Path(answer.image).stem if answer.image else frame_name(number)


def one_file(output: Output, render: Render) -> Sink:
    return Sink(
        output, output.file(), lambda path: nullcontext(lambda answer, _: _save(render(answer), path))
    )


def text_file(output: Output, writer: Callable[[IO[str]], Writer]) -> Sink:
    @contextmanager
    def writing(path: Path) -> Iterator[Add]:
        with writing_text(path) as stream, writer(stream) as add:
            yield add

    return Sink(output, output.file(), writing)


def answer_lines(stream: IO[str]) -> Writer:
    return nullcontext(lambda answer, _: print(answer.to_json(), file=stream))


def folder_of_files(output: Output, render: Render, suffix: str, *, frames: bool) -> Sink:
    """Names are made safe on any system, and then distinct."""

    @contextmanager
    def writing(folder: Path) -> Iterator[Add]:
        taken: set[str] = set()

        def add(answer: Answer, name: str) -> None:
            if not frames:
                copies = (_safe(name) + (f"-{copy}" if copy > 1 else "") for copy in count(1))
                name = next(each for each in copies if each.casefold() not in taken)
                taken.add(name.casefold())
            (file := folder / f"{name}{suffix}").parent.mkdir(parents=True, exist_ok=True)
            _save(render(answer), file)

        yield add

    return Sink(output, output.folder(suffix, is_sequence=frames), writing)


def video_file(output: Output, render: Render, *, sound: bool) -> Sink:
    @contextmanager
    def writing(path: Path) -> Iterator[Add]:
        writer: VideoWriter | None = None

        def add(answer: Answer, _: str) -> None:
            nonlocal writer
            picture = render(answer)
            if not isinstance(answer, FrameAnswer) or isinstance(picture, str):
                raise InputError(f"only a tracked video's pictures can be written to {output.path}")
            writer = writer or stack.enter_context(
                writing_video(path, answer.image, sound=sound, start=answer.time if answer.frame else 0)
            )
            writer.add(answer.time, picture)

        with ExitStack() as stack:
            yield add

    return Sink(output, output.file(), writing)


@contextmanager
def json_list(stream: IO[str]) -> Iterator[Callable[[object], None]]:
    """Writes a list an item at a time, so that it is never held whole."""
    separators = iter(["\n"])
    stream.write("[")

    def append(item: object) -> None:
        stream.write(next(separators, ",\n") + json.dumps(item))

    yield append
    stream.write("\n]\n")


def _save(content: Image.Image | str, path: Path) -> None:
    if isinstance(content, str):
        with writing_text(path) as stream:
            stream.write(content)
    else:
        content.save(path, compress_level=1)  # for PNG: a fifth of the time, for a tenth more room


def _safe(name: str) -> str:
    """A request's id as a relative path that stays inside its folder, on any system."""
    parts = (re.sub(r'[\\:*?"<>|\x00-\x1f\ud800-\udfff]|^\.', "_", part) for part in name.split("/") if part)
    return "/".join(part.encode()[:200].decode(errors="ignore") for part in parts) or "_"
