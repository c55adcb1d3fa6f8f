"""The one training loop. A model brings an `Objective`; the loop brings devices, progress and resume.

A step's batch comes in pieces, and each piece's examples and random numbers follow from the seed, its own
number and the step's. So a resumed run equals one that never stopped, and an update is the same however
many processes share its pieces.
"""

import math
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs, PartialState
from accelerate.utils import send_to_device
from PIL import Image
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader, Dataset
from torch.utils.tensorboard import SummaryWriter

from deixis.errors import DeixisError, InputError
from deixis.io.files import remove_scratch_files
from deixis.progress import progress_bar
from deixis.runtime.hardware import fastest_dtype
from deixis.training.checkpoints import restore_checkpoint, save_checkpoint

Batch = dict[str, Tensor]

_LOG_EVERY = 25  # steps
_SAMPLE_EVERY = 500


class Objective(nn.Module, ABC):
    """A network, with the losses that train it."""

    mixed_precision = True
    """Run in bfloat16 where the hardware has it."""
    clip = 1.0
    """The largest gradient norm."""
    step = 0
    """The step under way, from 1. The loop sets it."""

    @abstractmethod
    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """Named scalar losses, already weighted: the loop minimises their sum."""

    @abstractmethod
    def optimisers(self) -> list[torch.optim.Optimizer]:
        """New optimisers that share out the parameters, at the peak learning rates."""

    def lr_factor(self, progress: float) -> float:
        """The share of the peak learning rates to use when `progress` (0 to 1) of the steps are done."""
        return min(1.0, progress / 0.04) * (1 + math.cos(math.pi * progress)) / 2

    def after_step(self) -> None:
        """Called when the weights have been updated, before any checkpoint."""

    def blocks(self) -> Iterable[nn.Module]:
        """The modules whose activations `Schedule.recompute` does not keep."""
        return ()

    def samples(self) -> dict[str, Image.Image]:
        """Pictures of what the network does now, for TensorBoard."""
        return {}


class Batches(ABC):
    """A source of training batches. It is sent to worker processes, so it must pickle."""

    @abstractmethod
    def draw(self, rng: np.random.Generator) -> Batch:
        """One batch, or one piece of one, taking all of its randomness from `rng`."""


@dataclass(frozen=True)
class Schedule:
    steps: int
    seed: int = 0
    workers: int = 0
    """Processes that prepare batches. They change the speed, never the result."""
    checkpoint_seconds: float = 60
    pieces: int | None = None
    """The batches whose gradients are averaged in a step, over all processes. By default, one each."""
    recompute: bool = False
    """Gradient checkpointing: less memory for about a third more time, and the same result."""


