"""The finder stage for a model or run from before DETR, which classifies OWL-ViT's regions."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from deixis.backends.owlvit.detector import OwlVit
from deixis.backends.owlvit.people import PersonClassifier, person_cues
from deixis.datasets.readers.coco import Photo
from deixis.errors import InputError
from deixis.geometry import Box, pairwise_inside, pairwise_iou
from deixis.progress import tracked
from deixis.runtime.weights import Weights, learned, loaded
from deixis.training.compact.finder.stage import one_box_each
from deixis.training.compact.finder.views import TrainingView
from deixis.training.loop import Batch, Batches, Objective, Schedule, train


def tune_classifier(
    photos: Sequence[Photo], detector: OwlVit, start: Weights, schedule: Schedule, folder: Path
) -> Weights:
    if not photos:
        raise InputError("there are no photos with COCO labels to train the person finder on")
    finder = loaded(PersonClassifier(), start)
    train(_Objective(finder), _Batches(photos, detector), schedule, folder, torch.device("cpu"))
    return learned(finder)


class _Batches(Batches):
    def __init__(self, photos: Sequence[Photo], detector: OwlVit) -> None:
        rows = []
        for picture, people, crowds, _ in map(TrainingView.of, tracked(photos, "finding people")):
            whole = Box(0, 0, *picture.size)
            regions, cues = person_cues(detector, detector.detect(picture, whole), whole)
            target = one_box_each(pairwise_iou(regions.boxes, people), 2 * cues[:, 0].numpy())
            known = (target.numpy() > 0) | (pairwise_inside(regions.boxes, crowds).max(1, initial=0) < 0.5)
            rows.append((detector.embed_regions(regions)[known].half(), cues[known], target[known]))
        self._embeddings, self._cues, self._target = (torch.cat(column) for column in zip(*rows, strict=True))

    def draw(self, rng: np.random.Generator) -> Batch:
        rows = rng.integers(len(self._target), size=512)
        return {
            "embeddings": self._embeddings[rows].float(),
            "cues": self._cues[rows],
            "target": self._target[rows],
        }


class _Objective(Objective):
    mixed_precision = False

    def __init__(self, finder: PersonClassifier) -> None:
        super().__init__()
        self.finder = finder

    def optimisers(self) -> list[torch.optim.Optimizer]:
        return [torch.optim.AdamW(self.parameters(), 2e-4, weight_decay=0.1, fused=True)]

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        logits = self.finder(batch["embeddings"], batch["cues"])
        return {
            "person": F.binary_cross_entropy_with_logits(
                logits, batch["target"], pos_weight=torch.tensor(1.5)
            )
        }
