"""Reading and writing files so that a crash loses nothing and a bad line is named."""

import errno
import gzip
import hashlib
import io
import json
import os
import re
import shutil
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from deixis.errors import InputError

StrPath = str | os.PathLike[str]

_SCRATCH = re.compile(r"\.[0-9a-f]{12}\.partial")
_TOO_MUCH = "the JSON is nested too deeply, or has a number of thousands of digits"


@contextmanager
def replacing(
    path: StrPath, *, is_locked: bool = False, move: Callable[[Path, Path], object] = Path.replace
) -> Iterator[Path]:
    """Yield a scratch path, which `move` puts in the place of `path` once the block has written it.

    Readers see the old file or the new one, never half of either. A link is written through, and a file
    keeps its mode. The scratch name keeps the suffix, for libraries that choose a format by it, and has a
    folder to itself, for those that put scratch files of their own beside it.
    """
    target = Path(os.path.realpath(path))
    if _SCRATCH.fullmatch(target.parent.name):  # nesting would only bring Windows' path limit nearer
        yield target
        return
    folder = scratch_name(target, is_locked=is_locked)
    scratch = folder / f"new{Path(path).suffix}"
    try:
        with emptied(folder):
            scratch.touch()
            mode = (target if target.is_file() else scratch).stat().st_mode
            scratch.chmod(0o600)
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            scratch.chmod(mode)
            move(scratch, target)
    except OSError as error:
        is_ours = str(error.filename) in (str(folder), str(scratch))
        if is_ours or error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise OSError(error.errno, error.strerror, str(path)) from None  # which names no file, or ours
        raise


def scratch_name(target: Path, *, is_locked: bool) -> Path:
    """Beside the target. Under a lock it is always the same, so the next run clears up after a killed one."""
    return target.with_name(f".{value_digest(target.name if is_locked else uuid.uuid4().hex)}.partial")


@contextmanager
def emptied(folder: Path) -> Iterator[Path]:
    """A folder that starts empty, and goes with whatever the block leaves in it."""
    shutil.rmtree(folder, ignore_errors=True)
    try:
        folder.mkdir(parents=True)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def writing_text(path: StrPath, *, is_locked: bool = False) -> Iterator[IO[str]]:
    """A UTF-8 file that appears once it is whole, gzipped if its name ends in `.gz`.

    A name that is not valid text is written with escapes.
    """
    with (
        replacing(path, is_locked=is_locked) as scratch,
        scratch.open("wb") as file,
        gzip.GzipFile("", "wb", fileobj=file, mtime=0) if is_gzip_name(path) else file as binary,
        io.TextIOWrapper(binary, "utf-8", "backslashreplace", newline="") as stream,
    ):
        yield stream


def is_gzip_name(path: StrPath) -> bool:
    return Path(path).suffix.lower() == ".gz"


def is_gzipped(stream: io.BufferedReader) -> bool:
    return stream.peek(2).startswith(b"\x1f\x8b")


def files_in(folder: Path) -> list[Path]:
    """Those in the folder or below it, in order. Linked folders are entered, and hidden ones are not."""

    def walk(inner: Path, above: frozenset[Path]) -> Iterator[Path]:
        if (real := inner.resolve()) not in above:  # or a link leads back up
            for path in inner.iterdir():
                if not path.is_dir():
                    yield path
                elif not path.name.startswith("."):
                    yield from walk(path, above | {real})

    return sorted(walk(folder, frozenset())) if folder.is_dir() else []


def file_digest(path: Path) -> str:
    """Tells one file's content from another's."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:32]


def value_digest(value: object) -> str:
    """The same for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]


def file_identity(path: Path) -> tuple[int, int] | None:
    """The same for every name of one file. None if it names none, as a path that is too long does."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def remove_scratch_files(folder: Path) -> None:
    """Clear up after a `replacing` that was killed. Call it only where nobody else can be writing."""
    for scratch in folder.glob(".*.partial"):
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def open_input(path: StrPath) -> Iterator[IO[bytes]]:
    """Open a user's file, or say why not."""
    try:
        stream = Path(path).open("rb")  # noqa: SIM115 - the `with` below closes it
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    with stream:
        if not stream.peek(1):
            raise InputError(f"{path} is empty")
        yield stream


def write_json(path: StrPath, value: object) -> None:
    with writing_text(path) as stream:
        print(json.dumps(value, indent=2, ensure_ascii=False), file=stream)


def read_json(path: StrPath) -> Any:
    """Parse a JSON file, which may be gzipped."""
    with _reading(Path(path)) as stream:
        text = stream.read()
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not JSON ({error.msg})") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path}: {_TOO_MUCH}") from None


def read_lines(path: StrPath) -> Iterator[tuple[int, str]]:
    """Yield each line that is not blank, with its number counted from 1."""
    with _reading(Path(path)) as stream:
        yield from ((number, line) for number, line in enumerate(stream, 1) if line.strip())


def read_json_lines(path: StrPath) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each line's number and object."""
    for number, line in read_lines(path):
        with located(f"{path}, line {number}"):
            record = parse_object(line)
        yield number, record


def parse_object(line: str) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except json.JSONDecodeError as error:
        raise InputError(f"not JSON ({error.msg}); write one JSON object a line") from None
    except (RecursionError, ValueError):
        raise InputError(_TOO_MUCH) from None
    if not isinstance(record, dict):
        raise InputError("not a JSON object; write one {...} a line")
    return record


@contextmanager
def located(place: str) -> Iterator[None]:
    """Report a missing or malformed field met inside the block as bad input at `place`."""
    try:
        yield
    except KeyError as error:
        raise InputError(f"{place}: {error} is missing") from None
    except (AttributeError, IndexError, OverflowError, TypeError, ValueError) as error:
        raise InputError(f"{place}: {error}") from None


@contextmanager
def _reading(path: Path) -> Iterator[IO[str]]:
    try:
        with (
            path.open("rb") as file,
            io.TextIOWrapper(
                gzip.GzipFile(fileobj=file) if is_gzipped(file) else file, "utf-8-sig"
            ) as stream,
        ):
            yield stream
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
