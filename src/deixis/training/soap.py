"""SOAP (Vyas et al., 2024): Adam, run along the principal axes of each matrix's gradients.

A pretrained network's features vary far more in a few directions than in the rest. Adam's rate must suit
those few, so it barely moves in the others; here each direction gets a rate of its own.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_BLOCK = 384  # a longer side is cut into pieces, since the axes of n values take n * n to store
_MOMENTUM, _MEMORY, _AXES_MEMORY = 0.9, 0.98, 0.99
_NEW_AXES_EVERY = 10  # steps


class Soap(torch.optim.Optimizer):
    """For weights with two or more axes; all but the first are taken as one."""

    def __init__(self, weights: Iterable[Tensor], rate: float, weight_decay: float) -> None:
        super().__init__(weights, {"lr": rate, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    state = self.state[weight]
                    direction = _direction(_as_blocks(weight.grad), state)
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.sub_(_from_blocks(direction, weight.shape), alpha=group["lr"])
                    # As a checkpoint stores them. Another layout rounds otherwise, and a resumed run drifts.
                    state.update({name: value.contiguous() for name, value in state.items()})


def _direction(gradient: Tensor, state: dict[str, Tensor]) -> Tensor:
    """Update the running means in `state`, and return the step to take at a rate of 1."""
    spreads = {"left": gradient @ gradient.mT, "right": gradient.mT @ gradient}
    if not state:
        state.update(
            step=torch.tensor(0.0), mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient)
        )
        for side, spread in spreads.items():
            state[side], state[f"{side}_axes"] = spread, torch.linalg.eigh(spread).eigenvectors.flip(-1)
        return torch.zeros_like(gradient)  # along its own axes, a gradient says nothing of their noise

    step, left, right = int(state["step"].add_(1)), state["left_axes"], state["right_axes"]
    mean = left.mT @ state["mean"].lerp_(gradient, 1 - _MOMENTUM) @ right / (1 - _MOMENTUM**step)
    square = state["square"].lerp_((left.mT @ gradient @ right).square(), 1 - _MEMORY) / (1 - _MEMORY**step)
    direction = left @ (mean / (square.sqrt() + 1e-8)) @ right.mT

    for (side, spread), axis in zip(spreads.items(), (-2, -1), strict=True):
        state[side].lerp_(spread, max(1 - _AXES_MEMORY, 1 / (step + 1)))
        if step % _NEW_AXES_EVERY == 0:
            # One round of power iteration, widest axis first. Each axis takes its mean square along.
            axes = state[f"{side}_axes"]
            pulled = state[side] @ axes
            order = (axes * pulled).sum(-2).argsort(descending=True, stable=True)[..., None, :]
            state[f"{side}_axes"] = torch.linalg.qr(pulled.take_along_dim(order, -1)).Q
            state["square"] = state["square"].take_along_dim(order if axis == -1 else order.mT, axis)
    return direction


def _pieces(length: int) -> int:
    """The fewest equal pieces of at most `_BLOCK`."""
    return next(count for count in range(1, length + 1) if length % count == 0 and length <= count * _BLOCK)


def _as_blocks(values: Tensor) -> Tensor:
    """(blocks down, blocks across, rows, columns)"""
    matrix = values.flatten(1)
    down, across = map(_pieces, matrix.shape)
    return matrix.reshape(down, len(matrix) // down, across, -1).transpose(1, 2)


def _from_blocks(blocks: Tensor, shape: torch.Size) -> Tensor:
    return blocks.transpose(1, 2).reshape(shape)
