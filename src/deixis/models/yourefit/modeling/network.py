"""The whole network: picture, part-affinity fields, words and pointing saliency in; anchor boxes out."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from deixis.models.yourefit.modeling.anchors import ANCHORS
from deixis.models.yourefit.modeling.architecture import STRIDE, Architecture
from deixis.models.yourefit.modeling.darknet import Darknet
from deixis.models.yourefit.modeling.fusion import OneStep, SubQueries
from deixis.models.yourefit.modeling.inputs import AFFINITY_CHANNELS
from deixis.models.yourefit.modeling.layers import normed_convolution
from deixis.models.yourefit.modeling.saliency import SaliencyNetwork
from deixis.models.yourefit.modeling.text import Words
from deixis.models.yourefit.modeling.video_heads import TemporalHead
from deixis.runtime import imagenet

_SALIENCY_CHANNELS = 8


class Fused(NamedTuple):
    features: Tensor
    """(frames, channels, grid, grid)."""
    attention: Tensor | None
    """(frames, rounds, tokens)."""
    saliency: Tensor | None
    """(frames, 1, side / 2, side / 2), from 0 to 1."""


class Network(nn.Module):
    def __init__(self, architecture: Architecture, word_width: int) -> None:
        super().__init__()
        self.architecture, width = architecture, architecture.width
        self.pictures = Darknet(architecture.narrowing, architecture.blocks)
        self.visual = normed_convolution(width + AFFINITY_CHANNELS * architecture.affinity, width, 1)
        if architecture.language:
            self.words = nn.Sequential(
                nn.Linear(word_width, width), nn.ReLU(), nn.Dropout(0.1), nn.Linear(width, width), nn.ReLU()
            )
        self.fusion = (
            SubQueries(width, architecture.rounds)
            if architecture.rounds
            else OneStep(width, language=architecture.language)
        )
        if architecture.saliency:
            self.saliency = SaliencyNetwork(architecture.side // 2, architecture.narrowing)
            self.guidance = nn.Sequential(nn.Conv2d(1, 4, 4, 4), nn.Conv2d(4, _SALIENCY_CHANNELS, 2, 2))
        channels = width + _SALIENCY_CHANNELS * architecture.saliency
        self.boxes = nn.Sequential(
            normed_convolution(channels, width // 2, 1), nn.Conv2d(width // 2, 5 * len(ANCHORS), 1)
        )
        if architecture.video_head:
            self.video = TemporalHead(architecture.video_head, channels, width // 2, architecture.window)

    def fuse(self, pixels: Tensor, affinity: Tensor, words: Words | None) -> Fused:
        """Everything that is done to each frame alone. `pixels` and `affinity` are as `inputs` makes them."""
        values = normalised(pixels)
        features = self.pictures(values)
        if self.architecture.affinity:
            fields = F.max_pool2d(affinity.permute(0, 3, 1, 2) / 255, STRIDE // 2)
            features = torch.cat([features, fields.to(features.dtype)], 1)
        features = F.normalize(self.visual(features))
        if words is None:
            features, attention = self.fusion(features, None, None)
        else:
            features, attention = self.fusion(
                features, F.normalize(self.words(words.vectors), dim=2), words.real
            )
        if not self.architecture.saliency:
            return Fused(features, attention, None)
        with torch.no_grad():  # it has a training stage of its own
            saliency = self.saliency.maps(values)
        return Fused(torch.cat([features, self.guidance(saliency)], 1), attention, saliency)

    def predict(self, features: Tensor, *, as_clips: bool) -> tuple[Tensor, Tensor | None]:
        """From (clips, frames, ...) fused features: `anchors.decode`'s input, and any canonical logits.

        Both outputs run over all clips' frames in one dimension. Stills skip the video head.
        """
        canonical = None
        if self.architecture.video_head and as_clips:
            features, canonical = self.video(features)
            canonical = canonical.flatten()
        return self.boxes(features.flatten(0, 1)).float().unflatten(1, (len(ANCHORS), 5)), canonical


def normalised(pixels: Tensor) -> Tensor:
    """(batch, side, side, 3) uint8 to (batch, 3, side, side) with ImageNet's mean and spread."""
    mean, spread = torch.tensor((imagenet.MEAN, imagenet.STD), device=pixels.device) * 255
    return pixels.sub(mean).div(spread).permute(0, 3, 1, 2)
