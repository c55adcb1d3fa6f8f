"""OWL-ViT (Minderer et al., 2022): a picture becomes regions, against which any words can be scored."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from tokenizers import Regex, Tokenizer, normalizers, pre_tokenizers
from tokenizers.models import BPE
from torch import Tensor, nn

from deixis.geometry import Box
from deixis.runtime.hub import Repository
from deixis.runtime.transformer import Layer, renamed
from deixis.runtime.weights import read_weights

OWL_VIT = Repository("google/owlvit-base-patch32", "cbc355fb364588351c5d51c7f74465e8e7ec6f72")

QUERY_WIDTH = 512
MAX_TOKENS = 14
"""Of one query, between the start and end markers."""

_SIDE, _PATCH, _GRID, _WIDTH = 768, 32, 24, 768
_MEAN, _SPREAD = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
_START, _END = 49406, 49407
_QUICK_GELU = 1.702
_AT_EDGE = 0.015  # of a window's side


@dataclass(frozen=True)
class Regions:
    """Every box that the detector proposes, with what is needed to score it for any query. On the CPU."""

    boxes: Tensor
    """(n, 4) corners in pixels of the whole picture."""
    looks: Tensor
    """(n, 512) unit vectors in the space of the queries."""
    shift: Tensor
    scale: Tensor
    """(n,) each: they turn a cosine into a logit."""

    def logits(self, queries: Tensor) -> Tensor:
        """(n, queries): how well each region fits each of the (queries, 512) unit vectors."""
        return (self.looks @ queries.T + self.shift[:, None]) * self.scale[:, None]

    def whole_in(self, window: Box, view: Box) -> Tensor:
        """(n,): which are not cut through by an edge of `window` that lies inside the wider `view`."""
        edges, reach = torch.tensor(window), _AT_EDGE * torch.tensor((window.width, window.height) * 2)
        return ~(((self.boxes - edges).abs() < reach) & (edges != torch.tensor(view))).any(1)

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: Tensor | list[int]) -> "Regions":
        return Regions(self.boxes[rows], self.looks[rows], self.shift[rows], self.scale[rows])

    @classmethod
    def join(cls, groups: Sequence["Regions"]) -> Self:
        return cls(**{name: torch.cat([vars(group)[name] for group in groups]) for name in vars(groups[0])})


class Detector:
    def __init__(self, device: torch.device, dtype: torch.dtype, *, int8: bool = False) -> None:
        self._device = device
        self._tokenizer = _clip_tokenizer()
        # Each tower maps the file afresh, so that the float32 pages of the first are freed before the next.
        path = OWL_VIT.fetch("model.safetensors")
        prepare = partial(Layer.prepare, device=device, dtype=dtype)
        self._pictures = _PictureTower(
            read_weights(path), dtype, partial(prepare, rows=_GRID**2, int8=int8)
        ).to(device)
        self._texts = _TextTower(read_weights(path), partial(prepare, rows=MAX_TOKENS, int8=False)).to(device)

    @torch.no_grad()
    def look(self, picture: Image.Image, window: Box | None = None) -> Regions:
        """The 576 regions of an RGB picture, or of a window inside it, which is stretched to a square."""
        window = window or Box(0, 0, *picture.size)
        square = picture.resize((_SIDE, _SIDE), Image.Resampling.BICUBIC, window, reducing_gap=3)
        pixels = torch.from_numpy(np.array(square)).to(self._device)
        boxes, looks, shift, scale = (output.cpu() for output in self._pictures(pixels))
        corner, size = torch.tensor(window[:2] * 2), torch.tensor((window.width, window.height) * 2)
        return Regions(corner + boxes.clamp(0, 1) * size, looks, shift, scale)

    @torch.no_grad()
    def embed(self, texts: Sequence[str]) -> Tensor:
        """(texts, 512) unit vectors. Only the first `MAX_TOKENS` of a text are read."""
        rows = [torch.tensor([_START, *self.tokens(text)[:MAX_TOKENS], _END]) for text in texts]
        padded = nn.utils.rnn.pad_sequence(rows, batch_first=True)
        ends = torch.tensor([len(row) - 1 for row in rows])
        queries: Tensor = self._texts(padded.to(self._device), ends.to(self._device))
        return queries.cpu()

    def tokens(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text).ids)


class _PictureTower(nn.Module):
    positions: Tensor
    summary: Tensor
    box_prior: Tensor

    def __init__(
        self, weights: Mapping[str, Tensor], dtype: torch.dtype, prepare: Callable[[Layer], None]
    ) -> None:
        super().__init__()
        tower = "owlvit.vision_model"
        with torch.device("meta"):
            self.first_norm, self.last_norm, self.merge_norm = (nn.LayerNorm(_WIDTH) for _ in range(3))
            self.box = nn.Sequential(
                nn.Linear(_WIDTH, _WIDTH),
                nn.GELU(),
                nn.Linear(_WIDTH, _WIDTH),
                nn.GELU(),
                nn.Linear(_WIDTH, 4),
            )
            self.classes = nn.Linear(_WIDTH, QUERY_WIDTH + 2)
        sources: dict[str, str | list[str]] = {
            "first_norm": f"{tower}.pre_layernorm",
            "last_norm": f"{tower}.post_layernorm",
            "merge_norm": "layer_norm",
            "classes": ["class_head.dense0", "class_head.logit_shift", "class_head.logit_scale"],
            **{f"box.{2 * index}": f"box_head.dense{index}" for index in range(3)},
        }
        self.load_state_dict(renamed(weights, sources), assign=True)
        self.box[:-1].to(dtype)  # the last layer gives coordinates, which need float32
        self.layers = _clip_layers(weights, tower, _WIDTH, prepare)
        patches = weights[f"{tower}.embeddings.patch_embedding.weight"]
        self.patches = nn.Parameter(patches.permute(0, 2, 3, 1).flatten(1).to(dtype))  # in pixel order
        self.register_buffer("positions", weights[f"{tower}.embeddings.position_embedding.weight"].clone())
        self.register_buffer("summary", weights[f"{tower}.embeddings.class_embedding"].clone()[None])
        # Each patch predicts an offset from a box of its own size, centred on its lower right corner.
        steps = torch.arange(1, _GRID + 1) / _GRID
        prior = F.pad(torch.cartesian_prod(steps, steps).flip(1), (0, 2), value=1 / _GRID)
        self.register_buffer("box_prior", (prior + 1e-4).log() - (1 + 1e-4 - prior).log())

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """(768, 768, 3) uint8 to the fields of `Regions`, with boxes as fractions of the square."""
        mean, spread = torch.tensor((_MEAN, _SPREAD), device=pixels.device) * 255
        values = ((pixels - mean) / spread).to(self.patches.dtype)
        patches = values.view(_GRID, _PATCH, _GRID, _PATCH * 3).transpose(1, 2).reshape(_GRID**2, -1)
        tokens = torch.cat([self.summary, F.linear(patches, self.patches).float()]) + self.positions
        tokens = self.first_norm(tokens)[None]
        for layer in self.layers:
            tokens = layer(tokens)
        tokens = self.last_norm(tokens[0])
        features = self.merge_norm(tokens[1:] * tokens[0])
        hidden = self.box[:-1](features.to(self.patches.dtype))
        centre, size = (self.box[-1](hidden.float()) + self.box_prior).sigmoid().chunk(2, 1)
        looks, shift, scale = self.classes(features).split([QUERY_WIDTH, 1, 1], 1)
        boxes = torch.cat([centre - size / 2, centre + size / 2], 1)
        return boxes, F.normalize(looks), shift[:, 0], F.elu(scale[:, 0]) + 1


class _TextTower(nn.Module):
    def __init__(self, weights: Mapping[str, Tensor], prepare: Callable[[Layer], None]) -> None:
        super().__init__()
        tower = "owlvit.text_model"
        self.norm = nn.LayerNorm(QUERY_WIDTH)
        self.load_state_dict(renamed(weights, {"norm": f"{tower}.final_layer_norm"}))
        self.layers = _clip_layers(weights, tower, QUERY_WIDTH, prepare)
        self.words = nn.Parameter(weights[f"{tower}.embeddings.token_embedding.weight"].half())
        self.positions = nn.Parameter(weights[f"{tower}.embeddings.position_embedding.weight"].clone())
        self.projection = nn.Parameter(weights["owlvit.text_projection.weight"].clone())

    def forward(self, ids: Tensor, ends: Tensor) -> Tensor:
        """(texts, length) ids and each end marker's place. Attention is causal: padding is harmless."""
        tokens = self.words[ids] + self.positions[: ids.shape[1]]
        for layer in self.layers:
            tokens = layer(tokens, causal=True)
        return F.normalize(F.linear(self.norm(tokens[torch.arange(len(ids)), ends]), self.projection))


