"""A vision-language model behind an OpenAI-compatible endpoint. No request is paid for twice."""

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlsplit

import openai

from deixis.errors import InputError, ModelError
from deixis.io.files import located, read_json, write_json
from deixis.io.terminal import printable

KEY_VARIABLE = "DEIXIS_API_KEY"
"""Not OpenAI's own variable, whose key would then go to whatever endpoint is named."""

_RETRIES, _TIMEOUT = 5, 180  # seconds
_REFUSED_PICTURE = ("content_policy_violation", "content_filter", "image_parse_error", "invalid_image")


class Client:
    """Threads may share one."""

    def __init__(self, endpoint: str, model: str, cache: Path) -> None:
        address = urlsplit(endpoint)
        if address.scheme not in ("http", "https") or not address.hostname:
            raise InputError(f"an endpoint is an address such as http://127.0.0.1:8000/v1, not {endpoint!r}")
        self.model, self._host, self._cache = model, address.hostname, cache
        # The library would pass on the account and headers that its own variables hold for OpenAI.
        others = {name: value for name, value in os.environ.items() if not name.startswith("OPENAI_")}
        with patch.dict(os.environ, others, clear=True):
            self._api = openai.OpenAI(
                base_url=endpoint,
                api_key=os.environ.get(KEY_VARIABLE) or "none",
                max_retries=_RETRIES,
                timeout=_TIMEOUT,
                # A redirect would send the pictures somewhere that the user did not name.
                http_client=openai.DefaultHttpxClient(follow_redirects=False),
            )

    def ask(self, prompt: str, pictures: Sequence[str]) -> str | None:
        """The reply on one line; None if the model refused or was cut off. `pictures` are data URLs."""
        key = hashlib.sha256(json.dumps([self.model, prompt, pictures]).encode()).hexdigest()[:32]
        file = self._cache / f"{key}.json"
        if not file.exists():
            write_json(file, {"text": self._request(prompt, pictures)})
        with located(str(file)):
            text: str | None = read_json(file)["text"]
        return text

    def _request(self, prompt: str, pictures: Sequence[str]) -> str | None:
        content: list[openai.types.chat.ChatCompletionContentPartParam] = [{"type": "text", "text": prompt}]
        content += [{"type": "image_url", "image_url": {"url": picture}} for picture in pictures]
        try:
            reply = self._api.chat.completions.create(
                model=self.model, messages=[{"role": "user", "content": content}]
            )
            choice = reply.choices[0]
            if choice.message.refusal or choice.finish_reason in ("length", "content_filter"):
                return None
            return _one_line(choice.message.content or "") or None
        except openai.APIStatusError as error:
            if error.code in _REFUSED_PICTURE:
                return None
            said = error.body.get("message") if isinstance(error.body, dict) else None
            advice = f"; set {KEY_VARIABLE}" if error.status_code == 401 else ""
            fault = (
                f"answered {error.status_code} ({_one_line(str(said or 'no reason given'))[:200]}){advice}"
            )
        except openai.APIConnectionError:
            fault = "cannot be reached"
        except (openai.APIError, AttributeError, IndexError, TypeError, ValueError):
            fault = "did not answer with a chat completion; an endpoint usually ends in /v1"
        raise ModelError(f"{self._host} {fault}. The replies so far are kept: repeat the command to go on")


def _one_line(text: str) -> str:
    return printable(text).strip('"\u201c\u201d')
