"""The HTTP API: post a form with a file, and get the answer as JSON, or an export."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Response, UploadFile
from fastapi.responses import FileResponse

from deixis.apps.web.service import Service, export_frames, export_still
from deixis.errors import InputError
from deixis.export import Export
from deixis.geometry import Box
from deixis.results import Answer

Text = Annotated[str, Form()]
MaybeText = Annotated[str | None, Form()]
Flag = Annotated[bool, Form()]


@dataclass
class _Options:
    pose: Flag = False
    parts: Flag = False
    export: MaybeText = None

    @property
    def details(self) -> dict[str, bool]:
        needed = Export.of(self.export, "").needs if self.export else None
        return {"pose": self.pose or needed == "pose", "parts": self.parts or needed == "parts"}


def _scratch() -> Iterator[Path]:
    """It lasts until the reply has been sent."""
    with TemporaryDirectory(prefix="deixis-") as folder:
        yield Path(folder)


Folder = Annotated[Path, Depends(_scratch)]
Options = Annotated[_Options, Depends()]


def api(service: Service) -> APIRouter:
    router = APIRouter(prefix="/api")

    @router.post("/find")
    def find(
        image: UploadFile,
        text: Text,
        folder: Folder,
        options: Options,
        caption: Flag = False,
        best: Flag = False,
        min_score: Annotated[float, Form()] = 0,
    ) -> Response:
        with service.scene(_saved(image, folder)) as scene:
            answer = scene.find(text, caption=caption, best=best, min_score=min_score, **options.details)
        return _reply(answer, options.export, folder)

    @router.post("/describe")
    def describe(image: UploadFile, folder: Folder, options: Options, box: MaybeText = None) -> Response:
        with service.scene(_saved(image, folder)) as scene:
            answer = scene.describe(Box.parse(box) if box else None, **options.details)
        return _reply(answer, options.export, folder)

    @router.post("/point")
    def point(
        folder: Folder,
        image: UploadFile | None = None,
        video: UploadFile | None = None,
        text: MaybeText = None,
        best: Flag = False,
        export: MaybeText = None,
    ) -> Response:
        if video and not image:
            return _reply(service.point_clip(_saved(video, folder), text, best=best), export, folder)
        if video or not image:
            raise InputError("send either image or video")
        with service.scene(_saved(image, folder)) as scene:
            answer = scene.point(text, best=best)
        return _reply(answer, export, folder)

    @router.post("/track")
    def track(video: UploadFile, text: Text, folder: Folder, options: Options) -> Response:
        clip = _saved(video, folder)
        details = options.details
        answers = service.track(
            clip, text, folder / "frames.jsonl", pose=details["pose"], parts=details["parts"]
        )
        file = export_frames(clip, answers, options.export, folder) if options.export else answers
        return FileResponse(file, filename=file.name)

    return router


def _saved(upload: UploadFile, folder: Path) -> Path:
    """Under a name of our own."""
    with (path := folder / "upload").open("wb") as stream:
        shutil.copyfileobj(upload.file, stream)
    return path


def _reply(answer: Answer, export: str | None, folder: Path) -> Response:
    if export:
        file = export_still(answer, export, folder)
        return FileResponse(file, filename=file.name)
    return Response(answer.to_json(), media_type="application/json")
