"""The Gradio page: one tab for a photo, and one for a clip."""

import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from html import escape
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import gradio as gr
from PIL import Image

from deixis.apps.summaries import pointing_summary, summary
from deixis.apps.web.service import Service, export_frames, export_still, tracked_frames
from deixis.errors import DeixisError, InputError, UnsupportedError
from deixis.export import FORMATS
from deixis.export.sinks import video_file
from deixis.io.files import write_json
from deixis.media.video import frame_times
from deixis.results import Answer, ClipAnswer

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_DETAILS = {"pose": True, "parts": True, "caption": True}
_KEPT_SECONDS = 3600
_UNMIRRORED = gr.WebcamOptions(mirror=False)  # or left and right would swap


@dataclass(frozen=True)
class _Tracked:
    clip: Path
    answers: Path


def page(service: Service) -> gr.Blocks:
    blocks = gr.Blocks(title="deixis", analytics_enabled=False, delete_cache=(600, _KEPT_SECONDS))
    with blocks:
        gr.Markdown("# deixis\nSay who you mean, click them, or point at something.")
        with gr.Tab("Photo"):
            _photo_tab(service)
        with gr.Tab("Clip"):
            _clip_tab(service)
    blocks.queue(default_concurrency_limit=8)
    return blocks


def _photo_tab(service: Service) -> None:
    with gr.Row():
        with gr.Column():
            photo = gr.Image(
                label="Photo",
                type="filepath",
                image_mode=None,
                webcam_options=_UNMIRRORED,
                buttons=[],
                elem_id="photo",
            )
            phrase = gr.Textbox(label="Who or what", placeholder="the woman in red on the left")
            with gr.Row():
                find, point = gr.Button("Find", variant="primary"), gr.Button("What is pointed at?")
        with gr.Column():
            drawn = gr.Image(
                label="Answer",
                interactive=False,
                format="jpeg",
                buttons=["download", "fullscreen"],
                elem_id="drawn",
            )
            said = gr.Textbox(label="Found", interactive=False, max_lines=12)
            outputs = [drawn, said, *_downloads(service)]

    def shown(answer: Answer, lines: list[str] | None = None) -> tuple[Any, ...]:
        return answer.draw(), "\n".join(lines or summary(answer)), answer, None

    @_reported
    def on_photo(path: str | None) -> tuple[Any, ...]:
        if path is None:
            return None, "", None, None
        with service.scene(Path(path)) as scene:
            try:
                everyone = scene.describe(caption=False)
            except UnsupportedError:
                return scene.picture, "Type a phrase.", None, None
        advice = "Type a phrase, or click someone." if everyone.matches else "Nobody is seen."
        return everyone.draw(), advice, None, None

    @_reported
    def on_find(path: str | None, text: str) -> tuple[Any, ...]:
        with service.scene(_given(path, "photo")) as scene:
            return shown(scene.find(text, **_DETAILS))

    @_reported
    def on_point(path: str | None, text: str) -> tuple[Any, ...]:
        with service.scene(_given(path, "photo")) as scene:
            answer = scene.point(text)
        return shown(answer, [*pointing_summary(answer), *summary(answer)])

    @_reported
    def on_click(path: str | None, click: gr.SelectData) -> tuple[Any, ...]:
        x, y = click.index
        with service.scene(_given(path, "photo")) as scene:
            everyone = scene.describe(caption=False)
            boxes = [match.box for match in everyone.matches]
            under = [
                scene.describe(box, **_DETAILS)
                for box in boxes
                if box.x1 <= x < box.x2 and box.y1 <= y < box.y2
            ]

        def distance(answer: Answer) -> tuple[bool, float]:
            """Whoever owns the pixel, and else the smallest."""
            (match,) = answer.matches
            return not (match.parts and match.parts.mask()[int(y), int(x)]), match.box.area

        return shown(min(under, key=distance, default=replace(everyone, matches=())))

    photo.change(on_photo, photo, outputs)
    gr.on([find.click, phrase.submit], on_find, [photo, phrase], outputs)
    point.click(on_point, [photo, phrase], outputs)
    for picture in (photo, drawn):
        picture.select(on_click, photo, outputs)


