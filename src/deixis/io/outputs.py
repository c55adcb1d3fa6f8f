"""The one way to write what a user asked for. Nothing is given up until its replacement is whole.

It replaces only what deixis wrote and nobody has changed, and never an input. A result that cannot take its
place is kept beside it.
"""

import getpass
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from deixis.errors import InputError
from deixis.io.files import emptied, file_identity, files_in, replacing, scratch_name, value_digest
from deixis.io.ledger import Ledger, is_stamped_as_still

_FRAME_NAME = re.compile(r"[0-9]{6}|[1-9][0-9]{6,8}")


def frame_name(number: int) -> str:
    return f"{number:06}"


@dataclass
class Output:
    path: Path
    overwrite: bool = False
    """Whether it may replace a file that a person edited, or that deixis did not write."""
    is_whole: bool = True
    """A writer that is cut short clears it. What it wrote then replaces nothing."""
    _inputs: set[tuple[int, int] | None] = field(default_factory=set)

    def spare(self, inputs: Iterable[Path]) -> None:
        """These files are never replaced or removed, even with `overwrite`."""
        self._inputs.update(filter(None, map(file_identity, inputs)))

    def check_file(self) -> None:
        """Refuse now what `file` would, before any slow work."""
        if self.path.is_dir():
            raise InputError(f"{self.path} is a folder; give a file's name")
        if self.path.is_file():
            self.check_not_inputs([self.path])
            with Ledger() as ledger:
                if self.path.stat().st_size or ledger.knows(self.path):  # or it only holds the name
                    self._check_ours([self.path], ledger)
        elif self.path.exists():
            raise InputError(f"{self.path} is a device or a pipe; give a file's name")

    def check_folder(self, suffix: str) -> list[Path]:
        """The same for `folder`. Returns the files of that kind which are there."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file; give a folder")
        alike = [file for file in files_in(self.path) if file.suffix == suffix and file.name[0] != "."]
        if not self.overwrite:
            self.check_not_inputs(alike)  # first, so that nobody is advised to overwrite one
        with Ledger() as ledger:
            self._check_ours(alike, ledger)
        return alike

    def check_not_inputs(self, files: Iterable[Path]) -> None:
        for file in files:
            if file_identity(file) in self._inputs:
                raise InputError(f"{file} is an input, and would be overwritten; choose another name")

    @contextmanager
    def file(self) -> Iterator[Path]:
        """Yield a scratch path, which takes the output's place once the block has written it."""
        with locked(self.path):
            self.check_file()
            with replacing(self.path, is_locked=True, move=self._move_file) as scratch:
                yield scratch

    @contextmanager
    def folder(self, suffix: str, *, is_sequence: bool) -> Iterator[Path]:
        """Yield a scratch folder, whose files then join those in the output's.

        If they are a sequence, such as a video's frames, the rest of an earlier one is removed.
        """
        target = self.path.resolve()
        with locked(target):
            self.check_folder(suffix)
            beside = scratch_name(target, is_locked=True)
            shutil.rmtree(beside, ignore_errors=True)  # a run may have been killed before the folder was made
            # Inside it, if it exists: it may be a mount point.
            with emptied(target / beside.name if target.exists() else beside) as scratch:
                yield scratch
                with self._keeping(scratch):
                    self._move_folder(scratch, suffix, is_sequence)

    def _move_file(self, scratch: Path, target: Path) -> None:
        with self._keeping(scratch):
            self.check_file()  # someone may have edited it meanwhile
            self._check_whole([self.path])
            scratch.replace(target)
        with Ledger() as ledger:
            ledger.note(target)

    def _move_folder(self, scratch: Path, suffix: str, is_sequence: bool) -> None:
        earlier = self.check_folder(suffix)
        places = {file: self.path / file.relative_to(scratch) for file in files_in(scratch)}
        frames = {file for file in earlier if is_sequence and file.parent == self.path and _is_frame(file)}
        left_over = sorted(frames.difference(places.values()))
        self.check_not_inputs([*places.values(), *left_over])
        self._check_whole([*places.values(), *left_over])
        self.path.resolve().mkdir(exist_ok=True)
        with Ledger() as ledger:
            for file, place in places.items():
                place.parent.mkdir(parents=True, exist_ok=True)
                ledger.note(Path(shutil.move(file, place)), is_frame=is_sequence)
        for file in left_over:
            file.unlink()

    def _check_ours(self, files: Sequence[Path], ledger: Ledger) -> None:
        for file in () if self.overwrite else files:
            if not ledger.is_untouched(file):
                fault = "changed after deixis wrote it" if ledger.knows(file) else "not written by deixis"
                raise InputError(f"{file} was {fault}; choose another name, or add --overwrite")

    def _check_whole(self, replaced: Sequence[Path]) -> None:
        if not self.is_whole and any(file.is_file() and file.stat().st_size for file in replaced):
            raise InputError(f"{self.path} is left as it was, since the new result is cut short")

    @contextmanager
    def _keeping(self, scratch: Path) -> Iterator[None]:
        """If the block cannot put the result in its place, it is kept beside that under a free name."""
        try:
            yield
        except (InputError, OSError) as error:
            if not (files_in(scratch) if scratch.is_dir() else scratch.stat().st_size):
                raise
            target = self.path.resolve()
            stem, dot, suffixes = target.name.partition(".")
            names = (target.with_name(f"{stem}-{number}{dot}{suffixes}") for number in count(2))
            kept = shutil.move(scratch, next(name for name in names if not os.path.lexists(name)))
            why = f"cannot replace {self.path} ({error.strerror})" if isinstance(error, OSError) else error
            raise InputError(f"{why}. The new result is kept as {kept}") from None


def _is_frame(file: Path) -> bool:
    """A batch's pictures may have such names too."""
    return bool(_FRAME_NAME.fullmatch(file.stem)) and not is_stamped_as_still(file)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other processes from writing to an output. The lock lies elsewhere, to leave nothing beside it."""
    name = value_digest([getpass.getuser() if os.name == "nt" else os.getuid(), str(path.resolve())])
    file = Path(tempfile.gettempdir(), f"deixis-{name}.lock")
    try:
        lock = FileLock(file).acquire(blocking=False)
    except Timeout:
        raise InputError(f"another deixis is writing to {path}") from None
    with lock:
        try:
            yield
        finally:
            with suppress(OSError):  # Windows removes it on release
                file.unlink()
