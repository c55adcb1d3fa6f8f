"""ComfyUI's nodes. An IMAGE is (batch, height, width, 3) and a MASK (batch, height, width), from 0 to 1.

Find and Follow give `People`: one answer for each picture of the batch. The other nodes take that, and work
out whatever it lacks. Where nobody was found, their outputs are empty and of the usual shape.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any, ClassVar

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from deixis.apps.comfyui import host
from deixis.apps.summaries import summary
from deixis.errors import InputError
from deixis.export import draw_controlnet, to_cutout, to_mask, to_openpose
from deixis.export.masks import MOST_PIXELS, Selection
from deixis.media.images import read_image
from deixis.models import Model, Scene
from deixis.results import Answer, Details, Match
from deixis.results.drawing import with_notice
from deixis.samples import TWO_PEOPLE

_MODEL, _PEOPLE = "DEIXIS_MODEL", "DEIXIS_PEOPLE"
_PHRASE = ("STRING", {"default": "the woman in red on the left"})
_ID = (
    "INT",
    {"default": 0, "min": 0, "max": 9999, "tooltip": "One person, as the preview numbers them; 0 is all."},
)
_KEPT_SCENES = 16  # each of some 20 MB


@dataclass(frozen=True)
class People:
    model: Model
    answers: Sequence[Answer]
    scenes: Sequence[Scene] = ()
    """Of the first pictures, so that later nodes need not look again. A long batch would fill the memory."""
    follow_again: Callable[[Details], Sequence[Answer]] | None = None
    """For a video, whose masks are steady only if they are made while following."""

    def having(self, details: Details, id: int) -> list[Answer]:
        """The answers with those details, and of that person alone unless `id` is 0."""
        host.make_ready(self.model)
        if self.follow_again and (details.parts or details.things):
            return [_only(answer, id) for answer in self.follow_again(details)]
        pairs = zip_longest((_only(answer, id) for answer in self.answers), self.scenes)
        return host.each(lambda pair: self._completed(pair[0], pair[1], details), pairs, len(self.answers))

    def _completed(self, answer: Answer, scene: Scene | None, details: Details) -> Answer:
        if details == Details(pose=True) and all(match.pose for match in answer.matches):
            return answer
        scene = scene or self.model.look(answer.require_picture())
        described = (
            scene.describe(match.owner or match.box, **vars(details)).matches[0] for match in answer.matches
        )
        return replace(
            answer,
            matches=tuple(
                replace(new, id=old.id, mask=old.mask)
                for old, new in zip(answer.matches, described, strict=True)
            ),
        )


def _only(answer: Answer, id: int) -> Answer:
    """In a still picture, a person's id is their rank."""
    return replace(
        answer,
        matches=tuple(match for rank, match in enumerate(answer.matches, 1) if id in (0, match.id or rank)),
    )


class _Node:
    CATEGORY, FUNCTION = "deixis", "run"
    INPUTS: ClassVar[dict[str, tuple[Any, ...]]]
    OPTIONAL: ClassVar[dict[str, tuple[Any, ...]]] = {}

    @classmethod
    def INPUT_TYPES(cls) -> dict[str, Any]:  # noqa: N802 - ComfyUI's name
        return {"required": cls.INPUTS, "optional": cls.OPTIONAL}


class LoadModel(_Node):
    DESCRIPTION = (
        "Load compact, refhcm, refhcm-tuned, or a training run's folder. The first use downloads weights."
    )
    INPUTS: ClassVar = {
        "model": ("STRING", {"default": "compact"}),
        "device": (["auto", "cpu", "cuda", "mps"],),
    }
    RETURN_TYPES, RETURN_NAMES = (_MODEL,), ("model",)

    def run(self, model: str, device: str) -> tuple[Model]:
        return (host.load_managed(model.strip(), device),)


class _Finder(_Node):
    RETURN_TYPES, RETURN_NAMES = (
        (_PEOPLE, "BOUNDING_BOX", "IMAGE", "INT"),
        ("people", "boxes", "preview", "count"),
    )

    @staticmethod
    def _outputs(people: People) -> tuple[People, list[list[dict[str, object]]], Tensor, int]:
        boxes = [list(map(_box, each.matches)) for each in people.answers]
        return people, boxes, _tensor(list(map(_preview, people.answers))), sum(map(len, boxes))


def _box(match: Match) -> dict[str, object]:
    box: dict[str, object] = dict(
        zip(("x", "y", "width", "height", "score"), (*match.box.xywh, match.score), strict=True)
    )
    return box | ({"id": match.id, "label": f"#{match.id}"} if match.id else {})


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
        host.make_ready(model)
        scenes: list[Scene] = []

        def find(scene: Scene) -> Answer:
            if len(scenes) < _KEPT_SCENES:
                scenes.append(scene)
            return scene.find(phrase, best=best)

        answers = host.each(find, map(model.look, _pictures(image)), len(image))
        return self._outputs(People(model, answers, scenes))


