"""The Gradio page: one tab for a photo, and one for a clip."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import gradio as gr
from gradio.events import Dependency

from deixis.apps.web import clips, photos
from deixis.apps.web.desk import Display, Progress, TabState
from deixis.apps.web.service import KEPT_SECONDS, Service, Tracked
from deixis.cancellation import cancelled_when
from deixis.export import FORMATS
from deixis.media import images, video
from deixis.results import Answer

_KINDS = dict.fromkeys(sorted(images.SUFFIXES), "image") | dict.fromkeys(sorted(video.SUFFIXES), "video")
HEAD = f"<script>({Path(__file__).with_name('file_types.js').read_text()})({json.dumps(_KINDS)})</script>"
_UNMIRRORED = gr.WebcamOptions(mirror=False)  # or left and right would swap
_PICK, _ADD, _TAKE = "picks a person", "adds to the mask", "takes from the mask"
_WORKING = Display("Working…")


def page(service: Service) -> gr.Blocks:
    blocks = gr.Blocks(title="deixis", analytics_enabled=False, delete_cache=(600, KEPT_SECONDS))
    with blocks:
        gr.Markdown("# deixis\nSay who you mean, click them, or point at something.")
        with gr.Tab("Photo"):
            _photo_tab(service, blocks)
        with gr.Tab("Clip"):
            _clip_tab(service, blocks)
    blocks.queue(default_concurrency_limit=8)
    return blocks


def _photo_tab(service: Service, blocks: gr.Blocks) -> None:
    with gr.Row():
        with gr.Column():
            photo = gr.Image(
                label="Photo", format="jpeg", webcam_options=_UNMIRRORED, buttons=[], elem_id="photo"
            )
            phrase = gr.Textbox(label="Who or what", placeholder="the woman in red on the left")
            with gr.Row():
                find, point = gr.Button("Find", variant="primary"), gr.Button("What is pointed at?")
                cancel = gr.Button("Cancel")
            clicking = gr.Radio([_PICK, _ADD, _TAKE], value=_PICK, label="A click")
        with gr.Column():
            drawn = gr.Image(
                label="Answer", interactive=False, format="jpeg", buttons=["fullscreen"], elem_id="drawn"
            )
            said = gr.Textbox(label="Found", interactive=False, max_lines=12)
            tab = _Tab(
                "photo",
                service,
                blocks,
                photo,
                said,
                [name for name, each in FORMATS.items() if not each.is_for_video_only],
            )

    def on_find(state: TabState, text: str) -> None:
        state.ask(lambda _: photos.found(service, state.file("photo"), text), _WORKING)

    def on_point(state: TabState, text: str) -> None:
        state.ask(lambda _: photos.pointed(service, state.file("photo"), text), _WORKING)

    def on_click(state: TabState, meaning: str, selected: str, click: gr.SelectData) -> None:
        (x, y), shown = click.index, state.view.result
        if isinstance(shown, Answer) and not (0 <= x < shown.width and 0 <= y < shown.height):
            return  # on the captions, below the picture
        if meaning == _PICK:
            state.ask(lambda _: photos.clicked(service, state.file("photo"), (x, y)), _WORKING)
        else:
            state.ask_next(
                lambda view, _: photos.retouched(
                    service, state.file("photo"), view, (x, y), selected, add=meaning == _ADD
                )
            )

    tab.start([drawn], lambda view: [view.picture], photos.preview_of, photos.opened, cancel)
    tab.on([find.click, phrase.submit], on_find, [phrase])
    tab.on([point.click], on_point, [phrase])
    tab.on([photo.select, drawn.select], on_click, [clicking, tab.selected])


def _clip_tab(service: Service, blocks: gr.Blocks) -> None:
    with gr.Row():
        with gr.Column():
            clip = gr.Video(
                label="Clip", include_audio=True, webcam_options=_UNMIRRORED, buttons=[], elem_id="clip"
            )
            phrase = gr.Textbox(label="Whom to follow, or what is meant", placeholder="the players in red")
            with gr.Row():
                follow, point = gr.Button("Follow", variant="primary"), gr.Button("Find the gestures")
                cancel = gr.Button("Cancel")
        with gr.Column():
            film = gr.Video(label="Followed", interactive=False, buttons=["download"], elem_id="film")
            drawn = gr.Image(
                label="The best moment", interactive=False, format="jpeg", buttons=[], visible=False
            )
            timeline = gr.HTML(elem_id="timeline")
            said = gr.Textbox(label="Seen", interactive=False, max_lines=12)
            tab = _Tab("clip", service, blocks, clip, said, list(FORMATS))

    def on_follow(state: TabState, text: str) -> None:
        def work(progress: Progress) -> Display:
            source = state.file("clip")
            if service.names_a_thing(text):
                return clips.pointed(service, source, text)
            return clips.followed(service, source, text, state.name_for(text), progress)

        state.ask(work, _WORKING)

    def on_gestures(state: TabState, text: str) -> None:
        state.ask(lambda _: clips.pointed(service, state.file("clip"), text), _WORKING)

    def drawing(view: Display) -> list[Any]:
        is_still = view.picture is not None
        return [
            gr.update(value=view.film, visible=not is_still),
            gr.update(value=view.picture, visible=is_still),
            view.timeline,
        ]

    tab.start([film, drawn, timeline], drawing, clips.preview_of, clips.opened, cancel)
    tab.on([follow.click, phrase.submit], on_follow, [phrase])
    tab.on([point.click], on_gestures, [phrase])


class _Tab:
    """What the two tabs share: an upload, a state, downloads, and the way from a request to what is shown."""

    def __init__(
        self,
        name: str,
        service: Service,
        blocks: gr.Blocks,
        upload: gr.Image | gr.Video,
        said: gr.Textbox,
        formats: Sequence[str],
    ) -> None:
        self._name, self._service, self._upload, self._said = name, service, upload, said
        self._visitors: WeakValueDictionary[str | None, TabState] = WeakValueDictionary()
        blocks.unload(self._on_leaving)
        self._state = gr.State(TabState(), time_to_live=KEPT_SECONDS)
        with gr.Row():
            self._format = gr.Dropdown(["answer", *formats], label="Format")
            self.selected = gr.Textbox(label="For a mask or cutout", placeholder="coat, bag, grow:8")
        self._export = gr.Button("Export")
        self._notice = gr.Textbox(
            show_label=False, interactive=False, visible=False, elem_id=f"{name}-notice"
        )
        self._file = gr.File(label="Download", interactive=False, visible=False)

    def start(
        self,
        outputs: Sequence[gr.blocks.Block],
        drawing: Callable[[Display], list[Any]],
        preview_of: Callable[[Service, Path, Progress], Path | None],
        opened: Callable[[Service, Path], Display],
        cancel: gr.Button,
    ) -> None:
        """`drawing` gives the values of the tab's own `outputs`."""
        self._outputs, self._drawing, service = list(outputs), drawing, self._service

        def on_upload(state: TabState, file: dict[str, Any] | None) -> None:
            """It takes the file as it came, since Gradio would open it, and fail without a word."""
            path = Path(file["path"] if file else "")
            if not file:
                state.open(path, None)
                state.ask(None, Display())
            elif not (state.preview and path.name == state.preview.name):  # which we put there ourselves
                state.open(path, partial(preview_of, service))
                state.ask(lambda _: opened(service, path), _WORKING)

        def on_cancel(state: TabState) -> None:
            state.cancel()

        def on_export(state: TabState, name: str, selected: str) -> None:
            format = f"{name}:{selected}" if name in ("mask", "cutout") else name

            def work(view: Display, progress: Progress) -> Display:
                stem = state.name_for(view.words, format)
                if isinstance(view.result, Tracked):
                    return clips.exported(service, view, format, stem, progress)
                if view.result is None:
                    return replace(view, notice="There is no answer to export yet.")
                return photos.exported(service, state.upload, view, format, stem)

            state.ask_next(work)

        # A trimmed clip sets off `change` alone.
        changes = self._upload.input if isinstance(self._upload, gr.Image) else self._upload.change
        self.on([changes], on_upload, [self._upload], preprocess=False)
        self.on([cancel.click], on_cancel, [])
        self.on([self._export.click], on_export, [self._format, self.selected])

    def on(
        self,
        triggers: Sequence[Callable[..., Any]],
        ask: Callable[..., None],
        inputs: Sequence[gr.blocks.Block],
        *,
        preprocess: bool = True,
    ) -> None:
        """No request is dropped while another runs. Asking and showing take turns, to keep their order."""
        asked = gr.on(
            triggers,
            ask,
            [self._state, *inputs],
            api_name=f"{self._name}_{ask.__name__}",
            preprocess=preprocess,
            **self._in_turn,
        )
        worked = self._then_show(asked).then(
            self._work,
            self._state,
            self._said,
            api_name=f"{self._name}_work",
            trigger_mode="multiple",
            show_progress="minimal",
        )
        self._then_show(worked)

    @property
    def _in_turn(self) -> dict[str, Any]:
        return {
            "trigger_mode": "multiple",
            "concurrency_limit": 1,
            "concurrency_id": self._name,
            "show_progress": "hidden",
        }

    def _then_show(self, step: Dependency) -> Dependency:
        outputs = [self._upload, self._said, self._notice, self._file, *self._outputs]
        shown: Dependency = step.then(
            self._show, self._state, outputs, api_name=f"{self._name}_show", **self._in_turn
        )
        return shown

    def _show(self, state: TabState) -> list[Any]:
        view, preview = state.view, state.preview
        is_new, state.shown_preview = preview not in (None, state.shown_preview), preview
        return [
            preview if is_new else gr.skip(),
            view.said,
            gr.update(value=view.notice, visible=bool(view.notice)),
            gr.update(value=view.download and str(view.download), visible=view.download is not None),
            *self._drawing(view),
        ]

    def _work(self, state: TabState, visitor: gr.Request, progress: gr.Progress = gr.Progress()) -> Any:  # noqa: B008 - Gradio's way
        self._visitors[visitor.session_hash] = state
        with cancelled_when(self._service.stopping.is_set):
            state.work(lambda *steps: progress(steps))
        return gr.skip()

    def _on_leaving(self, visitor: gr.Request) -> None:
        if state := self._visitors.get(visitor.session_hash):
            state.cancel()
