"""The page and the API as one server."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import gradio as gr
import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from deixis.apps.web.api import api
from deixis.apps.web.guard import LOOPBACK, Guard
from deixis.apps.web.page import page
from deixis.apps.web.service import MAX_UPLOAD, Service
from deixis.errors import DeixisError, InputError
from deixis.models import Model

PASSWORD_VARIABLE = "DEIXIS_PASSWORD"


def listen(host: str, port: int, password: str | None) -> socket.socket:
    if host not in LOOPBACK and not password:
        raise InputError(f"others could reach {host}, so it needs a password: set {PASSWORD_VARIABLE}")
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"cannot listen on {host}:{port} ({error.strerror}); try another --port") from None


@contextmanager
def server_for(model: Model, password: str | None) -> Iterator[uvicorn.Server]:
    """Uploads and results lie in a private folder, which goes when the block ends."""
    with (
        TemporaryDirectory(prefix="deixis-") as folder,
        patch.dict(os.environ, GRADIO_TEMP_DIR=folder, GRADIO_ANALYTICS_ENABLED="False"),
    ):
        service = Service(model, Path(folder))
        app = FastAPI(
            openapi_url=None, exception_handlers={DeixisError: _refusal, RequestValidationError: _bad_form}
        )
        app.include_router(api(service))
        gr.mount_gradio_app(
            app,
            page(service),
            "/",
            footer_links=[],
            max_file_size=MAX_UPLOAD,
            show_error=False,
            ssr_mode=False,
            mcp_server=False,
            theme=gr.themes.Base(font=["system-ui", "sans-serif"], font_mono=["monospace"]),  # not Google's
        )
        guarded = Guard(app, service.folder, password)
        yield uvicorn.Server(
            uvicorn.Config(guarded, log_level="warning", ws="none", timeout_graceful_shutdown=2)
        )


async def _refusal(_: Request, error: DeixisError) -> JSONResponse:
    return JSONResponse({"error": str(error)}, 400)


async def _bad_form(_: Request, error: RequestValidationError) -> JSONResponse:
    return JSONResponse(
        {"error": "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())}, 400
    )
