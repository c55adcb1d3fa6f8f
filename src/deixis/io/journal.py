"""A file of lines that grows one whole line at a time, so that a kill loses at most the last."""

import gzip
import os
import zlib
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from pathlib import Path

from deixis.io.files import is_gzip_name, is_gzipped, writing_text


class Journal:
    """Whoever changes one must hold its lock.

    Under a name that ends in `.gz`, each line is a gzip member, and together they are a gzip file.
    """

    def __init__(self, path: Path) -> None:
        self.path = path

    def lines(self) -> Iterator[tuple[int, bytes]]:
        """With their numbers, from 1. A last line that was cut short has no newline."""
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            number = 0
            try:
                for number, line in enumerate(gzip.GzipFile(fileobj=file) if is_gzipped(file) else file, 1):
                    yield number, line
            except (EOFError, gzip.BadGzipFile, zlib.error):
                if file.read(1):  # it is damaged, and not only cut short
                    raise OSError(f"{self.path} is damaged after line {number}") from None
                yield number + 1, b""

    def drop(self, numbers: Set[int]) -> None:
        """Remove these lines. Plain ones at the end, such as a stopped run leaves, need no copy."""
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            is_packed = is_gzipped(file)
        length, is_ended, last_kept = 0, True, 0
        for number, line in self.lines():
            if number not in numbers:
                length, is_ended, last_kept = length + len(line), line.endswith(b"\n"), number
        is_tail = all(number > last_kept for number in numbers)
        if is_packed != is_gzip_name(self.path) or not is_tail or (is_packed and (numbers or not is_ended)):
            with writing_text(self.path, is_locked=True) as kept:
                for number, line in self.lines():
                    if number not in numbers:
                        print(line.decode().rstrip("\n"), file=kept)
            return
        if numbers:
            os.truncate(self.path, length)
        if not is_ended:
            with self.appending() as append:
                append("")

    @contextmanager
    def appending(self) -> Iterator[Callable[[str], None]]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab") as file:

            def append(line: str) -> None:
                data = f"{line}\n".encode()
                file.write(gzip.compress(data, mtime=0) if is_gzip_name(self.path) else data)
                file.flush()

            yield append
