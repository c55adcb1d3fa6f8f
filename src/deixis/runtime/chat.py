"""A vision-language model behind an OpenAI-compatible endpoint."""

import hashlib
import ipaddress
import json
import os
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx

from deixis.cancellation import checkpoint
from deixis.errors import InputError, ModelError
from deixis.io.files import located, read_json, write_json
from deixis.io.terminal import printable

KEY_VARIABLE = "DEIXIS_API_KEY"
"""Not OpenAI's own variable, whose key would then go to whatever endpoint is named."""

_RETRIES, _TIMEOUT, _LONGEST_WAIT = 5, 180, 60  # the last two in seconds
_REFUSED_PICTURE = ("content_policy_violation", "content_filter", "image_parse_error", "invalid_image")
# Faults that come with the status of a passing one: an empty account, and llama.cpp with no vision weights.
_LASTING = re.compile(r"insufficient_quota|mmproj")
# Some servers put the opening tag in the prompt, and a reply that is cut off has no closing one.
_THINKING = re.compile(r"^.*</think>|<think>.*$", re.DOTALL)
_MARKED = re.compile(r"<\|begin_of_box\|>(.*?)<\|end_of_box\|>|<answer>(.*?)</answer>|\\boxed\{([^{}]*)\}")
_APOLOGY = re.compile(r"(?i)(i am |i.m )?(sorry|unable)\b|i (can.?t|cannot|won.t|apologi[sz]e)\b")


class _RefusalError(ModelError):
    """The endpoint understood the request, and turned it down."""

    def __init__(self, message: str, status: int, code: str) -> None:
        super().__init__(message)
        self.status, self.code = status, code


