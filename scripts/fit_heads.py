"""Fit the two small heads that pointing ships with, in place.

python scripts/fit_pointing.py DATA [objectness] [gestures]
"""

import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

import deixis
from deixis.backends.owlvit import objectness
from deixis.datasets.folder import DataFolder
from deixis.pointing.gesture import judge
from deixis.runtime.weights import write_weights
from deixis.training.gestures import fit_arm, fit_looks
from deixis.training.objectness import fit_objectness

if __name__ == "__main__":
    data, networks = DataFolder(Path(sys.argv[1]), "train"), deixis.load().networks
    heads = sys.argv[2:] or ["objectness", "gestures"]
    if "objectness" in heads:
        fitted = fit_objectness(data, networks.detector)
        write_weights(objectness.WEIGHTS, {name: value.half() for name, value in fitted.items()})
    if "gestures" in heads:
        save_file(arm := fit_arm(data, np.random.default_rng(0)), judge.WEIGHTS)
        save_file(arm | fit_looks(data, networks), judge.WEIGHTS)
        judge.WEIGHTS.chmod(0o644)
