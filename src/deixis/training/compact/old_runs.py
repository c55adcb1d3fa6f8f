"""An unfinished run of an earlier release, converted once as it is opened, so that no stage knows of it."""

from pathlib import Path

import torch

from deixis.models.compact.migration import FROM_VERSION_1, FROM_VERSION_2
from deixis.runtime.weights import Weights, write_weights
from deixis.training.checkpoints import CHECKPOINT, checkpoint_weights

_BODY_PHASES = ("body", "body-fine", "body-again", "body-again-fine", "body-polish")
_HEADS = {
    "finder": "finder",
    "layout": "chooser",
    "chooser": "chooser",
    "final-chooser": "chooser",
    "judge": "judge",
}
"""Each stage's folder, with the network that it trains."""


def convert_run(run: Path) -> None:
    """Each checkpoint keeps its weights and its step. One that changes loses its optimiser's moments."""
    phases = [found for phase in _BODY_PHASES if (found := checkpoint_weights(run / phase))]
    if phases and not (run / "body-network" / CHECKPOINT).exists():
        body = FROM_VERSION_1["body"](_bare(phases[-1][0]))
        copies = {
            f"{copy}.{name}": value.clone()
            for copy in ("network", "average", "teacher")
            for name, value in body.items()
        }
        _write(run / "body-network", copies, sum(steps for _, steps in phases))
    for stage, network in _HEADS.items():
        if found := checkpoint_weights(run / stage):
            old, prefix = _bare(found[0]), next(iter(found[0])).partition(".")[0]
            new = FROM_VERSION_2.get(network, dict)(FROM_VERSION_1.get(network, dict)(old))
            if new.keys() != old.keys():
                _write(run / stage, {f"{prefix}.{name}": value for name, value in new.items()}, found[1])


def old_finder_in(run: Path) -> Weights | None:
    """The classifier on OWL-ViT's regions, if the run has begun to train one."""
    weights, _ = checkpoint_weights(run / "finder") or ({}, 0)
    return _bare(weights) if any(name.startswith("finder.") for name in weights) else None


def _bare(weights: Weights) -> Weights:
    """Without the name that the objective has for its network."""
    return {name.partition(".")[2]: value for name, value in weights.items()}


def _write(folder: Path, weights: Weights, step: int) -> None:
    stored = {f"weights/{name}": value for name, value in weights.items()}
    write_weights(folder / CHECKPOINT, stored | {"step": torch.tensor(step)})
