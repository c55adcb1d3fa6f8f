"""A trained network, put to work on pictures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from deixis.geometry import Box, Floats, pairwise_iou
from deixis.models.yourefit.modeling.anchors import decode
from deixis.models.yourefit.modeling.inputs import View
from deixis.models.yourefit.modeling.network import Network
from deixis.models.yourefit.modeling.text import Phrasebook, TextEncoder
from deixis.results import Match

_SAME_IOU = 0.5


@dataclass(frozen=True, eq=False)
class FrameFeatures:
    """One frame after fusion."""

    view: View
    features: Tensor
    saliency: Floats | None
    """Over the picture alone, without the square's padding."""


@dataclass(frozen=True, eq=False)
class RankedBoxes:
    boxes: Floats
    """(n, 4) corners in the picture."""
    chances: Floats
    held: float | None
    """The chance that the frame is canonical, from a video head."""

    def best(self, chances: Floats | None = None) -> Match:
        """The likeliest box. Its score includes the neighbouring anchors that give nearly the same one."""
        chances = self.chances if chances is None else chances
        box = self.boxes[chances.argmax()]
        return Match(
            Box(*box.tolist()), min(1.0, float(chances[pairwise_iou(box, self.boxes)[0] >= _SAME_IOU].sum()))
        )


class Locator:
    def __init__(self, network: Network, device: torch.device) -> None:
        self.architecture = network.architecture
        self._network, self._device = network.to(device).eval(), device
        source = self.architecture.text_encoder
        self._text = (Phrasebook(source), TextEncoder(source)) if self.architecture.language else None

    @torch.no_grad()
    def glimpse(self, picture: Image.Image, poses: Floats, phrase: str | None) -> FrameFeatures:
        view = View(picture.size, self.architecture.side)
        pixels, affinity = (
            torch.from_numpy(values)[None].to(self._device)
            for values in (view.pixels(picture), view.affinity(poses))
        )
        words = None
        if self._text:
            phrasebook, encode = self._text
            words = encode(phrasebook.ids(phrase or "")[None].to(self._device))
        features, _, saliency = self._network.fuse(pixels, affinity, words)
        if saliency is None:
            return FrameFeatures(view, features[0], None)
        left, top, right, bottom = Box(*(edge / 2 for edge in view.bounds)).pixels()
        return FrameFeatures(view, features[0], saliency[0, 0, top:bottom, left:right].cpu().numpy())

    @torch.no_grad()
    def locate(self, glimpses: Sequence[FrameFeatures], *, as_clip: bool = False) -> list[RankedBoxes]:
        """For each frame. A clip is at most the architecture's `window` of consecutive frames."""
        features = torch.stack([glimpse.features for glimpse in glimpses])
        outputs, held = self._network.predict(features[None], as_clips=as_clip)
        boxes, chances = (values.cpu().numpy() for values in decode(outputs))
        located = []
        for index, glimpse in enumerate(glimpses):
            inside = glimpse.view.boxes_to_picture(boxes[index])
            has_area = (inside[:, 2:] > inside[:, :2]).all(1)  # those wholly in the padding have none
            weights = np.where(has_area, chances[index] + 1e-30, 0)
            located.append(
                RankedBoxes(inside, weights, None if held is None else held[index].sigmoid().item())
            )
        return located
