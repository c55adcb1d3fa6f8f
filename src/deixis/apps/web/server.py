"""The page and the API as one server."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import gradio as gr

from deixis.apps.web.api import api
from deixis.apps.web.hosting import Server, new_app
from deixis.apps.web.page import HEAD, page
from deixis.apps.web.service import MAX_UPLOAD, Service
from deixis.models import Model


@contextmanager
def server_for(model: Model, password: str | None) -> Iterator[Server]:
    """Uploads and results lie in a private folder, which goes when the block ends."""
    with (
        TemporaryDirectory(prefix="deixis-") as folder,
        patch.dict(os.environ, GRADIO_TEMP_DIR=folder, GRADIO_ANALYTICS_ENABLED="False"),
    ):
        service = Service(model, Path(folder))
        app = new_app()
        app.include_router(api(service))
        gr.mount_gradio_app(
            app,
            page(service),
            "/",
            head=HEAD,
            footer_links=[],
            max_file_size=MAX_UPLOAD,
            show_error=False,
            ssr_mode=False,
            mcp_server=False,
            theme=gr.themes.Base(font=["system-ui", "sans-serif"], font_mono=["monospace"]),  # not Google's
        )
        yield Server(app, service.folder, password, service.stopping)
