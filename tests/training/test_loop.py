import pytest
import torch
from torch import nn

from deixis import InputError, ModelError
from deixis.training.loop import Batches, Objective, Schedule, train
from deixis.training.runs import open_run

CPU = torch.device("cpu")


class Line(Objective):
    """With dropout and running statistics, which a careless resume would get wrong."""

    mixed_precision = False

    def __init__(self, fail_after=1000):
        super().__init__()
        torch.manual_seed(0)
        self.network = nn.Sequential(nn.Linear(2, 16), nn.BatchNorm1d(16), nn.Dropout(0.1), nn.Linear(16, 1))
        self.steps_left = fail_after

    def forward(self, batch):
        if self.steps_left == 0:
            raise KeyboardInterrupt
        self.steps_left -= 1
        return {"error": (self.network(batch["x"])[:, 0] - batch["x"].sum(1)).square().mean()}

    def optimiser(self):
        return torch.optim.AdamW(self.parameters(), 0.03)


class Points(Batches):
    def __init__(self, scale=1.0):
        self.scale = scale

    def draw(self, rng):
        return {"x": torch.from_numpy(rng.normal(size=(64, 2)) * self.scale).float()}


def trained(folder, objective=None, **changes):
    objective = objective or Line()
    train(objective, Points(), Schedule(**{"steps": 40, "checkpoint_seconds": 0} | changes), folder, CPU)
    return objective


def test_it_learns(tmp_path):
    assert trained(tmp_path).network(torch.tensor([[1.0, 0.5]])).item() == pytest.approx(1.5, abs=0.2)


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    for steps in (7, 20):
        with pytest.raises(KeyboardInterrupt):
            trained(tmp_path / "broken", Line(fail_after=steps))
    resumed = trained(tmp_path / "broken", Line(fail_after=13))  # it has only the 13 steps that remain
    torch.testing.assert_close(resumed.state_dict(), trained(tmp_path / "whole").state_dict(), atol=0, rtol=0)


def test_the_seed_matters_and_workers_do_not(tmp_path):
    plain, helped, other = (
        trained(tmp_path / str(index), **changes).network[0].weight
        for index, changes in enumerate([{}, {"workers": 1}, {"seed": 1}])
    )
    assert torch.equal(plain, helped)
    assert not torch.equal(plain, other)


def test_diverged_weights_are_never_saved(tmp_path):
    with pytest.raises(ModelError, match="diverged"):
        train(Line(), Points(float("nan")), Schedule(2), tmp_path, CPU)
    assert not list(tmp_path.glob("*.safetensors"))


def test_a_run_never_takes_over_another_folder(tmp_path):
    def enter(folder, **settings):
        with open_run(folder, settings, on_cpu=True):
            pass

    with (
        open_run(tmp_path / "run", {"seed": 0}, on_cpu=True),
        pytest.raises(InputError, match="another process"),
    ):
        enter(tmp_path / "run", seed=0)
    enter(tmp_path / "run", seed=0)
    with pytest.raises(InputError, match="seed 0, not 1"):
        enter(tmp_path / "run", seed=1)
    with pytest.raises(InputError, match="not a training run"):
        enter(tmp_path)
