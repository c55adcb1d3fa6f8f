"""The sizes and hyper-parameters of each preset."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from deixis.models.refhcm.modeling.network import Config
from deixis.models.refhcm.tokens.vqvae import VQConfig
from deixis.tasks import Task


@dataclass(frozen=True)
class Pace:
    """How one stage is optimised."""

    rate: float
    batch_size: int
    piece_size: int
    """The examples in one forward pass. A batch's pieces are accumulated, or shared among processes."""
    steps: int = 0
    epochs: float = 0
    """The length is given as one or the other."""
    warm_up: float = 0.06
    clip: float = 1.0
    drop_path: float = 0.2
    freeze_embeddings: bool = False
    drop_worst_after: int | None = None
    """From this step on, the fifth of the tokens with the highest loss teach nothing."""

    def length(self, examples: int) -> int:
        return self.steps or math.ceil(self.epochs * examples / self.batch_size)

    def share_of_rate(self, progress: float) -> float:
        """A linear rise, then a linear fall to 0."""
        return min(progress / self.warm_up, (1 - progress) / (1 - self.warm_up))


@dataclass(frozen=True)
class Preset:
    network: Config
    vqvae: VQConfig
    vqvae_pace: Pace
    captions: Pace
    tasks: Pace
    """Its steps are for all four tasks. Fewer tasks take fewer, so that each sees as many tokens."""
    tuning: Pace
    """In place of `tasks`, for a model that already does them."""
    shares: Mapping[Task, int]
    """Of each batch."""
    hurried: bool = False
    """Depart from the paper in ways that let a network learn from nothing on a CPU; see the objectives."""
    pretrained_parts: bool = False
    """Start with ImageNet's ResNet-50, frozen, and BART's word vectors."""
    checkpoint_seconds: float = 60


_PAPER = Preset(
    Config(),
    VQConfig(),
    # The paper gives no length for the VQ-VAE.
    vqvae_pace=Pace(4.5e-6, 20, 5, epochs=20),
    # It says nothing of the second stage or of tuning, so those follow the released scripts.
    captions=Pace(1e-5, 32, 8, epochs=5, drop_path=0.1, freeze_embeddings=True, drop_worst_after=2500),
    tasks=Pace(3e-5, 128, 8, steps=16_000),
    tuning=Pace(4e-5, 48, 6, epochs=5, warm_up=0.01, clip=5),
    shares={"rec": 1, "rkpt": 1, "rpar": 2, "rhrc": 1},
    checkpoint_seconds=900,  # a checkpoint is 5.7 GB
)

_SMALL = Preset(
    Config(
        width=192,
        heads=4,
        ffn_width=512,
        encoder_layers=3,
        decoder_layers=3,
        resnet_blocks=(3, 4, 6),
        image_size=256,
        dropout=0,
        positions_in_content=True,
    ),
    VQConfig(
        channels=(64, 64, 96),
        blocks=1,
        attention_levels=(2,),
        stem_channels=64,
        latent_channels=64,
        code_width=4,
        fold=4,
    ),
    vqvae_pace=Pace(3e-3, 16, 16, steps=1600, warm_up=0.03),
    captions=Pace(2e-3, 24, 24, steps=60, drop_path=0.1),
    tasks=Pace(2e-3, 24, 24, steps=3600, warm_up=0.02, drop_path=0.1),
    tuning=Pace(3e-4, 24, 24, epochs=3, drop_path=0.1),
    shares={"rec": 5, "rkpt": 6, "rpar": 7, "rhrc": 1},
    hurried=True,
    pretrained_parts=True,
)

_TINY = Preset(
    replace(
        _SMALL.network,
        width=96,
        ffn_width=256,
        encoder_layers=1,
        decoder_layers=2,
        resnet_blocks=(1, 1, 1),
        resnet_width=8,
        image_size=64,
    ),
    replace(_SMALL.vqvae, channels=(32, 64, 64), stem_channels=32, latent_channels=32),
    vqvae_pace=Pace(5e-3, 8, 8, steps=600, warm_up=0.03),
    captions=Pace(4e-3, 16, 16, steps=40, drop_path=0),
    tasks=Pace(4e-3, 20, 20, steps=600, drop_path=0),
    tuning=Pace(1e-3, 20, 20, epochs=20, drop_path=0),
    shares=_PAPER.shares,
    hurried=True,
)

PRESETS = {"paper": _PAPER, "small": _SMALL, "tiny": _TINY}
