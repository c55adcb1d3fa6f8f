"""The body network: DINOv2-small with low-rank updates, and a decoder for joints and parts.

No data set to hand has all 20 CIHP classes, so the part map is the product of four simpler maps, each
learned from the data that can teach it: whose pixel it is, what covers it, which region of the body it
is in, and on which side. `part_probabilities` multiplies them out.
"""

from collections.abc import Mapping
from typing import NamedTuple, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from deixis.anatomy import JOINTS, PARTS
from deixis.models.compact.crops import DETAILED, GLANCE, MEDIUM
from deixis.runtime import imagenet
from deixis.runtime.hub import Repository
from deixis.runtime.transformer import Layer, renamed
from deixis.runtime.weights import read_weights

DINO = Repository("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056")

COVERS = ("hat", "hair", "glove", "sunglasses", "upper_clothes", "dress", "coat", "socks", "pants", "scarf",
          "skirt", "shoe", "skin")  # fmt: skip
REGIONS = ("head", "torso", "arm", "leg")

COVERS_ON = {
    "head": ("hat", "hair", "sunglasses", "scarf", "skin"),
    "torso": ("hair", "upper_clothes", "dress", "coat", "pants", "scarf", "skirt", "skin"),
    "arm": ("hair", "glove", "upper_clothes", "dress", "coat", "scarf", "skin"),
    "leg": ("upper_clothes", "dress", "coat", "socks", "pants", "skirt", "shoe", "skin"),
}
"""What can be found on each region."""

_PATCH, _WIDTH, _RANK = 14, 384, 32
_USUAL_TOKENS = 600  # two detailed crops
_FROZEN_LAYERS = 3  # their features are general, and leaving them be saves a quarter of the backward pass
_PACE = 0.2  # scales the low-rank updates; much more, and they swamp what DINOv2 knows
_TAPS = (5, 8, 11)  # earlier layers keep the edges that the last has abstracted away
_PEAK_BLUR, _PEAK_RADIUS = 0.045, 0.08  # in window heights
_MEAN, _SPREAD = (*imagenet.MEAN, 0.0), (*imagenet.SPREAD, 1.0)  # the fourth channel marks the box


class BodyMaps(NamedTuple):
    """Logits for a batch of crops. Joint maps have 4 cells a patch each way, and part maps 8."""

    joints: Tensor
    """(batch, 17, rows, columns): a softmax over the cells gives each joint's place."""
    confidence: Tensor
    """(batch, 17): the joint is in view, and the place given for it is right."""
    parts: Tensor
    """(batch, 19, rows, columns), which `split_part_maps` takes apart."""


class BodyNetwork(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self) -> None:
        """The pretrained backbone with untrained heads; `weights.load_learned` fills those in."""
        super().__init__()
        self.backbone = _Backbone(read_weights(DINO.fetch("model.safetensors")))
        self.tap_norms = nn.ModuleList(nn.LayerNorm(_WIDTH) for _ in _TAPS)
        # No batch norm follows this layer. One would hide a constant added to every token, and such a
        # constant then grows until bfloat16 has rounded the picture away.
        gather = nn.Conv2d(len(_TAPS) * _WIDTH, 256, 1)
        nn.init.zeros_(gather.weight[:, :-_WIDTH])  # start from the last layer, which knows most
        self.decoder = nn.Sequential(
            gather,
            nn.GELU(),
            _block(nn.ConvTranspose2d(256, 128, 2, 2, bias=False)),
            _Residual(128),
            _Residual(128),
            _block(nn.ConvTranspose2d(128, 64, 2, 2, bias=False)),
            _Residual(64),
        )
        self.joint_maps = nn.Conv2d(64, 2 * len(JOINTS), 1)
        self.joint_prior = nn.Linear(_WIDTH, len(JOINTS))
        self.sharpness_weight = nn.Parameter(torch.full((len(JOINTS),), 0.5))
        self.enlarge = _block(nn.ConvTranspose2d(64, 32, 2, 2, bias=False))
        self.edges = _block(nn.Conv2d(3, 32, 3, padding=1, bias=False))
        self.part_maps = nn.Sequential(_Residual(32), nn.Conv2d(32, 2 + len(COVERS) + len(REGIONS), 1))
        self.register_buffer("mean", 255 * torch.tensor(_MEAN)[:, None, None], persistent=False)
        self.register_buffer("spread", 255 * torch.tensor(_SPREAD)[:, None, None], persistent=False)

    def forward(self, crops: Tensor) -> BodyMaps:
        """`crops` is (batch, 4, height, width) from 0 to 255, as `body_input` makes them, in any size."""
        values = (crops - self.mean) / self.spread
        rows, columns = crops.shape[2] // _PATCH, crops.shape[3] // _PATCH
        dtype = self.joint_maps.weight.dtype
        taps = [norm(tap).to(dtype) for norm, tap in zip(self.tap_norms, self.backbone(values), strict=True)]
        features = self.decoder(torch.cat(taps, 2)[:, 1:].unflatten(1, (rows, columns)).permute(0, 3, 1, 2))

        joints, local_confidence = self.joint_maps(features).float().chunk(2, 1)
        joints = 3 * joints  # a peak must stand far above thousands of cells; this gets it there sooner
        place = joints.detach().flatten(2).softmax(2)
        sharpness = (place.amax(2) * place.shape[2] / 200).log()  # about 0 for a clean peak in any size
        confidence = (
            (place * local_confidence.flatten(2)).sum(2)
            + self.joint_prior(taps[-1][:, 0].detach()) / 4
            + self.sharpness_weight * sharpness
        )

        colours = F.interpolate(values[:, :3], (8 * rows, 8 * columns), mode="bilinear").to(dtype)
        return BodyMaps(
            joints, confidence, self.part_maps(self.enlarge(features) + self.edges(colours)).float()
        )

    def freeze(self, device: torch.device, dtype: torch.dtype, *, int8: bool = False) -> None:
        """Get ready for inference: fold the low-rank updates into the weights, and lower the precision."""
        for layer in self.backbone.layers:
            for name, child in list(layer.named_children()):
                if isinstance(child, _LowRankLinear):
                    setattr(layer, name, child.merged())
            cast(Layer, layer).prepare(device, dtype, _USUAL_TOKENS, int8=int8)
        for module in self.eval().requires_grad_(False).modules():
            if isinstance(module, nn.Linear | nn.Conv2d | nn.ConvTranspose2d):
                module.to(dtype)


