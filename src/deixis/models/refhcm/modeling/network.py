"""The universal encoder and decoder (section IV-C) and their loss, for inference and training alike.

Attributes are named after the keys of the authors' checkpoint. Batches are padded on the right with PAD.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from deixis.models.refhcm.modeling.layers import (
    DecoderLayer,
    EncoderLayer,
    KeysValues,
    Norm,
    Slots,
    attention_scale,
    split_heads,
)
from deixis.models.refhcm.modeling.positions import (
    MAX_GRID,
    MAX_POSITIONS,
    PATCH_BUCKETS,
    TOKEN_BUCKETS,
    SelfBias,
    patch_positions,
    token_buckets,
)
from deixis.models.refhcm.modeling.resnet import STRIDE, ResNet
from deixis.models.refhcm.tokens.vocabulary import PAD, VOCABULARY
from deixis.tasks import TASKS, Task


@dataclass(frozen=True)
class Config:
    """The defaults are the published model's."""

    width: int = 1024
    heads: int = 16
    ffn_width: int = 4096
    encoder_layers: int = 12
    decoder_layers: int = 12
    resnet_blocks: tuple[int, int, int] = (3, 8, 36)
    resnet_width: int = 64
    image_size: int = 512
    """A multiple of 16, up to 672."""
    dropout: float = 0.1
    drop_path: float = 0.2
    """Stochastic depth in the last layer of each stack; it rises from 0 in the first."""
    qpg: bool | None = None
    """Whether parsing codes come by Query Parallel Generation, or one by one. If None, the model is asked."""
    qpg_too: bool = False
    """They come one by one, but QPG was trained as well and can be asked for."""
    tasks: tuple[Task, ...] = TASKS
    """Those that it was trained for."""
    keypoints: str = "lcr"
    """One of `keypoint_formats.FORMATS`."""
    positions_in_content: bool = False
    """Add positions to the tokens too. With biases alone, a network takes very long to learn coordinates."""

    def __post_init__(self) -> None:
        if type(self.image_size) is not int or self.image_size not in range(
            STRIDE, STRIDE * MAX_GRID + 1, STRIDE
        ):
            raise ValueError(f"the picture's side cannot be {self.image_size!r}")
        if self.width % self.heads or not all(task in TASKS for task in self.tasks):
            raise ValueError("the heads do not divide the width, or a task is unknown")


@dataclass(frozen=True)
class Encoded:
    """The encoder's output: the patches, then the prompt."""

    states: Tensor
    """(batch, length, width)."""
    positions: Tensor
    """(1, length, width)."""
    mask: Tensor
    """(batch, length): minus infinity at padding, else 0."""


@dataclass(frozen=True)
class Memory:
    """What cross-attention reads. It is worked out once for a prompt, and serves every step and beam."""

    layers: list[KeysValues]
    position_keys: Tensor
    mask: Tensor


@dataclass
class Past:
    """Every token that the decoder has been fed, in the order of feeding, whichever beam it belongs to."""

    layers: defaultdict[int, Slots] = field(default_factory=lambda: defaultdict(Slots))
    position_keys: Slots = field(default_factory=Slots)
    positions: Slots = field(default_factory=Slots)


