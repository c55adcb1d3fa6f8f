"""How words meet the picture: in sub-query rounds as in ReSC, or in one step as in FAOA (Yang et al.)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from deixis.models.yourefit.modeling.layers import ConvLstm, normed_convolution

_POSITION_CHANNELS = 8
_SHARPNESS = 10  # of the softmax over words


class SubQueries(nn.Module):
    """Each round attends to words that no round has used yet, and lets them reshape the feature map."""

    def __init__(self, width: int, rounds: int) -> None:
        super().__init__()
        self.between = nn.ModuleList(
            normed_convolution(width, width, 3) if index else nn.Identity() for index in range(rounds)
        )
        self.rounds = nn.ModuleList(_Round(width) for _ in range(rounds))
        self.memory = ConvLstm(width, width, 1)

    def forward(self, features: Tensor, words: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
        """The fused map, and the (batch, rounds, tokens) attention.

        `words` is (batch, tokens, width), and `real` marks those that are neither markers nor padding.
        """
        freshness = torch.ones_like(real, dtype=torch.float32)
        outputs, attentions = [], []
        for between, fuse in zip(self.between, self.rounds, strict=True):
            features, attention = fuse(between(features), words, real, freshness)
            freshness = torch.minimum(freshness, 1 - attention)
            outputs.append(features)
            attentions.append(attention)
        return self.memory(torch.stack(outputs, 1))[:, -1], torch.stack(attentions, 1)


class OneStep(nn.Module):
    """Puts the sentence's mean vector beside every cell; with `language` off, only the cell's position."""

    def __init__(self, width: int, *, language: bool) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            normed_convolution(width * (1 + language) + _POSITION_CHANNELS, width, 1),
            normed_convolution(width, width, 3),
            normed_convolution(width, width, 3),
        )

    def forward(self, features: Tensor, words: Tensor | None, real: Tensor | None) -> tuple[Tensor, None]:
        inputs = [features, positions(features)]
        if words is not None and real is not None:
            sentence = F.normalize((words * real[..., None]).sum(1))
            inputs.append(sentence[..., None, None].expand_as(features))
        return self.layers(torch.cat(inputs, 1)), None


def positions(features: Tensor) -> Tensor:
    """(batch, 8, rows, columns): each cell's two edges and centre on each axis, in -1..1, and its size."""
    batch, _, rows, columns = features.shape
    x = torch.arange(columns, device=features.device).expand(rows, -1)
    y = torch.arange(rows, device=features.device)[:, None].expand(-1, columns)
    channels = [
        2 * (at + part) / count - 1 for part in (0, 1, 0.5) for at, count in ((x, columns), (y, rows))
    ]
    channels += [torch.full_like(channels[0], 1 / count) for count in (columns, rows)]
    return torch.stack(channels).to(features.dtype).expand(batch, -1, -1, -1)


def attention_penalty(attention: Tensor, real: Tensor) -> Tensor:
    """Diversity plus coverage: rounds should not share words, and no word should go unused."""
    overlaps = (attention @ attention.transpose(1, 2)).square()
    diversity = overlaps.sum((1, 2)) - overlaps.diagonal(dim1=1, dim2=2).sum(1)
    coverage = ((1 - attention.sum(1).clamp(max=1)) * real).sum(1)
    return (diversity + coverage).mean()


class _Round(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.relevance = nn.Sequential(nn.Linear(width, width // 2), nn.Tanh(), nn.Linear(width // 2, 1))
        self.modulation = nn.Sequential(nn.Linear(width, 2 * width), nn.Tanh())
        self.mix = nn.Conv2d(width + _POSITION_CHANNELS, width, 1)
        for layer in self.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                nn.init.kaiming_uniform_(layer.weight)

    def forward(
        self, features: Tensor, words: Tensor, real: Tensor, freshness: Tensor
    ) -> tuple[Tensor, Tensor]:
        evidence = words * features.mean((2, 3))[:, None] * freshness[..., None]
        logits = _SHARPNESS * self.relevance(evidence)[..., 0].float()
        attention = logits.masked_fill(~real, -1e9).softmax(1) * real  # all 0 where there are no words
        scale, shift = self.modulation((attention[..., None] * words).sum(1))[..., None, None].chunk(2, 1)
        mixed = F.instance_norm(self.mix(torch.cat([features, positions(features)], 1)))
        return features + F.relu(scale * mixed + shift), attention
