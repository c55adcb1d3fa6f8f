"""The options that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from deixis.errors import InputError, advice_to_install
from deixis.export import FORMATS

ModelName = Annotated[
    str,
    typer.Option("--model", help="compact, refhcm, refhcm-tuned, a hub id, a checkpoint or a run's folder."),
]
Device = Annotated[
    str | None, typer.Option("--device", help="cpu, cuda, cuda:1... [default: CUDA if present]")
]
Decoding = Annotated[
    str | None,
    typer.Option("--decoding", help="For refhcm: grammar (the default), qpg, or the authors' reference."),
]
ReasonerUrl = Annotated[
    str | None,
    typer.Option(
        "--reasoner",
        metavar="URL",
        help="Send pictures to this OpenAI-compatible endpoint, and let it choose.",
    ),
]
ReasonerModel = Annotated[
    str | None, typer.Option("--reasoner-model", metavar="NAME", help="Its model, if it serves several.")
]
MinScore = Annotated[
    float, typer.Option("--min-score", metavar="P", min=0, max=1, help="Leave out matches that score less.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the answer alone, as JSON.")]
Draw = Annotated[Path | None, typer.Option("--draw", help="Write the picture with the answer drawn on it.")]
WithPose = Annotated[bool, typer.Option("--pose", help="Add 17 joints.")]
WithParts = Annotated[bool, typer.Option("--parts", help="Add the map of body parts and garments.")]
WithCaption = Annotated[bool, typer.Option("--caption", help="Add a description.")]
Best = Annotated[bool, typer.Option("--best", help="Always give the single best candidate.")]
BoxOption = Annotated[str | None, typer.Option("--box", metavar="X1,Y1,X2,Y2", help="The person, in pixels.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace files that were edited, or that deixis did not write.")
]
Exports = Annotated[
    list[str] | None,
    typer.Option(
        "--export",
        metavar="FORMAT=PATH",
        help=f"Repeatable: {', '.join(FORMATS)}. For some parts or things: mask:coat,bag=PATH.",
    ),
]


def missing_extra(module: str | None, extra: str) -> InputError:
    return InputError(f"this needs {module}: {advice_to_install(extra)}")


@contextmanager
def needing_extra(extra: str) -> Iterator[None]:
    """Turn a failed import in the block into advice on what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise missing_extra(error.name, extra) from None
