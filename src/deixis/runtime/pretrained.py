"""Networks that come whole from `transformers`, which takes seconds to import."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from deixis.runtime.hub import Repository
from deixis.runtime.loading import LOADING


def from_pretrained(kind: str, repository: Repository, **options: object) -> Any:
    """`kind` is the name of one of its classes."""
    (folder,) = {file.parent for file in repository.fetch_all()}
    with LOADING, quietly():
        return getattr(import_module("transformers"), kind).from_pretrained(folder, **options)


@contextmanager
def quietly() -> Iterator[None]:
    """Without its chatter. Its settings are then put back, since a host such as ComfyUI shares them."""
    from transformers.utils import logging

    verbosity, shows_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if shows_bars:
            logging.enable_progress_bar()
