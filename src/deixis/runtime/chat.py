"""A vision-language model behind an OpenAI-compatible endpoint."""

import hashlib
import json
import os
import re
import time
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from typing import TypeVar
from unittest.mock import patch
from urllib.parse import urlsplit

import openai

from deixis.errors import InputError, ModelError
from deixis.io.files import located, read_json, write_json
from deixis.io.terminal import printable

Reply = TypeVar("Reply")

KEY_VARIABLE = "DEIXIS_API_KEY"
"""Not OpenAI's own variable, whose key would then go to whatever endpoint is named."""

_RETRIES, _TIMEOUT, _LONGEST_WAIT = 5, 180, 60  # the last two in seconds
_REFUSED_PICTURE = ("content_policy_violation", "content_filter", "image_parse_error", "invalid_image")
# Some servers put the opening tag in the prompt, and a reply that is cut off has no closing one.
_THINKING = re.compile(r"^.*</think>|<think>.*$", re.DOTALL)
_APOLOGY = re.compile(r"(?i)(i am |i.m )?(sorry|unable)\b|i (can.?t|cannot|won.t|apologi[sz]e)\b")


class Client:
    """Threads may share one."""

    def __init__(self, endpoint: str, model: str | None, cache: Path | None = None) -> None:
        """With no `model`, the endpoint must serve just one. With a `cache`, no answer is paid for twice."""
        address = urlsplit(endpoint)
        if address.scheme not in ("http", "https") or not address.hostname:
            raise InputError(f"an endpoint is an address such as http://127.0.0.1:8000/v1, not {endpoint!r}")
        self._host, self._cache = address.hostname, cache
        # The library would pass on the account and headers that its own variables hold for OpenAI.
        others = {name: value for name, value in os.environ.items() if not name.startswith("OPENAI_")}
        with patch.dict(os.environ, others, clear=True):
            self._api = openai.OpenAI(
                base_url=endpoint,
                api_key=os.environ.get(KEY_VARIABLE) or "none",
                max_retries=0,  # its own would send again what has timed out, and may still be running
                timeout=_TIMEOUT,
                # A redirect would send the pictures somewhere that the user did not name.
                http_client=openai.DefaultHttpxClient(follow_redirects=False),
            )
        self.model = model or self._only_model()

    def ask(self, prompt: str, pictures: Sequence[str]) -> str | None:
        """The reply on one line; None if the model refused or was cut off. `pictures` are data URLs."""
        if self._cache is None:
            return self._request(prompt, pictures)
        key = hashlib.sha256(json.dumps([self.model, prompt, pictures]).encode()).hexdigest()[:32]
        file = self._cache / f"{key}.json"
        with located(str(file)):
            if file.exists() and (text := _answer_in(read_json(file)["text"] or "")):
                return text
        if text := self._request(prompt, pictures):  # what is no answer is asked again another time
            write_json(file, {"text": text})
        return text

    def _request(self, prompt: str, pictures: Sequence[str]) -> str | None:
        content: list[openai.types.chat.ChatCompletionContentPartParam] = [{"type": "text", "text": prompt}]
        content += [{"type": "image_url", "image_url": {"url": picture}} for picture in pictures]

        def answer() -> str | None:
            try:
                reply = self._api.chat.completions.create(
                    model=self.model, messages=[{"role": "user", "content": content}]
                )
            except openai.APIStatusError as error:
                if error.code in _REFUSED_PICTURE:
                    return None
                raise
            choice = reply.choices[0]
            is_whole = not choice.message.refusal and choice.finish_reason not in ("length", "content_filter")
            return _answer_in(choice.message.content or "") if is_whole else None

        return self._patiently(answer)

    def _only_model(self) -> str:
        names = self._patiently(lambda: [each.id for each in self._api.models.list().data])
        if len(names) != 1:
            raise InputError(
                f"name the model: {self._host} serves {printable(', '.join(names))[:200] or 'no list'}"
            )
        return names[0]

    def _patiently(self, call: Callable[[], Reply]) -> Reply:
        """Wait out a rate limit or a server's passing fault, and put any other fault into words."""
        for attempt in count():
            try:
                return call()
            except openai.APIStatusError as error:
                if attempt < _RETRIES and isinstance(
                    error, openai.RateLimitError | openai.InternalServerError
                ):
                    asked = re.fullmatch(r"\d+\.?\d*", error.response.headers.get("retry-after", ""))
                    time.sleep(min(float(asked[0]) if asked else 2**attempt, _LONGEST_WAIT))
                    continue
                said = error.body.get("message") if isinstance(error.body, dict) else None
                advice = f"; set {KEY_VARIABLE}" if error.status_code == 401 else ""
                reason = printable(str(said or "no reason given"))[:200]
                fault = f"answered {error.status_code} ({reason}){advice}"
            except openai.APITimeoutError:
                fault = f"gave no answer in {_TIMEOUT} s"
            except openai.APIConnectionError:
                fault = "cannot be reached"
            except (openai.APIError, AttributeError, IndexError, TypeError, ValueError):
                fault = "did not answer with a chat completion; an endpoint usually ends in /v1"
            break
        kept = ". The replies so far are kept: repeat the command to go on" if self._cache else ""
        raise ModelError(f"{self._host} {fault}{kept}")


def _answer_in(reply: str) -> str | None:
    text = printable(_THINKING.sub("", reply)).strip('"\u201c\u201d')
    return text if text and not _APOLOGY.match(text) else None
