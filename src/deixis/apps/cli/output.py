"""An answer on the terminal, in a picture, and as an exit status."""

from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import typer

from deixis.apps.summaries import summary
from deixis.errors import InputError
from deixis.export.exports import Export, name_of
from deixis.io.files import check_not_input
from deixis.media.images import check_writable_format, save_image
from deixis.results import Answer


def still_exports(source: Path, arguments: Sequence[str] | None, draw: Path | None) -> list[Export]:
    """Refuse a bad `--draw` or `--export` before the slow work."""
    exports = [Export.parse(each) for each in arguments or ()]
    check_outputs(source, exports, [draw], many=False)
    if draw is not None:
        check_writable_format(draw)
    return exports


def check_outputs(
    source: Path,
    exports: Sequence[Export],
    others: Sequence[Path | None],
    *,
    many: bool,
    frames: bool = False,
) -> None:
    paths = [path for path in (*others, *(each.path for each in exports)) if path]
    for index, path in enumerate(paths):
        check_not_input(path, source)
        if path.resolve() in (earlier.resolve() for earlier in paths[:index]):
            raise InputError(f"{path} is named for two outputs; give each its own")
    for export in exports:
        export.check(many=many, frames=frames)


def with_needs(exports: Sequence[Export], **details: bool) -> dict[str, bool]:
    """The details asked for, and those that the exports need."""
    return details | {export.needs: True for export in exports if export.needs}


def report(answer: Answer, *, as_json: bool, draw: Path | None, exports: Sequence[Export]) -> NoReturn:
    """Print, draw and export the answer, and exit with 0 if anything matched, else 1."""
    typer.echo(answer.to_json() if as_json else "\n".join(summary(answer)))
    if draw is not None:
        save_image(answer.draw(), draw)
        typer.echo(f"Drew {draw}", err=True)
    for export in exports:
        with export.open(many=False) as add:
            add(answer, name_of(answer))
        typer.echo(f"Wrote {export.path}", err=True)
    raise typer.Exit(0 if answer.matches else 1)
