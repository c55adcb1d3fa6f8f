"""SAM 2.1 (Ravi et al., 2024) behind the `Outliner` protocol. It is loaded when first needed."""

import threading
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from deixis.geometry import Box
from deixis.perception.outlines import Outline, Outlining, Prompt
from deixis.runtime import imagenet
from deixis.runtime.hardware import computing_in
from deixis.runtime.hub import Repository
from deixis.runtime.loading import lazy
from deixis.runtime.packing import Int8Linear
from deixis.runtime.pretrained import from_pretrained

SAM = Repository(
    "facebook/sam2.1-hiera-tiny",
    "de431c4043854a71d8101e17995dfe596bf101a5",
    ("config.json", "model.safetensors"),
)

_SIDE = 1024  # its own, in which prompts are given
_SMALL_SIDE = 512  # for a window with no more pixels to show; it takes a fifth of the time
_PIECE = 200_000  # values


class Sam:
    def __init__(self, device: torch.device, dtype: torch.dtype, int8: bool = False) -> None:
        self._device, self._dtype, self._int8 = device, dtype, int8
        self.modules = nn.ModuleList()
        self._turn = threading.Lock()  # the network keeps the side in itself

    @torch.no_grad()
    def prepare(self, picture: Image.Image, window: Box) -> Outlining:
        side = _SIDE if max(window.width, window.height) > 1.5 * _SMALL_SIDE else _SMALL_SIDE
        square = picture.resize((side, side), Image.Resampling.BILINEAR, window, reducing_gap=2)
        pixels = (torch.from_numpy(np.array(square)) / 255 - torch.tensor(imagenet.MEAN)) / torch.tensor(
            imagenet.STD
        )
        with self._turn, computing_in(self._dtype, self._device):
            embeddings = self._at(side).get_image_embeddings(pixels.permute(2, 0, 1)[None].to(self._device))
        return partial(self._outlines, [each.float() for each in embeddings], window, side)

    @torch.no_grad()
    def _outlines(self, embeddings: list[Tensor], window: Box, side: int, prompt: Prompt) -> list[Outline]:
        def placed(points: object) -> Tensor:
            shares = (np.reshape(np.array(points), (-1, 2)) - window[:2]) / (window.width, window.height)
            return torch.from_numpy(shares * _SIDE).float()

        inputs = {}
        if prompt.box:
            inputs["input_boxes"] = placed(prompt.box).view(1, 1, 4)
        if prompt.points:
            inputs["input_points"] = placed(prompt.points)[None, None]
        if prompt.rough is not None:
            inputs["input_masks"] = F.interpolate(
                torch.tensor(prompt.rough)[None, None].float(), side // 4, mode="area"
            )
        with self._turn:
            output = self._at(side)(
                image_embeddings=embeddings,
                multimask_output=prompt.box is None and len(prompt.points) == 1,
                **{name: value.to(self._device) for name, value in inputs.items()},
            )
        masks, qualities = output.pred_masks[0, 0].cpu().numpy(), output.iou_scores[0, 0].tolist()
        return [Outline(window, *each) for each in zip(masks, qualities, strict=True)]

    def _at(self, side: int) -> Any:
        network = self._network
        network.backbone_feature_sizes = [(side // stride,) * 2 for stride in (4, 8, 16)]
        network.prompt_encoder.image_embedding_size = (side // 16,) * 2
        network.prompt_encoder.mask_input_size = (side // 4,) * 2
        return network

    @lazy
    def _network(self) -> Any:
        network = from_pretrained("Sam2Model", SAM).to(self._device)
        for block in network.vision_encoder.backbone.blocks if self._device.type == "cpu" else ():
            if self._int8:
                block.mlp.proj_in, block.mlp.proj_out = map(
                    Int8Linear, (block.mlp.proj_in, block.mlp.proj_out)
                )
                block.attn.qkv = Int8Linear(block.attn.qkv)
            block.mlp = _InPieces(block.mlp, 3)
            block.attn = _InPieces(block.attn, 1)
        self.modules.append(network)
        return network


class _InPieces(nn.Module):
    """A layer that gets a few items at a time: tensors of 100 MB cost more to map than to fill."""

    def __init__(self, layer: nn.Module, axes: int) -> None:
        """The items lie along the first `axes` axes."""
        super().__init__()
        self.layer, self._axes = layer, axes

    def forward(self, hidden_states: Tensor, **_: object) -> Tensor:
        items = hidden_states.flatten(0, self._axes - 1)
        pieces = items.split(max(1, _PIECE // items[0].numel()))
        outputs = torch.cat([self.layer(piece) for piece in pieces])
        return torch.unflatten(outputs, 0, hidden_states.shape[: self._axes])
