"""An answer on the terminal, in a picture, and as an exit status."""

from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

import typer

from deixis.anatomy import JOINTS
from deixis.errors import InputError
from deixis.media.images import check_writable_format, save_image
from deixis.results import Answer, Match


def check_drawing(draw: Path | None, source: Path) -> None:
    """Refuse a bad `--draw` before the slow work."""
    if draw is not None:
        check_writable_format(draw)
        check_not_input(draw, source)


def check_not_input(output: Path, source: Path) -> None:
    if output.exists() and source.exists() and output.samefile(source):
        raise InputError(f"{output} is the input, and would be overwritten; choose another name")


def report(answer: Answer, *, as_json: bool, draw: Path | None) -> NoReturn:
    """Print and draw the answer, and exit with 0 if anything matched, else 1."""
    typer.echo(answer.to_json() if as_json else "\n".join(summary(answer)))
    if draw is not None:
        save_image(answer.draw(), draw)
        typer.echo(f"Drew {draw}", err=True)
    raise typer.Exit(0 if answer.matches else 1)


def summary(answer: Answer) -> Iterator[str]:
    if not answer.matches:
        yield "No match."
    for rank, match in enumerate(answer.matches, 1):
        yield f"{rank}. box {','.join(f'{edge:.0f}' for edge in match.box)}  score {match.score:.2f}"
        yield from (f"   {line}" for line in _details(match))


def _details(match: Match) -> Iterator[str]:
    if match.caption:
        yield match.caption
    if match.phrase:
        yield f"phrase: {match.phrase}"
    if match.pose:
        yield f"pose: {match.pose.seen.sum()} of {len(JOINTS)} joints seen"
    if match.parts:
        yield f"parts: {', '.join(match.parts.names) or 'none'}"
