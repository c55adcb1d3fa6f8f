"""Pretrained files from the Hugging Face hub. A file that is already cached costs no network request."""

import errno
import os
import socket
import ssl
import threading
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import (
    constants,
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    try_to_load_from_cache,
)
from huggingface_hub.errors import HfHubHTTPError

from deixis.errors import ModelError

# A timeout that is set to mean "for ever" overflows when the hub's client opens a connection.
constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 1_000_000)

_PATIENCE = 3.0  # seconds
_UNREACHED = "the hub cannot be reached. The first use needs a network; later ones do not"
_DOWN = "it is down or overloaded, so try again later"
_ADVICE = {429: "it has had too many requests from here, so try again later, or set HF_TOKEN"}


def cache_folder(*names: str) -> Path:
    """A place beside the hub's cache for what deixis works out and can work out again."""
    return Path(constants.HF_ASSETS_CACHE, "deixis", *names)


@dataclass(frozen=True)
class Repository:
    name: str
    revision: str = "main"
    """A commit hash pins the files' content, which matters where our heads were trained on top of them."""
    files: tuple[str, ...] = ()
    """All that is used of it, where that is known beforehand."""

    def fetch_all(self) -> list[Path]:
        return [self.fetch(file) for file in self.files]

    def fetch(self, file: str) -> Path:
        """The file's place in the hub's cache, downloading it with a progress bar if it is not there."""
        try:
            cached = try_to_load_from_cache(self.name, file, revision=self.revision)
            if isinstance(cached, str):
                return Path(cached)
            _knock(hf_hub_url(self.name, file, revision=self.revision))
            return Path(hf_hub_download(self.name, file, revision=self.revision))
        except Exception as error:  # the hub's HTTP client, whose errors vary by release, or the disk
            raise ModelError(f"cannot download {file} of {self.name}: {_reason(error)}") from None


def _knock(url: str) -> None:
    """Ask once, and give up soon. A download would retry for half a minute, and then hide the cause."""
    reply: Future[object] = Future()

    def ask() -> None:
        try:
            reply.set_result(get_hf_file_metadata(url, timeout=constants.HF_HUB_ETAG_TIMEOUT))
        except Exception as error:
            reply.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()  # since looking up a name obeys no timeout
    reply.result(constants.HF_HUB_ETAG_TIMEOUT if "HF_HUB_ETAG_TIMEOUT" in os.environ else _PATIENCE)


def _reason(error: BaseException) -> str:
    causes = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    for cause in causes:
        if isinstance(cause, HfHubHTTPError):
            status = cause.response.status_code
            advice = _ADVICE.get(status, _DOWN if status >= 500 else "check the name and your access")
            return f"the hub answered {status}; {advice}"
        if isinstance(cause, ssl.SSLError):
            return f"TLS failed ({cause}). Behind a proxy, name its certificate in SSL_CERT_FILE"
    if isinstance(causes[-1], TimeoutError):
        return f"{_UNREACHED}. On a slow link, raise HF_HUB_ETAG_TIMEOUT"
    is_unreached = isinstance(causes[-1], ConnectionError | socket.gaierror) or (
        isinstance(causes[-1], OSError) and causes[-1].errno in (errno.ENETUNREACH, errno.EHOSTUNREACH)
    )
    return _UNREACHED if is_unreached else " ".join(str(error).split())