class Client:
    """Threads may share one."""

    def __init__(self, endpoint: str, model: str | None, cache: Path | None = None) -> None:
        """With no `model`, the endpoint must serve just one. With a `cache`, no answer is paid for twice."""
        try:
            address = urlsplit(endpoint)
            if address.scheme not in ("http", "https") or not address.hostname:
                raise ValueError
            self._http = httpx.Client(
                base_url=endpoint,
                headers={"Authorization": f"Bearer {os.environ.get(KEY_VARIABLE, '').strip() or 'none'}"},
                timeout=_TIMEOUT,
                # A redirect, or a proxy for this very machine, would send the pictures somewhere unasked.
                follow_redirects=False,
                transport=httpx.HTTPTransport() if _is_this_machine(address.hostname) else None,
            )
        except UnicodeError:
            raise InputError(f"{KEY_VARIABLE} holds a character that no key has") from None
        except (ValueError, httpx.InvalidURL):
            raise InputError(
                f"an endpoint is an address such as http://127.0.0.1:8000/v1, not {endpoint!r}"
            ) from None
        self._host, self._cache, self._takes_schemas = address.hostname, cache, True
        self.model = model or self._only_model()

    def ask(
        self, prompt: str, pictures: Sequence[str], schema: Mapping[str, Any] | None = None
    ) -> str | None:
        """The reply on one line; None if the model refused or was cut off. `pictures` are data URLs.

        An endpoint that can hold its model to a JSON `schema` is asked to.
        """
        if self._cache is None:
            return self._request(prompt, pictures, schema)
        key = hashlib.sha256(json.dumps([self.model, prompt, pictures]).encode()).hexdigest()[:32]
        file = self._cache / f"{key}.json"
        with located(str(file)):
            if file.exists() and (text := _answer_in(read_json(file)["text"] or "")):
                return text
        if text := self._request(prompt, pictures, schema):  # what is no answer is asked again another time
            write_json(file, {"text": text})
        return text

    def _request(self, prompt: str, pictures: Sequence[str], schema: Mapping[str, Any] | None) -> str | None:
        shown = [{"type": "image_url", "image_url": {"url": picture}} for picture in pictures]
        body: dict[str, Any] = {
            "model": self.model,
            "messages": [{"role": "user", "content": [{"type": "text", "text": prompt}, *shown]}],
        }
        if schema and self._takes_schemas:
            shape = {"name": "reply", "strict": True, "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": shape}
        try:
            reply = self._call("chat/completions", body)
        except _RefusalError as refusal:
            if refusal.code in _REFUSED_PICTURE:
                return None
            if "response_format" not in body or refusal.status not in (400, 422):
                raise
            text = self._request(prompt, pictures, None)
            self._takes_schemas = False
            return text
        with suppress(AttributeError, LookupError, TypeError):
            choice = reply["choices"][0]
            if choice["message"].get("refusal") or choice.get("finish_reason") in (
                "length",
                "content_filter",
            ):
                return None
            said = choice["message"].get("content") or ""
            return _answer_in(
                said if isinstance(said, str) else "".join(part.get("text", "") for part in said)
            )
        raise self._not_an_endpoint()

    def _only_model(self) -> str:
        try:
            names = [str(each["id"]) for each in self._call("models")["data"]]
        except (LookupError, TypeError):
            raise self._not_an_endpoint() from None
        if len(names) != 1:
            raise InputError(
                f"name the model: {self._host} serves {printable(', '.join(names))[:200] or 'no list'}"
            )
        return names[0]

    def _call(self, path: str, body: Mapping[str, Any] | None = None) -> Any:
        """The reply's JSON. It waits out a rate limit or a passing fault, and puts any other into words."""
        for attempt in count():
            checkpoint()
            try:
                response = self._http.request("POST" if body else "GET", path, json=body)
            except httpx.TimeoutException:  # never sent again, since it may still be running
                raise ModelError(self._fault(f"gave no answer in {_TIMEOUT} s")) from None
            except httpx.HTTPError:
                raise ModelError(self._fault("cannot be reached")) from None
            reply, status = None, response.status_code
            with suppress(ValueError):
                reply = response.json()
            code, reason = _complaint_in(reply)
            if response.is_success and not (code or reason):
                return reply
            if attempt == _RETRIES or not (status == 429 or status >= 500) or _LASTING.search(code + reason):
                break
            asked = re.fullmatch(r"\d+\.?\d*", response.headers.get("retry-after", ""))
            time.sleep(min(float(asked[0]) if asked else 2**attempt, _LONGEST_WAIT))
        advice = f"; set {KEY_VARIABLE}" if status == 401 else ""
        said = f"answered {status} ({printable(reason or code or 'no reason given')[:200]}){advice}"
        raise _RefusalError(self._fault(said), status, code)

    def _not_an_endpoint(self) -> ModelError:
        return ModelError(
            self._fault("did not answer with a chat completion; an endpoint usually ends in /v1")
        )

    def _fault(self, what: str) -> str:
        kept = ". The replies so far are kept: repeat the command to go on" if self._cache else ""
        return f"{self._host} {what}{kept}"


def _is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return f".{host}".rstrip(".").endswith(".localhost") or host.startswith("127.")
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def _complaint_in(reply: object) -> tuple[str, str]:
    """An error's code and message, in the shapes that OpenAI, Gemini, vLLM, Ollama and FastAPI give."""
    fields = reply[0] if isinstance(reply, list) and reply else reply
    if not isinstance(fields, dict) or fields.get("choices"):
        return "", ""
    error = fields.get("error") or fields.get("detail") or fields.get("message") or ""
    if isinstance(error, dict):
        return str(error.get("code") or error.get("type") or ""), str(error.get("message") or "")
    return "", str(error)


def _answer_in(reply: str) -> str | None:
    text = printable(_THINKING.sub("", reply))
    marked = {"".join(groups).strip() for groups in _MARKED.findall(text)}
    text = (marked.pop() if len(marked) == 1 else text).strip('"\u201c\u201d')
    return text if text and not _APOLOGY.match(text) else None