def split_part_maps(maps: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """(batch, 19, ...) to the logits of: this person's pixel, `COVERS`, `REGIONS`, and their left side."""
    own, cover, region, left = maps.split([1, len(COVERS), len(REGIONS), 1], 1)
    return own, cover, region, left


def possible_covers(device: torch.device) -> Tensor:
    """(covers, regions): 1 where the pair can occur, and nearly 0 where not."""
    table = [[1.0 if cover in COVERS_ON[region] else 0.02 for region in REGIONS] for cover in COVERS]
    return torch.tensor(table, device=device)


def part_probabilities(maps: Tensor) -> Tensor:
    """(batch, 19, rows, columns) logits to (batch, 20, rows, columns) over CIHP's classes.

    Channel 0 is the chance that the pixel is not this person's. The others sum to 1: which part, if it is.
    """
    own, cover, region, left = split_part_maps(maps)
    region = region.softmax(1)
    cover = cover.softmax(1) * torch.einsum("cr,brhw->bchw", possible_covers(maps.device), region)
    chance = dict(zip(COVERS, (cover / cover.sum(1, keepdim=True)).unbind(1), strict=True))
    chance["face"], chance["torso_skin"], chance["arm"], chance["leg"] = (
        chance["skin"] * where for where in region.unbind(1)
    )
    # The likelier side takes all, or a limb whose side is in doubt would lose to the sleeve beside it.
    is_left = left[:, 0] > 0
    for limb in ("arm", "leg", "shoe"):
        chance[f"left_{limb}"], chance[f"right_{limb}"] = chance[limb] * is_left, chance[limb] * ~is_left
    chance["background"] = (-own[:, 0]).sigmoid()
    return torch.stack([chance[part] for part in PARTS], 1)


def locate_joints(joints: Tensor) -> Tensor:
    """(batch, 17, rows, columns) logits to (batch, 17, 2) window coordinates: the mean around each peak.

    The peak is that of the blurred map, so that a broad hill wins over a thin spike.
    """
    rows, columns = joints.shape[2:]
    cells = cell_centres(rows, columns, joints.device)
    logits = joints.flatten(2)
    steps = torch.arange(rows, device=joints.device) / rows
    blur = (-((steps - steps[:, None]) / _PEAK_BLUR).square() / 2).exp()
    blurred = blur @ logits.softmax(2).view_as(joints) @ blur[:columns, :columns]
    offsets = (cells - cells[blurred.flatten(2).argmax(2)][:, :, None]) * cells.new_tensor((3 / 4, 1))
    far = offsets.square().sum(3) > _PEAK_RADIUS**2
    return (logits.masked_fill(far, -torch.inf).softmax(2)[..., None] * cells).sum(2)


def cell_centres(rows: int, columns: int, device: torch.device) -> Tensor:
    """(rows * columns, 2): x and y of each cell of a map, in window coordinates."""
    down, across = ((torch.arange(count, device=device) + 0.5) / count for count in (rows, columns))
    return torch.cartesian_prod(down, across).flip(1)


class _Backbone(nn.Module):
    summary: Tensor

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, _WIDTH, _PATCH, _PATCH).requires_grad_(False)
        self.patches.load_state_dict(
            {kind: weights[f"embeddings.patch_embeddings.projection.{kind}"] for kind in ("weight", "bias")}
        )
        self.box_mark = nn.Parameter(torch.zeros(_WIDTH))
        self.layers = nn.ModuleList(_dino_layer(weights, index) for index in range(12))

        positions = weights["embeddings.position_embeddings"].float()
        summary = weights["embeddings.cls_token"].float() + positions[:, :1]
        self.register_buffer("summary", summary, persistent=False)
        grid = positions[:, 1:].unflatten(1, (37, 37)).permute(0, 3, 1, 2)
        for width, height in (DETAILED, MEDIUM, GLANCE):
            resized = F.interpolate(grid, (height // _PATCH, width // _PATCH), mode="bicubic")
            self.register_buffer(f"positions_{height}", resized, persistent=False)

    def forward(self, values: Tensor) -> list[Tensor]:
        """The tokens after each of `_TAPS`; the first token sums up the crop."""
        patches = self.patches(values[:, :3].to(self.patches.weight.dtype))
        grid = self.get_buffer(f"positions_{values.shape[2]}") + patches
        tokens = torch.cat([self.summary.expand(len(grid), -1, -1), grid.flatten(2).transpose(1, 2)], 1)
        in_box = F.pad(F.avg_pool2d(values[:, 3:], _PATCH).flatten(1), (1, 0))
        taps = []
        for index, layer in enumerate(self.layers):
            if index == _FROZEN_LAYERS:
                tokens = tokens + _PACE * in_box[..., None] * self.box_mark
            tokens = layer(tokens)
            if index in _TAPS:
                taps.append(tokens)
        return taps


def _dino_layer(weights: Mapping[str, Tensor], index: int) -> Layer:
    at = f"encoder.layer.{index}"
    state = renamed(
        weights,
        {
            "attention_norm": f"{at}.norm1",
            "qkv": [f"{at}.attention.attention.{part}" for part in ("query", "key", "value")],
            "mix": f"{at}.attention.output.dense",
            "mlp_norm": f"{at}.norm2",
            "expand": f"{at}.mlp.fc1",
            "shrink": f"{at}.mlp.fc2",
        },
    )
    gains = {name: weights[f"{at}.layer_scale{n}.lambda1"].float() for n, name in ((1, "mix"), (2, "shrink"))}
    for name, gain in gains.items():  # DINOv2 scales each branch's output; the weights can hold that
        state[f"{name}.weight"] *= gain[:, None]
        state[f"{name}.bias"] *= gain
    with torch.device("meta"):
        layer = Layer(_WIDTH, F.gelu, eps=1e-6)
    layer.load_state_dict(state, assign=True)
    if index < _FROZEN_LAYERS:
        return layer.requires_grad_(False)
    for name in ("qkv", "mix", "expand", "shrink"):
        setattr(layer, name, _LowRankLinear(getattr(layer, name), _PACE * gains.get(name, torch.ones(1))))
    return layer


class _LowRankLinear(nn.Linear):
    """A frozen linear layer with a learned low-rank update (LoRA; Hu et al., 2022)."""

    gain: Tensor

    def __init__(self, base: nn.Linear, gain: Tensor) -> None:
        """`gain` scales the update: one value, or one an output."""
        super().__init__(base.in_features, base.out_features, device="meta")
        base.requires_grad_(False)
        self.weight, self.bias = base.weight, base.bias
        self.down = nn.Parameter(torch.randn(_RANK, base.in_features) / (3 * base.in_features) ** 0.5)
        self.up = nn.Parameter(torch.zeros(base.out_features, _RANK))
        self.register_buffer("gain", gain[:, None], persistent=False)

    def forward(self, tokens: Tensor) -> Tensor:
        rows = tokens.flatten(0, -2)
        output = F.linear(rows, self.weight, self.bias)
        # In place, and never through the merged matrix, whose gradient would cost as much as the layer.
        output.addmm_(F.linear(rows, self.down), (self.gain * self.up).T.to(output.dtype))
        return output.view(*tokens.shape[:-1], -1)

    def merged(self) -> nn.Linear:
        linear = nn.Linear(self.in_features, self.out_features, device="meta")
        weight = self.weight + (self.gain * self.up) @ self.down
        linear.load_state_dict({"weight": weight, "bias": self.bias}, assign=True)
        return linear


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = _block(nn.Conv2d(width, width, 3, padding=1, bias=False))

    def forward(self, features: Tensor) -> Tensor:
        update: Tensor = self.branch(features)
        return features + update


def _block(convolution: nn.Conv2d | nn.ConvTranspose2d) -> nn.Sequential:
    return nn.Sequential(convolution, nn.BatchNorm2d(convolution.out_channels), nn.ReLU(inplace=True))
