"""Weights of earlier format versions, in the next one's form.

Version 1's body network was the published DINOv2, which is therefore fetched, with LoRA updates (Hu et al.,
2022). Version 2's heads lacked an input, which starts at zero and so changes nothing.
"""

from collections.abc import Callable

import torch

from deixis.anatomy import GARMENTS
from deixis.backends.dino_body.backbone import WIDTH, pretrained_backbone
from deixis.errors import ModelError
from deixis.grounding.judge import FEATURES
from deixis.runtime.weights import Weights

_LORA_SCALE = 0.2  # the mark on the box had it too


def _body(old: Weights) -> Weights:
    new = {f"backbone.{name}": value for name, value in pretrained_backbone().items()}
    new |= {name: value for name, value in old.items() if not name.endswith((".up", ".down"))}
    # It had no second opinion on garments, so that gets no share.
    new |= {"kinds.weight": torch.zeros(len(GARMENTS), WIDTH), "kind_share": torch.tensor(0.0)}
    new |= {name: torch.zeros(len(GARMENTS)) for name in ("kinds.bias", "kind_bias")}
    try:
        for layer in (name.removesuffix(".up") for name in old if name.endswith(".up")):
            new[f"{layer}.weight"] += _LORA_SCALE * old[f"{layer}.up"].float() @ old[f"{layer}.down"].float()
        new["backbone.box_mark"] = _LORA_SCALE * old["backbone.box_mark"]
    except (KeyError, RuntimeError):
        raise ModelError("the stored weights are not those of a body network of format version 1") from None
    return new


def _head(old: Weights) -> Weights:
    return {name.replace("looks", "embeddings"): value for name, value in old.items()}


FROM_VERSION_1: dict[str, Callable[[Weights], Weights]] = {"body": _body, "finder": _head, "chooser": _head}
FROM_VERSION_2: dict[str, Callable[[Weights], Weights]] = {
    "chooser": lambda old: {"appearance.lacking": torch.zeros(2, 128)} | old,
    "judge": lambda old: {"lacking": torch.zeros(2, FEATURES)} | old,
}
