"""An answer on the terminal, in files, and as an exit status."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from pathlib import Path
from typing import NoReturn, Self

import typer

from deixis.apps.summaries import summary
from deixis.errors import InputError
from deixis.export import Export
from deixis.export.formats import Layout
from deixis.export.sinks import named, one_file, write_all
from deixis.io.outputs import Output
from deixis.io.terminal import say
from deixis.media.images import check_writable_format
from deixis.results import Answer, Details


@dataclass(frozen=True)
class StillOutputs:
    """Where the answer about one picture goes."""

    drawing: Output | None
    exports: Sequence[Export]

    @classmethod
    def checked(cls, source: Path, draw: Path | None, exports: Sequence[str] | None, overwrite: bool) -> Self:
        """Refuse a bad `--draw` or `--export` before the slow work."""
        outputs = cls(
            Output(draw, overwrite) if draw else None,
            checked_exports([source], exports, [draw], "one", overwrite),
        )
        if outputs.drawing:
            check_writable_format(outputs.drawing.path)
            outputs.drawing.check_file()
        return outputs

    def report(self, answer: Answer, *, as_json: bool) -> NoReturn:
        """Print, draw and export the answer, and exit with 0 if anything matched, else 1."""
        typer.echo(answer.to_json() if as_json else "\n".join(summary(answer)))
        drawings = [one_file(self.drawing, lambda own: own.draw())] if self.drawing else []
        write_all(named([answer]), [*drawings, *(export.open("one") for export in self.exports)])
        if self.drawing:
            say(f"Drew {self.drawing.path}")
        for export in self.exports:
            say(f"Wrote {export.path}")
        raise typer.Exit(0 if answer.matches else 1)


def checked_exports(
    inputs: Sequence[Path],
    arguments: Sequence[str] | None,
    others: Sequence[Path | None],
    layout: Layout,
    overwrite: bool,
) -> list[Export]:
    """`others` are the command's other outputs."""
    exports = [Export.parse(each, overwrite=overwrite) for each in arguments or ()]
    paths = [path for path in (*others, *(each.path for each in exports)) if path]
    for index, path in enumerate(paths):
        if path.resolve() in (earlier.resolve() for earlier in paths[:index]):
            raise InputError(f"{path} is named for two outputs; give each its own")
    for other in (Output(path) for path in others if path):
        other.spare(inputs)
        other.check_not_inputs([other.path])
    for export in exports:
        export.check(layout, inputs)
    return exports


def with_needs(exports: Sequence[Export], asked: Details) -> Details:
    """The details asked for, and those that the exports need."""
    return reduce(or_, (export.needs for export in exports), asked)
