"""The first stage: train the body network."""

from pathlib import Path

import torch

from deixis.datasets.folder import DataFolder
from deixis.models.compact.body_network import BodyNetwork
from deixis.models.weights import Weights, learned, load_learned
from deixis.training.compact.body_examples import BodyBatches
from deixis.training.compact.body_objective import BodyObjective
from deixis.training.loop import Schedule, train

_RATE_FROM_SCRATCH, _RATE_FOR_TUNING = 2e-3, 3e-4


def train_body(
    data: DataFolder,
    start: Weights | None,
    schedule: Schedule,
    batch_size: int,
    folder: Path,
    device: torch.device,
) -> Weights:
    """Return the learned weights, going on from `start` if it is given."""
    batches = BodyBatches(data, batch_size)
    torch.manual_seed(schedule.seed)
    network = BodyNetwork()
    if start is not None:
        load_learned(network, start)
    rate = _RATE_FROM_SCRATCH if start is None else _RATE_FOR_TUNING
    train(
        BodyObjective(network, torch.from_numpy(batches.cover_sets), rate), batches, schedule, folder, device
    )
    return learned(network.cpu())
