"""What one visitor has before them on one tab. What is shown always belongs to what was last asked.

The page never shows a handler's own result. A request replaces the display at once, its work replaces the
view only if nothing has been asked since, and after each step the page draws whatever the view then is.
"""

import re
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from deixis.apps.web.service import Tracked
from deixis.cancellation import CancelledError, cancelled_when, checking
from deixis.errors import DeixisError, InputError
from deixis.export.masks import Selection
from deixis.results import Answer


class Retouching(NamedTuple):
    selection: Selection
    """What the mask began as."""
    before: Answer


@dataclass(frozen=True)
class Display:
    said: str = ""
    picture: Image.Image | None = None
    film: Path | None = None
    timeline: str = ""
    result: Answer | Tracked | None = None
    retouching: Retouching | None = None
    """If clicks have changed the result's masks."""
    words: str = ""
    """What was asked, for the names of downloads."""
    download: Path | None = None
    notice: str = ""


Progress = Callable[[int, int], object]
"""Takes the steps done and their total."""
Step = Callable[[Display, Progress], Display]
Previewing = Callable[[Path, Progress], Path | None]
"""Makes a file to show in an upload's place, if a browser cannot show that."""


class TabState:
    def __init__(self) -> None:
        self.view, self.upload = Display(), Path()
        self.preview: Path | None = None
        self.shown_preview: Path | None = None
        self._request = _Request()
        self._previewing: Previewing | None = None
        self._changing = threading.Lock()

    def __deepcopy__(self, _: object) -> "TabState":
        """Gradio copies it for each new visitor."""
        return TabState()

    def open(self, upload: Path, previewing: Previewing | None) -> None:
        """The preview belongs to the upload, so no question overtakes it."""
        with self._changing:
            self.upload, self.preview, self._previewing = upload, None, previewing

    def ask(self, work: Callable[[Progress], Display] | None, meanwhile: Display) -> None:
        """In place of whatever was asked before."""
        with self._changing:
            self._request, self.view = _Request(), meanwhile
            if work:
                self._request.steps.append(lambda _, progress: work(progress))

    def ask_next(self, step: Step) -> None:
        """Something that builds on the answer, such as its export. It waits for that."""
        with self._changing:
            self.view = replace(self.view, download=None, notice="")
            self._request.steps.append(step)

    def cancel(self) -> None:
        self.ask(None, self.view if self.view.result else Display("Cancelled."))

    def work(self, report: Progress) -> None:
        request = self._request

        def check() -> None:
            if request is not self._request:
                raise CancelledError

        def progress(done: int, total: int) -> None:
            check()
            report(done, total)

        self._make_preview(report)
        with request.turn, suppress(CancelledError), checking(check):
            while request.steps and request is self._request:
                before = replace(self.view, download=None, notice="")
                view = _failed(before, "That failed; the server's log says why.")
                try:
                    view = request.steps.popleft()(before, progress)
                except DeixisError as error:
                    view = _failed(before, f"{str(error)[:1].upper()}{str(error)[1:]}")
                finally:
                    with self._changing:
                        self.view = view if request is self._request else self.view

    def _make_preview(self, progress: Progress) -> None:
        with self._changing:
            upload, previewing, self._previewing = self.upload, self._previewing, None
        # Whatever is asked about a file that cannot be read will say why.
        with suppress(CancelledError, DeixisError), cancelled_when(lambda: upload is not self.upload):
            preview = previewing(upload, progress) if previewing else None
            with self._changing:
                self.preview = preview if preview and upload is self.upload else self.preview

    def file(self, what: str) -> Path:
        if not self.upload.name:
            raise InputError(f"add a {what} first")
        return self.upload

    def name_for(self, *words: str) -> str:
        """Such as `team-the-goalkeeper-mask-coat`."""
        parts = (re.sub(r"\W+", "-", part).strip("-") for part in (self.upload.stem, *words))
        return "-".join(part.encode()[:60].decode(errors="ignore") for part in parts if part)


@dataclass
class _Request:
    steps: deque[Step] = field(default_factory=deque)
    turn: threading.Lock = field(default_factory=threading.Lock)


def _failed(before: Display, why: str) -> Display:
    """An answer that is still there, as it is when only its export fails, stays."""
    return replace(before, notice=why) if before.result else Display(why)
