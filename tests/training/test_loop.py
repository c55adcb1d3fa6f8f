import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from torch import nn

from deixis import InputError, ModelError
from deixis.runtime.weights import read_weights
from deixis.training.checkpoints import CHECKPOINT
from deixis.training.loop import Batches, Objective, Schedule, train
from deixis.training.runs import open_run

pytestmark = pytest.mark.slow

CPU = torch.device("cpu")
LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"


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

    def optimisers(self):
        return [torch.optim.AdamW(self.parameters(), 0.03)]


class Points(Batches):
    def __init__(self, scale=1.0):
        self.scale = scale

    def draw(self, rng):
        return {"x": torch.from_numpy(rng.normal(size=(64, 2)) * self.scale).float()}


class Faulty(Batches):
    def draw(self, rng):
        raise InputError("line 3 is bad")


def in_a_process(folder, steps, **environment):
    return subprocess.Popen([sys.executable, __file__, folder, str(steps)], env=os.environ | environment)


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


def test_recomputing_changes_nothing(tmp_path):
    calls = []

    class Counted(Line):
        def blocks(self):
            self.network[2].forward = lambda x: (calls.append(1), nn.functional.dropout(x, 0.1).square())[1]
            return [self.network[2]]

    plain = Counted()
    plain.blocks()
    trained(tmp_path / "plain", plain, steps=5)
    recomputed = trained(tmp_path / "recomputed", Counted(), steps=5, recompute=True)
    assert len(calls) == 5 + 2 * 5
    torch.testing.assert_close(recomputed.state_dict(), plain.state_dict(), atol=0, rtol=0)


def test_two_processes_give_the_same_update_as_one(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    group = {
        "WORLD_SIZE": "2",
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(port),
        "GLOO_SOCKET_IFNAME": LOOPBACK,
    }
    pair = [in_a_process(tmp_path / "two", 6, **group, RANK=rank, LOCAL_RANK=rank) for rank in "01"]
    assert [process.wait(120) for process in pair] == [0, 0]
    shared = read_weights(tmp_path / "two" / CHECKPOINT)
    alone, fewer = (trained(tmp_path / str(pieces), steps=6, pieces=pieces) for pieces in (4, 2))
    for name in ("network.0.weight", "network.1.weight", "network.3.weight"):
        torch.testing.assert_close(shared[f"weights/{name}"], alone.get_parameter(name), atol=1e-5, rtol=0)
        assert not torch.allclose(shared[f"weights/{name}"], fewer.get_parameter(name), atol=1e-3)


def test_a_stage_on_the_cpu_can_follow_one_on_an_accelerator_and_keeps_its_own_precision(tmp_path):
    """Accelerate is told that it has another device, and is configured for bfloat16."""
    script = f"""
import runpy, accelerate
from pathlib import Path
assert accelerate.Accelerator(mixed_precision="no").device.type == "meta"  # as an earlier stage leaves it
runpy.run_path({__file__!r})["trained"](Path({str(tmp_path / "after")!r}), steps=6, pieces=4)
"""
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"ACCELERATE_TORCH_DEVICE": "meta"}, check=True
    )
    assert in_a_process(tmp_path / "configured", 6, ACCELERATE_MIXED_PRECISION="bf16").wait(120) == 0
    trained(tmp_path / "plain", steps=6, pieces=4)
    for name in ("after", "configured"):
        ours, plain = (read_weights(tmp_path / each / CHECKPOINT) for each in (name, "plain"))
        torch.testing.assert_close(ours, plain, atol=1e-6, rtol=0)


def test_a_run_that_is_killed_at_any_moment_resumes_to_the_same_weights(tmp_path):
    """It saves at every step, so most moments fall inside a write."""
    checkpoint, reached = tmp_path / "killed" / CHECKPOINT, []
    for delay in (0.003, 0.021):
        before = checkpoint.stat().st_mtime_ns if reached else 0
        process = in_a_process(checkpoint.parent, 150)
        while process.poll() is None and not (checkpoint.exists() and checkpoint.stat().st_mtime_ns > before):
            time.sleep(0.001)
        time.sleep(delay)
        process.kill()
        process.wait()
        reached.append(int(read_weights(checkpoint)["step"]))
    assert 0 < reached[0] < reached[1] < 150
    resumed, whole = (
        trained(tmp_path / name, steps=150, pieces=4, checkpoint_seconds=60) for name in ("killed", "whole")
    )
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), atol=0, rtol=0)
    assert not list(checkpoint.parent.glob(".*"))


def test_a_fault_in_the_data_keeps_its_one_line_through_a_worker(tmp_path):
    with pytest.raises(InputError, match=r"^line 3 is bad$"):
        train(Line(), Faulty(), Schedule(2, workers=1), tmp_path, CPU)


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
        with open_run(folder, settings, [], on_cpu=True):
            pass

    with (
        open_run(tmp_path / "run", {"seed": 0}, [], on_cpu=True),
        pytest.raises(InputError, match="another process"),
    ):
        enter(tmp_path / "run", seed=0)
    enter(tmp_path / "run", seed=0)
    with pytest.raises(InputError, match="seed 0, not 1"):
        enter(tmp_path / "run", seed=1)
    with pytest.raises(InputError, match="not a training run"):
        enter(tmp_path)


if __name__ == "__main__":
    trained(Path(sys.argv[1]), steps=int(sys.argv[2]), pieces=4)
