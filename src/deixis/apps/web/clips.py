"""What the page does with a clip."""

from dataclasses import replace
from pathlib import Path

import av

from deixis.apps.summaries import TrackingTally, pointing_summary, summary
from deixis.apps.web.desk import Display, Progress
from deixis.apps.web.service import Service, Tracked
from deixis.errors import InputError
from deixis.export import Export
from deixis.export.masks import Selection
from deixis.media.video import frame_times, open_media, read_frames
from deixis.media.video_writer import writing_video
from deixis.models import Pipeline
from deixis.results import Details

_BROWSERS_PLAY = {".mp4": ("h264", "av1"), ".mov": ("h264",), ".webm": ("vp8", "vp9", "av1")}
_PREVIEW_SIDE = 960  # pixels


def preview_of(service: Service, clip: Path, progress: Progress) -> Path | None:
    with open_media(clip) as container:
        stream = container.streams.best("video")
        playable = _BROWSERS_PLAY.get(clip.suffix.lower(), ())
        if not isinstance(stream, av.VideoStream) or stream.codec_context.codec.canonical_name in playable:
            return None
    total, folder = service.length_of(clip), service.fresh_folder()
    with writing_video(preview := folder / f"{folder.name}.mp4", clip) as writer:
        for frame in read_frames(clip):
            frame.picture.thumbnail((_PREVIEW_SIDE, _PREVIEW_SIDE))
            writer.add(frame.time, frame.picture)
            progress(frame.number + 1, total)
    return preview


def opened(service: Service, clip: Path) -> Display:
    service.length_of(clip)  # which refuses a clip that is damaged or too long
    return Display("Say whom to follow, or find the gestures.")


def followed(service: Service, clip: Path, text: str, name: str, progress: Progress) -> Display:
    folder, tally = service.fresh_folder(), TrackingTally()
    tracked = service.track(
        clip, text, folder / f"{name}.jsonl", Details(pose=True, parts=True), on_frame=progress
    )
    spans: list[tuple[float, float]] = []
    end = 0.0
    with writing_video(film := folder / f"{name}.mp4", clip) as writer:
        for answer in tracked.frames():
            writer.add(answer.time, answer.draw())
            tally.add(answer)
            if answer.matches:
                spans.append((spans.pop()[0] if spans and spans[-1][1] == end else answer.time, answer.time))
            end = answer.time
    return Display(str(tally), film=film, timeline=_timeline(spans, end), result=tracked, words=text)


def pointed(service: Service, clip: Path, text: str) -> Display:
    answer = service.point_clip(clip, text, mask=isinstance(service.model, Pipeline))
    bar = _timeline([(moment.start, moment.end) for moment in answer.moments], max(frame_times(clip)))
    said = "\n".join([*pointing_summary(answer), *summary(answer)])
    return Display(said, answer.draw(), timeline=bar, result=answer, words=answer.text or "")


def exported(service: Service, view: Display, format: str, name: str, progress: Progress) -> Display:
    tracked, folder = view.result, service.fresh_folder()
    assert isinstance(tracked, Tracked)
    if format == "answer":
        return replace(view, download=tracked.answers)
    if (needs := Export.of(format, folder).needs).things:  # which were not looked for the first time
        tracked = service.track(tracked.clip, view.words, folder / "frames.jsonl", needs, on_frame=progress)
    if format.startswith(("mask", "cutout")):
        selection = Selection.parse(format.partition(":")[2])
        if not any(selection.pixels(answer).any() for answer in tracked.frames()):
            raise InputError("that would be empty: no frame has it")
    return replace(view, download=tracked.export(format, folder / name))


def _timeline(spans: list[tuple[float, float]], seconds: float) -> str:
    length = max(seconds, 1e-3)
    marks = "".join(
        f'<div title="{start:.1f} to {end:.1f} s" style="position:absolute;height:100%;min-width:3px;'
        f'background:#2563eb;left:{start / length:.2%};width:{(end - start) / length:.2%}"></div>'
        for start, end in spans
    )
    return (
        f'<div style="position:relative;height:1.5rem;background:#8883">{marks}</div>'
        f'<div style="display:flex;justify-content:space-between">'
        f"<span>0 s</span><span>{seconds:.1f} s</span></div>"
    )
