"""Changes to a batch of crops that leave its labels true. They run on the training device."""

import torch
import torch.nn.functional as F
from torch import Tensor


def swap_backgrounds(colours: Tensor, keep: Tensor, chosen: Tensor) -> Tensor:
    """Put the chosen people in front of another crop of the batch, whose own person becomes a neighbour.

    `colours` is (batch, 3, height, width); `keep` is a (batch, rows, columns) mask of what stays.
    """
    alpha = F.interpolate(keep[:, None].float(), colours.shape[2:], mode="bilinear")
    others = colours.roll((1, int(torch.randint(colours.shape[3], ()))), (0, 3))
    return torch.where(chosen[:, None, None, None], torch.lerp(others, colours, alpha), colours)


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
    x, y, across, down, chance = torch.rand(5, count, 1, 1, 1, device=colours.device)
    columns = torch.linspace(0, 1, width, device=colours.device)
    rows = torch.linspace(0, 1, height, device=colours.device)[:, None]
    hidden = ((columns - x).abs() < 0.06 + 0.14 * across) & ((rows - y).abs() < 0.05 + 0.12 * down)
    return torch.where(
        hidden & (chance < 0.2), colours.roll((2, height // 2, width // 2), (0, 2, 3)), colours
    )
