"""The networks that this project trains, as a model folder. They travel with what they were fitted on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from deixis.backends.detr.detector import DETR, PIXELS
from deixis.backends.owlvit.detector import OWL_VIT
from deixis.backends.siglip import SIDE, SIGLIP
from deixis.errors import ModelError
from deixis.io.files import located
from deixis.models.compact import SHIPPED
from deixis.models.compact.migration import FROM_VERSION_1, FROM_VERSION_2
from deixis.runtime.folders import MANIFEST, Manifest, read_manifest
from deixis.runtime.weights import Weights, dequantised, read_weights, write_weights

VERSION = 3
NETWORKS = ("body", "finder", "chooser", "judge", "describer")
"""Each is a file."""

_COMPONENTS = {
    "detr": {"name": DETR.name, "revision": DETR.revision, "pixels": PIXELS},
    "owlvit": {"name": OWL_VIT.name, "revision": OWL_VIT.revision},
    "siglip": {"name": SIGLIP.name, "revision": SIGLIP.revision, "side": SIDE},
}
"""The pretrained networks as this release runs them. A head makes sense only of the one it was fitted on."""


@dataclass(frozen=True)
class CompactWeights:
    body: Weights
    finder: Weights
    chooser: Weights
    judge: Weights
    describer: Weights
    finder_on: str = "detr"
    """Or `owlvit`."""
    needs_regions: bool = False
    """Whether the chooser never learned to do without OWL-ViT's regions."""

    @classmethod
    def read(cls, folder: Path = SHIPPED) -> Self:
        """A folder of an earlier version is converted as it is read, and left as it is."""
        manifest = read_manifest(folder)
        if manifest is None:
            raise ModelError(f"{folder} holds no finished model")
        manifest.require("compact", manifest.version if manifest.version in (1, 2) else VERSION, folder)
        if manifest.version == VERSION:
            with located(str(folder / MANIFEST)):
                settings = manifest.settings
                weights = cls(
                    **{name: _read(folder, name) for name in NETWORKS},
                    finder_on=settings["fitted_on"]["finder"],
                    needs_regions=settings["needs_regions"],
                )
                weights._check(settings, folder)
            return weights
        if manifest.version == 1:  # it has no judge or describer of its own
            old = {name: convert(_read(folder, name)) for name, convert in FROM_VERSION_1.items()}
            old |= {name: _read(SHIPPED, name) for name in ("judge", "describer")}
        else:
            old = {name: _read(folder, name) for name in NETWORKS}
        converted = {name: FROM_VERSION_2.get(name, dict)(weights) for name, weights in old.items()}
        return cls(**converted, finder_on="owlvit", needs_regions=True)

    @property
    def manifest(self) -> Manifest:
        fitted_on = {"finder": self.finder_on, "chooser": "owlvit", "judge": "siglip", "describer": "siglip"}
        components = {name: facts for name, facts in _COMPONENTS.items() if name in fitted_on.values()}
        settings = {"components": components, "fitted_on": fitted_on, "needs_regions": self.needs_regions}
        return Manifest("compact", VERSION, settings)

    def write(self, folder: Path) -> None:
        for name in NETWORKS:
            write_weights(folder / f"{name}.safetensors", as_stored(getattr(self, name)))
        self.manifest.write(folder)

    def _check(self, stored: Any, folder: Path) -> None:
        for head, component in self.manifest.settings["fitted_on"].items():
            theirs = stored["components"].get(stored["fitted_on"][head], stored["fitted_on"][head])
            if theirs != _COMPONENTS.get(component) or (head, component) == ("finder", "siglip"):
                raise ModelError(
                    f"the {head} in {folder} was fitted on {theirs}, which this deixis does not run it on; "
                    "use the release that trained it, or train it again"
                )


def _read(folder: Path, name: str) -> Weights:
    return dequantised(read_weights(folder / f"{name}.safetensors"))


def as_stored(weights: Weights) -> Weights:
    """Matrices in half precision, which halves the files. Vectors' statistics could overflow it."""
    return {
        name: value.half() if value.ndim > 1 and value.is_floating_point() else value
        for name, value in weights.items()
    }
