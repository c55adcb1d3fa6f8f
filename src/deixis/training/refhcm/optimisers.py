"""The optimisers that both of RefHCM's networks are trained with."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer


def paper_optimisers(network: nn.Module, rate: float, weight_decay: float) -> list[Optimizer]:
    return [torch.optim.AdamW(_learned(network.parameters()), rate, weight_decay=weight_decay, fused=True)]


def hurried_optimisers(network: nn.Module, rate: float) -> list[Optimizer]:
    """Muon for linear layers and convolutions, which suits a short run from nothing; Adam for the rest."""
    matrices = _learned(
        layer.weight for layer in network.modules() if isinstance(layer, nn.Linear | nn.Conv2d)
    )
    taken = set(map(id, matrices))
    rest = [value for value in _learned(network.parameters()) if id(value) not in taken]
    return [torch.optim.AdamW(rest, rate, (0.9, 0.98), weight_decay=0, fused=True), _Muon(matrices, rate)]


class _Muon(torch.optim.Muon):
    """Torch's takes only matrices, so it is given a flat view of each kernel."""

    def __init__(self, weights: list[Tensor], rate: float) -> None:
        self._views = [(weight, weight.detach().view(len(weight), -1)) for weight in weights]
        super().__init__([view for _, view in self._views], rate, adjust_lr_fn="match_rms_adamw")

    def step(self, closure: Any = None) -> Any:
        for weight, view in self._views:
            view.grad, weight.grad = None if weight.grad is None else weight.grad.flatten(1), None
        return super().step(closure)  # type: ignore[no-untyped-call]


def _learned(parameters: Iterable[Tensor]) -> list[Tensor]:
    return [value for value in parameters if value.requires_grad]
