"""Weights to and from safetensors files, which hold only numbers and so cannot run code."""

from collections.abc import Mapping
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from deixis.errors import ModelError
from deixis.files import replacing


def read_weights(path: Path) -> dict[str, Tensor]:
    try:
        return load_file(path)
    except (OSError, SafetensorError) as error:
        raise ModelError(f"cannot read the weights in {path}: {error}") from None


def write_weights(path: Path, weights: Mapping[str, Tensor]) -> None:
    with replacing(path) as scratch:
        save_file({name: tensor.detach().cpu().contiguous() for name, tensor in weights.items()}, scratch)
