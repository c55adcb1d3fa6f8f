"""Boxes as offsets from anchors: nine candidates in every cell of the grid, of which one is the answer."""

import torch
import torch.nn.functional as F
from torch import Tensor

from deixis.models.yourefit.modeling.architecture import STRIDE

ANCHORS = ((373, 326), (156, 198), (116, 90), (59, 119), (62, 45), (30, 61), (33, 23), (16, 30), (10, 13))
"""YOLOv3's widths and heights for COCO, in a picture of 416 pixels."""

_BOX_WEIGHT = 5


def decode(outputs: Tensor) -> tuple[Tensor, Tensor]:
    """(batch, 9, 5, grid, grid) to (batch, candidates, 4) corners in input pixels, and their chances."""
    cells = torch.arange(outputs.shape[-1], device=outputs.device)
    corner = torch.stack(torch.meshgrid(cells, cells, indexing="xy"))
    centre = (corner + outputs[:, :, :2].sigmoid()) * STRIDE
    size = _anchors(outputs)[..., None, None] * outputs[:, :, 2:4].exp()
    boxes = torch.cat([centre - size / 2, centre + size / 2], 2)
    return boxes.permute(0, 1, 3, 4, 2).flatten(1, 3), outputs[:, :, 4].flatten(1).softmax(1)


def anchor_losses(outputs: Tensor, boxes: Tensor) -> dict[str, Tensor]:
    """The losses for (batch, 4) true corners. The one positive is the best-shaped anchor at the centre."""
    grid, anchors = outputs.shape[-1], _anchors(outputs)
    centre, size = (boxes[:, :2] + boxes[:, 2:]) / (2 * STRIDE), (boxes[:, 2:] - boxes[:, :2]).clamp(min=1)
    cell = centre.long().clamp(0, grid - 1)
    shared = torch.minimum(size[:, None], anchors).prod(2)
    anchor = (shared / (size.prod(1, keepdim=True) + anchors.prod(1) - shared)).argmax(1)
    column, row = cell.unbind(1)
    chosen = outputs[torch.arange(len(outputs)), anchor, :4, row, column]
    predicted = torch.cat([chosen[:, :2].sigmoid(), chosen[:, 2:]], 1)
    wanted = torch.cat([centre - cell, (size / anchors[anchor]).log()], 1)
    return {
        "confidence": F.cross_entropy(outputs[:, :, 4].flatten(1), (anchor * grid + row) * grid + column),
        "box": _BOX_WEIGHT * (predicted - wanted).square().mean(0).sum(),
    }


def _anchors(outputs: Tensor) -> Tensor:
    return outputs.new_tensor(ANCHORS) * (outputs.shape[-1] * STRIDE / 416)
