"""How deixis tells its own untouched outputs from a person's work. Either of two records will do.

A file's modification time is stamped: its fraction of a second is a digest of the content, so any edit spoils
it. That needs no state, and so holds in a fresh container. A table in the user's state folder serves where a
disk keeps only coarse times. With neither, a file counts as a person's, so nothing is lost.
"""

import os
import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import Self

from platformdirs import user_state_path

from deixis.io.files import file_digest, value_digest

_SCHEMA = """
CREATE TABLE IF NOT EXISTS written (place TEXT PRIMARY KEY, digest TEXT, modified INTEGER);
CREATE INDEX IF NOT EXISTS by_time ON written (modified);
"""
_SECOND, _TICK = 10**9, 100  # nanoseconds; NTFS keeps no finer time


class Ledger:
    def __enter__(self) -> Self:
        self._path = user_state_path("deixis", False) / "outputs.sqlite"
        self._notes: list[tuple[str, str, int]] = []
        self._table: sqlite3.Connection | None = None
        return self

    def __exit__(self, *_: object) -> None:
        if self._notes:
            self._run("REPLACE INTO written VALUES (?, ?, ?)", *self._notes)
        self._close()

    def note(self, file: Path, *, is_frame: bool = False) -> None:
        digest, status = file_digest(file), file.stat()
        # In the past, since build tools distrust a file from the future.
        stamp = status.st_mtime_ns - (status.st_mtime_ns - _stamp(digest, is_frame)) % _SECOND
        with suppress(OSError):  # some network disks refuse
            os.utime(file, ns=(status.st_atime_ns, stamp))
        self._notes.append((_place(file), digest, file.stat().st_mtime_ns))

    def knows(self, file: Path) -> bool:
        """Whether the table says that deixis ever wrote to that place."""
        return bool(self._run("SELECT 1 FROM written WHERE place = ?", (_place(file),)))

    def is_untouched(self, file: Path) -> bool:
        """Content alone is not enough: labels that someone emptied are the same as any empty file of ours."""
        modified = file.stat().st_mtime_ns
        # A file at a place that is new to us may be one of ours that was moved, which keeps its time.
        noted = self._run("SELECT digest FROM written WHERE place = ?", (_place(file),)) or self._run(
            "SELECT digest FROM written WHERE modified = ?", (modified,)
        )
        if not noted and modified % _TICK:
            return False  # without reading what may be gigabytes
        digest = file_digest(file)
        return (digest,) in noted or modified % _SECOND in (_stamp(digest, False), _stamp(digest, True))

    def _run(self, statement: str, *rows: tuple[str | int, ...]) -> list[tuple[object, ...]]:
        """Once for each row of values. A table that cannot be used has nothing, and a damaged one goes."""
        try:
            if self._table is None:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._table = sqlite3.connect(self._path, timeout=30)
                self._table.executescript(_SCHEMA)
            with self._table:
                return [found for row in rows for found in self._table.execute(statement, row)]
        except (OSError, sqlite3.OperationalError):  # such as a home folder that is read-only
            return []
        except sqlite3.DatabaseError:
            self._close()
            with suppress(OSError):
                self._path.unlink()
            return []

    def _close(self) -> None:
        if self._table:
            self._table.close()
        self._table = None


def is_stamped_as_still(file: Path) -> bool:
    """Whether deixis wrote it, and not as a video's frame."""
    return file.stat().st_mtime_ns % _SECOND == _stamp(file_digest(file), False)


def _stamp(digest: str, is_frame: bool) -> int:
    """In nanoseconds. It is never 0, which all files have on a disk that keeps whole seconds."""
    return (1 + (int(digest, 16) + is_frame) % (_SECOND // _TICK - 1)) * _TICK


def _place(file: Path) -> str:
    return value_digest(os.path.realpath(file))  # so that the table lists no names
