"""The second stage: teach DETR's head which of its queries are the one box for a person."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from deixis.backends.detr.detector import DETR, Detr, normalised
from deixis.backends.detr.head import FinderHead
from deixis.backends.detr.int8 import measure_ranges
from deixis.backends.detr.resnet import ResNet
from deixis.datasets.readers.coco import Photo
from deixis.errors import InputError
from deixis.geometry import Box, Floats, pairwise_inside, pairwise_iou
from deixis.grounding.head import pad_inputs
from deixis.media.images import read_image
from deixis.models.compact.model import detr_on
from deixis.progress import tracked
from deixis.runtime.placement import Placement
from deixis.runtime.weights import Weights, learned, load_learned, read_weights
from deixis.training.compact.finder.views import TrainingView, views_of
from deixis.training.loop import Batch, Batches, Objective, Schedule, train

_CALIBRATING = 16  # photos, for the ranges in int8
_BATCH = 32  # views
_SMALL = 0.22  # of a view's height
# What a small person's miss costs, beside a wrong box: most of those are on real people, loosely boxed or
# unlabelled.
_MISSED_SMALL = 1.9


def train_finder(
    photos: Sequence[Photo], place: Placement, start: Weights | None, schedule: Schedule, folder: Path
) -> Weights:
    if not photos:
        raise InputError("there are no photos with COCO labels to train the person finder on")
    torch.manual_seed(schedule.seed)
    head = FinderHead()
    if start is None:
        pictures = (read_image(photo.path) for photo in photos[:: max(1, len(photos) // _CALIBRATING)])
        values = (normalised(picture, Box(0, 0, *picture.size))[None] for picture in pictures)
        head.ranges = (
            measure_ranges(ResNet(read_weights(DETR.fetch("model.safetensors"))), values).half().float()
        )
    else:
        load_learned(head, start)
    examples = examples_of(
        views_of(photos, np.random.default_rng(schedule.seed)), detr_on(place, head.ranges)
    )
    return fit_finder(head, examples, 3e-3 if start is None else 2e-4, schedule, folder)


def examples_of(views: Iterable[TrainingView], detr: Detr) -> list[Batch]:
    return [
        labelled(detr(view.picture, Box(0, 0, *view.picture.size)), view)
        for view in tracked(views, "finding people")
    ]


def labelled(inputs: Batch, view: TrainingView) -> Batch:
    """The head's inputs, with the truth."""
    boxes = inputs["boxes"].numpy() * (view.picture.size * 2)
    overlap = torch.from_numpy(pairwise_iou(boxes, view.people)).float()
    overlap, quarters = F.pad(overlap, (0, 1)), np.append(view.quarters, 0)  # a column for nobody
    return inputs | {
        "overlap": overlap,
        "in_crowd": torch.from_numpy(pairwise_inside(boxes, view.crowds).max(1, initial=0) >= 0.5),
        "inverted": torch.from_numpy(quarters[overlap.argmax(1).numpy()] == 2).float(),
        "any_inverted": torch.tensor(float((quarters == 2).any())),
    }


def one_box_each(iou: Floats, logits: Floats) -> Tensor:
    """(boxes,) from (boxes, people): 1 for each person's best box. Second boxes are wrong, as in use."""
    own, persons = linear_sum_assignment(np.where(iou >= 0.5, logits[:, None] + 6 * iou, -1e3), maximize=True)
    target = torch.zeros(len(iou))
    target[own[iou[own, persons] >= 0.5]] = 1
    return target


def fit_finder(
    head: FinderHead, examples: Sequence[Batch], peak_lr: float, schedule: Schedule, folder: Path
) -> Weights:
    train(_Objective(head, peak_lr), _Batches(examples), schedule, folder, torch.device("cpu"))
    return learned(head)


class _Batches(Batches):
    def __init__(self, examples: Sequence[Batch]) -> None:
        self._examples = examples

    def draw(self, rng: np.random.Generator) -> Batch:
        return pad_inputs([self._examples[index] for index in rng.integers(len(self._examples), size=_BATCH)])


class _Objective(Objective):
    mixed_precision = False

    def __init__(self, head: FinderHead, peak_lr: float) -> None:
        super().__init__()
        self.head, self._peak_lr = head, peak_lr

    def optimisers(self) -> list[torch.optim.Optimizer]:
        return [torch.optim.AdamW(self.parameters(), self._peak_lr, weight_decay=0.2, fused=True)]

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        verdicts, loss = self.head(batch), F.binary_cross_entropy_with_logits
        # Of two good boxes, the one that the head prefers is right, so that it need not hedge between them.
        pairs = zip(batch["overlap"].numpy(), verdicts.person.detach().numpy(), strict=True)
        truth = torch.stack([one_box_each(*pair) for pair in pairs])
        is_small = (batch["boxes"][..., 3] - batch["boxes"][..., 1]) < _SMALL
        weights = torch.where(is_small, _MISSED_SMALL, 1.0)
        person = loss(verdicts.person, truth, pos_weight=weights, reduction="none")
        inverted = loss(verdicts.inverted, batch["inverted"], reduction="none")
        is_known = batch["is_query"] & ((truth > 0) | ~batch["in_crowd"])
        return {
            "person": (person * is_known).sum() / _BATCH / 4,
            "inverted": (inverted * (batch["overlap"].amax(2) > 0.1)).sum() / _BATCH / 16,
            "any inverted": loss(verdicts.any_inverted, batch["any_inverted"], pos_weight=torch.tensor(2.5)),
        }
