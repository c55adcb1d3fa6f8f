"""The body network behind the `BodyModel` protocol."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor, nn

from deixis.anatomy import MIRRORED_JOINTS
from deixis.backends.dino_body.decoding import locate_joints, part_probabilities
from deixis.backends.dino_body.inputs import LARGE, MEDIUM, SIZES, SMALL, body_input, bounds_around
from deixis.backends.dino_body.network import BodyMaps, BodyNetwork
from deixis.geometry import Box, Floats
from deixis.perception import Body, PartMap, Quality
from deixis.perception.crops import Size, to_picture
from deixis.results import Pose
from deixis.runtime.batching import Batcher

_BATCH = 8  # crops at a time, so that a crowd needs no more memory than a group
_TINY = 126  # pixels down a crop; so few, enlarged further than MEDIUM, show the network nothing more


class _Estimate(NamedTuple):
    joints: Floats
    """(17, 3): x and y in crop coordinates, and confidence."""
    probabilities: Floats
    features: Floats | None


class DinoBody:
    def __init__(
        self, network: BodyNetwork, device: torch.device, dtype: torch.dtype, int8: bool = False
    ) -> None:
        network.freeze(device, dtype, int8=int8)
        self._network, self._device = network.to(device), device
        self.modules = nn.ModuleList([network])
        self._batchers = {
            (size, quality): Batcher(
                partial(self._look, quality),
                _BATCH // 2 if quality is Quality.DETAILED else _BATCH,  # each has its mirror image too
                device,
            )
            for size, quality in product(SIZES, Quality)
        }

    def estimate(self, picture: Image.Image, boxes: Sequence[Box], quality: Quality) -> list[Body]:
        alike: dict[Size, list[Box]] = defaultdict(list)
        for box in boxes:
            alike[_size_for(box, quality)].append(box)
        estimates: dict[Box, _Estimate] = {}
        for size, own in alike.items():
            crops = [body_input(picture, box, size) for box in own]
            estimates.update(zip(own, self._batchers[size, quality](crops), strict=True))
        return [_body(picture, box, estimates[box]) for box in boxes]

    @torch.no_grad()
    def _look(self, quality: Quality, pixels: Sequence[NDArray[np.uint8]]) -> list[_Estimate]:
        crops = torch.from_numpy(np.stack(pixels)).to(self._device).permute(0, 3, 1, 2)
        maps = self._both_ways(crops) if quality is Quality.DETAILED else self._network(crops)
        joints = torch.cat([locate_joints(maps.joints), maps.confidence.sigmoid()[..., None]], 2)
        probabilities = part_probabilities(maps.parts)
        features = maps.tokens.float().cpu().numpy() if quality is Quality.VIDEO else [None] * len(pixels)
        return list(map(_Estimate, joints.cpu().numpy(), probabilities.cpu().numpy(), features))

    def _both_ways(self, crops: Tensor) -> BodyMaps:
        maps: BodyMaps = self._network(torch.cat([crops, crops.flip(3)]))
        joints, mirrored_joints = maps.joints.flatten(2).softmax(2).view_as(maps.joints).chunk(2)
        confidence, mirrored_confidence = maps.confidence.chunk(2)
        parts, mirrored_parts = maps.parts.chunk(2)
        mirrored_parts = mirrored_parts.flip(3)
        mirrored_parts[:, -1] *= -1  # left becomes right
        return BodyMaps(
            (joints + mirrored_joints[:, MIRRORED_JOINTS].flip(3)).log(),
            (confidence + mirrored_confidence[:, MIRRORED_JOINTS]) / 2,
            (parts + mirrored_parts) / 2,
            maps.tokens.chunk(2)[0],
        )


def _size_for(box: Box, quality: Quality) -> Size:
    height = bounds_around(box).height
    if quality is Quality.DETAILED:
        return MEDIUM if height < _TINY else LARGE
    return MEDIUM if quality is Quality.VIDEO and height > SMALL[1] else SMALL


def _body(picture: Image.Image, box: Box, estimate: _Estimate) -> Body:
    bounds = bounds_around(box)
    xy = to_picture(estimate.joints[:, :2], bounds)
    inside = ((xy >= 0) & (xy <= picture.size)).all(1)
    pose = Pose(np.column_stack([xy, estimate.joints[:, 2] * inside]))
    return Body(box, pose, PartMap(bounds, estimate.probabilities), estimate.features)
