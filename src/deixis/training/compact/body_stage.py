"""The first stage: train the body network."""

from dataclasses import replace
from pathlib import Path

import torch

from deixis.datasets.folder import DataFolder
from deixis.models.compact.body_network import BodyNetwork
from deixis.runtime.weights import Weights, learned, load_learned
from deixis.training.compact.body_examples import BodyBatches
from deixis.training.compact.body_objective import BodyObjective
from deixis.training.compact.body_phases import FINE, FINE_AGAIN, POLISH, ROUGH, ROUGH_AGAIN
from deixis.training.loop import Schedule, train

_PHASES = ((ROUGH, 2880), (FINE, 960), (ROUGH_AGAIN, 1400), (FINE_AGAIN, 450), (POLISH, 1100))
STEPS = sum(steps for _, steps in _PHASES)


def train_body(
    data: DataFolder,
    start: Weights | None,
    schedule: Schedule,
    batch_size: int,
    run: Path,
    device: torch.device,
) -> Weights:
    """Return the learned weights. Going on from `start` needs only the fine phase."""
    torch.manual_seed(schedule.seed)
    network = BodyNetwork()
    if start is not None:
        load_learned(network, start)
    done = usually_done = 0
    first_round: Weights = {}
    for index, (phase, usual) in enumerate(_PHASES if start is None else ((ROUGH, 0), (FINE, STEPS))):
        usually_done += usual
        if steps := usually_done * schedule.steps // STEPS - done:
            done += steps
            batches = BodyBatches(data, batch_size, phase)
            objective = BodyObjective(network, torch.from_numpy(batches.cover_sets), phase)
            own = replace(schedule, steps=steps, seed=schedule.seed + index)
            train(objective, batches, own, run / phase.name, device)
        if phase == FINE:
            first_round = _copy(network)
        elif phase == FINE_AGAIN:  # the mean of the two rounds' weights places joints better than either
            load_learned(network, _mean(first_round, _copy(network)))
    return _copy(network)


def _copy(network: BodyNetwork) -> Weights:
    return {name: value.to("cpu", copy=True) for name, value in learned(network).items()}


def _mean(first: Weights, last: Weights) -> Weights:
    return {
        name: (first[name] + value) / 2 if value.is_floating_point() else value
        for name, value in last.items()
    }
