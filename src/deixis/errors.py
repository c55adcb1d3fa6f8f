"""The errors that a user can put right. Each message is one line: what arrived, and what would work."""

import sys
from pathlib import Path

# What each installer of tools leaves in the environments that it manages.
_INSTALLERS = {"uv-receipt.toml": "uv tool install --force", "pipx_metadata.json": "pipx install --force"}


class DeixisError(Exception):
    """Base of every error that deixis raises on purpose."""


class InputError(DeixisError, ValueError):
    """A picture, phrase, box, option or data file cannot be used."""


class ModelError(DeixisError):
    """A model cannot be fetched, loaded or trained."""


class UnsupportedError(ModelError):
    """The model is sound, but this job is not one of its jobs. The message names the models that do it."""


def advice_to_install(extra: str) -> str:
    installers = (command for mark, command in _INSTALLERS.items() if Path(sys.prefix, mark).exists())
    return f"in the deixis folder, run {next(installers, 'pip install')} '.[{extra}]'"
