"""The small networks that this project trains on top of OWL-ViT and DINOv2, as a model folder."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

from deixis.errors import ModelError
from deixis.runtime.folders import Manifest, read_manifest
from deixis.runtime.weights import Weights, read_weights, write_weights

SHIPPED = Path(__file__).parent / "shipped"

_VERSION = 1


@dataclass(frozen=True)
class Heads:
    body: Weights
    finder: Weights
    chooser: Weights

    @classmethod
    def read(cls, folder: Path = SHIPPED) -> Self:
        manifest = read_manifest(folder)
        if manifest is None:
            raise ModelError(f"{folder} holds no finished model")
        manifest.require("compact", _VERSION, folder)
        return cls(**{head.name: read_weights(folder / f"{head.name}.safetensors") for head in fields(cls)})

    def write(self, folder: Path) -> None:
        for name, weights in vars(self).items():
            write_weights(folder / f"{name}.safetensors", as_stored(weights))
        Manifest("compact", _VERSION).write(folder)


def as_stored(weights: Weights) -> Weights:
    """Matrices in half precision, which halves the package. Vectors' statistics could overflow it."""
    return {name: value.half() if value.ndim > 1 else value for name, value in weights.items()}
