"""What a run is asked to do, and the configurations that follow from it."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast, get_args

from deixis.errors import InputError
from deixis.models.refhcm.generation.keypoint_formats import FORMATS
from deixis.models.refhcm.tokens.vqvae import Framing, VQConfig
from deixis.tasks import TASKS
from deixis.training.refhcm.presets import PRESETS, Pace

STAGES = ("vqvae", "captions", "tasks")
CODE_ORDERS = ("both", "autoregressive", "qpg")

_MOST_CODES, _MOST_CELLS = 4096, 1000  # these keep QPG's tokens and positions within the network's tables


@dataclass(frozen=True)
class Settings:
    """What is None is left to the model that the run starts from, or else to the preset."""

    preset: str
    data: tuple[Path, ...]
    ofa: Path | None = None
    """OFA-Large's checkpoint."""
    start: str | None = None
    """A RefHCM model, as `deixis.load` takes it."""
    vqvae: Path | None = None
    """A run or a checkpoint whose VQ-VAE to use, in place of the first stage."""
    stages: tuple[str, ...] | None = None
    tasks: tuple[str, ...] | None = None
    steps: int | None = None
    """The most that any stage takes."""
    longer: float = 1
    """Multiplies each stage's length."""
    batch_size: int | None = None
    piece_size: int | None = None
    keypoints: str | None = None
    codes: str | None = None
    maps: str | None = None
    map_size: tuple[int, int] | None = None
    stride: int | None = None
    codebook: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        choices = {
            "preset": ([self.preset], PRESETS),
            "stage": (self.stages, STAGES),
            "task": (self.tasks, TASKS),
            "keypoint format": ([self.keypoints], FORMATS),
            "order of codes": ([self.codes], CODE_ORDERS),
            "kind of map": ([self.maps], get_args(Framing)),
        }
        for name, (given, known) in choices.items():
            if unknown := [value for value in given or () if value is not None and value not in known]:
                raise InputError(f"there is no {name} {unknown[0]!r}; give one of {', '.join(known)}")
        if self.ofa and self.start:
            raise InputError("give --ofa or --start, not both")
        if self.vqvae and (self.shapes_the_vqvae or "vqvae" in (self.stages or ())):
            raise InputError("--vqvae takes a finished VQ-VAE, so its stage and its options do not apply")

    @property
    def shapes_the_vqvae(self) -> bool:
        return any((self.maps, self.map_size, self.stride, self.codebook))

    def vqvae_config(self) -> VQConfig:
        base = PRESETS[self.preset].vqvae
        framing, stride = cast(Framing, self.maps or base.framing), self.stride or base.stride
        size = self.map_size or {"pad": (128, 128), "whole": (256, 256)}.get(framing, base.map_size)
        if (
            stride not in [base.fold << halvings for halvings in range(6)]
            or size[0] % stride
            or size[1] % stride
        ):
            raise InputError(
                f"the stride is a power of two from {base.fold} up that divides both sides of the "
                f"{size[0]}x{size[1]} map, not {stride}"
            )
        levels = 1 + round(math.log2(stride / base.fold))
        config = replace(
            base,
            channels=(*base.channels, *base.channels[-1:] * levels)[:levels],
            attention_levels=(levels - 1,),
            codebook_size=self.codebook or base.codebook_size,
            map_size=size,
            framing=framing,
        )
        if config.codebook_size > _MOST_CODES or not 0 < config.code_count <= _MOST_CELLS:
            raise InputError(
                f"a VQ-VAE has at most {_MOST_CODES} codes and {_MOST_CELLS} cells, "
                f"not {config.codebook_size} and {config.code_count}"
            )
        return config

    def paced(self, usual: Pace, examples: int, share: float = 1) -> Pace:
        """A stage's pace with these settings applied, and with its length in steps."""
        batch_size = self.batch_size or usual.batch_size
        piece_size = self.piece_size or min(usual.piece_size, batch_size)
        if batch_size % piece_size:
            raise InputError(f"a batch of {batch_size} is not made of pieces of {piece_size}; set both sizes")
        pace = replace(usual, batch_size=batch_size, piece_size=piece_size)
        steps = math.ceil(self.longer * pace.length(examples) * (share if usual.steps else 1))
        return replace(pace, steps=min(steps, self.steps or steps))
