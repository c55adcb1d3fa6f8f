"""Benchmarks for who is meant: one person, nobody, or everyone."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from deixis.datasets.folder import DataFolder
from deixis.datasets.readers.phrases import NaturalPhrase
from deixis.datasets.synthetic.outfits import GARMENT_NAMES, Outfit
from deixis.evaluation.benchmarks.benchmark import Answers, Benchmark, Case, first_is
from deixis.evaluation.metrics.intervals import Figure, from_counts, mean
from deixis.geometry import Box, Floats, pairwise_iou
from deixis.results import Match
from deixis.results.requests import Request

_BINS = 10


def phrases(data: DataFolder) -> Benchmark:
    """Accuracy at IoU 0.5 with `best`, and how well the scores are calibrated."""
    return _phrases(data, best=True)


def unforced(data: DataFolder) -> Benchmark:
    """The same phrases without `best`: a refusal is wrong, and so is a wrong first match."""
    return _phrases(data, best=False)


def _phrases(data: DataFolder, *, best: bool) -> Benchmark:
    name = "phrase" if best else "unforced"
    cases = [
        (Request(f"{name}/{index}", "find", each.image, each.text, best=best), each.box, each.group)
        for index, each in enumerate(data.references())
        if each.box
    ]

    def score(answers: Answers) -> list[Figure]:
        figures = []
        for dataset in sorted({group for _, _, group in cases}):
            hits = [
                (ask.image, first_is(answers[ask.id], box)) for ask, box, group in cases if group == dataset
            ]
            figures += mean(f"{dataset} accuracy, {'best' if best else 'may refuse'}", hits)
        if best:
            bins = [(ask.image, _binned(answers[ask.id], box)) for ask, box, _ in cases if answers[ask.id]]
            figures += from_counts(
                "calibration error", bins, lambda sums: np.abs(sums[0]).sum() / sums[1].sum()
            )
        return figures

    def overlaps(answers: Answers) -> list[Case]:
        return [
            Case(
                ask,
                Match(box, 1),
                "IoU",
                max((match.box.iou(box) for match in answers[ask.id][:1]), default=0),
            )
            for ask, box, _ in cases
        ]

    return Benchmark([request for request, _, _ in cases], score, overlaps)


def absent(data: DataFolder) -> Benchmark:
    """Phrases that fit nobody, because the photo has no people or lacks a thing that they name."""
    cases = [
        (Request(f"absent/{index}", "find", each.image, each.text), each.group == "no person")
        for index, each in enumerate(data.absent())
    ]

    def score(answers: Answers) -> list[Figure]:
        return [
            figure
            for name, wanted in (("no person", True), ("missing thing", False))
            for figure in mean(
                f"refused: {name}",
                [(ask.image, not answers[ask.id]) for ask, empty in cases if empty == wanted],
            )
        ]

    def doubts(answers: Answers) -> list[Case]:
        return [Case(ask, None, "doubt", 1 - answers[ask.id][0].score) for ask, _ in cases if answers[ask.id]]

    return Benchmark([request for request, _ in cases], score, doubts)


def natural(data: DataFolder) -> Benchmark:
    """Phrases as people type them. An answer is right if it is exactly the people meant, who may be none."""
    return _free_phrases("natural", data.natural())


def everyday(data: DataFolder) -> Benchmark:
    """The same, by writers who never saw the model, on photos that are not COCO's."""
    return _free_phrases("everyday", data.everyday())


def _free_phrases(name: str, phrases: Sequence[NaturalPhrase]) -> Benchmark:
    cases = [
        (Request(f"{name}/{index}", "find", each.image, each.text), each)
        for index, each in enumerate(phrases)
    ]

    def score(answers: Answers) -> list[Figure]:
        outcomes = [(truth, _exactly(answers[ask.id], truth.boxes)) for ask, truth in cases]
        figures = mean("exactly the people meant", [(truth.image, right) for truth, right in outcomes])
        for kind in sorted({truth.kind for truth, _ in outcomes}):
            figures += mean(kind, [(truth.image, right) for truth, right in outcomes if truth.kind == kind])
        blunders = [(truth.image, _is_blunder(answers[ask.id], truth.boxes)) for ask, truth in cases]
        return figures + mean("first match wrong, and scored 0.8 or more", blunders)

    def misses(answers: Answers) -> list[Case]:
        return [
            Case(
                ask,
                Match(truth.boxes[0], 1) if truth.boxes else None,
                "exact",
                _exactly(answers[ask.id], truth.boxes),
            )
            for ask, truth in cases
        ]

    return Benchmark([request for request, _ in cases], score, misses)


def _exactly(matches: Sequence[Match], boxes: Sequence[Box]) -> bool:
    misses = pairwise_iou([match.box for match in matches], boxes) < 0.5
    return len(matches) == len(boxes) and not misses[linear_sum_assignment(misses)].any()


def _is_blunder(matches: Sequence[Match], boxes: Sequence[Box]) -> bool:
    return bool(matches) and matches[0].score >= 0.8 and not any(first_is(matches, box) for box in boxes)


def garments(data: DataFolder) -> Benchmark:
    """For each photo: every garment worn, and every kind not worn."""
    classes = data.clothing_classes()
    cases: list[tuple[Request, str, Box | None]] = []

    def add(image: Path, what: str, name: str, box: Box | None) -> None:
        cases.append(
            (Request(f"garment/{len(cases)}", "find", image, f"the person wearing {what}"), name, box)
        )

    for photo in data.clothing():
        if outfit := Outfit.read(photo.labels(), classes):
            for worn in outfit.garments:
                add(photo.image, worn.name, "found: right garment", outfit.box)
            for part in outfit.lacks:
                add(photo.image, GARMENT_NAMES[part][0], "refused: wrong garment", None)

    def score(answers: Answers) -> list[Figure]:
        outcomes = [
            (name, ask.image, first_is(answers[ask.id], box) if box else not answers[ask.id])
            for ask, name, box in cases
        ]
        return [
            figure
            for name in sorted({name for name, _, _ in outcomes})
            for figure in mean(name, [(image, right) for kind, image, right in outcomes if kind == name])
        ]

    return Benchmark([request for request, _, _ in cases], score)


def _binned(matches: Sequence[Match], box: Box) -> Floats:
    """(2, bins): in the bin of the first match's score, how far it overstates, and a count of 1."""
    counts = np.zeros((2, _BINS))
    score = matches[0].score
    counts[:, int(np.clip(score * _BINS, 0, _BINS - 1))] = score - first_is(matches, box), 1
    return counts
