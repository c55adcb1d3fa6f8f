"""The second stage: teach the finder which of the detector's regions are whole people."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from deixis.datasets.readers.coco import Photo
from deixis.errors import InputError
from deixis.geometry import Box, pairwise_inside, pairwise_iou
from deixis.media.images import read_image
from deixis.models.compact.detector import Detector, Regions
from deixis.models.compact.people import PERSON_QUERIES, PersonFinder, person_cues
from deixis.progress import tracked
from deixis.runtime.weights import Weights, learned, load_learned
from deixis.training.loop import Batch, Batches, Objective, Schedule, train


def train_finder(
    photos: Sequence[Photo], detector: Detector, start: Weights | None, schedule: Schedule, folder: Path
) -> Weights:
    if not photos:
        raise InputError("there are no photos with COCO labels to train the person finder on")
    torch.manual_seed(schedule.seed)
    finder = PersonFinder()
    if start is not None:
        load_learned(finder, start)
    objective = _FinderObjective(finder, 3e-3 if start is None else 2e-4)
    train(objective, _RegionBatches(photos, detector), schedule, folder, torch.device("cpu"))
    return learned(finder)


class _RegionBatches(Batches):
    def __init__(self, photos: Sequence[Photo], detector: Detector) -> None:
        queries = detector.embed(PERSON_QUERIES)
        rows = []
        for photo in tracked(photos, "finding people"):
            regions = detector.look(read_image(photo.path))
            regions, cues = person_cues(regions, Box(0, 0, photo.width, photo.height), queries)
            target = _one_region_each(regions, queries, photo)
            crowds = [each.box for each in photo.instances if each.crowd and each.category == "person"]
            known = (target.numpy() > 0) | (pairwise_inside(regions.boxes, crowds).max(1, initial=0) < 0.5)
            rows.append((regions.looks[known].half(), cues[known], target[known]))
        self._looks, self._cues, self._target = (torch.cat(column) for column in zip(*rows, strict=True))

    def draw(self, rng: np.random.Generator) -> Batch:
        rows = rng.integers(len(self._target), size=512)
        return {"looks": self._looks[rows].float(), "cues": self._cues[rows], "target": self._target[rows]}


def _one_region_each(regions: Regions, queries: Tensor, photo: Photo) -> Tensor:
    """(regions,): 1 for each person's best region. Second boxes on them count as wrong, as in use."""
    strength = regions.logits(queries)[:, 0].numpy()
    target = torch.zeros(len(regions))
    for iou in pairwise_iou([person.box for person in photo.people], regions.boxes):
        if iou.max() >= 0.5:
            target[np.where(iou >= 0.5, strength + 4 * iou, -np.inf).argmax()] = 1
    return target


class _FinderObjective(Objective):
    mixed_precision = False

    def __init__(self, finder: PersonFinder, peak_rate: float) -> None:
        super().__init__()
        self.finder, self._peak_rate = finder, peak_rate

    def optimisers(self) -> list[torch.optim.Optimizer]:
        return [torch.optim.AdamW(self.parameters(), self._peak_rate, weight_decay=0.1, fused=True)]

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        logits = self.finder(batch["looks"], batch["cues"])
        return {"person": F.binary_cross_entropy_with_logits(logits, batch["target"])}
