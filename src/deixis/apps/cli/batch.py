"""`deixis batch`."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from deixis.apps.answers_file import AnswersFile
from deixis.apps.batch import Answering, answer_here, export_batch, folder_requests, read_requests, run_batch
from deixis.apps.cli.options import (
    Best,
    Decoding,
    Device,
    Exports,
    MinScore,
    ModelName,
    Overwrite,
    ReasonerModel,
    ReasonerUrl,
    WithCaption,
    WithParts,
    WithPose,
    missing_extra,
)
from deixis.apps.cli.output import checked_exports, with_needs
from deixis.apps.cluster import LOCAL, answer_on_ray
from deixis.errors import InputError
from deixis.io.outputs import locked
from deixis.io.terminal import say
from deixis.language.checking import check_phrase
from deixis.models import Model, identity_of, load
from deixis.results import Details
from deixis.results.requests import DETAILS, Request

_ADDRESS = re.compile(rf"{LOCAL}|auto|(ray://)?[^\s/]+:\d+")


class BatchCommand(TyperCommand):
    """Typer has no option whose value may be left out."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        pairs = zip(args, [*args[1:], ""], strict=False)
        filled = [
            f"--ray={LOCAL}" if word == "--ray" and not _ADDRESS.fullmatch(after) else word
            for word, after in pairs
        ]
        return super().parse_args(ctx, filled)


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
    min_score: MinScore = 0,
    export: Exports = None,
    overwrite: Overwrite = False,
    ray: Annotated[
        str | None, typer.Option(metavar="[ADDRESS]", help="Run on Ray: on this machine, auto, or HOST:PORT.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="With --ray. [default: one a GPU or core]")
    ] = None,
    model: ModelName = "compact",
    device: Device = None,
    decoding: Decoding = None,
    reasoner: ReasonerUrl = None,
    reasoner_model: ReasonerModel = None,
) -> None:
    """Answer many requests with one model load."""
    details = tuple(name for name, asked in zip(DETAILS, (pose, parts, caption), strict=True) if asked)
    skipped: list[Path] = []
    if source.is_dir():
        if phrase is None:
            raise InputError(f'a folder needs a phrase, as in: deixis batch {source} "everyone" --out {out}')
        check_phrase(phrase)
        requests, skipped = folder_requests(
            source, Request("", "find", source, phrase, best=best, details=details)
        )
    else:
        requests = read_requests(source)
        if phrase is not None or details or best:
            raise InputError(
                "a phrase, --pose, --parts, --caption and --best are for a folder; requests give their own"
            )
    inputs = [*{each.image for each in requests if isinstance(each, Request)}, *[source] * source.is_file()]
    exports = checked_exports(inputs, export, [out], "pictures", overwrite)
    if inside := [each.path for each in exports if source.is_dir() and each.adds_pictures_to(source)]:
        raise InputError(
            f"{inside[0]} is among the input pictures, and would be read as more; put it elsewhere"
        )
    for_people, pictures = with_needs(exports, Details()), []
    for_things = with_needs([each for each in exports if each.fits_things], Details())
    for index, request in enumerate(requests):
        if isinstance(request, Request):
            own = for_things if request.task == "point" else for_people
            requests[index] = replace(request, min_score=request.min_score or min_score).also_with(own)
            pictures += [request.image] * (request.task != "point")
    for each in exports:
        each.check_pictures(pictures)

    loader = partial(
        load, model, device=device, decoding=decoding, reasoner=reasoner, reasoner_model=reasoner_model
    )
    settings = f" {decoding}" + (f" {reasoner} {reasoner_model}" if reasoner else "")
    record = AnswersFile(out, model + settings, identity_of(model) + settings, overwrite=overwrite)
    with locked(out):
        tally = run_batch(requests, record, _answering(loader, device, ray, workers))
        say(f"{tally.answered} answered, {tally.failed} failed, {tally.already_done} done before: {out}")
        if skipped:
            kinds = Counter(
                "hidden" if file.name.startswith(".") else file.suffix.lower() or "no suffix"
                for file in skipped
            )
            say(
                f"{len(skipped)} skipped, as not pictures: "
                + ", ".join(f"{kind} ({count})" for kind, count in kinds.most_common(8))
            )
        if exports:
            export_batch(requests, record, exports, [*inputs, out])
    raise typer.Exit(2 if tally.failed else 0)


def _answering(
    loader: Callable[[], Model], device: str | None, ray: str | None, workers: int | None
) -> Answering:
    if ray is None:
        if workers:
            raise InputError("--workers goes with --ray")
        return partial(answer_here, load=loader)
    if find_spec("ray") is None or find_spec("pyarrow") is None:
        raise missing_extra("ray", "ray")
    return partial(answer_on_ray, load=loader, address=ray, workers=workers, device=device)