def train(
    objective: Objective, batches: Batches, schedule: Schedule, folder: Path, device: torch.device
) -> None:
    """Train `objective` in place, going on from the checkpoint in `folder` if there is one."""
    accelerator = Accelerator(
        device_placement=False,
        # Where a process runs is settled once, by its first stage; a later one may still use the CPU.
        cpu=PartialState(cpu=device.type == "cpu").device.type == "cpu",
        mixed_precision="no",  # whatever Accelerate is configured with: each objective chooses its own
        kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
    )
    if accelerator.num_processes > 1:
        device = accelerator.device
    leader, pieces = accelerator.is_main_process, _own_pieces(schedule, accelerator)
    objective.to(device).train()
    optimisers = objective.optimisers()
    peaks = [group["lr"] for optimiser in optimisers for group in optimiser.param_groups]
    done = restore_checkpoint(folder, objective, optimisers)
    groups = [group for optimiser in optimisers for group in optimiser.param_groups]
    prepared = accelerator.prepare(objective)
    low_precision = objective.mixed_precision and fastest_dtype(device) == torch.bfloat16

    work = list(product(range(done + 1, schedule.steps + 1), pieces))
    loader = DataLoader(
        _Pieces(batches, schedule.seed),
        batch_size=None,
        sampler=work,
        num_workers=schedule.workers,
        pin_memory=device.type == "cuda",
    )
    with (
        progress_bar(hidden=not leader) as bar,
        _Curves(folder, done) if leader else nullcontext() as curves,
        _recomputing(objective.blocks() if schedule.recompute else ()),
    ):
        task = bar.add_task(folder.name, total=schedule.steps, completed=done)
        if leader:
            remove_scratch_files(folder)
        saved_at = time.monotonic()
        for (step, piece), batch in zip(work, loader, strict=True):
            if isinstance(batch, DeixisError):
                raise batch
            objective.step, completes = step, piece == pieces[-1]
            torch.manual_seed(int(_generator(schedule.seed, piece, step).integers(2**62)))
            with nullcontext() if completes else accelerator.no_sync(prepared):
                with torch.autocast(device.type, torch.bfloat16, enabled=low_precision):
                    losses = prepared(send_to_device(batch, device, non_blocking=True))
                accelerator.backward(sum(losses.values()) / len(pieces))
            if curves:
                curves.note(losses)
            if not completes:
                continue

            for group, peak in zip(groups, peaks, strict=True):
                group["lr"] = peak * objective.lr_factor((step - 0.5) / schedule.steps)
            accelerator.clip_grad_norm_(objective.parameters(), objective.clip)
            for optimiser in optimisers:
                optimiser.step()
                optimiser.zero_grad()
            objective.after_step()

            bar.advance(task)
            last = step == schedule.steps
            if leader and (last or time.monotonic() - saved_at >= schedule.checkpoint_seconds):
                save_checkpoint(folder, objective, optimisers, step)
                saved_at = time.monotonic()
            if curves and (last or step % _LOG_EVERY == 0):
                bar.update(task, description=f"{folder.name}, loss {curves.log(step, groups[0]['lr']):.3f}")
            if curves and (last or step % _SAMPLE_EVERY == 0):
                curves.show(step, objective)
    accelerator.wait_for_everyone()
    objective.eval()


def _own_pieces(schedule: Schedule, accelerator: Accelerator) -> range:
    processes = accelerator.num_processes
    pieces = schedule.pieces or processes
    if pieces % processes:
        raise InputError(
            f"a step's {pieces} pieces cannot be shared among {processes} processes; change the batch "
            "size, the piece size or the number of processes"
        )
    return range(accelerator.process_index, pieces, processes)


class _Pieces(Dataset[Batch | DeixisError]):
    def __init__(self, batches: Batches, seed: int) -> None:
        self._batches, self._seed = batches, seed

    def __getitem__(self, index: tuple[int, int]) -> Batch | DeixisError:
        step, piece = index
        try:
            return self._batches.draw(_generator(self._seed, piece, step))
        except DeixisError as error:
            return error  # raised in a worker, its one line would arrive wrapped in a traceback


def _generator(seed: int, piece: int, step: int) -> np.random.Generator:
    return np.random.default_rng([seed, piece, step])


class _Curves(SummaryWriter):
    def __init__(self, folder: Path, done: int) -> None:
        super().__init__(folder / "curves", purge_step=done + 1)
        self._recent: dict[str, list[Tensor]] = defaultdict(list)

    def note(self, losses: dict[str, Tensor]) -> None:
        for name, loss in losses.items():
            self._recent[name].append(loss.detach())

    def log(self, step: int, rate: float) -> float:
        """Write each loss's mean since the last time, and return their sum."""
        means = {name: torch.stack(values).mean().item() for name, values in self._recent.items()}
        self._recent.clear()
        for name, mean in means.items():
            self.add_scalar(f"loss/{name}", mean, step)
        self.add_scalar("rate", rate, step)
        return sum(means.values())

    def show(self, step: int, objective: Objective) -> None:
        with torch.no_grad():
            for name, picture in objective.eval().samples().items():
                self.add_image(name, np.asarray(picture), step, dataformats="HWC")
        objective.train()


@contextmanager
def _recomputing(blocks: Iterable[nn.Module]) -> Iterator[None]:
    """Patches `forward` for a while: a wrapping module would rename the weights."""
    wrapped = list(blocks)
    for block in wrapped:
        block.forward = partial(checkpoint, block.forward, use_reentrant=False)
    try:
        yield
    finally:
        for block in wrapped:
            del block.forward
