"""The one training loop. A model brings an `Objective`; the loop brings devices, progress and resume.

Each step's batch and random numbers follow from the seed and the step's number alone. So a checkpoint
needs only the weights and the optimiser's moments, and a resumed run equals one that never stopped.
"""

import math
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.utils import send_to_device
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from torch.utils.tensorboard import SummaryWriter

from deixis.errors import ModelError
from deixis.models.hardware import fastest_dtype
from deixis.models.weights import learned, load_learned, read_weights, write_weights
from deixis.progress import progress_bar

Batch = dict[str, Tensor]

_LOG_EVERY = 25  # steps


class Objective(nn.Module, ABC):
    """A network, with the losses that train it."""

    mixed_precision = True
    """Run in bfloat16 where the hardware has it."""
    clip = 1.0
    """The largest gradient norm."""

    @abstractmethod
    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """Named scalar losses, already weighted: the loop minimises their sum."""

    @abstractmethod
    def optimiser(self) -> torch.optim.Optimizer:
        """A new optimiser, at the peak learning rates."""

    def rate(self, progress: float) -> float:
        """The share of the peak rates to use when `progress` (0 to 1) of the steps are done."""
        return min(1.0, progress / 0.04) * (1 + math.cos(math.pi * progress)) / 2


class Batches(ABC):
    """A source of training batches. It is sent to worker processes, so it must pickle."""

    @abstractmethod
    def draw(self, rng: np.random.Generator) -> Batch:
        """One batch, taking all of its chance from `rng`."""


@dataclass(frozen=True)
class Schedule:
    steps: int
    seed: int = 0
    workers: int = 0
    """Processes that prepare batches. They change the speed, never the result."""
    checkpoint_seconds: float = 60


def train(
    objective: Objective, batches: Batches, schedule: Schedule, folder: Path, device: torch.device
) -> None:
    """Train `objective` in place, going on from the checkpoint in `folder` if there is one.

    Under `accelerate launch`, each process draws its own batches and the gradients are averaged.
    """
    accelerator = Accelerator(
        device_placement=False,
        cpu=device.type == "cpu",
        kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
    )
    if accelerator.num_processes > 1:
        device = accelerator.device
    objective.to(device).train()
    optimiser = objective.optimiser()
    peaks = [group["lr"] for group in optimiser.param_groups]
    checkpoint = folder / "checkpoint.safetensors"
    done = _restore(checkpoint, objective, optimiser) if checkpoint.exists() else 0
    prepared = accelerator.prepare(objective)
    # Accelerate fixes its precision once a process, and the stages of one run may differ.
    low_precision = objective.mixed_precision and fastest_dtype(device) == torch.bfloat16

    steps = range(done + 1, schedule.steps + 1)
    loader = DataLoader(
        _Steps(batches, schedule.seed, accelerator.process_index),
        batch_size=None,
        sampler=steps,
        num_workers=schedule.workers,
        pin_memory=device.type == "cuda",
    )
    leader = accelerator.is_main_process
    curves = SummaryWriter(folder / "curves", purge_step=done + 1) if leader else None
    recent: dict[str, list[Tensor]] = defaultdict(list)
    saved_at = time.monotonic()
    with progress_bar(hidden=not leader) as bar:
        task = bar.add_task(folder.name, total=schedule.steps, completed=done)
        for step, batch in zip(steps, loader, strict=True):
            torch.manual_seed(int(_chance(schedule.seed, accelerator.process_index, step).integers(2**62)))
            for group, peak in zip(optimiser.param_groups, peaks, strict=True):
                group["lr"] = peak * objective.rate((step - 0.5) / schedule.steps)
            with torch.autocast(device.type, torch.bfloat16, enabled=low_precision):
                losses = prepared(send_to_device(batch, device, non_blocking=True))
            accelerator.backward(sum(losses.values()))
            accelerator.clip_grad_norm_(objective.parameters(), objective.clip)
            optimiser.step()
            optimiser.zero_grad()

            for name, loss in losses.items():
                recent[name].append(loss.detach())
            bar.advance(task)
            last = step == schedule.steps
            if last or step % _LOG_EVERY == 0:
                means = {name: torch.stack(values).mean().item() for name, values in recent.items()}
                recent.clear()
                bar.update(task, description=f"{folder.name}, loss {sum(means.values()):.3f}")
                if curves:
                    for name, mean in means.items():
                        curves.add_scalar(f"loss/{name}", mean, step)
            if leader and (last or time.monotonic() - saved_at >= schedule.checkpoint_seconds):
                _save(checkpoint, objective, optimiser, step)
                saved_at = time.monotonic()
    if curves:
        curves.close()
    accelerator.wait_for_everyone()
    objective.eval()


class _Steps(Dataset[Batch]):
    def __init__(self, batches: Batches, seed: int, process: int) -> None:
        self._batches, self._seed, self._process = batches, seed, process

    def __getitem__(self, step: int) -> Batch:
        return self._batches.draw(_chance(self._seed, self._process, step))


def _chance(seed: int, process: int, step: int) -> np.random.Generator:
    return np.random.default_rng([seed, process, step])


def _save(path: Path, objective: Objective, optimiser: torch.optim.Optimizer, step: int) -> None:
    weights = learned(objective)
    if not all(value.isfinite().all() for value in weights.values()):
        raise ModelError(
            f"training diverged by step {step}; the last good checkpoint is kept in {path.parent}"
        )
    tensors = {"step": torch.tensor(step)} | {
        f"weights/{name}": value.clone() for name, value in weights.items()
    }
    for index, moments in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{index}/{name}": value for name, value in moments.items()}
    write_weights(path, tensors)


def _restore(path: Path, objective: Objective, optimiser: torch.optim.Optimizer) -> int:
    """Load a checkpoint, and return the number of steps that it has done."""
    tensors = read_weights(path)
    load_learned(objective, _under("weights/", tensors))
    moments: dict[int, dict[str, Tensor]] = defaultdict(dict)
    for key, value in _under("optimiser/", tensors).items():
        index, name = key.split("/")
        moments[int(index)][name] = value.clone()
    optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
    return int(tensors["step"])


def _under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}
