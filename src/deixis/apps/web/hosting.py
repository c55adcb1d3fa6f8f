"""What deixis's servers share: the socket, the guard, plain errors, and a quiet stop."""

import signal
import socket
import threading
from contextlib import suppress
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from deixis.apps.web.guard import LOOPBACK, Guard
from deixis.errors import DeixisError, InputError
from deixis.io.terminal import say

PASSWORD_VARIABLE = "DEIXIS_PASSWORD"


def listen(host: str, port: int, password: str | None) -> socket.socket:
    if host not in LOOPBACK and not password:
        raise InputError(f"others could reach {host}, so it needs a password: set {PASSWORD_VARIABLE}")
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"cannot listen on {host}:{port} ({error.strerror}); try another --port") from None


def new_app() -> FastAPI:
    return FastAPI(
        openapi_url=None, exception_handlers={DeixisError: _refusal, RequestValidationError: _bad_form}
    )


class Server(uvicorn.Server):
    def __init__(
        self,
        app: FastAPI,
        folder: Path | None = None,
        password: str | None = None,
        stopping: threading.Event | None = None,
    ) -> None:
        """`folder` holds the only files that a client may name. `stopping` is set as the server stops."""
        self._stopping = stopping or threading.Event()
        guarded = Guard(app, folder, password)
        super().__init__(uvicorn.Config(guarded, log_level="warning", ws="none", timeout_graceful_shutdown=3))

    def serve_on(self, door: socket.socket) -> None:
        """Until Ctrl+C or SIGTERM, after which the caller goes on."""
        host, port = door.getsockname()[:2]
        say(f"Open http://{f'[{host}]' if ':' in host else host}:{port}/")
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            self.run([door])

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """An open page holds streams that never end, and cancelling those would print their tracebacks."""
        self._stopping.set()
        self.config.log_level = "critical"
        self.config.configure_logging()
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        await super().shutdown(sockets)


async def _refusal(_: Request, error: DeixisError) -> JSONResponse:
    return JSONResponse({"error": str(error)}, 400)


async def _bad_form(_: Request, error: RequestValidationError) -> JSONResponse:
    return JSONResponse(
        {"error": "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())}, 400
    )
