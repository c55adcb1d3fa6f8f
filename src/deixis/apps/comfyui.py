"""ComfyUI's nodes. An IMAGE is (batch, height, width, 3) and a MASK (batch, height, width), from 0 to 1.

Find and Follow give `People`: one answer for each picture of the batch. The other nodes take that, and work
out whatever it lacks. Where nobody was found, their outputs are empty and of the usual shape.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from deixis.apps.summaries import summary
from deixis.errors import InputError
from deixis.export import draw_controlnet, to_cutout, to_mask, to_openpose
from deixis.media.images import read_image
from deixis.models import Model, load
from deixis.results import Answer
from deixis.results.drawing import with_notice

_MODEL, _PEOPLE = "DEIXIS_MODEL", "DEIXIS_PEOPLE"
_PHRASE = ("STRING", {"default": "the woman in red on the left"})


@dataclass(frozen=True)
class People:
    model: Model
    answers: Sequence[Answer]

    def having(self, detail: str) -> list[Answer]:
        """The answers, with `pose`, `parts` or `caption` in each match."""

        def completed(answer: Answer) -> Answer:
            if all(getattr(match, detail) is not None for match in answer.matches):
                return answer
            scene, wanted = self.model.look(answer.require_picture()), {"caption": False, detail: True}
            return replace(
                answer,
                matches=tuple(scene.describe(match.box, **wanted).matches[0] for match in answer.matches),
            )

        return list(map(completed, self.answers))


class _Node:
    CATEGORY, FUNCTION = "deixis", "run"
    INPUTS: ClassVar[dict[str, tuple[Any, ...]]]

    @classmethod
    def INPUT_TYPES(cls) -> dict[str, Any]:  # noqa: N802 - ComfyUI's name
        return {"required": cls.INPUTS}


class LoadModel(_Node):
    DESCRIPTION = (
        "Load compact, refhcm, refhcm-tuned, or a training run's folder. The first use downloads weights."
    )
    INPUTS: ClassVar = {"model": ("STRING", {"default": "compact"}), "device": (["auto", "cpu", "cuda"],)}
    RETURN_TYPES, RETURN_NAMES = (_MODEL,), ("model",)

    def run(self, model: str, device: str) -> tuple[Model]:
        return (load(model.strip(), device=None if device == "auto" else device),)


class _Finder(_Node):
    RETURN_TYPES, RETURN_NAMES = (
        (_PEOPLE, "BOUNDING_BOX", "IMAGE", "INT"),
        ("people", "boxes", "preview", "count"),
    )

    @staticmethod
    def _outputs(
        model: Model, found: Iterable[Answer]
    ) -> tuple[People, list[list[dict[str, float]]], Tensor, int]:
        answers, keys = list(found), ("x", "y", "width", "height", "score")
        boxes = [
            [dict(zip(keys, (*match.box.xywh, match.score), strict=True)) for match in each.matches]
            for each in answers
        ]
        return People(model, answers), boxes, _tensor(list(map(_preview, answers))), sum(map(len, boxes))


def _preview(answer: Answer) -> Image.Image:
    """Where nobody is found it says why, since the nodes after it then give only black."""
    return (
        answer.draw() if answer.matches else with_notice(answer.require_picture(), "\n".join(summary(answer)))
    )


class Find(_Finder):
    DESCRIPTION = "Find whom a phrase means, in each picture. With best, there is always exactly one."
    INPUTS: ClassVar = {
        "model": (_MODEL,),
        "image": ("IMAGE",),
        "phrase": _PHRASE,
        "best": ("BOOLEAN", {"default": False}),
    }

    def run(self, model: Model, image: Tensor, phrase: str, best: bool) -> tuple[Any, ...]:
        return self._outputs(
            model, (model.look(picture).find(phrase, best=best) for picture in _pictures(image))
        )


class Follow(_Finder):
    DESCRIPTION = "Follow one person across a batch of frames, with smoothed joints."
    INPUTS: ClassVar = {
        "model": (_MODEL,),
        "image": ("IMAGE",),
        "phrase": _PHRASE,
        "fps": ("FLOAT", {"default": 24.0, "min": 0.1, "max": 1000.0}),
    }

    def run(self, model: Model, image: Tensor, phrase: str, fps: float) -> tuple[Any, ...]:
        frames = [(number / fps, picture) for number, picture in enumerate(_pictures(image))]
        return self._outputs(model, model.track(frames, phrase, pose=True))


class Pose(_Node):
    DESCRIPTION = "The skeleton picture for an OpenPose ControlNet, and its joints."
    INPUTS: ClassVar = {
        "people": (_PEOPLE,),
        "xinsir": ("BOOLEAN", {"default": False, "tooltip": "Thicker limbs, for xinsir's SDXL model."}),
    }
    RETURN_TYPES, RETURN_NAMES = ("IMAGE", "POSE_KEYPOINT"), ("skeleton", "keypoints")

    def run(self, people: People, xinsir: bool) -> dict[str, Any]:
        answers = people.having("pose")
        keypoints, skeletons = (
            list(map(to_openpose, answers)),
            [draw_controlnet(each, xinsir=xinsir) for each in answers],
        )
        return {"ui": {"openpose_json": [json.dumps(keypoints)]}, "result": (_tensor(skeletons), keypoints)}


class PartMask(_Node):
    DESCRIPTION = (
        "A mask of the named parts, or of the whole person if none is named, and those pixels on black."
    )
    INPUTS: ClassVar = {
        "people": (_PEOPLE,),
        "parts": ("STRING", {"default": "", "placeholder": "coat, pants"}),
    }
    RETURN_TYPES, RETURN_NAMES = ("MASK", "IMAGE"), ("mask", "cutout")

    def run(self, people: People, parts: str) -> tuple[Tensor, Tensor]:
        answers = people.having("parts")
        return _tensor([to_mask(each, parts) for each in answers]), _tensor(
            [to_cutout(each, parts).convert("RGB") for each in answers]
        )


class Caption(_Node):
    DESCRIPTION = "A description of the people found, with a line for each picture."
    INPUTS: ClassVar = {"people": (_PEOPLE,)}
    RETURN_TYPES, RETURN_NAMES = ("STRING",), ("caption",)

    def run(self, people: People) -> tuple[str]:
        lines = (" ".join(match.caption or "" for match in each.matches) for each in people.having("caption"))
        return ("\n".join(lines),)


_TITLES: dict[type[_Node], str] = {
    LoadModel: "Load Model",
    Find: "Find Person",
    Follow: "Follow Person",
    Pose: "Pose",
    PartMask: "Part Mask",
    Caption: "Caption",
}
NODE_CLASS_MAPPINGS = {f"Deixis{node.__name__}": node for node in _TITLES}
NODE_DISPLAY_NAME_MAPPINGS = {
    f"Deixis{node.__name__}": f"{title} (deixis)" for node, title in _TITLES.items()
}


def _pictures(batch: Tensor) -> list[Image.Image]:
    """A fourth channel is transparency, which becomes white."""
    if batch.ndim != 4 or not len(batch) or batch.shape[3] not in (1, 3, 4):
        raise InputError(f"an IMAGE is (batch, height, width, 3), not {tuple(batch.shape)}")
    return [
        read_image((each.float().clamp(0, 1) * 255).round().byte().squeeze(2).cpu().numpy()) for each in batch
    ]


def _tensor(pictures: Sequence[Image.Image]) -> Tensor:
    return torch.from_numpy(np.stack([np.asarray(picture) for picture in pictures])) / 255
