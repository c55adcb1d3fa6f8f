"""Where exported answers go: one file, a folder of files, or a video. Each appears only once it is whole."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from PIL import Image

from deixis.errors import InputError
from deixis.io.files import replacing, replacing_folder
from deixis.media.video_writer import VideoWriter, writing_video
from deixis.results import Answer, FrameAnswer

Add = Callable[[Answer, str], None]
"""Takes an answer, and the name to give it where each has a file of its own."""
Render = Callable[[Answer], Image.Image | str]


@contextmanager
def one_file(path: Path, render: Render) -> Iterator[Add]:
    with replacing(path) as scratch:
        yield lambda answer, _: _save(render(answer), scratch)


@contextmanager
def folder_of_files(path: Path, render: Render, suffix: str) -> Iterator[Add]:
    """Answers of the same name share a text file. That is how YOLO gets all of a picture's people."""
    with replacing_folder(path) as scratch:

        def add(answer: Answer, name: str) -> None:
            file, content = scratch / f"{name}{suffix}", render(answer)
            file.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str) and file.exists():
                content = "".join(dict.fromkeys((file.read_text() + content).splitlines(keepends=True)))
            _save(content, file)

        yield add


@contextmanager
def video_file(path: Path, render: Render, *, sound: bool) -> Iterator[Add]:
    with ExitStack() as stack:
        writer: VideoWriter | None = None

        def add(answer: Answer, _: str) -> None:
            nonlocal writer
            picture = render(answer)
            if not isinstance(answer, FrameAnswer) or isinstance(picture, str):
                raise InputError(f"only a tracked video's pictures can be written to {path}")
            writer = writer or stack.enter_context(writing_video(path, answer.image, sound=sound))
            writer.add(answer.time, picture)

        yield add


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
        path.write_text(content, encoding="utf-8", newline="\n")
    else:
        content.save(path)
