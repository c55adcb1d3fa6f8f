"""Every choice that shapes the network. The paper's baselines and ablations are settings of it."""

from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

from deixis.errors import InputError

STRIDE = 16
"""Input pixels to one cell of the grid that boxes are predicted on."""

VideoHead = Literal["frame", "convlstm", "transformer"]


@dataclass(frozen=True)
class Architecture:
    """The defaults are the paper's full model."""

    side: int = 512
    """Of the square that a picture is fitted into; a multiple of 32."""
    narrowing: int = 1
    """Divides every layer's width."""
    blocks: tuple[int, ...] = (1, 2, 8, 8, 4)
    """Darknet's residual blocks at each scale."""
    rounds: int = 3
    """Of sub-queries. With 0, the whole sentence is fused in one step."""
    language: bool = True
    affinity: bool = True
    """Whether the part-affinity fields are an input."""
    saliency: bool = True
    inpaint: bool = False
    """Whether people are painted out of every picture, in training and afterwards."""
    video_head: VideoHead | None = None
    window: int = 16
    """Frames that a video head sees at once: 3.2 seconds, a little over YouRefIt's average reference."""
    text_encoder: str = "google-bert/bert-base-uncased"
    """A BERT model's hub id or folder."""

    @property
    def width(self) -> int:
        return 512 // self.narrowing

    @property
    def grid(self) -> int:
        return self.side // STRIDE


SIZES = {
    "paper": Architecture(),
    "small": Architecture(side=128, narrowing=8, blocks=(0, 1, 1, 1, 1), window=12),
}

_NO_MAPS = {"affinity": False, "saliency": False}
VARIANTS: dict[str, dict[str, Any]] = {
    "full": {},
    "paf-only": {"saliency": False},
    "no-language": {"language": False, "rounds": 0},
    "resc": _NO_MAPS,
    "faoa": _NO_MAPS | {"rounds": 0},
    "resc-inpaint": _NO_MAPS | {"inpaint": True},
    "faoa-inpaint": _NO_MAPS | {"rounds": 0, "inpaint": True},
}


def choose_architecture(size: str, variant: str, video_head: str | None = None) -> Architecture:
    """The architecture that these names stand for."""
    choices: list[tuple[str, str | None, tuple[str | None, ...]]] = [
        ("size", size, tuple(SIZES)),
        ("variant", variant, tuple(VARIANTS)),
        ("video head", video_head, (*get_args(VideoHead), None)),
    ]
    for kind, name, known in choices:
        if name not in known:
            raise InputError(f"there is no {kind} {name!r}; choose {', '.join(filter(None, known))}")
    changes: dict[str, Any] = {**VARIANTS[variant], "video_head": video_head}
    return replace(SIZES[size], **changes)
