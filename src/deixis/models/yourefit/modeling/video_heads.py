"""The three ways to score canonical frames. Two of them first let frames inform each other.

The paper leaves widths and pooling to a supplement, so these are ours: half the network's width, added
back to each frame's features, and the mean and the maximum over the grid.
"""

import torch
from torch import Tensor, nn

from deixis.models.yourefit.modeling.architecture import VideoHead
from deixis.models.yourefit.modeling.layers import ConvLstm, normed_convolution


class TemporalHead(nn.Module):
    def __init__(self, kind: VideoHead, channels: int, hidden: int, window: int) -> None:
        super().__init__()
        self.across_time: nn.Module | None = None
        if kind == "convlstm":
            self.across_time = _Recurrent(channels, hidden)
        elif kind == "transformer":
            self.across_time = _Transformer(channels, hidden, window)
        if self.across_time is not None:
            # Zero at first, so that training starts from the still model's boxes.
            self.back = nn.Conv2d(hidden, channels, 1, bias=False)
            nn.init.zeros_(self.back.weight)
        scored = channels if self.across_time is None else hidden
        self.score = nn.Sequential(nn.Linear(2 * scored, hidden), nn.ReLU(), nn.Linear(hidden, 1))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """(clips, frames, channels, rows, columns) to the same, and (clips, frames) canonical logits."""
        scored = features
        if self.across_time is not None:
            scored = self.across_time(features)
            features = features + self.back(scored.flatten(0, 1)).unflatten(0, features.shape[:2])
        pooled = torch.cat([scored.mean((3, 4)), scored.amax((3, 4))], 2)
        return features, self.score(pooled)[..., 0].float()


class _Recurrent(nn.Module):
    """Two ConvLSTM layers. Without the embedding and norms, they barely learn which frames are canonical."""

    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__()
        self.embed = normed_convolution(channels, hidden, 1)
        self.layers = nn.ModuleList(ConvLstm(hidden, hidden, 3) for _ in range(2))
        self.norms = nn.ModuleList(nn.BatchNorm2d(hidden) for _ in self.layers)

    def forward(self, features: Tensor) -> Tensor:
        clips = features.shape[:2]
        states: Tensor = self.embed(features.flatten(0, 1))
        for layer, norm in zip(self.layers, self.norms, strict=True):
            states = norm(layer(states.unflatten(0, clips)).flatten(0, 1))
        return states.reshape(*clips, *states.shape[1:])


class _Transformer(nn.Module):
    """Three encoder layers with four heads. Each cell attends to itself in the other frames."""

    def __init__(self, channels: int, hidden: int, window: int) -> None:
        super().__init__()
        self.embed = nn.Linear(channels, hidden)
        self.times = nn.Parameter(0.1 * torch.randn(window, hidden))
        self.layers = nn.Sequential(
            *(nn.TransformerEncoderLayer(hidden, 4, 2 * hidden, 0.0, batch_first=True) for _ in range(3))
        )

    def forward(self, features: Tensor) -> Tensor:
        clips, frames, _, rows, columns = features.shape
        tokens = self.embed(features.permute(0, 3, 4, 1, 2).flatten(0, 2)) + self.times[:frames]
        mixed: Tensor = self.layers(tokens)
        return mixed.reshape(clips, rows, columns, frames, -1).permute(0, 3, 4, 1, 2)
