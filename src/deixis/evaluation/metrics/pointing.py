"""YouRefIt's measures: box accuracy by object size, and how well canonical frames are found."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from deixis.geometry import Box, Floats

THRESHOLDS = (0.25, 0.5, 0.75)
SIZES = ("small", "medium", "large")

_SMALL, _MEDIUM = 0.0048, 0.0176  # the paper's shares of the picture's area


@dataclass(frozen=True)
class Attempt:
    """One predicted box against the truth."""

    iou: float
    size: str
    groups: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, predicted: Box | None, truth: Box, picture: tuple[int, int], groups: tuple[str, ...] = ()
    ) -> "Attempt":
        share = truth.area / (picture[0] * picture[1])
        size = SIZES[(share > _SMALL) + (share > _MEDIUM)]
        return cls(predicted.iou(truth) if predicted else 0.0, size, groups)


def accuracy_table(attempts: Sequence[Attempt]) -> dict[str, dict[str, Any]]:
    """Percent right at each IoU: for all, for each size, and for each group. An empty row is left out."""
    names = ["all", *SIZES, *sorted({group for each in attempts for group in each.groups})]
    table = {}
    for name in names:
        if ious := [each.iou for each in attempts if name in ("all", each.size, *each.groups)]:
            right = {
                f"{least:g}": _percent(sum(iou >= least for iou in ious), len(ious)) for least in THRESHOLDS
            }
            table[name] = {"count": len(ious)} | right
    return table


def detection_scores(truth: Sequence[bool], predicted: Sequence[bool]) -> dict[str, float]:
    """Precision, recall and F1 in percent, with all clips' frames pooled."""
    hits = sum(true and said for true, said in zip(truth, predicted, strict=True))
    return {
        "precision": _percent(hits, sum(predicted)),
        "recall": _percent(hits, sum(truth)),
        "f1": _percent(2 * hits, sum(truth) + sum(predicted)),
    }


def roc_curve(truth: Sequence[bool], scores: Sequence[float]) -> tuple[Floats, Floats] | None:
    """False and true positive rates as the threshold falls; None unless there are frames of both kinds."""
    if all(truth) or not any(truth):
        return None
    _, level = np.unique(-np.asarray(scores), return_inverse=True)  # tied scores move together
    false, true = (np.cumsum([0, *np.bincount(level, np.equal(truth, kind))]) for kind in (False, True))
    return false / false[-1], true / true[-1]


def area_under(curve: tuple[Floats, Floats]) -> float:
    false, true = curve
    return float((np.diff(false) * (true[1:] + true[:-1]) / 2).sum())


def _percent(part: int, whole: int) -> float:
    return round(100 * part / whole, 1) if whole else 0.0
