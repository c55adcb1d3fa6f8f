"""DETR's transformer (Carion et al., 2020), made from its published weights."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

from deixis.runtime.packing import linear_of
from deixis.runtime.transformer import attend

WIDTH, DEPTH = 256, 6
PERSON, NOTHING = 1, 91
"""Among its classes, which are COCO's."""

_HEAD_WIDTH = 32

Prepare = Callable[[nn.Linear], nn.Module]


class Queries(NamedTuple):
    """What each of the decoder's layers makes of its 100 queries."""

    states: Tensor
    """(batch, layers, queries, width)"""
    logits: Tensor
    """(batch, layers, queries, classes)"""
    boxes: Tensor
    """(batch, layers, queries, 4): corners, as shares of the picture."""
    summary: Tensor
    """(batch, 2 * width): the mean and the highest of the encoder's tokens."""


class Transformer(nn.Module):
    def __init__(self, weights: Mapping[str, Tensor], prepare: Prepare) -> None:
        """`prepare` gives the fastest form of a linear layer."""
        super().__init__()
        self.encoder, self.decoder = (
            nn.ModuleList(_Layer(weights, f"model.{half}.layers.{index}", prepare) for index in range(DEPTH))
            for half in ("encoder", "decoder")
        )
        self.queries = nn.Parameter(weights["model.query_position_embeddings.weight"].clone())
        self.norm = _norm(weights, "model.decoder.layernorm")
        self.classes = _linear(weights, "class_labels_classifier")
        first, second, last = (_linear(weights, f"bbox_predictor.layers.{index}") for index in range(3))
        self.box = nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), last)

    def forward(self, maps: Tensor) -> Queries:
        tokens, positions = maps.flatten(2).mT.float(), _positions(*maps.shape[2:]).to(maps.device)
        for layer in self.encoder:
            tokens = layer(tokens, positions)
        keys, states = tokens + positions, [tokens.new_zeros(len(tokens), *self.queries.shape)]
        for layer in self.decoder:
            states.append(layer(states[-1], self.queries, keys, tokens))
        normed = self.norm(torch.stack(states[-3:], 1))
        centre, size = self.box(normed).sigmoid().chunk(2, 3)
        boxes = torch.cat([centre - size / 2, centre + size / 2], 3).clamp(0, 1)
        return Queries(normed, self.classes(normed), boxes, torch.cat([tokens.mean(1), tokens.amax(1)], 1))


class _Layer(nn.Module):
    def __init__(self, weights: Mapping[str, Tensor], at: str, prepare: Prepare) -> None:
        super().__init__()
        self.own = _Attention(weights, f"{at}.self_attn", prepare)
        self.cross = (
            _Attention(weights, f"{at}.encoder_attn", prepare) if ".decoder." in at else nn.Identity()
        )
        self.expand, self.shrink = (prepare(_linear(weights, f"{at}.fc{number}")) for number in (1, 2))
        self.norm = _norm(weights, f"{at}.final_layer_norm")

    def forward(self, tokens: Tensor, positions: Tensor, *encoded: Tensor) -> Tensor:
        """In the decoder, `encoded` is the encoder's keys and values."""
        placed = tokens + positions
        tokens = self.own(tokens, placed, placed, tokens)
        if encoded:
            tokens = self.cross(tokens, tokens + positions, *encoded)
        updated: Tensor = self.norm(tokens + self.shrink(self.expand(tokens).relu_()))
        return updated


class _Attention(nn.Module):
    def __init__(self, weights: Mapping[str, Tensor], at: str, prepare: Prepare) -> None:
        super().__init__()
        self.inputs = nn.ModuleList(prepare(_linear(weights, f"{at}.{part}_proj")) for part in "qkv")
        self.mix, self.norm = prepare(_linear(weights, f"{at}.out_proj")), _norm(weights, f"{at}_layer_norm")

    def forward(self, tokens: Tensor, *sources: Tensor) -> Tensor:
        """`sources` are what the queries, keys and values are made from."""
        query, key, value = (
            layer(source).unflatten(2, (-1, _HEAD_WIDTH)).transpose(1, 2)
            for layer, source in zip(self.inputs, sources, strict=True)
        )
        updated: Tensor = self.norm(tokens + self.mix(attend(query, key, value).transpose(1, 2).flatten(2)))
        return updated


def _positions(rows: int, columns: int) -> Tensor:
    """(rows * columns, width): sines and cosines of each cell's place down the picture, and then across."""
    periods = 10_000 ** (torch.arange(WIDTH // 4) / (WIDTH // 4))

    def codes(count: int) -> Tensor:
        angles = 2 * math.pi * torch.arange(1, count + 1)[:, None] / count / periods
        return torch.stack([angles.sin(), angles.cos()], 2).flatten(1)

    down, across = torch.broadcast_tensors(codes(rows)[:, None], codes(columns))
    return torch.cat([down, across], 2).flatten(0, 1)


def _linear(weights: Mapping[str, Tensor], at: str) -> nn.Linear:
    return linear_of(weights[f"{at}.weight"].clone(), weights[f"{at}.bias"].clone())


def _norm(weights: Mapping[str, Tensor], at: str) -> nn.LayerNorm:
    norm = nn.LayerNorm(WIDTH)
    norm.load_state_dict({kind: weights[f"{at}.{kind}"] for kind in ("weight", "bias")})
    return norm
