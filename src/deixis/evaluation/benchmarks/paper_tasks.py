"""RefHCM's four tasks as benchmarks: the paper's metric, also by group, and COCO's beside it."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pycocotools import mask as rle

from deixis.anatomy import JOINTS
from deixis.datasets.examples.example import Embedded, Example, Examples, read_picture
from deixis.datasets.readers.coco import OUTLINE_SHARE
from deixis.errors import InputError
from deixis.evaluation.benchmarks.benchmark import Answers, Benchmark, Case
from deixis.evaluation.metrics import paper
from deixis.evaluation.metrics.captions import bleu, bleu_counts, rouge_l
from deixis.evaluation.metrics.coco_ap import (
    Record,
    Trial,
    average_precision,
    box_record,
    pose_record,
    true_pose_record,
)
from deixis.evaluation.metrics.intervals import Figure, from_counts, mean
from deixis.geometry import Box, Floats
from deixis.io.files import replacing
from deixis.results import Match, Parts
from deixis.results.requests import Request
from deixis.tasks import Task

_NOBODY = Match(Box(0, 0, 0, 0), 0)
_DETAILS: dict[Task, tuple[str, ...]] = {
    "rec": (),
    "rkpt": ("pose",),
    "rpar": ("parts",),
    "rhrc": ("caption",),
}


@dataclass(frozen=True)
class _Outcome:
    request: Request
    truth: Example
    match: Match


def paper_benchmark(
    name: str,
    task: Task,
    examples: Examples,
    pictures: Path,
    frequencies: paper.DocumentFrequencies | None = None,
) -> Benchmark:
    """`pictures` is a folder for those that a table holds inside itself."""
    requests, truths = [], []
    for index, example in enumerate(examples):
        image = example.image if isinstance(example.image, Path) else _extracted(example.image, pictures)
        request = Request(f"{name}/{index}", "find", image, example.text, best=True, details=_DETAILS[task])
        requests.append(
            Request(request.id, "describe", image, box=example.box) if task == "rhrc" else request
        )
        truths.append(replace(example, image=image))

    def outcomes(answers: Answers) -> list[_Outcome]:
        firsts = (next(iter(answers[request.id]), _NOBODY) for request in requests)
        return [_Outcome(*each) for each in zip(requests, truths, firsts, strict=True)]

    def score(answers: Answers) -> list[Figure]:
        found = outcomes(answers)
        if task == "rhrc":
            return list(_captions(found, frequencies))
        return [*{"rec": lambda _: (), "rkpt": _keypoints, "rpar": _parts}[task](found), *_boxes(found)]

    def cases(answers: Answers) -> list[Case]:
        found = outcomes(answers)
        measures: dict[Task, tuple[str, Callable[[], Sequence[float]]]] = {
            "rec": ("IoU", lambda: [each.match.box.iou(each.truth.box) for each in found]),
            "rkpt": ("OKS", lambda: list(map(_similarity, found))),
            "rpar": ("mIoU", lambda: [paper.mean_iou(_confusion(each)) for each in found]),
            "rhrc": ("CIDEr-D", lambda: _ciders(found, frequencies)),
        }
        measure, values = measures[task]
        return [
            Case(each.request, each.truth.as_match(), measure, value)
            for each, value in zip(found, values(), strict=True)
        ]

    return Benchmark(requests, score, cases)


def _boxes(found: Sequence[_Outcome]) -> Iterator[Figure]:
    hits = [(paper.box_hit(each.match.box, each.truth.box), 1) for each in found]
    yield from _by_group('boxes with IoU 0.5 ("AP@50")', "box", found, hits, _share)
    trials = [
        Trial(
            each.request.image,
            [box_record(each.truth.box)],
            [box_record(each.match.box) | {"score": each.match.score}],
        )
        for each in found
    ]
    yield average_precision("COCO box AP", "bbox", trials)


def _keypoints(found: Sequence[_Outcome]) -> Iterator[Figure]:
    similarities = list(map(_similarity, found))
    yield from _by_group(
        'poses with OKS 0.5 ("OKS AP")',
        "keypoints",
        found,
        [(paper.pose_hit(oks), 1) for oks in similarities],
        _share,
    )
    yield from mean(
        "mean OKS, by the box's area", zip((each.request.image for each in found), similarities, strict=True)
    )
    trials = []
    for each in found:
        truth, pose = each.truth, each.match.pose
        assert truth.keypoints is not None
        true = true_pose_record(truth.box, truth.area or OUTLINE_SHARE * truth.box.area, truth.keypoints)
        trials.append(Trial(each.request.image, [true], [pose_record(each.match.box, pose)] if pose else []))
    yield average_precision("COCO keypoint AP", "keypoints", trials)


def _parts(found: Sequence[_Outcome]) -> Iterator[Figure]:
    counts = list(map(_confusion, found))
    yield from _by_group(
        "mIoU on a 512 x 512 canvas",
        "parts",
        found,
        counts,
        lambda sums: paper.mean_iou(sums.astype(np.int64)),
    )
    by_photo = [(each.request.image, count) for each, count in zip(found, counts, strict=True)]
    yield from from_counts(
        "pixel accuracy", by_photo, lambda sums: paper.pixel_accuracy(sums.astype(np.int64))
    )
    yield from from_counts(
        'mean precision ("mean accuracy")', by_photo, lambda sums: paper.mean_precision(sums.astype(np.int64))
    )
    trials = [
        Trial(
            each.request.image,
            _mask_records(each.truth.parts, 1),
            _mask_records(each.match.parts, each.match.score),
        )
        for each in found
    ]
    yield average_precision("COCO mask AP, whole person", "segm", trials)


def _captions(found: Sequence[_Outcome], frequencies: paper.DocumentFrequencies | None) -> Iterator[Figure]:
    name = f'CIDEr-D ("CIDEr"), {"their" if frequencies else "these"} word counts'
    yield from _by_group(
        name, "captions", found, [(cider, 1) for cider in _ciders(found, frequencies)], _share
    )
    pairs = [(each.request.image, each.match.caption or "", each.truth.captions) for each in found]
    yield from from_counts("BLEU-4", [(image, bleu_counts(said, true)) for image, said, true in pairs], bleu)
    yield from mean(
        "ROUGE-L", [(image, rouge_l(caption, references)) for image, caption, references in pairs]
    )


def _by_group(
    name: str,
    field: str,
    found: Sequence[_Outcome],
    counts: Sequence[ArrayLike],
    statistic: Callable[[Floats], float],
) -> Iterator[Figure]:
    """The figure for all, then for each data set or ReasonRef dimension. `field` is what it compares with."""
    note = ", against model labels" if any(field in each.truth.model_labelled for each in found) else ""
    for group in (None, *sorted({each.truth.group for each in found if each.truth.group})):
        own = [
            (each.request.image, count)
            for each, count in zip(found, counts, strict=True)
            if group in (None, each.truth.group)
        ]
        yield from from_counts(f"{name}: {group}" if group else name + note, own, statistic)


def _share(sums: Floats) -> float:
    return float(sums[0] / sums[1])


def _similarity(outcome: _Outcome) -> float:
    truth, pose = outcome.truth, outcome.match.pose
    assert truth.keypoints is not None
    labelled = truth.keypoints[:, :2] * (truth.keypoints[:, 2:] > 0)
    return paper.keypoint_similarity(pose.xy if pose else np.zeros((len(JOINTS), 2)), labelled, truth.box)


def _confusion(outcome: _Outcome) -> NDArray[np.int64]:
    truth, parts = outcome.truth.parts, outcome.match.parts
    assert truth is not None
    if parts and parts.size != truth.size:
        raise InputError(f"{outcome.request.id} is answered for a picture of {parts.size}, not {truth.size}")
    labels = truth.labels
    return paper.confusion(parts.labels if parts else np.zeros_like(labels), labels)


def _ciders(found: Sequence[_Outcome], frequencies: paper.DocumentFrequencies | None) -> list[float]:
    return paper.cider_d(
        [each.match.caption or "" for each in found], [each.truth.captions for each in found], frequencies
    )


def _mask_records(parts: Parts | None, score: float) -> list[Record]:
    if parts is None:
        return []
    runs = parts.runs()
    return [box_record(Box.from_xywh(rle.toBbox(runs))) | {"segmentation": runs, "score": score}]


def _extracted(image: Embedded, folder: Path) -> Path:
    path = folder / f"{hashlib.sha256(image.content).hexdigest()[:20]}.png"
    if not path.exists():
        with replacing(path) as scratch:
            read_picture(image).save(scratch, compress_level=1)
    return path
