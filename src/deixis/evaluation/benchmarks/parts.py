"""Benchmarks for part maps: garments, the person's outline, left and right, and all 20 classes."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from deixis.anatomy import GARMENTS, JOINT, PART, PARTS
from deixis.datasets.folder import DataFolder
from deixis.datasets.readers.label_maps import ClothingClass, wearer_box
from deixis.evaluation.benchmarks.benchmark import Answers, Benchmark, Case
from deixis.evaluation.benchmarks.keypoints import person_request, posed_people
from deixis.evaluation.metrics.intervals import Figure, from_counts, mean
from deixis.evaluation.metrics.paper import mean_iou
from deixis.geometry import Floats
from deixis.results import Match, Parts, overlaid
from deixis.results.requests import Request

_IGNORED = 255
_ONE_CLASS = dict.fromkeys(("torso_skin", "left_arm", "right_arm", "left_leg", "right_leg"), "face") | {
    "right_shoe": "left_shoe"
}
_MERGED = np.array([PARTS.index(_ONE_CLASS.get(part, part)) for part in PARTS], np.uint8)
"""CIHP's labels as CCP can check them: all skin is one class, and so are both shoes."""


def clothing(data: DataFolder) -> Benchmark:
    """Mean IoU over 14 classes, background among them, from the box around the labels."""
    classes = data.clothing_classes()
    truth_of = np.full(256, _IGNORED, np.uint8)
    truth_of[list(classes)] = [_merged_label(kind) for kind in classes.values()]
    cases = [
        (Request(f"ccp/{photo.image.stem}", "describe", photo.image, box=box, details=("parts",)), photo)
        for photo in data.clothing()
        if (box := wearer_box(photo.labels(), classes))
    ]

    def compared(answers: Answers) -> Iterator[tuple[Request, NDArray[np.uint8], NDArray[np.intp]]]:
        for request, photo in cases:
            truth = truth_of[photo.labels()]
            yield request, truth, _confusion(_MERGED[_labels(answers[request.id], truth.shape)], truth)

    def score(answers: Answers) -> list[Figure]:
        counts = [(request.id, counts) for request, _, counts in compared(answers)]
        figures = from_counts("CCP mIoU, 14 classes", counts, _mean_iou)
        for part in GARMENTS:
            if any(own[PART[part]].any() for _, own in counts):
                figures += from_counts(f"{part} IoU", counts, partial(_iou, PART[part]))
        return figures

    def accuracies(answers: Answers) -> list[Case]:
        return [
            Case(
                request,
                Match(request.box, 1, parts=Parts.from_labels(truth * (truth != _IGNORED))),
                "share of the person's pixels right",
                counts.diagonal()[1:].sum() / max(counts[1:].sum(), 1),
            )
            for request, truth, counts in compared(answers)
            if request.box
        ]

    return Benchmark([request for request, _ in cases], score, accuracies)


def outlines(data: DataFolder) -> Benchmark:
    """The mean IoU of each person's whole mask with COCO's outline, from true boxes."""
    people = [(photo, person) for photo in data.photos() for person in photo.people if person.outline]

    def score(answers: Answers) -> list[Figure]:
        overlaps = []
        for photo, person in people:
            truth = person.mask(photo.width, photo.height)
            guess = _labels(answers[person_request(photo, person).id], truth.shape) > 0
            overlaps.append((photo.id, (truth & guess).sum() / max((truth | guess).sum(), 1)))
        return mean("person mask IoU", overlaps)

    return Benchmark([person_request(*each) for each in people], score)


def sides(data: DataFolder) -> Benchmark:
    """Where a visible true wrist or ankle falls on an arm, leg or shoe: is it that side's?"""
    people = posed_people(data)
    ends = [(side, JOINT[f"{side}_{joint}"]) for side in ("left", "right") for joint in ("wrist", "ankle")]

    def score(answers: Answers) -> list[Figure]:
        verdicts = []
        for photo, person in people:
            assert person.keypoints is not None
            labels = _labels(answers[person_request(photo, person).id], (photo.height, photo.width))
            for side, joint in ends:
                x, y, state = person.keypoints[joint].astype(int)
                part = PARTS[labels[min(y, photo.height - 1), min(x, photo.width - 1)]]
                if state == 2 and part.startswith(("left", "right")):
                    verdicts.append((photo.id, part.startswith(side)))
        return mean("limb on the right side", verdicts)

    return Benchmark([person_request(*each) for each in people], score)


def cihp(data: DataFolder) -> Benchmark:
    """Mean IoU over all 20 classes, with everyone whom the model finds laid into one map."""
    cases = [
        (Request(f"cihp/{each.image.stem}", "describe", each.image, details=("parts",)), each)
        for each in data.cihp()
    ]

    def score(answers: Answers) -> list[Figure]:
        truths = [(request.id, photo.labels()) for request, photo in cases]
        counts = [(name, _confusion(_labels(answers[name], truth.shape), truth)) for name, truth in truths]
        return from_counts("CIHP mIoU, 20 classes", counts, _mean_iou)

    return Benchmark([request for request, _ in cases], score)


def _confusion(guess: NDArray[np.uint8], truth: NDArray[np.uint8]) -> NDArray[np.intp]:
    """(20, 20) pixel counts, truth by guess. What has no CIHP label is ignored."""
    known = truth < len(PARTS)
    pairs = truth[known].astype(np.intp) * len(PARTS) + guess[known]
    return np.bincount(pairs, minlength=len(PARTS) ** 2).reshape(len(PARTS), -1)


def _iou(label: int, counts: Floats) -> float:
    shared = counts[label, label]
    return float(shared / max(counts[label].sum() + counts[:, label].sum() - shared, 1))


def _mean_iou(counts: Floats) -> float:
    return mean_iou(counts.astype(np.int64))


def _merged_label(kind: ClothingClass) -> int:
    labels = {int(_MERGED[PARTS.index(part)]) for part in kind.parts or ()}
    return labels.pop() if len(labels) == 1 else _IGNORED


def _labels(matches: Sequence[Match], shape: tuple[int, ...]) -> NDArray[np.uint8]:
    return overlaid([match.parts for match in matches if match.parts], (shape[1], shape[0]))
