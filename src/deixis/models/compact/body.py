"""Pose and parts for the person in a box."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from deixis.anatomy import MIRRORED_JOINTS, PART
from deixis.geometry import Box, Floats, cell_shares
from deixis.models.compact.body_network import (
    COVERS,
    BodyMaps,
    BodyNetwork,
    locate_joints,
    part_probabilities,
)
from deixis.models.compact.crops import DETAILED, GLANCE, Size, Window, body_input
from deixis.models.compact.edges import snap_to_edges
from deixis.results import Parts, Pose
from deixis.runtime.weights import Weights, load_learned

_BATCH = 8  # crops at a time, so that a crowd needs no more memory than a group
_OVERHANG = 1.15  # a detected box can clip a hand or a foot; what lies further out is a neighbour's
_GARMENTS = [PART[name] for name in COVERS if name not in ("hair", "shoe", "skin")]


@dataclass(frozen=True, eq=False)
class Reading:
    """What the body network made of one person."""

    picture: Image.Image
    box: Box
    pose: Pose
    chances: Tensor
    """(20, rows, columns) over `Window.around(box)`, as `part_probabilities` gives them."""

    @property
    def points(self) -> Floats:
        """(rows, columns, 2): where each cell of `chances` lies in the picture."""
        return Window.around(self.box).to_picture(cell_shares(*self.chances.shape[1:]))

    @property
    def colours(self) -> NDArray[np.uint8]:
        """(rows, columns, 3): the picture at each cell of `chances`."""
        _, rows, columns = self.chances.shape
        return Window.around(self.box).cut(self.picture, (columns, rows))

    def chance_of(self, *parts: str) -> Floats:
        """(rows, columns): that a cell is this person's, and is one of these parts."""
        chances = self.chances.numpy()
        return np.asarray((1 - chances[0]) * chances[[PART[part] for part in parts]].sum(0))

    def parts(self) -> Parts:
        """The part map at the picture's own resolution."""
        window = Window.around(self.box)
        area = self.box.grown(_OVERHANG).clipped(*self.picture.size).pixels()
        labels = snap_to_edges(_without_stray_garments(self.chances), window, self.picture, area)
        return Parts(labels, area[:2], self.picture.size)


class Body:
    def __init__(
        self, weights: Weights, device: torch.device, dtype: torch.dtype, *, int8: bool = False
    ) -> None:
        self._device = device
        self._network = BodyNetwork()
        load_learned(self._network, weights)
        self._network.freeze(device, dtype, int8=int8)
        self._network.to(device)

    @torch.no_grad()
    def read(
        self, picture: Image.Image, boxes: Sequence[Box], size: Size = DETAILED, *, mirror: bool = True
    ) -> list[Reading]:
        """One reading a box. `mirror` averages each with its mirror image's, at twice the cost."""
        readings = []
        together = _BATCH // 2 if mirror else _BATCH
        for start in range(0, len(boxes), together):
            group = boxes[start : start + together]
            pixels = np.stack([body_input(picture, box, Window.around(box), size) for box in group])
            crops = torch.from_numpy(pixels).to(self._device).permute(0, 3, 1, 2)
            maps = self._both_ways(crops) if mirror else self._network(crops)
            places, confidences = locate_joints(maps.joints).cpu(), maps.confidence.sigmoid().cpu()
            chances = part_probabilities(maps.parts).cpu()
            readings += [
                Reading(picture, box, _pose(picture, box, places[index], confidences[index]), chances[index])
                for index, box in enumerate(group)
            ]
        return readings

    def glance(self, picture: Image.Image, boxes: Sequence[Box]) -> list[Reading]:
        """The cheapest readings, for telling many people apart."""
        return self.read(picture, boxes, GLANCE, mirror=False)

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
        )


def _without_stray_garments(chances: Tensor) -> Tensor:
    """Mark down a garment that the network is sure of nowhere, or it wins patches of the one that is worn."""
    chances, theirs = chances.clone(), chances[0] < 0.5
    for _ in range(2):
        garments = chances[_GARMENTS][:, theirs]
        sureness = garments.square().sum(1) / garments.sum(1).clamp(min=1e-6)
        chances[_GARMENTS] *= (2 * sureness).clamp(0.05, 1)[:, None, None]
        chances[1:] /= chances[1:].sum(0)
    return chances


def _pose(picture: Image.Image, box: Box, places: Tensor, confidence: Tensor) -> Pose:
    xy = Window.around(box).to_picture(places.numpy())
    inside = ((xy >= 0) & (xy <= picture.size)).all(1)
    return Pose(np.column_stack([xy, confidence.numpy() * inside]))
