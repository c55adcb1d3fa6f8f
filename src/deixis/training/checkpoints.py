"""What a stage needs in order to resume: the step, the learned weights and the optimisers' moments."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from deixis.errors import ModelError
from deixis.runtime.weights import learned, load_learned, read_weights, write_weights

CHECKPOINT = "checkpoint.safetensors"


def save_checkpoint(folder: Path, network: nn.Module, optimisers: Sequence[Optimizer], step: int) -> None:
    weights = learned(network)
    if not all(value.isfinite().all() for value in weights.values()):
        raise ModelError(f"training diverged by step {step}; the last good checkpoint is kept in {folder}")
    tensors = {"step": torch.tensor(step)}
    tensors |= {f"weights/{name}": value.to("cpu", copy=True) for name, value in weights.items()}
    for optimiser, numbers in _numbered(optimisers):
        for index, moments in optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{numbers[index]}/{name}": value for name, value in moments.items()}
    write_weights(folder / CHECKPOINT, tensors)


def restore_checkpoint(folder: Path, network: nn.Module, optimisers: Sequence[Optimizer]) -> int:
    """Load the folder's checkpoint if it has one, and return the number of steps done."""
    if not (folder / CHECKPOINT).exists():
        return 0
    tensors = read_weights(folder / CHECKPOINT)
    load_learned(network, _under("weights/", tensors))
    moments: dict[int, dict[str, Tensor]] = defaultdict(dict)
    for key, value in _under("optimiser/", tensors).items():
        number, name = key.split("/")
        moments[int(number)][name] = value.clone()
    for optimiser, numbers in _numbered(optimisers):
        own = {index: moments[number] for index, number in enumerate(numbers) if number in moments}
        optimiser.load_state_dict(optimiser.state_dict() | {"state": own})
    return int(tensors["step"])


def checkpoint_weights(folder: Path) -> tuple[dict[str, Tensor], int] | None:
    """The weights in the folder's checkpoint, if it has one, and the number of steps done."""
    if not (folder / CHECKPOINT).exists():
        return None
    tensors = read_weights(folder / CHECKPOINT)
    return _under("weights/", tensors), int(tensors["step"])


def _numbered(optimisers: Sequence[Optimizer]) -> Iterator[tuple[Optimizer, range]]:
    """Each optimiser, with the numbers of its parameters among those of all."""
    first = 0
    for optimiser in optimisers:
        count = sum(len(group["params"]) for group in optimiser.param_groups)
        yield optimiser, range(first, first + count)
        first += count


def _under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}
