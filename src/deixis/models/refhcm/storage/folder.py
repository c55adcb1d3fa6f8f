"""A whole RefHCM model, and the folder in which deixis stores one: a conversion or a training run."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from deixis.errors import ModelError
from deixis.models.refhcm.generation.keypoint_formats import FORMATS
from deixis.models.refhcm.modeling.network import Config, Network
from deixis.models.refhcm.tokens.vocabulary import TextCodec
from deixis.models.refhcm.tokens.vqvae import VQVAE, VQConfig
from deixis.runtime.folders import MANIFEST, Manifest, read_manifest
from deixis.runtime.weights import write_weights

KIND, VERSION = "refhcm", 1
NETWORK_FILE, VQVAE_FILE, TOKENIZER_FILE = "network.safetensors", "vqvae.safetensors", "tokenizer.json"

_Module = TypeVar("_Module", bound=nn.Module)


@dataclass(frozen=True)
class Bundle:
    """Tensors keep the precision that they were stored in: call `float()` on a network to train it."""

    network: Network
    vqvae: VQVAE | None
    """None for a model that came without one, and so cannot give parts."""
    text: TextCodec

    def write(self, folder: Path) -> None:
        _write(self.network, folder / NETWORK_FILE)
        if self.vqvae is not None:
            _write(self.vqvae, folder / VQVAE_FILE)
        self.text.write(folder / TOKENIZER_FILE)
        vqvae = None if self.vqvae is None else asdict(self.vqvae.config)
        Manifest(KIND, VERSION, {"network": asdict(self.network.config), "vqvae": vqvae}).write(folder)

    @classmethod
    def read(cls, folder: Path) -> Self:
        with _settings(folder) as settings:
            if settings["network"] is None:
                raise ModelError(
                    f"{folder} holds only a parsing VQ-VAE; train a model on it with --vqvae {folder}"
                )
            network = Network(Config(**_with_tuples(settings["network"])))
            if network.config.keypoints not in FORMATS:
                raise ValueError(f"no keypoint format is named {network.config.keypoints!r}")
        weights = _read(network, folder / NETWORK_FILE)
        return cls(weights, read_stored_vqvae(folder), TextCodec.read(folder / TOKENIZER_FILE))


def read_stored_vqvae(folder: Path) -> VQVAE | None:
    with _settings(folder) as settings:
        if settings["vqvae"] is None:
            return None
        vqvae = VQVAE(VQConfig(**_with_tuples(settings["vqvae"])))
    return _read(vqvae, folder / VQVAE_FILE)


def write_vqvae_alone(vqvae: VQVAE, folder: Path) -> None:
    """The result of training's first stage, if that is all that was run."""
    _write(vqvae, folder / VQVAE_FILE)
    Manifest(KIND, VERSION, {"network": None, "vqvae": asdict(vqvae.config)}).write(folder)


@contextmanager
def _settings(folder: Path) -> Iterator[Mapping[str, Any]]:
    """The manifest's settings, for a block that builds modules from them without allocating weights."""
    if (manifest := read_manifest(folder)) is None:
        raise ModelError(f"{folder} has no {MANIFEST}, so it is not a finished model")
    manifest.require(KIND, VERSION, folder)
    try:
        with torch.device("meta"):
            yield manifest.settings
    except (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise ModelError(f"{folder / MANIFEST} has settings that cannot be used: {error}") from None


def fill(module: _Module, weights: Mapping[str, Tensor], path: Path) -> _Module:
    """Give a module built on the meta device these very tensors, or say how they do not fit."""
    expected = module.state_dict()
    # Batch norms count their batches, but nothing reads the count.
    counters = {key: torch.tensor(0) for key in expected if key.endswith(".num_batches_tracked")}
    weights = {**weights, **counters}
    shared = [key for key in expected if key in weights and key not in counters]
    faults = {
        "missing": [key for key in expected if key not in weights],
        "unexpected": [key for key in weights if key not in expected],
        "not floating-point": [key for key in shared if not weights[key].is_floating_point()],
        "of the wrong shape": [
            f"{key} is {list(weights[key].shape)}, not {list(expected[key].shape)}"
            for key in shared
            if weights[key].shape != expected[key].shape
        ],
    }
    if report := "; ".join(f"{fault}: {some(keys)}" for fault, keys in faults.items() if keys):
        raise ModelError(f"the weights in {path} do not fit RefHCM. Keys {report}")
    module.load_state_dict(weights, assign=True)
    return module.eval()


def some(names: Iterable[str], most: int = 8) -> str:
    """A list short enough for one line."""
    listed = list(names)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most} more" if len(listed) > most else "")


def _read(module: _Module, path: Path) -> _Module:
    try:
        # Not mapped: each tensor's memory is then given back as soon as it has been converted.
        return fill(module, load_file(path, backend="pread"), path)
    except (OSError, SafetensorError) as error:
        raise ModelError(f"cannot read the weights in {path}: {error}") from None


def _write(module: nn.Module, path: Path) -> None:
    weights = {key: _narrowed(tensor) for key, tensor in module.state_dict().items()}
    if broken := [
        key for key, tensor in weights.items() if not torch.stack(tensor.aminmax()).isfinite().all()
    ]:
        raise ModelError(f"these weights hold values that are not finite numbers: {some(broken)}")
    write_weights(path, weights)


def _narrowed(tensor: Tensor) -> Tensor:
    """In float16 if that loses nothing, as with the authors' weights, which were trained in it."""
    if not tensor.is_floating_point():
        return tensor
    half = tensor.to(torch.float16, copy=True)
    pieces = zip(half.flatten().split(2**20), tensor.flatten().split(2**20), strict=True)  # to spare memory
    return half if all(torch.equal(narrow.to(wide.dtype), wide) for narrow, wide in pieces) else tensor


def _with_tuples(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in settings.items()}