def _clip_layers(
    weights: Mapping[str, Tensor], tower: str, width: int, prepare: Callable[[Layer], None]
) -> nn.ModuleList:
    layers = nn.ModuleList()
    for index in range(12):
        at = f"{tower}.encoder.layers.{index}"
        state = renamed(
            weights,
            {
                "attention_norm": f"{at}.layer_norm1",
                "qkv": [f"{at}.self_attn.{part}_proj" for part in "qkv"],
                "mix": f"{at}.self_attn.out_proj",
                "mlp_norm": f"{at}.layer_norm2",
                "expand": f"{at}.mlp.fc1",
                "shrink": f"{at}.mlp.fc2",
            },
        )
        # CLIP's x·sigmoid(1.702x) equals silu(1.702x)/1.702: one operation once the weights hold the factor.
        state["expand.weight"] *= _QUICK_GELU
        state["expand.bias"] *= _QUICK_GELU
        state["shrink.weight"] /= _QUICK_GELU
        with torch.device("meta"):
            layer = Layer(width, F.silu, eps=1e-5)
        layer.load_state_dict(state, assign=True)
        prepare(layer)
        layers.append(layer)
    return layers


def _clip_tokenizer() -> Tokenizer:
    """CLIP's BPE with no special tokens, so that a user's `<|endoftext|>` stays ordinary text."""
    vocabulary, merges = (str(OWL_VIT.fetch(file)) for file in ("vocab.json", "merges.txt"))
    tokenizer = Tokenizer(BPE.from_file(vocabulary, merges, end_of_word_suffix="</w>"))
    tokenizer.normalizer = normalizers.Sequence([normalizers.NFC(), normalizers.Lowercase()])
    pieces = Regex(r"'s|'t|'re|'ve|'m|'ll|'d|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(pieces, behavior="removed", invert=True),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    return tokenizer
