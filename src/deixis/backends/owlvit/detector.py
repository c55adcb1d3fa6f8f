"""OWL-ViT behind the `Detector` protocol, with the embeddings that heads are trained on."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image
from tokenizers import Tokenizer
from torch import Tensor, nn

from deixis.backends.owlvit import objectness
from deixis.backends.owlvit.network import GRID, SIDE, PictureTower, TextTower, clip_tokenizer
from deixis.backends.owlvit.objectness import Objectness
from deixis.geometry import Box, Floats
from deixis.perception import Detections
from deixis.runtime.batching import Batcher
from deixis.runtime.hub import Repository
from deixis.runtime.loading import lazy
from deixis.runtime.text_cache import TextCache
from deixis.runtime.transformer import Layer
from deixis.runtime.weights import loaded, read_weights

OWL_VIT = Repository(
    "google/owlvit-base-patch32",
    "cbc355fb364588351c5d51c7f74465e8e7ec6f72",
    ("model.safetensors", "vocab.json", "merges.txt"),
)

_BATCH = 8
_MAX_TOKENS = 14  # of one text, between the start and end markers
_START, _END = 49406, 49407
# Its focal loss squeezes its scores: this one is an even chance, and twice as much makes four times the odds.
_EVEN_SCORE = 0.1


class OwlVit:
    """A region's features are its unit embedding, then the shift and scale that make a cosine a logit.

    Each tower is loaded when first needed.
    """

    smallest = 1 / GRID

    def __init__(self, device: torch.device, dtype: torch.dtype, int8: bool = False) -> None:
        self._device, self._dtype, self._int8 = device, dtype, int8
        self.modules = nn.ModuleList()
        self._cache = TextCache(self._encode)
        self._regions = Batcher(self._look, _BATCH, device)

    @lazy
    def _pictures(self) -> nn.Module:
        weights = read_weights(OWL_VIT.fetch("model.safetensors"))
        return self._placed(PictureTower(weights, self._dtype, self._preparing(GRID**2, int8=self._int8)))

    @lazy
    def _texts(self) -> nn.Module:
        weights = read_weights(OWL_VIT.fetch("model.safetensors"))
        return self._placed(TextTower(weights, self._preparing(_MAX_TOKENS, int8=False)))

    @lazy
    def _tokenizer(self) -> Tokenizer:
        return clip_tokenizer(*(OWL_VIT.fetch(file) for file in ("vocab.json", "merges.txt")))

    def _preparing(self, rows: int, *, int8: bool) -> Callable[[Layer], None]:
        return partial(Layer.prepare, device=self._device, dtype=self._dtype, rows=rows, int8=int8)

    def _placed(self, tower: nn.Module) -> nn.Module:
        self.modules.append(tower.to(self._device))
        return tower

    def detect(self, picture: Image.Image, window: Box) -> Detections:
        """The 576 regions of a window, which is stretched to a square."""
        square = picture.resize((SIDE, SIDE), Image.Resampling.BICUBIC, window, reducing_gap=3)
        (regions,) = self._regions([np.asarray(square)])
        corner, size = torch.tensor(window[:2] * 2), torch.tensor((window.width, window.height) * 2)
        return Detections((corner + regions[:, :4].clamp(0, 1) * size).numpy(), regions[:, 4:].numpy().copy())

    def score(self, detections: Detections, texts: Sequence[str]) -> Floats:
        logits = self.logits(detections, self.embed_texts(texts)).double()
        return np.asarray(2 * (F.logsigmoid(logits) - math.log(_EVEN_SCORE)).numpy())

    @torch.no_grad()
    def objectness(self, detections: Detections) -> Floats:
        return np.asarray(self._objectness(torch.from_numpy(detections.features)), float)

    @lazy
    def _objectness(self) -> Objectness:
        return loaded(Objectness(), read_weights(objectness.WEIGHTS))

    def logits(self, detections: Detections, texts: Tensor) -> Tensor:
        """(regions, texts): the network's own logits for (texts, 512) embeddings."""
        shift, scale = self.shift_and_scale(detections)
        return (self.embed_regions(detections) @ texts.T + shift[:, None]) * scale[:, None]

    def embed_regions(self, detections: Detections) -> Tensor:
        """(regions, 512) unit vectors."""
        return torch.from_numpy(detections.features[:, :-2])

    def shift_and_scale(self, detections: Detections) -> tuple[Tensor, ...]:
        """(regions,) each."""
        return torch.from_numpy(detections.features[:, -2:]).unbind(1)

    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        """(texts, 512) unit vectors. Only as much of a text is read as one of its `chunks` holds."""
        return self._cache(texts)

    def chunks(self, words: Sequence[str]) -> list[str]:
        """The words in runs that each fit the short context."""
        chunks: list[list[str]] = [[]]
        used = 0
        for word in words:
            length = len(self._tokenizer.encode(word))
            if used + length > _MAX_TOKENS and chunks[-1]:
                chunks.append([])
                used = 0
            chunks[-1].append(word)
            used += length
        return [" ".join(chunk) for chunk in chunks]

    @torch.no_grad()
    def _look(self, squares: Sequence[NDArray[np.uint8]]) -> Tensor:
        regions: Tensor = self._pictures(torch.from_numpy(np.stack(squares)).to(self._device))
        return regions.cpu()

    @torch.no_grad()
    def _encode(self, texts: Sequence[str]) -> Tensor:
        rows = [
            torch.tensor([_START, *self._tokenizer.encode(text).ids[:_MAX_TOKENS], _END]) for text in texts
        ]
        padded = nn.utils.rnn.pad_sequence(rows, batch_first=True)
        ends = torch.tensor([len(row) - 1 for row in rows])
        embeddings: Tensor = self._texts(padded.to(self._device), ends.to(self._device))
        return embeddings.cpu()
