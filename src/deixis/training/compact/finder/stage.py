"""The second stage: teach the person classifier which of the detector's regions are whole people."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from deixis.backends.owlvit.detector import OwlVit
from deixis.backends.owlvit.people import PersonClassifier, person_cues
from deixis.errors import InputError
from deixis.geometry import Box, Floats, pairwise_inside, pairwise_iou
from deixis.models.compact.migration import FROM_VERSION_1
from deixis.progress import tracked
from deixis.runtime.weights import Weights, learned, load_learned
from deixis.training.compact.finder.views import View
from deixis.training.loop import Batch, Batches, Objective, Schedule, train


def train_finder(
    views: Iterable[View], detector: OwlVit, start: Weights | None, schedule: Schedule, folder: Path
) -> Weights:
    torch.manual_seed(schedule.seed)
    finder = PersonClassifier()
    if start is not None:
        load_learned(finder, start)
    objective = _FinderObjective(finder, 3e-3 if start is None else 2e-4)
    train(objective, _RegionBatches(views, detector), schedule, folder, torch.device("cpu"))
    return learned(finder.cpu())


class _RegionBatches(Batches):
    def __init__(self, views: Iterable[View], detector: OwlVit) -> None:
        rows = []
        for picture, people, crowds in tracked(views, "finding people"):
            whole = Box(0, 0, *picture.size)
            regions, cues = person_cues(detector, detector.detect(picture, whole), whole)
            target = _one_region_each(regions.boxes, 2 * cues[:, 0].numpy(), people)
            known = (target.numpy() > 0) | (pairwise_inside(regions.boxes, crowds).max(1, initial=0) < 0.5)
            rows.append((detector.embed_regions(regions)[known].half(), cues[known], target[known]))
        if not rows:
            raise InputError("there are no photos with COCO labels to train the person classifier on")
        self._embeddings, self._cues, self._target = (torch.cat(column) for column in zip(*rows, strict=True))

    def draw(self, rng: np.random.Generator) -> Batch:
        rows = rng.integers(len(self._target), size=512)
        return {
            "embeddings": self._embeddings[rows].float(),
            "cues": self._cues[rows],
            "target": self._target[rows],
        }


def _one_region_each(boxes: Floats, logits: Floats, people: Floats) -> Tensor:
    """(regions,): 1 for each person's own best region. Second boxes on them count as wrong, as in use."""
    iou = pairwise_iou(people, boxes)
    persons, regions = linear_sum_assignment(np.where(iou >= 0.5, logits + 6 * iou, -1e3), maximize=True)
    target = torch.zeros(len(boxes))
    target[regions[iou[persons, regions] >= 0.5]] = 1
    return target


class _FinderObjective(Objective):
    mixed_precision = False

    def __init__(self, finder: PersonClassifier, peak_lr: float) -> None:
        super().__init__()
        self.finder, self._peak_lr = finder, peak_lr

    def optimisers(self) -> list[torch.optim.Optimizer]:
        return [torch.optim.AdamW(self.parameters(), self._peak_lr, weight_decay=0.1, fused=True)]

    def upgrade(self, weights: Weights) -> Weights:
        return FROM_VERSION_1["finder"](weights)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        logits = self.finder(batch["embeddings"], batch["cues"])
        # Two regions can be equally good for one person, and would otherwise each be given less than a half.
        weight = logits.new_tensor(1.5)
        return {"person": F.binary_cross_entropy_with_logits(logits, batch["target"], pos_weight=weight)}
