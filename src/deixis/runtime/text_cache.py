"""A text encoder's embeddings, remembered so that common words are encoded once."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

_BATCH = 128


class TextCache:
    def __init__(self, encode: Callable[[Sequence[str]], Tensor], capacity: int = 10_000) -> None:
        self._encode, self._capacity = encode, capacity
        self._embeddings: OrderedDict[str, Tensor] = OrderedDict()
        self._lock = threading.Lock()

    def __call__(self, texts: Sequence[str]) -> Tensor:
        """(texts, width)"""
        with self._lock:
            new = sorted(
                set(texts) - self._embeddings.keys(), key=lambda text: (len(text), text)
            )  # pads little
            for start in range(0, len(new), _BATCH):
                batch = new[start : start + _BATCH]
                self._embeddings.update(zip(batch, self._encode(batch).unbind(), strict=True))
            for text in texts:
                self._embeddings.move_to_end(text)
            embeddings = torch.stack([self._embeddings[text] for text in texts])
            while len(self._embeddings) > self._capacity:
                self._embeddings.popitem(last=False)
            return embeddings
