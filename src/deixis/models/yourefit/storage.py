"""A trained network as a model folder."""

from dataclasses import asdict
from pathlib import Path

from deixis.errors import ModelError
from deixis.io.files import located
from deixis.models.yourefit.modeling.architecture import Architecture
from deixis.models.yourefit.modeling.network import Network
from deixis.runtime.folders import Manifest, read_manifest
from deixis.runtime.weights import read_weights, write_weights

_KIND, _VERSION, _WEIGHTS = "yourefit", 1, "network.safetensors"


def save_network(network: Network, folder: Path) -> None:
    write_weights(folder / _WEIGHTS, network.state_dict())
    Manifest(_KIND, _VERSION, asdict(network.architecture)).write(folder)


def load_network(folder: Path) -> Network:
    if (manifest := read_manifest(folder)) is None:
        raise ModelError(f"{folder} is not a finished training run")
    manifest.require(_KIND, _VERSION, folder)
    with located(str(folder)):
        architecture = Architecture(**{**manifest.settings, "blocks": tuple(manifest.settings["blocks"])})
    weights = read_weights(folder / _WEIGHTS)
    network = Network(architecture, weights["words.0.weight"].shape[1] if "words.0.weight" in weights else 0)
    try:
        network.load_state_dict(weights)
    except RuntimeError:
        raise ModelError(f"the weights in {folder} are not those of the network that it describes") from None
    return network.eval()
