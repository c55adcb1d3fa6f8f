"""The page for verifying drafts: a person is shown a text, and not its answer, and picks who it means.

It is plain HTML forms, served to this machine alone.
"""

import secrets
from html import escape
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from string import Template
from typing import Any
from urllib.parse import parse_qs, urlsplit

from deixis.datasets.authoring.prompts import DIMENSIONS
from deixis.datasets.authoring.workspace import Decision, Draft, Workspace
from deixis.errors import DeixisError
from deixis.geometry import Box
from deixis.media.images import data_url, read_image

_PAGE = Template(files(__package__).joinpath("verification.html").read_text(encoding="utf-8"))
_POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'"
)
_LONGEST_FORM = 1000  # bytes
_SHOWN_SIDE = 1280  # pixels


class VerificationServer(ThreadingHTTPServer):
    def __init__(self, workspace: Workspace, port: int, *, training_too: bool = False) -> None:
        self.workspace = workspace
        wanted = [
            each
            for each in workspace.drafts()
            if each.needs_verifying or (training_too and "text" in each.fields)
        ]
        # By key, which mixes them: five texts in a row about one picture would give its person away.
        self.drafts = {draft.key: draft for draft in sorted(wanted, key=lambda draft: draft.key)}
        self.decided = {key for key, draft in self.drafts.items() if workspace.decision(draft)}
        self.token = secrets.token_urlsafe()
        """Other sites' pages can post to this machine, but cannot read this."""
        super().__init__(("127.0.0.1", port), _Handler)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_port}/"

    def page(self, key: str | None, after: str | None) -> str:
        """The draft with this key, or else the next undecided one."""
        waiting = (draft for draft in self.drafts.values() if draft.key not in self.decided)
        draft = self.drafts.get(key or "") or next(waiting, None)
        back = f'<a href="/?draft={after}">Change the last decision</a>' if after in self.drafts else ""
        done = "<h1>All done</h1><p>Stop the server with Ctrl+C, and the sets are written.</p>"
        progress = f"{len(self.decided)} of {len(self.drafts)} decided"
        return _PAGE.substitute(progress=progress, back=back, body=self._form(draft) if draft else done)

    def _form(self, draft: Draft) -> str:
        picture = read_image(self.workspace.folder / draft.fields["image"])
        numbered = list(enumerate(draft.people, 1))
        # The smallest last, so that it lies on top and everyone can be clicked.
        frames = "".join(
            _frame(number, box, picture.size)
            for number, box in sorted(numbered, key=lambda each: -each[1].area)
        )
        choices = [(str(number), f"Person {number}") for number, _ in numbered] + [
            ("0", "Nobody, or more than one")
        ]
        question = ""
        if meaning := DIMENSIONS.get(draft.fields.get("group", "")):
            question = _choices(f"Does the text rest on {meaning}?", "fits", [("yes", "Yes"), ("no", "No")])
        return (
            f'<h1>{escape(draft.fields["text"])}</h1><form method="post" action="/">'
            f'<input type="hidden" name="token" value="{self.token}">'
            f'<input type="hidden" name="draft" value="{draft.key}">'
            f'<div class="photo"><img alt="The photo" src="{data_url(picture, _SHOWN_SIDE)}">{frames}</div>'
            f"<div>{_choices('Who is meant?', 'person', choices)}{question}"
            "<button>Save and go on</button></div></form>"
        )


class _Handler(BaseHTTPRequestHandler):
    server: VerificationServer
    timeout = 30

    def do_GET(self) -> None:
        address = urlsplit(self.path)
        if self._is_refused(address.path):
            return
        query = _fields(address.query)
        try:
            page = self.server.page(query.get("draft"), query.get("after")).encode(errors="replace")
        except DeixisError as error:
            self.send_error(HTTPStatus.INTERNAL_SERVER_ERROR, explain=str(error))
            return
        self._reply(HTTPStatus.OK, {"Content-Type": "text/html; charset=utf-8"}, page)

    def do_POST(self) -> None:
        if self._is_refused(self.path):
            return
        try:
            length = min(max(int(self.headers["Content-Length"]), 0), _LONGEST_FORM)
            form = _fields(self.rfile.read(length).decode())
            if not secrets.compare_digest(form["token"], self.server.token):
                raise ValueError
            draft = self.server.drafts[form["draft"]]
            people = {"0": None} | {str(number): box for number, box in enumerate(draft.people, 1)}
            fits = form["fits"] == "yes" if draft.fields.get("group") in DIMENSIONS else True
            self.server.workspace.decide(draft, Decision(people[form["person"]], fits))
        except (KeyError, TypeError, ValueError):
            self.send_error(HTTPStatus.BAD_REQUEST, explain="Nothing was saved. Open the page again")
        except OSError as error:
            self.send_error(HTTPStatus.INSUFFICIENT_STORAGE, explain=f"Nothing was saved: {error.strerror}")
        else:
            self.server.decided.add(draft.key)
            self._reply(HTTPStatus.SEE_OTHER, {"Location": f"/?after={draft.key}"})

    def log_message(self, format: str, *arguments: Any) -> None:
        """A line for each click would bury the address."""

    def _is_refused(self, path: str) -> bool:
        # Under any other name, the request comes from a site that has pointed its own name at this machine.
        is_local = self.headers.get("Host", "").partition(":")[0] in ("127.0.0.1", "localhost")
        if not is_local or path != "/":
            self.send_error(HTTPStatus.NOT_FOUND if is_local else HTTPStatus.FORBIDDEN)
        return not is_local or path != "/"

    def _reply(self, status: HTTPStatus, headers: dict[str, str], body: bytes = b"") -> None:
        self.send_response(status)
        usual = {
            "Content-Length": str(len(body)),
            "Content-Security-Policy": _POLICY,
            "Cache-Control": "no-store",
        }
        for name, value in (headers | usual).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def _fields(encoded: str) -> dict[str, str]:
    return {name: values[0] for name, values in parse_qs(encoded).items()}


def _frame(number: int, box: Box, size: tuple[int, int]) -> str:
    left, top, width, height = (
        f"{100 * value / side:.2f}%" for value, side in zip(box.clipped(*size).xywh, size * 2, strict=True)
    )
    return (
        f'<label id="frame-{number}" for="person-{number}" '
        f'style="left:{left};top:{top};width:{width};height:{height}"><b>{number}</b></label>'
        f"<style>form:has(#person-{number}:checked) #frame-{number} {{ --on: 1 }}</style>"
    )


def _choices(question: str, name: str, choices: list[tuple[str, str]]) -> str:
    options = "".join(
        f'<label><input type="radio" required name="{name}" id="{name}-{value}" value="{value}"> '
        f"{label}</label>"
        for value, label in choices
    )
    return f"<fieldset><legend>{escape(question)}</legend>{options}</fieldset>"
