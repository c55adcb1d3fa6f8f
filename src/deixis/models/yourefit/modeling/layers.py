"""Layers that the fusion, the box head and the video heads share."""

import torch
from torch import Tensor, nn


def normed_convolution(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class ConvLstm(nn.Module):
    """One layer of convolutional LSTM (Shi et al., 2015), from a zero state."""

    def __init__(self, inputs: int, hidden: int, kernel: int) -> None:
        super().__init__()
        self.from_input = nn.Conv2d(inputs, 4 * hidden, kernel, padding=kernel // 2)
        self.from_hidden = nn.Conv2d(hidden, 4 * hidden, kernel, padding=kernel // 2, bias=False)

    def forward(self, sequence: Tensor) -> Tensor:
        """(batch, steps, inputs, rows, columns) to the hidden state after each step."""
        driven = self.from_input(sequence.flatten(0, 1)).unflatten(0, sequence.shape[:2])
        states: list[Tensor] = []
        cell = driven.new_zeros(())
        for gates in driven.unbind(1):
            if states:
                gates = gates + self.from_hidden(states[-1])
            admit, keep, emit, update = gates.chunk(4, 1)
            cell = keep.sigmoid() * cell + admit.sigmoid() * update.tanh()
            states.append(emit.sigmoid() * cell.tanh())
        return torch.stack(states, 1)