class Network(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.embed_tokens = _table(len(VOCABULARY), config.width)
        self.encoder = SequenceEncoder(config)
        self.decoder = Decoder(config)
        self.output: nn.Module | None = None
        """`logits` as a layer of its own, once the network is prepared for inference."""
        self.set_drop_path(config.drop_path)

    def set_drop_path(self, last: float) -> None:
        for layers in (self.encoder.layers, self.decoder.layers):
            for depth, layer in enumerate(layers):
                cast(EncoderLayer, layer).drop_path = last * depth / max(len(layers) - 1, 1)

    @property
    def device(self) -> torch.device:
        return self.embed_tokens.weight.device

    def forward(
        self, pixels: Tensor, prompts: Tensor, inputs: Tensor, visible: Tensor | None = None
    ) -> Tensor:
        """Teacher forcing: (batch, n) decoder inputs, BOS first, to (batch, n, vocabulary) logits."""
        return self.logits(
            self.decode(inputs, self.remember(self.encode(self.see(pixels), prompts)), visible)
        )

    def see(self, pixels: Tensor) -> Tensor:
        """(batch, 3, side, side) to (batch, grid, grid, width) patches. No prompt has any effect on these."""
        return self.encoder.merge_patches(self.encoder.embed_images(pixels))

    def encode(self, patches: Tensor, prompts: Tensor) -> Encoded:
        encoded: Encoded = self.encoder(patches, self.embed_tokens(prompts), prompts == PAD)
        return encoded

    def remember(self, encoded: Encoded) -> Memory:
        return self.decoder.remember(encoded)

    def decode(
        self,
        inputs: Tensor,
        memory: Memory,
        visible: Tensor | None = None,
        positions: Tensor | None = None,
        past: Past | None = None,
    ) -> Tensor:
        """(batch, n) tokens to (batch, n, width) states.

        Args:
            visible: (batch or 1, n, past + n), true where an input may attend. Causal by default.
            positions: (batch, n), each token's place in its own sequence. 0, 1, 2... by default.
            past: Earlier inputs, to which these are added.
        """
        if positions is None:
            positions = torch.arange(inputs.shape[1], device=inputs.device)[None]
        if visible is None:
            visible = positions[:, :, None] >= positions[:, None, :]
        states: Tensor = self.decoder(self.embed_tokens(inputs), memory, visible, positions, past)
        return states

    def logits(self, states: Tensor) -> Tensor:
        return self.output(states) if self.output else F.linear(states, self.embed_tokens.weight)

    def batch(self, sequences: Sequence[Sequence[int]]) -> Tensor:
        """Token sequences as one padded tensor."""
        length = max(map(len, sequences))
        return torch.tensor([[*row, *[PAD] * (length - len(row))] for row in sequences], device=self.device)


def token_losses(logits: Tensor, targets: Tensor, smoothing: float = 0.1) -> Tensor:
    """Each target's cross-entropy (equation 14), 0 at PAD, with the authors' form of label smoothing."""
    log_probabilities = logits.float().log_softmax(-1)
    share = smoothing / (logits.shape[-1] - 1)
    of_target = log_probabilities.gather(-1, targets[..., None])[..., 0]
    losses = -(1 - smoothing - share) * of_target - share * log_probabilities.sum(-1)
    return losses.masked_fill(targets == PAD, 0)


class SequenceEncoder(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        width, heads, depth = config.width, config.heads, config.encoder_layers
        self.heads, self._adds_positions = heads, config.positions_in_content
        self.embed_images = ResNet(config.resnet_blocks, config.resnet_width)
        self.image_proj = nn.Linear(self.embed_images.channels, width)
        self.type_embedding = _table(2, width)
        self.patch_layernorm_embedding, self.layernorm_embedding = Norm(width), Norm(width)
        self.dropout = nn.Dropout(config.dropout)

        self.embed_image_positions, self.image_pos_ln = _table(MAX_GRID**2 + 1, width), Norm(width)
        self.embed_positions, self.pos_ln = _table(MAX_POSITIONS + 2, width), Norm(width)
        self.pos_q_linear, self.pos_k_linear = nn.Linear(width, width), nn.Linear(width, width)
        self.image_rel_pos_table_list = nn.ModuleList(_table(PATCH_BUCKETS, heads) for _ in range(depth))
        self.token_rel_pos_table_list = nn.ModuleList(_table(TOKEN_BUCKETS, heads) for _ in range(depth))

        self.layers = nn.ModuleList(
            EncoderLayer(width, heads, config.ffn_width, config.dropout) for _ in range(depth)
        )
        self.layer_norm = Norm(width)

    def merge_patches(self, features: Tensor) -> Tensor:
        """The ResNet's (batch, channels, grid, grid) to (batch, grid, grid, width)."""
        patches: Tensor = self.patch_layernorm_embedding(
            self.image_proj(features.permute(0, 2, 3, 1)) + self.type_embedding.weight[1]
        )
        return patches

    def forward(self, patches: Tensor, words: Tensor, padding: Tensor) -> Encoded:
        grid = patches.shape[1]
        words = self.layernorm_embedding(words + self.type_embedding.weight[0])
        x = self.dropout(torch.cat([patches.flatten(1, 2), words], 1)).float()

        places = torch.arange(words.shape[1], device=x.device)
        of_patches = self.image_pos_ln(self.embed_image_positions(patch_positions(grid, x.device)))
        positions = torch.cat([of_patches, self.pos_ln(self.embed_positions(places))])[None]
        if self._adds_positions:
            x = x + positions
        queries, keys = (
            split_heads(project(positions), self.heads).expand(len(x), -1, -1, -1)
            for project in (self.pos_q_linear, self.pos_k_linear)
        )
        buckets = token_buckets(places, places)
        mask = torch.zeros_like(padding, dtype=words.dtype).masked_fill(padding, -torch.inf)

        tables = zip(self.image_rel_pos_table_list.parameters(), self.token_rel_pos_table_list, strict=True)
        for layer, (patch_table, token_table) in zip(self.layers, tables, strict=True):
            x = layer(
                x, queries, keys, SelfBias(patch_table, grid, token_table(buckets).movedim(-1, 0), mask)
            )
        return Encoded(self.layer_norm(x), positions, F.pad(mask, (grid * grid, 0)))


class Decoder(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        width, heads, depth = config.width, config.heads, config.decoder_layers
        self.heads, self._adds_positions = heads, config.positions_in_content
        self.layernorm_embedding = Norm(width)
        self.dropout = nn.Dropout(config.dropout)

        self.embed_positions, self.pos_ln = _table(MAX_POSITIONS + 2, width), Norm(width)
        self.self_pos_q_linear, self.self_pos_k_linear = nn.Linear(width, width), nn.Linear(width, width)
        self.cross_pos_q_linear, self.cross_pos_k_linear = nn.Linear(width, width), nn.Linear(width, width)
        self.token_rel_pos_table_list = nn.ModuleList(_table(TOKEN_BUCKETS, heads) for _ in range(depth))

        self.layers = nn.ModuleList(
            DecoderLayer(width, heads, config.ffn_width, config.dropout) for _ in range(depth)
        )
        self.layer_norm = Norm(width)

    def remember(self, encoded: Encoded) -> Memory:
        projected = (
            cast(DecoderLayer, layer).encoder_attn.keys_values(encoded.states) for layer in self.layers
        )
        layers = [(keys.contiguous(), values.contiguous()) for keys, values in projected]
        position_keys = split_heads(self.cross_pos_k_linear(encoded.positions), self.heads).contiguous()
        return Memory(layers, position_keys, encoded.mask[:, None, None])

    def forward(
        self, tokens: Tensor, memory: Memory, visible: Tensor, positions: Tensor, past: Past | None
    ) -> Tensor:
        x = self.dropout(self.layernorm_embedding(tokens)).float()

        vectors = self.pos_ln(self.embed_positions(positions))
        if self._adds_positions:
            x = x + vectors
        queries, keys, cross_queries = (
            split_heads(project(vectors), self.heads)
            for project in (self.self_pos_q_linear, self.self_pos_k_linear, self.cross_pos_q_linear)
        )
        queries, keys, key_positions = queries.float(), keys.float(), positions
        if past is not None:
            keys = past.position_keys.extend(keys)
            key_positions = past.positions.extend(positions[..., None])[..., 0]
        scale = attention_scale(keys.shape[-1])
        absolute = torch.where(visible[:, None], scale * queries @ keys.mT, -torch.inf)
        absolute = absolute.expand(len(x), -1, -1, -1)
        cross_bias = scale * (cross_queries @ memory.position_keys.mT) + memory.mask
        buckets = token_buckets(positions, key_positions)

        for depth, (layer, table) in enumerate(zip(self.layers, self.token_rel_pos_table_list, strict=True)):
            self_bias = absolute + table(buckets).movedim(-1, 1)
            x = layer(x, self_bias, memory.layers[depth], cross_bias, past.layers[depth] if past else None)
        states: Tensor = self.layer_norm(x)
        return states


def _table(rows: int, width: int) -> nn.Embedding:
    """Starts with a spread of 0.02, as BART's do. Drawn uniformly, which is instant on the meta device."""
    return nn.Embedding(rows, width, _weight=torch.empty(rows, width).uniform_(-0.035, 0.035))
