"""A batch of patches cut into crops on the training device, at any angle and often cut off by an edge."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from deixis.anatomy import MIRRORED_JOINTS
from deixis.backends.dino_body.decoding import cell_centres
from deixis.backends.dino_body.inputs import ASPECT, LARGE, MARGIN
from deixis.runtime.imagenet import PADDING
from deixis.training.loop import Batch

_ANY_ANGLE, _TILTED, _TILT = 0.19, 0.45, 0.35  # two shares of the crops, and the second's radians
_CUT_OFF, _WEARERS_CUT_OFF = 0.2, 0.45  # clothing photos show only whole people, so they need it more
_CUT_EDGES = (0.09, 0.1, 0.09, 0.72)  # left, top, right and bottom
_DEEPEST_CUTS = (0.5, 0.5, 0.5, 0.8)  # of the box
_LEAST_LEFT = 24  # pixels of a box that a cut must spare


class Crops(NamedTuple):
    """Maps are (batch, height, width) at the `LARGE` size."""

    colours: Tensor
    """(batch, 3, height, width), from 0 to 255."""
    mark: Tensor
    """Inside the box that the network is given."""
    in_view: Tensor
    """Inside the picture."""
    own: Tensor
    covers: Tensor
    region: Tensor
    joints: Tensor
    """(batch, 17, 3): x and y from 0 to 1 across the crop, and COCO's state."""
    annotated: Tensor
    extent: Tensor
    """(batch,), in crop heights."""


def cut_crops(batch: Batch) -> Crops:
    """Each person is turned first and boxed afterwards, since a detector's box is always upright."""
    silhouette, count, device = batch["silhouette"], len(batch["view"]), batch["view"].device
    mirrored = torch.rand(count, device=device) < 0.5
    turn = _turns(mirrored)
    is_wearer = batch["labels"][:, 1].flatten(1).any(1)
    box, frame = _cut_off(silhouette @ turn, torch.where(is_wearer, _WEARERS_CUT_OFF, _CUT_OFF))
    box = _jittered(box)

    sides = (box[:, 1] - box[:, 0]).clamp(min=4)
    height = MARGIN * torch.maximum(sides[:, 1:], sides[:, :1] / ASPECT)
    centre = box.mean(1) + 0.025 * height * torch.randn_like(sides)
    span = height * torch.empty_like(height).uniform_(-0.21, 0.21).exp() * sides.new_tensor((ASPECT, 1))
    turned = centre[:, None] + (cell_centres(*LARGE[::-1], device) - 0.5) * span[:, None]
    source = turned @ turn.inverse()

    shape = count, *LARGE[::-1]
    grid = (2 * source / batch["pixels"].shape[3] - 1).view(*shape, 2)
    in_view = (_within(turned, frame) & _within(source, batch["view"].view(-1, 2, 2))).view(shape)
    in_view &= (grid.abs() <= 1).all(3)
    colours = F.grid_sample(batch["pixels"].float(), grid, padding_mode="border", align_corners=False)
    labels = F.grid_sample(batch["labels"].float(), grid, "nearest", align_corners=False).long()
    own, covers, region = (labels * in_view[:, None]).unbind(1)

    places = batch["keypoints"][..., :2] @ turn
    xy = (places - centre[:, None]) / span[:, None] + 0.5
    shown = _within(places, frame) & ((xy - 0.5).abs() <= 0.5).all(2)
    joints = torch.cat([xy, batch["keypoints"][..., 2:] * shown[..., None]], 2)
    return Crops(
        torch.where(in_view[:, None], colours, colours.new_tensor(PADDING)[:, None, None]),
        _within(turned, box).view(shape),
        in_view,
        own,
        covers,
        region,
        torch.where(mirrored[:, None, None], joints[:, MIRRORED_JOINTS], joints),
        torch.where(mirrored[:, None], batch["annotated"][:, MIRRORED_JOINTS], batch["annotated"]),
        batch["extent"] / span[:, 1],
    )


def _turns(mirrored: Tensor) -> Tensor:
    """(batch, 2, 2) matrices for row vectors: a rotation, then a slight stretch across, maybe mirrored."""
    tilted, anyhow, square, angle, stretch = torch.rand(5, len(mirrored), device=mirrored.device)
    angle = torch.where(
        square < 0.5, (1 + (3 * angle).floor()) / 4, angle
    )  # as when a photo lies on its side
    angle = 2 * math.pi * angle * (anyhow < _ANY_ANGLE) + _TILT * torch.randn_like(angle) * (tilted < _TILTED)
    across = torch.where(mirrored, -1, 1) * (0.24 * (stretch - 0.5)).exp()
    return torch.stack([angle.cos() * across, angle.sin(), -angle.sin() * across, angle.cos()], 1).view(
        -1, 2, 2
    )


def _cut_off(points: Tensor, probability: Tensor) -> tuple[Tensor, Tensor]:
    """Move one edge of some pictures in through the person, so that joints beyond it are seen to be missing.

    From (batch, points, 2) silhouettes to the box of what is left, and the new frame: (batch, 2, 2) corners.
    """
    whole = torch.stack([points.amin(1), points.amax(1)], 1)
    sides = (whole[:, 1] - whole[:, 0]).repeat(1, 2)
    edge = F.one_hot(torch.multinomial(points.new_tensor(_CUT_EDGES), len(points), replacement=True), 4)
    depth = points.new_tensor(_DEEPEST_CUTS) * torch.empty_like(sides).uniform_(0.15, 1) * sides
    is_cut = (
        (edge > 0) & (torch.rand_like(probability) < probability)[:, None] & (sides - depth > _LEAST_LEFT)
    )
    inward = points.new_tensor((1, 1, -1, -1))
    frame = (whole.flatten(1) + inward * torch.where(is_cut, depth, -torch.inf)).view(-1, 2, 2)
    kept = _within(points, frame)[..., None]
    rest = torch.stack([points.where(kept, torch.inf).amin(1), points.where(kept, -torch.inf).amax(1)], 1)
    return torch.where(is_cut.view(-1, 2, 2), frame, rest), frame


def _jittered(box: Tensor) -> Tensor:
    """As a detector would give it: mostly close, and sometimes well off."""
    error = torch.where(torch.rand_like(box[:, :1, :1]) < 0.15, 0.07, 0.02)
    return box + error * torch.randn_like(box) * (box[:, 1:] - box[:, :1])


def _within(points: Tensor, corners: Tensor) -> Tensor:
    return ((points >= corners[:, :1]) & (points <= corners[:, 1:])).all(2)
