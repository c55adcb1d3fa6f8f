"""The networks that this project trains, as a model folder."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

from deixis.errors import ModelError
from deixis.models.compact import SHIPPED
from deixis.models.compact.migration import FROM_VERSION_1
from deixis.runtime.folders import Manifest, read_manifest
from deixis.runtime.weights import Weights, dequantised, read_weights, write_weights

VERSION = 2


@dataclass(frozen=True)
class CompactWeights:
    """Each field is a file."""

    body: Weights
    finder: Weights
    chooser: Weights
    judge: Weights
    describer: Weights

    @classmethod
    def read(cls, folder: Path = SHIPPED) -> Self:
        """A folder of an earlier version is converted as it is read, and left as it is."""
        manifest = read_manifest(folder)
        if manifest is None:
            raise ModelError(f"{folder} holds no finished model")
        is_old = manifest.version == 1
        manifest.require("compact", 1 if is_old else VERSION, folder)
        if is_old:  # it has no judge or describer of its own
            converted = {name: convert(_read(folder, name)) for name, convert in FROM_VERSION_1.items()}
            return cls(**converted, judge=_read(SHIPPED, "judge"), describer=_read(SHIPPED, "describer"))
        return cls(**{network.name: _read(folder, network.name) for network in fields(cls)})

    def write(self, folder: Path) -> None:
        for stage, weights in vars(self).items():
            write_weights(folder / f"{stage}.safetensors", as_stored(weights))
        Manifest("compact", VERSION).write(folder)


def _read(folder: Path, name: str) -> Weights:
    return dequantised(read_weights(folder / f"{name}.safetensors"))


def as_stored(weights: Weights) -> Weights:
    """Matrices in half precision, which halves the files. Vectors' statistics could overflow it."""
    return {
        name: value.half() if value.ndim > 1 and value.is_floating_point() else value
        for name, value in weights.items()
    }
