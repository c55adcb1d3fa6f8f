"""Fit the small heads that belong to the package and not to a model's folder, in place.

python scripts/fit_heads.py DATA [objectness] [gestures] [belongings] [holding]
"""

import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

import deixis
from deixis.attributes import holding
from deixis.backends.owlvit import objectness
from deixis.datasets.folder import DataFolder
from deixis.grounding import belongings
from deixis.pointing.gesture import judge
from deixis.runtime.weights import write_weights
from deixis.training.belongings import fit_belongings
from deixis.training.gestures import fit_arm, fit_looks
from deixis.training.holding import fit_holding
from deixis.training.objectness import fit_objectness

if __name__ == "__main__":
    data, networks = DataFolder(Path(sys.argv[1]), "train"), deixis.load().networks
    heads = sys.argv[2:] or ["objectness", "gestures", "belongings", "holding"]
    if "objectness" in heads:
        fitted = fit_objectness(data, networks.detector)
        write_weights(objectness.WEIGHTS, {name: value.half() for name, value in fitted.items()})
    if "gestures" in heads:
        save_file(arm := fit_arm(data, np.random.default_rng(0)), judge.WEIGHTS)
        save_file(arm | fit_looks(data, networks), judge.WEIGHTS)
        judge.WEIGHTS.chmod(0o644)
    if "belongings" in heads:
        save_file(fit_belongings(data, networks, np.random.default_rng(0)), belongings.WEIGHTS)
        belongings.WEIGHTS.chmod(0o644)
    if "holding" in heads:
        save_file(fit_holding(data, networks), holding.WEIGHTS)
        holding.WEIGHTS.chmod(0o644)
