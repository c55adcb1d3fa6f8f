"""One step of the body network's training, and the two slower copies of it that the steps keep up."""

import copy
from collections import defaultdict

import torch
import torch.nn.functional as F
from torch import Tensor

from deixis.backends.dino_body.backbone import DEPTH
from deixis.backends.dino_body.inputs import LARGE, SIZES
from deixis.backends.dino_body.network import BodyMaps, BodyNetwork
from deixis.perception.crops import Size
from deixis.training.compact.body.augmentation import add_neighbours, cut_out, degrade
from deixis.training.compact.body.crops import cut_crops
from deixis.training.compact.body.guesses import targets_for
from deixis.training.compact.body.losses import joint_losses, part_losses
from deixis.training.loop import Batch, Objective

_SIZE_SHARES = (0.3, 0.25, 0.45)
_HEAD_LR, _TOP_LR, _LAYER_DECAY, _WEIGHT_DECAY = 1e-3, 2e-4, 0.85, 0.1
_AVERAGE_DECAY = 0.998
_RENEWALS = (0.1, 0.25, 0.45, 0.7)  # of the steps; seldom, so that guesses cannot feed on themselves


class BodyObjective(Objective):
    """`average` is the running mean of the weights, and the result. `teacher` is a copy of it that guesses.

    Neither gets a gradient, but nor is either marked as frozen, since a checkpoint must hold them.
    """

    def __init__(self, network: BodyNetwork, steps: int, lr_scale: float) -> None:
        super().__init__()
        self.network, self.average, self.teacher = network, copy.deepcopy(network), copy.deepcopy(network)
        self.teacher.kind_bias.zero_()  # in a guess, the bias would be learned, and then added again
        self._renewals = {round(share * steps) for share in _RENEWALS}
        self._lr_scale = lr_scale

    def optimisers(self) -> list[torch.optim.Optimizer]:
        groups = defaultdict(list)
        for name, value in self.network.named_parameters():
            groups[self._lr_scale * _learning_rate(name), _WEIGHT_DECAY * (value.ndim > 1)].append(value)
        settings = [
            {"params": values, "lr": lr, "weight_decay": decay} for (lr, decay), values in groups.items()
        ]
        return [torch.optim.AdamW(settings, betas=(0.9, 0.98), fused=True)]

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        full_precision = torch.autocast(batch["view"].device.type, enabled=False)
        with torch.no_grad():
            with full_precision:
                crops = cut_crops(batch)
                crowded, hidden = add_neighbours(crops, batch["outlined"])
                spoilt = cut_out(degrade(crowded))
            guesses: BodyMaps = self.teacher.eval()(_input(crops.colours, crops.mark, LARGE))
        size = SIZES[int(torch.multinomial(torch.tensor(_SIZE_SHARES), 1))]
        maps: BodyMaps = self.network(_input(spoilt, crops.mark, size))
        with full_precision:
            targets = targets_for(crops, hidden, batch["wearing"], guesses, maps.parts.shape[2:])
            return joint_losses(maps, targets) | part_losses(maps, targets)

    @torch.no_grad()
    def after_step(self) -> None:
        share = max(1 - _AVERAGE_DECAY, 9 / (self.step + 8))  # a short run must not be held at its start
        for mean, value in zip(
            self.average.state_dict().values(), self.network.state_dict().values(), strict=True
        ):
            if mean.is_floating_point():
                mean.lerp_(value, share)
        if self.step in self._renewals:
            self.teacher.load_state_dict(self.average.state_dict() | {"kind_bias": self.teacher.kind_bias})


def _input(colours: Tensor, mark: Tensor, size: Size) -> Tensor:
    crops = F.interpolate(
        torch.cat([colours, 255 * mark[:, None]], 1), size[::-1], mode="bilinear", antialias=True
    )
    return crops.contiguous(memory_format=torch.channels_last)


def _learning_rate(name: str) -> float:
    """Lower for each layer further from the heads, whose pretrained features are more general."""
    match name.split("."):
        case ["backbone", "layers", layer, *_]:
            return _TOP_LR * _LAYER_DECAY ** (DEPTH - 1 - int(layer))
        case ["backbone", "patches", _]:
            return _TOP_LR * _LAYER_DECAY**DEPTH
    return _HEAD_LR
