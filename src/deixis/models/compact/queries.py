"""Texts as the detector's query vectors, remembered so that common words are embedded once."""

import threading
from collections import OrderedDict
from collections.abc import Sequence

import torch
from torch import Tensor

from deixis.models.compact.detector import MAX_TOKENS, Detector

_BATCH = 128


class Queries:
    def __init__(self, detector: Detector, capacity: int = 10_000) -> None:
        self._detector, self._capacity = detector, capacity
        self._vectors: OrderedDict[str, Tensor] = OrderedDict()
        self._lock = threading.Lock()

    def __call__(self, texts: Sequence[str]) -> Tensor:
        """(texts, 512) unit vectors."""
        with self._lock:
            new = sorted(set(texts) - self._vectors.keys(), key=lambda text: (len(text), text))  # pads little
            for start in range(0, len(new), _BATCH):
                batch = new[start : start + _BATCH]
                self._vectors.update(zip(batch, self._detector.embed(batch).unbind(), strict=True))
            for text in texts:
                self._vectors.move_to_end(text)
            vectors = torch.stack([self._vectors[text] for text in texts])
            while len(self._vectors) > self._capacity:
                self._vectors.popitem(last=False)
            return vectors

    def pieces(self, words: Sequence[str]) -> list[str]:
        """The words in runs that each fit the detector's short context."""
        pieces: list[list[str]] = [[]]
        used = 0
        for word in words:
            length = len(self._detector.tokens(word))
            if used + length > MAX_TOKENS and pieces[-1]:
                pieces.append([])
                used = 0
            pieces[-1].append(word)
            used += length
        return [" ".join(piece) for piece in pieces]
