"""A coarse part map enlarged so that its borders follow the picture's edges.

This is the guided filter (He, Sun and Tang, 2013) in its fast form: within each small neighbourhood, a
part's probability is fitted as a linear function of colour, and that function is read at full resolution.
"""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from deixis.geometry import Box
from deixis.perception import Body
from deixis.perception.crops import crop
from deixis.results import Parts

_OVERHANG = 1.15  # a detected box can clip a hand or a foot; what lies further out is a neighbour's
_RADIUS = 1 / 160  # of the coarse map's longer side, however fine its cells are
_SMOOTHING = 1e-3  # a colour variance (colours run from 0 to 1) below which there is no edge to follow
_MOST_PIXELS = 4_000_000  # a larger person is worked out at this size and enlarged
_STRIP_PIXELS = 200_000


class GuidedFilter:
    def __init__(self, device: torch.device) -> None:
        # Not every release of torch can sample a grid with border padding on Apple's GPU.
        self._device = torch.device("cpu") if device.type == "mps" else device

    def segment(self, picture: Image.Image, body: Body) -> Parts:
        area = body.box.grown(_OVERHANG).clipped(*picture.size).pixels()
        labels = snap_to_edges(
            torch.from_numpy(body.parts.probabilities).to(self._device),
            body.parts.bounds,
            picture,
            area,
        )
        return Parts(labels, area[:2], picture.size)


def snap_to_edges(
    probabilities: Tensor, bounds: Box, picture: Image.Image, area: tuple[int, int, int, int]
) -> NDArray[np.uint8]:
    """Labels for each pixel of `area`, from a `PartMap`'s probabilities and bounds."""
    device, coarse = probabilities.device, _labels(probabilities)
    present = torch.cat([coarse.new_zeros(1), coarse[coarse > 0]]).unique()
    full_size = area[2] - area[0], area[3] - area[1]
    if len(present) == 1:
        return np.zeros(full_size[::-1], np.uint8)

    shrink = max(1.0, (full_size[0] * full_size[1] / _MOST_PIXELS) ** 0.5)
    width, height = (max(1, round(side / shrink)) for side in full_size)
    pixels = picture.resize((width, height), Image.Resampling.BOX, area)
    # Where each column and row of the result lies in the coarse map, from -1 to 1.
    across = (area[0] + (torch.arange(width) + 0.5) * full_size[0] / width - bounds.x1) / bounds.width * 2 - 1
    down = (
        area[1] + (torch.arange(height) + 0.5) * full_size[1] / height - bounds.y1
    ) / bounds.height * 2 - 1
    across, down = across.to(device), down.to(device)

    fits = _fit_colours(probabilities[present], _guide(picture, bounds, *probabilities.shape[1:]).to(device))
    colours = torch.from_numpy(np.array(pixels)).to(device)
    strips = []
    # Only pixels near a border can change, and those are a small share of a large person.
    borders = _near_border(coarse)
    rows = max(1, _STRIP_PIXELS // width)
    for own_down, own_colours in zip(down.split(rows), colours.split(rows), strict=True):
        grid = torch.stack(torch.meshgrid(across, own_down, indexing="xy"), 2)
        near = _sample(borders, grid, "nearest")[0] > 0
        strip = _sample(coarse[None].float(), grid, "nearest")[0].byte()
        local = _sample(fits.flatten(0, 1), grid[near][None], "bilinear")[:, 0].unflatten(0, (-1, 4))
        values = (local[:, :3] * (own_colours[near].T / 255)).sum(1) + local[:, 3]
        strip[near] = present[_labels(values)].byte()
        strips.append(strip)
    labels = torch.cat(strips).cpu()
    return np.array(Image.fromarray(labels.numpy()).resize(full_size, Image.Resampling.NEAREST))


def _labels(probabilities: Tensor) -> Tensor:
    return torch.where(probabilities[0] < 0.5, probabilities[1:].max(0).indices + 1, 0)


def _near_border(labels: Tensor) -> Tensor:
    values = labels[None].float()
    return F.max_pool2d(values, 3, 1, 1) + F.max_pool2d(-values, 3, 1, 1)


def _sample(maps: Tensor, grid: Tensor, mode: str) -> Tensor:
    return F.grid_sample(maps[None], grid[None], mode, padding_mode="border", align_corners=False)[0]


def _guide(picture: Image.Image, bounds: Box, rows: int, columns: int) -> Tensor:
    """(3, rows, columns): the picture's mean colour in each cell of the coarse map."""
    pixels = crop(picture, bounds, (2 * columns, 2 * rows))
    return F.avg_pool2d(torch.from_numpy(pixels).permute(2, 0, 1) / 255, 2)


def _fit_colours(probabilities: Tensor, guide: Tensor) -> Tensor:
    """(parts, 4, rows, columns): the weights of red, green and blue, and a constant."""
    radius = max(1, round(_RADIUS * max(guide.shape[1:])))

    def local_mean(maps: Tensor) -> Tensor:
        flat = maps.flatten(0, -3)[None].contiguous(memory_format=torch.channels_last)
        return F.avg_pool2d(flat, 2 * radius + 1, 1, radius, count_include_pad=False).reshape(maps.shape)

    colour, probability = local_mean(guide), local_mean(probabilities)
    covariance = local_mean(guide[:, None] * guide) - colour[:, None] * colour
    link = local_mean(probabilities[:, None] * guide) - probability[:, None] * colour
    ridge = _SMOOTHING * torch.eye(3, device=guide.device)
    inverse = _inverse(covariance + ridge[..., None, None])
    weights = (link[:, None] * inverse).sum(2)
    return local_mean(torch.cat([weights, (probability - (weights * colour).sum(1))[:, None]], 1))


def _inverse(matrices: Tensor) -> Tensor:
    """Of (3, 3, ...) symmetric matrices. On CUDA, `linalg.inv` crashes if two threads call it first."""
    cofactors = torch.cross(matrices.roll(-1, 0), matrices.roll(-2, 0), dim=1)
    return cofactors / (matrices[0] * cofactors[0]).sum(0)
