"""Random access to the lines of a file that may be far larger than memory."""

import codecs
from array import array
from collections.abc import Iterator
from pathlib import Path

from deixis.errors import InputError
from deixis.io.files import open_input

MAX_LINE = 64 * 2**20
"""In bytes: room for a picture of 48 MB."""


class Rows:
    """The lines that are not blank. One pass notes where each starts, at 16 bytes a line."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._starts, self._numbers = array("q"), array("q")
        with open_input(path) as stream:
            mark = stream.read(len(codecs.BOM_UTF8))
            if mark[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
                raise InputError(f"{path} is UTF-16 text; save it as UTF-8")
            start = stream.seek(len(mark) if mark == codecs.BOM_UTF8 else 0)
            for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE + 1), b""), 1):
                if len(line) > MAX_LINE:
                    raise InputError(f"{path}, line {number}: over the limit of {MAX_LINE >> 20} MB a line")
                if not line.isspace():
                    self._starts.append(start)
                    self._numbers.append(number)
                start += len(line)
        if not self._starts:
            raise InputError(f"{path} has no rows in it")

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, index: int) -> str:
        with open_input(self.path) as stream:  # opened each time, so that processes share no position
            stream.seek(self._starts[index])
            line = stream.readline()
        try:
            return line.decode().rstrip("\r\n")
        except UnicodeDecodeError:
            raise InputError(f"{self.place(index)}: not UTF-8 text; save the file as UTF-8") from None

    def __iter__(self) -> Iterator[str]:
        return map(self.__getitem__, range(len(self)))

    def place(self, index: int) -> str:
        return f"{self.path}, line {self._numbers[index]}"
