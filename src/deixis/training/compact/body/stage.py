"""The body network's one schedule."""

from dataclasses import replace
from pathlib import Path

import torch

from deixis.backends.dino_body.backbone import pretrained_backbone
from deixis.backends.dino_body.network import BodyNetwork
from deixis.datasets.folder import DataFolder
from deixis.models.compact.migration import FROM_VERSION_1
from deixis.runtime.weights import Weights, load_learned
from deixis.training.checkpoints import checkpoint_weights
from deixis.training.compact.body.batches import BodyBatches
from deixis.training.compact.body.objective import BodyObjective
from deixis.training.loop import Schedule, train

_FULL_BATCH = 160  # crops, for which the learning rates are set
_TUNING = 0.2  # scales them
_VERSION_1_PHASES = ("body", "body-fine", "body-again", "body-again-fine", "body-polish")


def train_body(
    data: DataFolder,
    start: Weights | None,
    schedule: Schedule,
    batch_size: int,
    run: Path,
    device: torch.device,
) -> Weights:
    """Return the learned weights. With no `start`, begin from DINOv2 as published."""
    torch.manual_seed(schedule.seed)
    network = BodyNetwork()
    if earlier := [found for phase in _VERSION_1_PHASES if (found := checkpoint_weights(run / phase))]:
        # A run that was begun in phases goes on from what it has learned, for the steps that it has left.
        weights = {name.removeprefix("network."): value for name, value in earlier[-1][0].items()}
        start = FROM_VERSION_1["body"](weights)
        schedule = replace(schedule, steps=max(0, schedule.steps - sum(steps for _, steps in earlier)))
    if start is None:
        network.backbone.load_state_dict(pretrained_backbone())
    else:
        load_learned(network, start)
    lr_scale = (batch_size / _FULL_BATCH) ** 0.5 * (1 if start is None else _TUNING)
    objective = BodyObjective(network, schedule.steps, lr_scale)
    train(objective, BodyBatches(data, batch_size), schedule, run / "body-network", device)
    return {name: value.cpu() for name, value in objective.average.state_dict().items()}
