"""Make a training run's model the one that the package ships.

    python scripts/ship.py RUN [STAGE ...]

The body network's transformer is stored in int8, which keeps the package under 35 MB. Every commit of
weights stays in git for good, so name the stages that have changed.
"""

import sys
from pathlib import Path

from deixis.models.compact import SHIPPED
from deixis.models.compact.weights import NETWORKS, CompactWeights, as_stored
from deixis.runtime.weights import Weights, quantised, write_weights


def ship(stage: str, weights: Weights) -> None:
    large = {
        name: value
        for name, value in weights.items()
        if name.startswith("backbone.layers") and value.ndim > 1
    }
    write_weights(SHIPPED / f"{stage}.safetensors", as_stored(weights) | quantised(large))


if __name__ == "__main__":
    model = CompactWeights.read(Path(sys.argv[1]))
    for name in sys.argv[2:] or NETWORKS:
        ship(name, getattr(model, name))
    model.manifest.write(SHIPPED)