def _clip_tab(service: Service) -> None:
    with gr.Row():
        with gr.Column():
            clip = gr.Video(
                label="Clip", include_audio=True, webcam_options=_UNMIRRORED, buttons=[], elem_id="clip"
            )
            phrase = gr.Textbox(
                label="Whom to follow, or what is meant", placeholder="the player in the red shirt"
            )
            with gr.Row():
                follow, point = gr.Button("Follow", variant="primary"), gr.Button("Find the gestures")
        with gr.Column():
            film = gr.Video(label="Followed", interactive=False, buttons=["download"], elem_id="film")
            drawn = gr.Image(
                label="The best moment", interactive=False, format="jpeg", buttons=["download"], visible=False
            )
            timeline = gr.HTML(elem_id="timeline")
            said = gr.Textbox(label="Seen", interactive=False, max_lines=12)
            outputs = [film, drawn, timeline, said, *_downloads(service)]

    def showing(video: Path | None, picture: Image.Image | None) -> tuple[Any, Any]:
        return gr.update(value=video, visible=picture is None), gr.update(
            value=picture, visible=picture is not None
        )

    @_reported
    def on_follow(path: str | None, text: str, progress: gr.Progress = gr.Progress()) -> tuple[Any, ...]:  # noqa: B008 - Gradio's way
        source, folder = _given(path, "clip"), _fresh_folder(service)
        answers = service.track(
            source,
            text,
            folder / "frames.jsonl",
            pose=True,
            parts=True,
            on_frame=lambda *done: progress(done),
        )
        spans: list[tuple[float, float]] = []
        seen, end = 0, 0.0
        with video_file(folder / "followed.mp4", Answer.draw, sound=True) as add:
            for answer in tracked_frames(source, answers):
                add(answer, "")
                if answer.matches:
                    spans.append(
                        (spans.pop()[0] if spans and spans[-1][1] == end else answer.time, answer.time)
                    )
                seen, end = seen + len(answer.matches), answer.time
        said = f"Seen in {seen} of {answer.frame + 1} frames."
        return (
            *showing(folder / "followed.mp4", None),
            _timeline(spans, end),
            said,
            _Tracked(source, answers),
            None,
        )

    @_reported
    def on_point(path: str | None, text: str) -> tuple[Any, ...]:
        source = _given(path, "clip")
        answer: ClipAnswer = service.point_clip(source, text)
        bar = _timeline([(moment.start, moment.end) for moment in answer.moments], max(frame_times(source)))
        return (
            *showing(None, answer.draw()),
            bar,
            "\n".join([*pointing_summary(answer), *summary(answer)]),
            answer,
            None,
        )

    clip.change(lambda: (*showing(None, None), "", "", None, None), None, outputs)
    gr.on([follow.click, phrase.submit], on_follow, [clip, phrase], outputs)
    point.click(on_point, [clip, phrase], outputs)


def _downloads(service: Service) -> tuple[gr.State, gr.File]:
    """Returns where a tab puts its latest result, and the file, which a new result must clear."""
    latest = gr.State(time_to_live=_KEPT_SECONDS)
    with gr.Row():
        format = gr.Dropdown(["answer", *FORMATS], label="Format")
        parts = gr.Textbox(label="Parts, for a mask or cutout", placeholder="coat, pants")
    make, file = gr.Button("Export"), gr.File(label="Download", interactive=False, visible=False)

    @_reported
    def on_export(result: Answer | _Tracked | None, name: str, listed: str) -> str:
        if result is None:
            raise InputError("there is no answer to export yet")
        folder, wanted = _fresh_folder(service), f"{name}:{listed}" if name in ("mask", "cutout") else name
        if isinstance(result, _Tracked):
            return str(
                result.answers
                if name == "answer"
                else export_frames(result.clip, result.answers, wanted, folder)
            )
        if name == "answer":
            write_json(folder / "answer.json", result.to_dict())
            return str(folder / "answer.json")
        return str(export_still(result, wanted, folder))

    make.click(on_export, [latest, format, parts], file).success(lambda: gr.update(visible=True), None, file)
    return latest, file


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


def _fresh_folder(service: Service) -> Path:
    """Also clears away those that nobody can still be using."""
    results = service.folder / "results"
    results.mkdir(exist_ok=True)
    for old in results.iterdir():
        if time.time() - int(old.name.partition("-")[0]) > 2 * _KEPT_SECONDS:
            shutil.rmtree(old, ignore_errors=True)
    return Path(tempfile.mkdtemp(prefix=f"{int(time.time())}-", dir=results))


def _given(path: str | None, what: str) -> Path:
    if path is None:
        raise InputError(f"add a {what} first")
    return Path(path)


def _reported(handler: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    @wraps(handler)
    def run(*arguments: _Arguments.args, **named: _Arguments.kwargs) -> _Result:
        try:
            return handler(*arguments, **named)
        except DeixisError as error:
            raise gr.Error(escape(str(error)), print_exception=False) from None  # Gradio shows it as HTML

    return run
