"""`deixis batch`."""

from pathlib import Path
from typing import Annotated

import typer

from deixis.apps.batch import folder_requests, read_requests, run_batch
from deixis.apps.cli.options import Best, Decoding, Device, ModelName, WithCaption, WithParts, WithPose
from deixis.apps.cli.output import check_not_input
from deixis.errors import InputError
from deixis.models import load
from deixis.models.interface import check_phrase
from deixis.models.requests import DETAILS, Request


def batch(
    source: Annotated[
        Path, typer.Argument(help="A file of requests, one JSON object a line, or a folder of pictures.")
    ],
    out: Annotated[Path, typer.Option(help="The answers, one a line. If it exists, the batch resumes.")],
    phrase: Annotated[str | None, typer.Argument(help="For a folder: whom to find in each picture.")] = None,
    pose: WithPose = False,
    parts: WithParts = False,
    caption: WithCaption = False,
    best: Best = False,
    model: ModelName = "compact",
    device: Device = None,
    decoding: Decoding = None,
) -> None:
    """Answer many requests with one model load."""
    details = tuple(name for name, asked in zip(DETAILS, (pose, parts, caption), strict=True) if asked)
    check_not_input(out, source)
    if source.is_dir():
        if phrase is None:
            raise InputError(f'a folder needs a phrase, as in: deixis batch {source} "everyone" --out {out}')
        check_phrase(phrase)
        requests = folder_requests(source, Request("", "find", source, phrase, best=best, details=details))
    else:
        requests = read_requests(source)
        if phrase is not None or details or best:
            raise InputError(
                "a phrase, --pose, --parts, --caption and --best are for a folder; requests give their own"
            )
    tally = run_batch(
        requests, out, f"{model} {decoding}", lambda: load(model, device=device, decoding=decoding)
    )
    typer.echo(
        f"{tally.answered} answered, {tally.failed} failed, {tally.already_done} done before: {out}", err=True
    )
    raise typer.Exit(2 if tally.failed else 0)
