"""`deixis find`, `describe` and `demo`."""

from pathlib import Path
from typing import Annotated

import typer

from deixis.apps.cli.options import (
    AsJson,
    Best,
    Decoding,
    Device,
    Draw,
    ModelName,
    WithCaption,
    WithParts,
    WithPose,
)
from deixis.apps.cli.output import check_drawing, report
from deixis.errors import InputError
from deixis.geometry import Box
from deixis.media.images import check_image
from deixis.models import load
from deixis.models.interface import check_phrase
from deixis.samples import DEMO_PHRASE, TWO_PEOPLE

Picture = Annotated[Path, typer.Argument(help="A JPEG, PNG, WebP, AVIF, HEIC, TIFF, GIF or BMP file.")]


def find(
    image: Picture,
    phrase: Annotated[str, typer.Argument(help='Such as "the woman in red on the left".')],
    pose: WithPose = False,
    parts: WithParts = False,
    caption: WithCaption = False,
    best: Best = False,
    model: ModelName = "compact",
    device: Device = None,
    decoding: Decoding = None,
    as_json: AsJson = False,
    draw: Draw = None,
) -> None:
    """Find who is meant."""
    check_phrase(phrase)
    check_image(image)
    check_drawing(draw, image)
    scene = load(model, device=device, decoding=decoding).look(image)
    report(scene.find(phrase, pose=pose, parts=parts, caption=caption, best=best), as_json=as_json, draw=draw)


def describe(
    image: Picture,
    box: Annotated[
        str | None, typer.Option(metavar="X1,Y1,X2,Y2", help="In pixels. [default: everyone]")
    ] = None,
    pose: WithPose = False,
    parts: WithParts = False,
    model: ModelName = "compact",
    device: Device = None,
    decoding: Decoding = None,
    as_json: AsJson = False,
    draw: Draw = None,
) -> None:
    """Describe the person in a box, or everyone."""
    corners = None if box is None else _parse_box(box)
    check_image(image)
    check_drawing(draw, image)
    scene = load(model, device=device, decoding=decoding).look(image)
    report(scene.describe(corners, pose=pose, parts=parts), as_json=as_json, draw=draw)


def demo(
    model: ModelName = "compact",
    device: Device = None,
    as_json: AsJson = False,
    draw: Draw = Path("deixis-demo.png"),
) -> None:
    """Run the main job on a photo that comes with deixis."""
    typer.echo(f'deixis find {TWO_PEOPLE.name} "{DEMO_PHRASE}" --pose --parts --caption', err=True)
    find(TWO_PEOPLE, DEMO_PHRASE, True, True, True, model=model, device=device, as_json=as_json, draw=draw)


def _parse_box(text: str) -> Box:
    try:
        corners = [float(number) for number in text.split(",")]
    except ValueError:
        raise InputError(f"a box is four numbers X1,Y1,X2,Y2, not {text!r}") from None
    return Box.of(corners)
