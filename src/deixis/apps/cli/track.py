"""`deixis track`."""

import json
from collections import Counter
from collections.abc import Iterator
from functools import partial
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
    Overwrite,
    WithParts,
    WithPose,
)
from deixis.apps.cli.output import checked_exports, with_needs
from deixis.apps.summaries import TrackingTally
from deixis.errors import InputError
from deixis.export.angles import angle_names
from deixis.export.plot import draw_with_angles
from deixis.export.sinks import answer_lines, named, text_file, video_file, write_all
from deixis.geometry import Box
from deixis.io.outputs import Output
from deixis.io.terminal import printable, say
from deixis.media.video import Span, check_video
from deixis.media.video_writer import check_video_name
from deixis.models import load
from deixis.progress import tracked
from deixis.results import Details, FrameAnswer
from deixis.tracking.targets import check_target


def track(
    video: Annotated[Path, typer.Argument(help="An MP4, MOV, MKV, WebM, AVI, WMV, MPEG or GIF file.")],
    phrase: Annotated[str | None, typer.Argument(help='Such as "the player in red", or "everyone".')] = None,
    box: BoxOption = None,
    at: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="When --box holds. [default: the start]")
    ] = None,
    start: Annotated[float | None, typer.Option(metavar="SECONDS", help="Begin here.")] = None,
    end: Annotated[float | None, typer.Option(metavar="SECONDS", help="Stop here.")] = None,
    pose: WithPose = False,
    parts: WithParts = False,
    min_score: MinScore = 0,
    out: Annotated[Path | None, typer.Option(help="The answers, one frame a line.")] = None,
    draw: Annotated[Path | None, typer.Option(help="Write the video with the answers drawn on it.")] = None,
    angles: Annotated[
        str, typer.Option(metavar="NAMES", help="Show these in --draw, such as knee,trunk.")
    ] = "",
    export: Exports = None,
    overwrite: Overwrite = False,
    model: ModelName = "compact",
    device: Device = None,
    as_json: AsJson = False,
) -> None:
    """Follow one person, or all who fit, through a video."""
    corners, shown = None if box is None else Box.parse(box), angle_names(angles)
    check_target(phrase, corners, at, Span.of(start, end))
    if not (out or draw or export or as_json):
        raise InputError("say where the answers go: --out FRAMES.jsonl, --draw VIDEO, --export or --json")
    if shown and not draw:
        raise InputError("--angles goes with --draw; for a plot, give --export plot:NAMES=PATH")
    check_video(video)
    exports = checked_exports([video], export, [out, draw], "frames", overwrite)
    sinks = [each.open("frames") for each in exports]
    if draw:
        check_video_name(draw)
        sinks.append(video_file(Output(draw, overwrite), partial(draw_with_angles, names=shown), sound=True))
    if out:
        sinks.append(text_file(Output(out, overwrite), answer_lines))
    details, tally = with_needs(exports, Details(pose or bool(shown), parts)), TrackingTally()

    def answers() -> Iterator[FrameAnswer]:
        """The model is loaded only once the outputs are ours."""
        following = load(model, device=device).track(
            video, phrase, box=corners, at=at, start=start, end=end, min_score=min_score,
            pose=details.pose, parts=details.parts, things=details.things,
        )  # fmt: skip
        for answer in tracked(following, "frames"):
            tally.add(answer)
            if as_json:
                typer.echo(answer.to_json())
            yield answer

    try:
        write_all(named(answers()), sinks)
    finally:
        if tally.frames:
            say(str(tally))


def evaluate(
    data: Annotated[Path, typer.Option(help="A folder of videos, each with MOTChallenge's text beside it.")],
    sets: Annotated[list[str] | None, typer.Option("--set", help="one or everyone. [default: both]")] = None,
    predictions: Annotated[
        Path | None, typer.Option(help="Score this folder of MOTChallenge's text instead of a model.")
    ] = None,
    model: ModelName = "compact",
    device: Device = None,
    as_json: AsJson = False,
) -> None:
    """Score tracking on real footage: one person picked by a box, and everyone by IDF1."""
    from deixis.datasets.readers.mot import read_mot, sequences_in
    from deixis.evaluation.tracking import everyone_counts, follow_everyone, follow_longest, percentages

    ways = {"one": follow_longest, "everyone": follow_everyone}
    if unknown := set(sets or ()) - ways.keys():
        raise InputError(f"there is no set {min(unknown)!r}; give {' or '.join(ways)}")
    sequences = sequences_in(data)
    if predictions:
        counts = {
            video.stem: everyone_counts(truth, read_mot(predictions / f"{video.stem}.txt"))
            for video, truth in sequences.items()
        }
    else:
        loaded = load(model, device=device)
        counts = {
            video.stem: sum((ways[way](loaded, video, truth) for way in sets or ways), Counter[str]())
            for video, truth in sequences.items()
        }
    scores = {
        name: percentages(own)
        for name, own in (counts | {"all": sum(counts.values(), Counter[str]())}).items()
    }
    if as_json:
        typer.echo(json.dumps({"version": 1, "sequences": scores}))
    for name, own in () if as_json else scores.items():
        typer.echo(
            printable(
                f"{name}: " + ", ".join(f"{key.replace('_', ' ')} {value}%" for key, value in own.items())
            )
        )