class Follow(_Finder):
    DESCRIPTION = "Follow one person, or all who fit, across a batch of frames, with ids and steady joints."
    INPUTS: ClassVar = {
        "model": (_MODEL,),
        "image": ("IMAGE",),
        "phrase": _PHRASE,
        "fps": ("FLOAT", {"default": 24.0, "min": 0.1, "max": 1000.0}),
    }

    def run(self, model: Model, image: Tensor, phrase: str, fps: float) -> tuple[Any, ...]:
        frames = [(number / fps, picture) for number, picture in enumerate(_pictures(image))]

        def follow(details: Details) -> list[Answer]:
            answers = model.track(
                frames, phrase, pose=details.pose, parts=details.parts, things=details.things
            )
            return host.each(lambda answer: answer, answers, len(frames))

        host.make_ready(model)
        return self._outputs(People(model, follow(Details(pose=True)), follow_again=follow))


class Pose(_Node):
    DESCRIPTION = "The skeleton picture for an OpenPose ControlNet, and its joints."
    INPUTS: ClassVar = {
        "people": (_PEOPLE,),
        "xinsir": ("BOOLEAN", {"default": False, "tooltip": "Thicker limbs, for xinsir's SDXL model."}),
    }
    OPTIONAL: ClassVar = {"id": _ID}
    RETURN_TYPES, RETURN_NAMES = ("IMAGE", "POSE_KEYPOINT"), ("skeleton", "keypoints")

    def run(self, people: People, xinsir: bool, id: int = 0) -> dict[str, Any]:
        answers = people.having(Details(pose=True), id)
        keypoints, skeletons = (
            list(map(to_openpose, answers)),
            [draw_controlnet(each, xinsir=xinsir) for each in answers],
        )
        return {"ui": {"openpose_json": [json.dumps(keypoints)]}, "result": (_tensor(skeletons), keypoints)}


class PartMask(_Node):
    DESCRIPTION = "A mask of the named parts or things, or of all; those pixels on black; their alpha."
    INPUTS: ClassVar = {
        "people": (_PEOPLE,),
        "parts": ("STRING", {"default": "", "placeholder": "coat, pants, bag"}),
    }
    OPTIONAL: ClassVar = {
        "grow": ("INT", {"default": 0, "min": -MOST_PIXELS, "max": MOST_PIXELS, "tooltip": "Pixels."}),
        "feather": ("INT", {"default": 0, "min": 0, "max": MOST_PIXELS, "tooltip": "Pixels, outwards."}),
        "id": _ID,
    }
    RETURN_TYPES, RETURN_NAMES = ("MASK", "IMAGE", "MASK"), ("mask", "cutout", "alpha")

    def run(
        self, people: People, parts: str, grow: int = 0, feather: int = 0, id: int = 0
    ) -> tuple[Tensor, ...]:
        answers = people.having(Selection.parse(parts).needs, id)
        masks = _tensor([to_mask(each, parts, grow=grow, feather=feather) for each in answers])
        colours, alpha = _tensor([to_cutout(each, parts) for each in answers]).split(3, 3)
        return masks, colours * alpha, alpha[..., 0]


class Caption(_Node):
    DESCRIPTION = "A description of the people found, with a line for each picture."
    INPUTS: ClassVar = {"people": (_PEOPLE,)}
    OPTIONAL: ClassVar = {"id": _ID}
    RETURN_TYPES, RETURN_NAMES = ("STRING",), ("caption",)

    def run(self, people: People, id: int = 0) -> tuple[str]:
        answers = people.having(Details(caption=True), id)
        return ("\n".join(" ".join(match.caption or "" for match in each.matches) for each in answers),)


class Sample(_Node):
    DESCRIPTION = "A photo of two people, to try the nodes on."
    INPUTS: ClassVar = {}
    RETURN_TYPES, RETURN_NAMES = ("IMAGE",), ("image",)

    def run(self) -> tuple[Tensor]:
        return (_tensor([read_image(TWO_PEOPLE)]),)


_TITLES: dict[type[_Node], str] = {
    LoadModel: "Load Model",
    Find: "Find Person",
    Follow: "Follow Person",
    Pose: "Pose",
    PartMask: "Part Mask",
    Caption: "Caption",
    Sample: "Sample Photo",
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
        read_image(each.float().clamp(0, 1).mul_(255).round_().byte().squeeze(2).cpu().numpy())
        for each in batch
    ]


def _tensor(pictures: Sequence[Image.Image]) -> Tensor:
    """A picture at a time: a clip's tensor runs to gigabytes, and each copy of it takes seconds."""
    batch = torch.empty(len(pictures), *np.asarray(pictures[0]).shape, dtype=torch.float32)
    for place, picture in zip(batch, pictures, strict=True):
        place.copy_(torch.from_numpy(np.array(picture))).div_(255)
    return batch
