"""Changes to a batch of crops that make it harder, and leave its joints and parts where they are."""

import torch
import torch.nn.functional as F
from torch import Tensor

from deixis.training.compact.body.crops import Crops
from deixis.training.compact.body.people import NOT_THEIRS, THEIRS

_NEW_BACKGROUND = 0.35  # of the clothing photos, whose backgrounds are all alike
_NEIGHBOUR = 0.22  # of the crops, once behind and once in front
_MOST_HIDDEN = 0.45  # of a person


def add_neighbours(crops: Crops, outlined: Tensor) -> tuple[Tensor, Tensor]:
    """Paste others of the batch behind and in front of each person, since real neighbours are too rare.

    `outlined` says whose pixels are all known. Returns the colours, and a map of what is now hidden.
    """
    colours, count = crops.colours, len(outlined)
    outlined, person = outlined[:, None, None], crops.own != NOT_THEIRS
    background = outlined & ~person & crops.in_view
    swap, behind, in_front = torch.rand(3, count, 1, 1, device=colours.device)
    is_wearer = crops.covers.flatten(1).any(1)[:, None, None]
    elsewhere = colours.roll((1, colours.shape[3] // 2), (0, 3))
    colours = _pasted(colours, elsewhere, background & is_wearer & (swap < _NEW_BACKGROUND))

    cut_outs = torch.cat([crops.colours, ((crops.own == THEIRS) & outlined)[:, None]], 1)
    other, where = _moved_aside(cut_outs.roll(1, 0))
    colours = _pasted(colours, other, where & background & (behind < _NEIGHBOUR))
    other, where = _moved_aside(cut_outs.roll(-1, 0))
    spares_them = (where & person).sum((1, 2), keepdim=True) < _MOST_HIDDEN * person.sum((1, 2), keepdim=True)
    hidden = where & crops.in_view & spares_them & (in_front < _NEIGHBOUR)
    return _pasted(colours, other, hidden), hidden


def _moved_aside(cut_outs: Tensor) -> tuple[Tensor, Tensor]:
    """(batch, 4, height, width) colours and masks, each scaled and shifted to one side."""
    size, distance, side = torch.rand(3, len(cut_outs), device=cut_outs.device)
    scale, zero = (0.6 * size - 0.3).exp(), torch.zeros_like(size)
    across, down = (0.2 + 0.7 * distance) * (side - 0.5).sign(), 0.25 * torch.randn_like(size)
    move = torch.stack([scale, zero, across, zero, scale, down], 1).view(-1, 2, 3)
    moved = F.grid_sample(cut_outs, F.affine_grid(move, list(cut_outs.shape), False), align_corners=False)
    return moved[:, :3], moved[:, 3] > 0.5


def _pasted(colours: Tensor, other: Tensor, where: Tensor) -> Tensor:
    """With a soft edge, or the edge itself would give the paste away."""
    return torch.lerp(colours, other, F.avg_pool2d(where[:, None].float(), 3, 1, 1))


def degrade(colours: Tensor) -> Tensor:
    """Vary light, colour and sharpness. Values run from 0 to 255."""

    def uniform(low: float, high: float, channels: int = 1) -> Tensor:
        return torch.empty(len(colours), channels, 1, 1, device=colours.device).uniform_(low, high)

    small = F.interpolate(colours, scale_factor=float(torch.empty(()).uniform_(0.3, 0.6)), mode="area")
    changed = torch.where(
        uniform(0, 1) < 0.08, F.interpolate(small, colours.shape[2:], mode="bilinear"), colours
    )
    grey = changed.mean(1, keepdim=True)
    changed = torch.lerp(grey, changed, uniform(0.5, 1.6) * (uniform(0, 1) > 0.06))
    changed = torch.lerp(grey.mean((2, 3), keepdim=True), changed, uniform(0.7, 1.3))
    changed = (changed * uniform(0.65, 1.35) * uniform(0.9, 1.1, channels=3)).clamp(0, 255)
    return 255 * (changed / 255) ** uniform(-0.3, 0.3).exp()


def cut_out(colours: Tensor) -> Tensor:
    """Hide a patch of some of the crops behind a piece of another crop."""
    count, _, height, width = colours.shape
    x, y, across, down, draw = torch.rand(5, count, 1, 1, 1, device=colours.device)
    columns = torch.linspace(0, 1, width, device=colours.device)
    rows = torch.linspace(0, 1, height, device=colours.device)[:, None]
    hidden = ((columns - x).abs() < 0.06 + 0.14 * across) & ((rows - y).abs() < 0.05 + 0.12 * down)
    return torch.where(hidden & (draw < 0.2), colours.roll((2, height // 2, width // 2), (0, 2, 3)), colours)
