"""`deixis track`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from deixis.apps.cli.options import (
    AsJson,
    BoxOption,
    Device,
    Exports,
    MinScore,
    ModelName,
    WithParts,
    WithPose,
)
from deixis.apps.cli.output import check_outputs, with_needs
from deixis.errors import InputError
from deixis.export.exports import Export, name_of
from deixis.export.sinks import video_file
from deixis.geometry import Box
from deixis.io.files import writing_text
from deixis.media.video import check_video
from deixis.media.video_writer import check_video_name
from deixis.models import load
from deixis.models.interface import check_target
from deixis.progress import tracked
from deixis.results import Answer


def track(
    video: Annotated[Path, typer.Argument(help="An MP4, MOV, MKV, WebM, AVI or MPEG file.")],
    phrase: Annotated[str | None, typer.Argument(help='Such as "the player in the red shirt".')] = None,
    box: BoxOption = None,
    at: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="When --box holds. [default: 0]")
    ] = None,
    pose: WithPose = False,
    parts: WithParts = False,
    min_score: MinScore = 0,
    out: Annotated[Path | None, typer.Option(help="The answers, one frame a line.")] = None,
    draw: Annotated[Path | None, typer.Option(help="Write the video with the answers drawn on it.")] = None,
    export: Exports = None,
    model: ModelName = "compact",
    device: Device = None,
    as_json: AsJson = False,
) -> None:
    """Follow one person through a video."""
    corners, exports = None if box is None else Box.parse(box), [Export.parse(each) for each in export or ()]
    check_target(phrase, corners, at)
    if not (out or draw or exports or as_json):
        raise InputError("say where the answers go: --out FRAMES.jsonl, --draw VIDEO, --export or --json")
    check_video(video)
    check_outputs(video, exports, [out, draw], many=True, frames=True)
    if draw:
        check_video_name(draw)
    answers = load(model, device=device).track(
        video, phrase, box=corners, at=at, min_score=min_score, **with_needs(exports, pose=pose, parts=parts)
    )
    seen = frames = 0
    with ExitStack() as stack:
        sinks = [stack.enter_context(each.open(many=True)) for each in exports]
        if draw:
            sinks.append(stack.enter_context(video_file(draw, Answer.draw, sound=True)))
        lines = stack.enter_context(writing_text(out)) if out else None
        for answer in tracked(answers, "frames"):
            line = answer.to_json() if lines or as_json else None
            if lines:
                print(line, file=lines)
            if as_json:
                typer.echo(line)
            for add in sinks:
                add(answer, name_of(answer))
            seen, frames = seen + bool(answer.matches), frames + 1
    typer.echo(f"Seen in {seen} of {frames} frames.", err=True)
