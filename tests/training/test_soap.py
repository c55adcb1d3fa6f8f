import pytest
import torch
from torch import nn

from deixis.training.checkpoints import restore_checkpoint, save_checkpoint
from deixis.training.soap import Soap


def fit(layer, optimiser, steps):
    """Least squares on inputs that vary a hundred times more in some directions than in others."""
    chance = torch.Generator().manual_seed(0)
    outputs, width = layer.weight.shape
    axes = torch.linalg.qr(torch.randn(width, width, generator=chance)).Q
    mixing = torch.logspace(0, -2, width)[:, None] * axes
    truth = torch.randn(outputs, width, generator=chance)
    for step in steps:
        inputs = torch.randn(64, width, generator=chance.manual_seed(step)) @ mixing
        optimiser.zero_grad()
        (layer(inputs) - inputs @ truth.T).square().mean().backward()
        optimiser.step()
    return (layer.weight - truth).norm() / truth.norm()


def zeros(inputs, outputs):
    layer = nn.Linear(inputs, outputs, bias=False)
    nn.init.zeros_(layer.weight)
    return layer


def test_it_learns_the_faint_directions_that_adam_misses():
    ours, theirs = zeros(24, 8), zeros(24, 8)
    left = fit(ours, Soap(ours.parameters(), 0.03, 0), range(200))
    assert left < fit(theirs, torch.optim.Adam(theirs.parameters(), 0.03), range(200)) / 1.5


@pytest.mark.parametrize("shape", [(6, 4), (400, 3), (3, 400)])  # the last two are cut into blocks
def test_a_resumed_run_equals_one_that_never_stopped(tmp_path, shape):
    whole, first, second = (zeros(*shape) for _ in range(3))
    assert fit(whole, Soap(whole.parameters(), 0.03, 0.1), range(24)) < 1
    fit(first, optimiser := Soap(first.parameters(), 0.03, 0.1), range(13))
    save_checkpoint(tmp_path, first, [optimiser], 13)
    optimiser = Soap(second.parameters(), 0.03, 0.1)
    fit(second, optimiser, range(restore_checkpoint(tmp_path, second, [optimiser]), 24))
    assert torch.equal(second.weight, whole.weight)
