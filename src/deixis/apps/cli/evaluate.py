"""`deixis eval`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.console import Console
from rich.markup import escape
from rich.table import Column, Table

from deixis.apps.cli.options import AsJson, Decoding, Device, ModelName
from deixis.errors import InputError
from deixis.evaluation.intervals import Figure
from deixis.files import replacing
from deixis.models import load

app = typer.Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def evaluate(
    context: typer.Context,
    data: Annotated[Path | None, typer.Option(help="A folder with people/ or parts/ in it.")] = None,
    sets: Annotated[list[str] | None, typer.Option("--set", help="Score only this set; repeatable.")] = None,
    split: Annotated[str, typer.Option(help="The part of the data to score on.")] = "val",
    predictions: Annotated[
        Path | None, typer.Option(help="Score these answers instead of a model's.")
    ] = None,
    write_requests: Annotated[
        Path | None, typer.Option(help="Only write the requests, for another tool.")
    ] = None,
    model: ModelName = "compact",
    device: Device = None,
    decoding: Decoding = None,
    as_json: AsJson = False,
) -> None:
    """Score a model, or another tool's answers, with 95% intervals."""
    if context.invoked_subcommand:
        return
    if data is None:
        raise InputError("say what to score on with --data FOLDER")
    from deixis.datasets.folder import DataFolder
    from deixis.evaluation import suite

    benchmarks = suite.build(DataFolder(data.resolve(), split), sets or ())
    requests = suite.requests_of(benchmarks.values())
    if write_requests:
        if write_requests.exists():
            raise InputError(f"{write_requests} exists; choose a new name")
        with replacing(write_requests) as scratch:
            scratch.write_text(
                "".join(json.dumps(each.to_dict()) + "\n" for each in requests), encoding="utf-8"
            )
        return
    if predictions:
        answers = suite.read_predictions(predictions)
    else:
        answers = suite.ask(load(model, device=device, decoding=decoding), requests)

    figures, skipped = suite.score(benchmarks, answers)
    for name, reason in skipped.items():
        typer.echo(f"{name} is not scored: {reason}", err=True)
    if not figures:
        raise InputError("no set has all of its answers")
    if as_json:
        scored = {name: [asdict(figure) for figure in rows] for name, rows in figures.items()}
        typer.echo(json.dumps({"version": 1, "split": split, "sets": scored, "skipped": skipped}))
    else:
        Console().print(_table(figures))


def _table(figures: dict[str, list[Figure]]) -> Table:
    numbers = (
        Column(name, justify="right", no_wrap=True) for name in ("%", "95% interval", "cases", "photos")
    )
    table = Table("set", "measure", *numbers, box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 0, 0, 1))
    for name, rows in figures.items():
        for row in rows:
            interval = f"{row.low:.1f}-{row.high:.1f}"
            table.add_row(
                name, escape(row.name), f"{row.value:.1f}", interval, str(row.cases), str(row.photos)
            )
    return table
