"""The `deixis` command. Torch is imported only once a command needs a model, so `--help` is instant."""

import atexit
import gc
import io
import logging
import os
import signal
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from deixis.apps.cli import (
    batch,
    data,
    download,
    evaluate,
    people,
    pointing,
    refhcm,
    serve,
    track,
    train,
    yourefit,
)
from deixis.errors import DeixisError
from deixis.io.terminal import say

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)
for command in (
    people.demo,
    people.find,
    people.describe,
    pointing.point,
    track.track,
    serve.serve,
    download.download,
):
    app.command()(command)
app.command(cls=batch.BatchCommand)(batch.batch)
evaluate.app.command("pointing")(pointing.evaluate)
evaluate.app.command("tracking")(track.evaluate)
train.app.command()(refhcm.refhcm)
train.app.command()(yourefit.yourefit)
data.app.command("pointing")(pointing.draft)
app.add_typer(data.app, name="data")
app.add_typer(evaluate.app, name="eval")
app.add_typer(train.app, name="train")


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"deixis {version('deixis')}")
        raise typer.Exit


@app.callback()
def _deixis(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Work out who or what someone means. Exit status: 0 found, 1 nothing matched, 2 error."""


def _stop(number: int, _: object) -> None:
    """As an exception, so that unfinished outputs are cleared away."""
    sys.exit(128 + number)


def _leave_quickly() -> None:
    """Or Python ends by searching all of torch for cycles. Triton would report its own objects as leaks."""
    if "triton" not in sys.modules:
        gc.freeze()


def main() -> None:
    logging.getLogger("huggingface_hub.utils._http").setLevel(logging.ERROR)  # it reports every retry
    signal.signal(signal.SIGTERM, _stop)
    if "OMP_WAIT_POLICY" not in os.environ:
        # Torch's threads spin for milliseconds while they wait for one another. With another program on one
        # of their cores, that makes a network nine times slower.
        os.environ.setdefault("GOMP_SPINCOUNT", "5000")
    atexit.register(_leave_quickly)
    if isinstance(sys.stdout, io.TextIOWrapper):  # redirected on Windows, it holds only the local code page
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="deixis")
    except (DeixisError, OSError) as error:
        say(f"deixis: {error}")
        sys.exit(2)
    except Exception as error:  # Python's own status for a crash is 1, which here means "nothing matched"
        sys.excepthook(type(error), error, error.__traceback__)
        sys.exit(2)
