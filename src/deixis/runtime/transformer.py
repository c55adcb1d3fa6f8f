"""The pre-norm transformer layer that OWL-ViT, SigLIP and DINOv2 are all made of.

It is written out here, and checked against `transformers` in the tests, because that lets us fuse
operations, compute in int8, and start without importing that library.
"""

from collections.abc import Callable, Mapping

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from deixis.runtime.hardware import compute_dtype
from deixis.runtime.packing import fastest

_HEAD_WIDTH = 64
_CACHED_SCORES = 1_400_000  # attention weights worked out at a time, so that they stay in the cache


class Layer(nn.Module):
    def __init__(self, width: int, activation: Callable[[Tensor], Tensor], eps: float) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width, eps)
        self.qkv = nn.Linear(width, 3 * width)
        self.mix = nn.Linear(width, width)
        self.mlp_norm = nn.LayerNorm(width, eps)
        self.expand = nn.Linear(width, 4 * width)
        self.shrink = nn.Linear(4 * width, width)
        self.activation = activation
        self._dtype: torch.dtype | None = None  # until `prepare` fixes it, autocast decides

    def forward(self, tokens: Tensor, *, causal: bool = False) -> Tensor:
        """(batch, length, width) to the same.

        The tokens stay in float32 whatever the linear layers use: a few channels grow so large that
        bfloat16 would round the updates away.
        """
        dtype = self._dtype or compute_dtype(self.qkv.weight)
        qkv = self.qkv(self.attention_norm(tokens).to(dtype))
        query, key, value = qkv.unflatten(-1, (3, -1, _HEAD_WIDTH)).permute(2, 0, 3, 1, 4)
        attended = attend(query, key, value, causal=causal)
        tokens = tokens + self.mix(attended.transpose(1, 2).flatten(2))
        hidden = self.activation(self.expand(self.mlp_norm(tokens).to(dtype)))
        updated: Tensor = tokens + self.shrink(hidden)
        return updated

    def prepare(
        self, device: torch.device, dtype: torch.dtype, rows: int, *, int8: bool, has_outliers: bool = False
    ) -> None:
        """Put the linear layers in their fastest form for inference on about `rows` tokens.

        `has_outliers` says that a few of the MLP's hidden units are too large for int8 to keep the rest.
        """
        for name in ("qkv", "mix", "expand", "shrink"):
            is_int8 = int8 and not (has_outliers and name == "shrink")
            setattr(self, name, fastest(getattr(self, name), device, dtype, rows, int8=is_int8))
        self._dtype = dtype


def renamed(
    weights: Mapping[str, Tensor], sources: Mapping[str, str | list[str]], *, copy: bool = True
) -> dict[str, Tensor]:
    """Published weights and biases under our module names; several sources are stacked.

    Without `copy`, a matrix may still lie in its file's pages, and keeps all of them mapped while it lasts.
    """

    def gathered(source: str | list[str], kind: str) -> Tensor:
        if isinstance(source, str):
            value = weights[f"{source}.{kind}"]
            return value.to(torch.float32, copy=copy or value.ndim < 2)
        return torch.cat([weights[f"{name}.{kind}"].float() for name in source])

    return {
        f"{module}.{kind}": gathered(source, kind)
        for module, source in sources.items()
        for kind in ("weight", "bias")
    }


def clip_layer_state(weights: Mapping[str, Tensor], at: str) -> dict[str, Tensor]:
    """A `Layer`'s state, from the keys that `transformers` gives one of CLIP's or SigLIP's.

    It is for a layer that is prepared at once, which makes its own copies.
    """
    return renamed(
        weights,
        {
            "attention_norm": f"{at}.layer_norm1",
            "qkv": [f"{at}.self_attn.{part}_proj" for part in "qkv"],
            "mix": f"{at}.self_attn.out_proj",
            "mlp_norm": f"{at}.layer_norm2",
            "expand": f"{at}.mlp.fc1",
            "shrink": f"{at}.mlp.fc2",
        },
        copy=False,
    )


def attend(query: Tensor, key: Tensor, value: Tensor, *, causal: bool = False) -> Tensor:
    """Each is (batch, heads, tokens, width)."""
    if query.is_cpu and query.dtype == torch.bfloat16 and not causal:
        # The fused CPU kernel can miss the bfloat16 instructions; two plain products take half its time.
        group = max(1, _CACHED_SCORES // key.shape[2] ** 2)
        pieces = (each.flatten(0, 1).split(group) for each in (query * query.shape[3] ** -0.5, key, value))
        return torch.cat([(q @ k.mT).softmax(2) @ v for q, k, v in zip(*pieces, strict=True)]).view(
            query.shape
        )
    return F.scaled_dot_product_attention(query, key, value, is_causal=causal)
