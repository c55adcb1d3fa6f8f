"""SigLIP 2 (Tschannen et al., 2025) behind the `Encoder` protocol. Each tower is loaded when first needed."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from sentencepiece import SentencePieceProcessor
from torch import Tensor, nn

from deixis.geometry import Floats
from deixis.runtime.batching import Batcher
from deixis.runtime.hub import Repository
from deixis.runtime.loading import lazy
from deixis.runtime.text_cache import TextCache
from deixis.runtime.transformer import Layer, clip_layer_state, renamed
from deixis.runtime.weights import WeightFile

SIGLIP = Repository(
    "google/siglip2-base-patch16-224",
    "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    ("model.safetensors", "tokenizer.model"),
)

SIDE = 160
"""At which it tells people apart as well as at its own 224, in half the time."""

_WIDTH, _PATCH, _TRAINED_GRID, _LENGTH, _EPS = 768, 16, 14, 64, 1e-6
_FIRST_OUTLIERS = 8  # the picture tower's layer; wholly in int8, embeddings keep a cosine of only 0.94
_BATCH = 8


class Siglip:
    def __init__(
        self, device: torch.device, dtype: torch.dtype, int8: bool = False, *, side: int = SIDE
    ) -> None:
        self.side, self._settings = side, (device, dtype, int8)
        self.modules = nn.ModuleList()
        self._cache = TextCache(self._encode)
        self._pictures = Batcher(self._look, _BATCH, device)

    def embed_pictures(self, pictures: Sequence[Image.Image]) -> Floats:
        return np.stack(self._pictures(pictures))

    def embed_texts(self, texts: Sequence[str]) -> Floats:
        return np.asarray(self._cache(texts))

    @torch.no_grad()
    def _look(self, pictures: Sequence[Image.Image]) -> Floats:
        pixels = torch.from_numpy(np.stack([np.asarray(picture) for picture in pictures]))
        return np.asarray(self._picture_tower(pixels.to(self._settings[0])).cpu())

    @torch.no_grad()
    def _encode(self, texts: Sequence[str]) -> Tensor:
        tower = self._text_tower
        return torch.cat(
            [tower(texts[start : start + _BATCH]).cpu() for start in range(0, len(texts), _BATCH)]
        )

    @lazy
    def _picture_tower(self) -> nn.Module:
        return self._built(_PictureTower)

    @lazy
    def _text_tower(self) -> nn.Module:
        return self._built(_TextTower)

    def _built(self, kind: "type[_PictureTower | _TextTower]") -> nn.Module:
        tower = kind(WeightFile(SIGLIP.fetch("model.safetensors")), self.side, *self._settings)
        self.modules.append(tower.to(self._settings[0]))
        return tower


class _PictureTower(nn.Module):
    positions: Tensor
    probe: Tensor

    def __init__(
        self, weights: WeightFile, side: int, device: torch.device, dtype: torch.dtype, int8: bool
    ) -> None:
        super().__init__()
        at, grid = "vision_model", side // _PATCH
        with torch.device("meta"):
            self.patches = nn.Conv2d(3, _WIDTH, _PATCH, _PATCH)
            self.norm, self.head_norm = nn.LayerNorm(_WIDTH, _EPS), nn.LayerNorm(_WIDTH, _EPS)
            self.pool = nn.MultiheadAttention(_WIDTH, 12, batch_first=True)
            self.head = nn.Sequential(
                nn.Linear(_WIDTH, 4 * _WIDTH), nn.GELU("tanh"), nn.Linear(4 * _WIDTH, _WIDTH)
            )
        state = renamed(
            weights,
            {
                "patches": f"{at}.embeddings.patch_embedding",
                "norm": f"{at}.post_layernorm",
                "pool.out_proj": f"{at}.head.attention.out_proj",
                "head_norm": f"{at}.head.layernorm",
                "head.0": f"{at}.head.mlp.fc1",
                "head.2": f"{at}.head.mlp.fc2",
            },
        )
        state |= {
            f"pool.in_proj_{kind}": weights[f"{at}.head.attention.in_proj_{kind}"]
            for kind in ("weight", "bias")
        }
        self.load_state_dict(state, assign=True)
        self.layers = _layers(weights, at, device, dtype, 2 * grid**2, int8)
        trained = weights[f"{at}.embeddings.position_embedding.weight"].T.unflatten(1, (_TRAINED_GRID,) * 2)
        self.register_buffer("positions", F.interpolate(trained[None], (grid, grid), mode="bicubic"))
        self.register_buffer("probe", weights[f"{at}.head.probe"])

    def forward(self, pixels: Tensor) -> Tensor:
        """(batch, side, side, 3) uint8 to unit vectors."""
        grid = self.patches(pixels.permute(0, 3, 1, 2) / 127.5 - 1) + self.positions
        tokens = self.norm(self.layers(grid.flatten(2).mT))
        pooled = self.pool(self.probe.expand(len(tokens), -1, -1), tokens, tokens, need_weights=False)[0][
            :, 0
        ]
        return F.normalize(pooled + self.head(self.head_norm(pooled)))


class _TextTower(nn.Module):
    """Its table of 256,000 words would take 786 MB, so only a text's own rows are read, from the file."""

    positions: Tensor

    def __init__(
        self, weights: WeightFile, _: int, device: torch.device, dtype: torch.dtype, int8: bool
    ) -> None:
        super().__init__()
        at, self._weights = "text_model", weights
        # As bytes, since on Windows it cannot open a path with letters beyond the local code page.
        self._tokenizer = SentencePieceProcessor(model_proto=SIGLIP.fetch("tokenizer.model").read_bytes())
        with torch.device("meta"):
            self.norm, self.head = nn.LayerNorm(_WIDTH, _EPS), nn.Linear(_WIDTH, _WIDTH)
        self.load_state_dict(
            renamed(weights, {"norm": f"{at}.final_layer_norm", "head": f"{at}.head"}), assign=True
        )
        self.layers = _layers(weights, at, device, dtype, _LENGTH, int8)
        self.register_buffer("positions", weights[f"{at}.embeddings.position_embedding.weight"])

    def forward(self, texts: Sequence[str]) -> Tensor:
        """As in its training, texts are in lower case, and padding to one length is attended to."""
        rows = [
            [*self._tokenizer.encode(text.lower())[: _LENGTH - 1], self._tokenizer.eos_id()] for text in texts
        ]
        ids = torch.tensor([row + [self._tokenizer.pad_id()] * (_LENGTH - len(row)) for row in rows])
        used, places = ids.unique(return_inverse=True)
        words = self._weights.rows("text_model.embeddings.token_embedding.weight", used.tolist())
        tokens = self.layers(words[places].to(self.positions.device) + self.positions)
        return F.normalize(self.head(self.norm(tokens[:, -1])))


def _layers(
    weights: WeightFile, tower: str, device: torch.device, dtype: torch.dtype, rows: int, int8: bool
) -> nn.Sequential:
    layers = nn.Sequential()
    for index in range(12):
        with torch.device("meta"):
            layer = Layer(_WIDTH, F.gelu, _EPS)  # it was trained with the tanh form, which is within 0.0005
        at = f"{tower}.encoder.layers.{index}"
        layer.load_state_dict(clip_layer_state(weights.under(f"{at}."), at), assign=True)
        layer.prepare(
            device, dtype, rows, int8=int8, has_outliers=tower == "vision_model" and index >= _FIRST_OUTLIERS
        )
        layers.append(layer)
    return layers
