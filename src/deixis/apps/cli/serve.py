"""`deixis serve`."""

import os
import signal
from contextlib import suppress
from typing import Annotated

import typer

from deixis.apps.cli.options import Decoding, Device, ModelName, ReasonerModel, ReasonerUrl, needing_extra
from deixis.models import load


def serve(
    host: Annotated[str, typer.Option(help="Any other needs a password in DEIXIS_PASSWORD.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any that is free.")] = 7860,
    model: ModelName = "compact",
    device: Device = None,
    decoding: Decoding = None,
    reasoner: ReasonerUrl = None,
    reasoner_model: ReasonerModel = None,
) -> None:
    """Open a web page and an HTTP API."""
    with needing_extra("web"):
        from deixis.apps.web.server import PASSWORD_VARIABLE, listen, server_for

    password = os.environ.get(PASSWORD_VARIABLE) or None
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the uploads are deleted then too
    with (
        suppress(KeyboardInterrupt),
        listen(host, port, password) as door,
        server_for(
            load(model, device=device, decoding=decoding, reasoner=reasoner, reasoner_model=reasoner_model),
            password,
        ) as server,
    ):
        typer.echo(f"Open http://{f'[{host}]' if ':' in host else host}:{door.getsockname()[1]}/", err=True)
        server.run([door])
