"""The HTTP API: post a form with a file, and get the answer as JSON, or an export."""

import asyncio
import shutil
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from fastapi import APIRouter, Depends, Form, HTTPException, Request, Response, UploadFile
from fastapi.responses import FileResponse

from deixis.apps.web.service import Service, export_still
from deixis.cancellation import CancelledError, cancelled_when
from deixis.errors import InputError
from deixis.export import Export
from deixis.geometry import Box
from deixis.media.video import Span
from deixis.results import Answer, Details

Text = Annotated[str, Form()]
MaybeText = Annotated[str | None, Form()]
Seconds = Annotated[float | None, Form()]
Flag = Annotated[bool, Form()]


@dataclass
class _Options:
    pose: Flag = False
    parts: Flag = False
    export: MaybeText = None

    def details(self, *, caption: bool = False) -> Details:
        asked = Details(self.pose, self.parts, caption)
        return asked | Export.of(self.export, "").needs if self.export else asked


def _scratch() -> Iterator[Path]:
    """It lasts until the reply has been sent."""
    with TemporaryDirectory(prefix="deixis-") as folder:
        yield Path(folder)


Folder = Annotated[Path, Depends(_scratch)]
Options = Annotated[_Options, Depends()]


def api(service: Service) -> APIRouter:
    async def while_wanted(request: Request) -> AsyncIterator[None]:
        """The form has been read by now, so the only message still to come is that the client has gone."""
        gone = asyncio.ensure_future(request.receive())
        try:
            with cancelled_when(lambda: gone.done() or service.stopping.is_set()):
                yield
        except CancelledError:
            raise HTTPException(503, "the work was cancelled") from None
        finally:
            gone.cancel()

    router = APIRouter(prefix="/api", dependencies=[Depends(while_wanted)])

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
            answer = scene.find(
                text, best=best, min_score=min_score, **vars(options.details(caption=caption))
            )
        return _reply(answer, image, options.export, folder)

    @router.post("/describe")
    def describe(image: UploadFile, folder: Folder, options: Options, box: MaybeText = None) -> Response:
        with service.scene(_saved(image, folder)) as scene:
            answer = scene.describe(Box.parse(box) if box else None, **vars(options.details(caption=True)))
        return _reply(answer, image, options.export, folder)

    @router.post("/point")
    def point(
        folder: Folder,
        image: UploadFile | None = None,
        video: UploadFile | None = None,
        text: MaybeText = None,
        best: Flag = False,
        mask: Flag = False,
        export: MaybeText = None,
    ) -> Response:
        mask = _Options(parts=mask, export=export).details().parts
        if video and not image:
            moments = service.point_clip(_saved(video, folder), text, best=best, mask=mask)
            return _reply(moments, video, export, folder)
        if video or not image:
            raise InputError("send either image or video")
        with service.scene(_saved(image, folder)) as scene:
            answer = scene.point(text, best=best, mask=mask)
        return _reply(answer, image, export, folder)

    @router.post("/track")
    def track(
        video: UploadFile,
        text: Text,
        folder: Folder,
        options: Options,
        start: Seconds = None,
        end: Seconds = None,
    ) -> Response:
        tracked = service.track(
            _saved(video, folder), text, folder / "frames.jsonl", options.details(), Span.of(start, end)
        )
        file = (
            tracked.export(options.export, _stem(options.export, folder))
            if options.export
            else tracked.answers
        )
        return FileResponse(file, filename=file.name)

    return router


def _saved(upload: UploadFile, folder: Path) -> Path:
    """Under a name of our own."""
    with (path := folder / "upload").open("wb") as stream:
        shutil.copyfileobj(upload.file, stream)
    return path


def _stem(export: str, folder: Path) -> Path:
    return folder / Export.of(export, "").format


def _reply(answer: Answer, upload: UploadFile, export: str | None, folder: Path) -> Response:
    if export:
        file = export_still(answer, export, _stem(export, folder), upload.filename or "upload")
        return FileResponse(file, filename=file.name)
    return Response(answer.to_json(), media_type="application/json")
