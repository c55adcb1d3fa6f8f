"""Benchmarks for finding everyone."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from deixis.datasets.folder import DataFolder
from deixis.datasets.readers.coco import Photo
from deixis.evaluation.benchmarks.benchmark import Answers, Benchmark
from deixis.evaluation.metrics.intervals import Figure, from_counts, mean
from deixis.geometry import Box, pairwise_inside, pairwise_iou
from deixis.results.requests import Request

_TALL = 0.25  # of the photo's height
_OVERLAPPING = 0.4  # IoU with someone else


def everyone(data: DataFolder) -> Benchmark:
    """At IoU 0.5. Detectors have learned from COCO's train2017, so photos from there are left out."""
    photos = [photo for photo in data.photos() if photo.source_split != "train2017"]
    requests = [Request(f"everyone/{photo.id}", "find", photo.path, "everyone") for photo in photos]

    def score(answers: Answers) -> list[Figure]:
        return figures_of(photos, [[match.box for match in answers[ask.id]] for ask in requests])

    return Benchmark(requests, score)


def figures_of(photos: Sequence[Photo], given: Sequence[Sequence[Box]]) -> list[Figure]:
    """`given` has each photo's boxes, best first."""
    outcomes: dict[str, list[tuple[int, bool]]] = {}
    counts = []
    for photo, boxes in zip(photos, given, strict=True):
        true, least = np.reshape([person.box for person in photo.people], (-1, 4)), _TALL * photo.height
        found, wrong = _matched(boxes, photo)
        is_tall = true[:, 3] - true[:, 1] >= least
        overlaps = (pairwise_iou(true, true) - np.eye(len(true))).max(1, initial=0) > _OVERLAPPING
        right, tall_wrong = int(found[is_tall].sum()), sum(box.height >= least for box in wrong)
        counts.append((photo.id, (right, right + tall_wrong, int(is_tall.sum()))))
        for name, values in (
            ("recall: tall", found[is_tall]),
            ("recall: small", found[~is_tall]),
            ("recall: overlapping", found[overlaps]),
            ("precision: tall", [True] * right + [False] * tall_wrong),
            ("precision: all", [True] * int(found.sum()) + [False] * len(wrong)),
        ):
            outcomes.setdefault(name, []).extend((photo.id, bool(value)) for value in values)
    figures = from_counts("everyone F1", counts, lambda sums: 2 * sums[0] / max(sums[1] + sums[2], 1))
    return figures + [figure for name, own in outcomes.items() for figure in mean(name, own)]


def _matched(boxes: Sequence[Box], photo: Photo) -> tuple[NDArray[np.bool_], list[Box]]:
    """Which people are found, and the boxes that are wrong. One in a labelled crowd counts for nothing."""
    crowds = [each.box for each in photo.instances if each.crowd and each.category == "person"]
    found, wrong = np.zeros(len(photo.people), bool), []
    for box, overlap in zip(boxes, pairwise_iou(boxes, [each.box for each in photo.people]), strict=True):
        if (overlap * ~found).max(initial=0) >= 0.5:
            found[(overlap * ~found).argmax()] = True
        elif pairwise_inside(box, crowds).max(initial=0) < 0.5:
            wrong.append(box)
    return found, wrong
