"""`deixis find`, `describe` and `demo`."""

from pathlib import Path
from typing import Annotated

import typer

from deixis.apps.cli.options import (
    AsJson,
    Best,
    BoxOption,
    Decoding,
    Device,
    Draw,
    Exports,
    MinScore,
    ModelName,
    ReasonerModel,
    ReasonerUrl,
    WithCaption,
    WithParts,
    WithPose,
)
from deixis.apps.cli.output import report, still_exports, with_needs
from deixis.geometry import Box
from deixis.language.checking import check_phrase
from deixis.media.images import check_image
from deixis.models import load
from deixis.samples import DEMO_PHRASE, TWO_PEOPLE

Picture = Annotated[Path, typer.Argument(help="A JPEG, PNG, WebP, AVIF, HEIC, TIFF, GIF or BMP file.")]


def find(
    image: Picture,
    phrase: Annotated[str, typer.Argument(help='Such as "the woman in red on the left".')],
    pose: WithPose = False,
    parts: WithParts = False,
    caption: WithCaption = False,
    best: Best = False,
    min_score: MinScore = 0,
    model: ModelName = "compact",
    device: Device = None,
    decoding: Decoding = None,
    reasoner: ReasonerUrl = None,
    reasoner_model: ReasonerModel = None,
    as_json: AsJson = False,
    draw: Draw = None,
    export: Exports = None,
) -> None:
    """Find who is meant."""
    check_phrase(phrase)
    check_image(image)
    exports = still_exports(image, export, draw)
    scene = load(
        model, device=device, decoding=decoding, reasoner=reasoner, reasoner_model=reasoner_model
    ).look(image)
    answer = scene.find(
        phrase, caption=caption, best=best, min_score=min_score, **with_needs(exports, pose=pose, parts=parts)
    )
    report(answer, as_json=as_json, draw=draw, exports=exports)


def describe(
    image: Picture,
    box: BoxOption = None,
    pose: WithPose = False,
    parts: WithParts = False,
    model: ModelName = "compact",
    device: Device = None,
    decoding: Decoding = None,
    as_json: AsJson = False,
    draw: Draw = None,
    export: Exports = None,
) -> None:
    """Describe the person in a box, or everyone."""
    corners = None if box is None else Box.parse(box)
    check_image(image)
    exports = still_exports(image, export, draw)
    scene = load(model, device=device, decoding=decoding).look(image)
    answer = scene.describe(corners, **with_needs(exports, pose=pose, parts=parts))
    report(answer, as_json=as_json, draw=draw, exports=exports)


def demo(
    model: ModelName = "compact",
    device: Device = None,
    as_json: AsJson = False,
    draw: Draw = Path("deixis-demo.png"),
    export: Exports = None,
) -> None:
    """Run the main job on a photo that comes with deixis."""
    typer.echo(f'deixis find {TWO_PEOPLE.name} "{DEMO_PHRASE}" --pose --parts --caption', err=True)
    find(
        TWO_PEOPLE,
        DEMO_PHRASE,
        True,
        True,
        True,
        model=model,
        device=device,
        as_json=as_json,
        draw=draw,
        export=export,
    )
