"""Transformer layers as OFA has them: pre-norm, with a second norm on each branch and a gain on each head.

Attributes are named after the keys of the authors' checkpoint.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from deixis.models.refhcm.modeling.positions import SelfBias

KeysValues = tuple[Tensor, Tensor]
"""Each (batch, heads, length, head width)."""


class Norm(nn.LayerNorm):
    """Takes the residual stream, which stays in float32, down to the weights' precision."""

    def forward(self, x: Tensor) -> Tensor:
        return F.layer_norm(x.to(self.weight.dtype), self.normalized_shape, self.weight, self.bias, self.eps)


class GeluLinear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return F.gelu(super().forward(x))


class Slots:
    """Keys or values that only ever grow, along the last axis but one, without being copied at each step."""

    def __init__(self) -> None:
        self._store = torch.empty(0, 0)
        self._used = 0

    def extend(self, new: Tensor) -> Tensor:
        """Append `new`, and return everything so far."""
        start, self._used = self._used, self._used + new.shape[-2]
        if self._used > self._store.shape[-2]:
            old = self._store
            self._store = new.new_empty(*new.shape[:-2], max(512, 2 * self._used), new.shape[-1])
            if start:
                self._store[..., :start, :] = old[..., :start, :]
        self._store[..., start : self._used, :] = new
        return self._store[..., : self._used, :]


def split_heads(x: Tensor, heads: int) -> Tensor:
    """(batch, length, width) to (batch, heads, length, head width)."""
    return torch.unflatten(x, -1, (heads, -1)).transpose(-3, -2)


def attention_scale(head_width: int) -> float:
    """OFA's has a 2 in it, since a content term and a position term are summed."""
    return float((2 * head_width) ** -0.5)


def attend(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
    """Softmax attention with an additive (batch, heads, queries, keys) bias."""
    scale, bias = attention_scale(values.shape[-1]), bias.to(queries.dtype)
    # Torch's fused CPU kernel is slower than plain products in bfloat16, and needs keys as wide as values.
    fusable = not queries.is_cpu or (queries.dtype == torch.float32 and keys.shape == values.shape)
    if not fusable:
        scores = torch.baddbmm(bias.flatten(0, 1), queries.flatten(0, 1), keys.flatten(0, 1).mT, alpha=scale)
        return torch.bmm(scores.softmax(-1), values.flatten(0, 1)).view(*queries.shape[:3], -1)
    return F.scaled_dot_product_attention(queries, keys, values, bias, scale=scale)


class Attention(nn.Module):
    """The projections on either side of `attend`."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (nn.Linear(width, width) for _ in range(4))
        self.c_attn = nn.Parameter(torch.ones(heads))

    def queries(self, x: Tensor) -> Tensor:
        return split_heads(self.q_proj(x), self.heads)

    def keys_values(self, x: Tensor) -> KeysValues:
        return split_heads(self.k_proj(x), self.heads), split_heads(self.v_proj(x), self.heads)

    def output(self, attended: Tensor) -> Tensor:
        gained = attended.transpose(1, 2).to(self.c_attn.dtype) * self.c_attn[:, None]
        joined: Tensor = self.out_proj(gained.flatten(2))
        return joined


class _Layer(nn.Module):
    def __init__(self, width: int, heads: int, ffn_width: int, dropout: float) -> None:
        super().__init__()
        self.dropout, self.drop_path = dropout, 0.0
        self.self_attn_layer_norm = Norm(width)
        self.self_attn = Attention(width, heads)
        self.final_layer_norm = Norm(width)
        self.fc1 = GeluLinear(width, ffn_width)
        self.ffn_layernorm = Norm(ffn_width)
        self.fc2 = nn.Linear(ffn_width, width)

    def _feed_forward(self, x: Tensor) -> Tensor:
        return self._add(x, self.fc2(self.ffn_layernorm(self.fc1(self.final_layer_norm(x)))))

    def _add(self, x: Tensor, branch: Tensor) -> Tensor:
        if self.training:
            kept = F.dropout(branch.new_ones(len(branch), 1, 1), self.drop_path)  # stochastic depth
            branch = F.dropout(branch, self.dropout) * kept
        return x + branch


class EncoderLayer(_Layer):
    def __init__(self, width: int, heads: int, ffn_width: int, dropout: float) -> None:
        super().__init__(width, heads, ffn_width, dropout)
        self.attn_ln = Norm(width)

    def forward(self, x: Tensor, position_queries: Tensor, position_keys: Tensor, bias: SelfBias) -> Tensor:
        # A CPU does best with pieces that stay in its cache, and in memory that the allocator keeps.
        heads = self.self_attn.heads
        head_step, row_step = (1, 384) if x.is_cpu and not self.training else (heads, x.shape[1])

        y = self.self_attn_layer_norm(x)
        queries, (keys, values) = self.self_attn.queries(y), self.self_attn.keys_values(y)
        attended = []
        for group in (slice(first, first + head_step) for first in range(0, heads, head_step)):
            # One product then gives content and absolute position terms, and the latter is never stored.
            both_queries = torch.cat([queries[:, group], position_queries[:, group]], -1)
            both_keys = torch.cat([keys[:, group], position_keys[:, group]], -1)
            attended.append(attend(both_queries, both_keys, values[:, group], bias(group)))
        x = self._add(x, self.attn_ln(self.self_attn.output(torch.cat(attended, 1))))
        return torch.cat([self._feed_forward(rows) for rows in x.split(row_step, 1)], 1)


class DecoderLayer(_Layer):
    def __init__(self, width: int, heads: int, ffn_width: int, dropout: float) -> None:
        super().__init__(width, heads, ffn_width, dropout)
        self.self_attn_ln = Norm(width)
        self.encoder_attn_layer_norm = Norm(width)
        self.encoder_attn = Attention(width, heads)
        self.cross_attn_ln = Norm(width)

    def forward(
        self, x: Tensor, self_bias: Tensor, memory: KeysValues, cross_bias: Tensor, past: Slots | None
    ) -> Tensor:
        y = self.self_attn_layer_norm(x)
        queries, (keys, values) = self.self_attn.queries(y), self.self_attn.keys_values(y)
        if past is not None:
            # A CPU compiles a bfloat16 kernel for each new shape, and this one changes at every step.
            dtype = torch.float32 if x.is_cpu else queries.dtype
            queries, (keys, values) = queries.to(dtype), past.extend(torch.stack([keys, values]).to(dtype))
        x = self._add(x, self.self_attn_ln(self.self_attn.output(attend(queries, keys, values, self_bias))))

        queries = self.encoder_attn.queries(self.encoder_attn_layer_norm(x))
        x = self._add(x, self.cross_attn_ln(self.encoder_attn.output(attend(queries, *memory, cross_bias))))
        return self._feed_forward(x)
