"""The body network's one schedule."""

from pathlib import Path

import torch

from deixis.backends.dino_body.backbone import pretrained_backbone
from deixis.backends.dino_body.network import BodyNetwork
from deixis.datasets.folder import DataFolder
from deixis.runtime.weights import Weights, load_learned
from deixis.training.compact.body.batches import BodyBatches
from deixis.training.compact.body.objective import BodyObjective
from deixis.training.loop import Schedule, train

_FULL_BATCH = 160  # crops, for which the learning rates are set
_TUNING = 0.2  # scales them


def train_body(
    data: DataFolder,
    start: Weights | None,
    schedule: Schedule,
    batch_size: int,
    folder: Path,
    device: torch.device,
) -> Weights:
    """Return the learned weights. With no `start`, begin from DINOv2 as published."""
    torch.manual_seed(schedule.seed)
    network = BodyNetwork()
    if start is None:
        network.backbone.load_state_dict(pretrained_backbone())
    else:
        load_learned(network, start)
    lr_scale = (batch_size / _FULL_BATCH) ** 0.5 * (1 if start is None else _TUNING)
    objective = BodyObjective(network, schedule.steps, lr_scale)
    train(objective, BodyBatches(data, batch_size), schedule, folder, device)
    return {name: value.cpu() for name, value in objective.average.state_dict().items()}
