"""Frozen BERT: a phrase as one vector a token."""

from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import torch
from tokenizers import Tokenizer
from torch import Tensor

from deixis.errors import ModelError
from deixis.runtime.hub import Repository

TOKENS = 20
"""With the two markers; a longer phrase is cut."""

_FILES = ("config.json", "tokenizer.json", "model.safetensors")
_LAYERS = 4
_MOST_KEPT = 4096  # phrases, at 60 kB each


class Words(NamedTuple):
    vectors: Tensor
    """(phrases, 20, width)."""
    real: Tensor
    """(phrases, 20): neither a marker nor padding."""


class Phrasebook:
    """BERT's tokenizer, which is light enough to send to the processes that prepare batches."""

    def __init__(self, source: str) -> None:
        self._tokenizer = Tokenizer.from_file(str(_folder(source) / "tokenizer.json"))
        self._tokenizer.enable_truncation(TOKENS)
        self._tokenizer.enable_padding(length=TOKENS)

    def ids(self, phrase: str) -> Tensor:
        """(20,) ids, padded with 0. Lower case also keeps a user's "[SEP]" from becoming a marker."""
        return torch.tensor(self._tokenizer.encode(phrase.lower()).ids)


class TextEncoder:
    """Not a module, so that it stays frozen and out of checkpoints. It runs where its input is."""

    def __init__(self, source: str) -> None:
        from transformers import BertModel
        from transformers.utils import logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        self._bert: Any = BertModel.from_pretrained(_folder(source), add_pooling_layer=False)
        self.width = int(self._bert.config.hidden_size)
        self._vectors = lru_cache(_MOST_KEPT)(self._encode)

    @torch.no_grad()
    def __call__(self, ids: Tensor) -> Words:
        """The mean of the last four layers, for (phrases, 20) ids."""
        vectors = [self._vectors(tuple(filter(None, row)), ids.device) for row in ids.tolist()]
        places, lengths = torch.arange(TOKENS, device=ids.device), (ids > 0).sum(1, keepdim=True)
        return Words(torch.stack(vectors), (places > 0) & (places < lengths - 1))

    def _encode(self, ids: tuple[int, ...], device: torch.device) -> Tensor:
        """One phrase at a time and in float32, so that a vector never depends on when it was first needed."""
        with torch.autocast(device.type, enabled=False):
            output = self._bert.to(device)(torch.tensor([ids], device=device), output_hidden_states=True)
        vectors = torch.cat(output.hidden_states[-_LAYERS:]).mean(0)
        return torch.nn.functional.pad(vectors, (0, 0, 0, TOKENS - len(vectors)))


def _folder(source: str) -> Path:
    if not Path(source).is_dir():
        (folder,) = {Repository(source).fetch(file).parent for file in _FILES}
        return folder
    if missing := [file for file in _FILES if not (Path(source) / file).is_file()]:
        raise ModelError(f"{source} is not a BERT model's folder: it has no {missing[0]}")
    return Path(source)
