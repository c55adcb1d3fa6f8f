"""COCO's average precision, scored by pycocotools, with an interval."""

import io
from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from deixis.evaluation.metrics.intervals import Figure, resampled
from deixis.geometry import Box, Floats
from deixis.results import Pose

Record = dict[str, Any]


@dataclass(frozen=True)
class Trial:
    """What COCO calls an image: these guesses are matched with these truths alone."""

    photo: Hashable
    truths: list[Record] = field(default_factory=list)
    guesses: list[Record] = field(default_factory=list)


def box_record(box: Box, area: float | None = None) -> Record:
    return {"category_id": 1, "iscrowd": 0, "bbox": list(box.xywh), "area": area or box.area}


def true_pose_record(box: Box, area: float, keypoints: Floats) -> Record:
    labelled = np.count_nonzero(keypoints[:, 2])
    return box_record(box, area) | {"keypoints": keypoints.ravel(), "num_keypoints": labelled}


def pose_record(box: Box, pose: Pose) -> Record:
    sureness = pose.confidence[pose.seen].mean() if pose.seen.any() else 0.0
    return box_record(box) | {"keypoints": pose.keypoints.ravel(), "score": sureness}


def average_precision(
    name: str, kind: Literal["bbox", "segm", "keypoints"], trials: Sequence[Trial]
) -> Figure:
    """The mean over COCO's ten thresholds, from 0.5 to 0.95."""
    with redirect_stdout(io.StringIO()):  # pycocotools prints as it goes
        truths, guesses = ([getattr(trial, side) for trial in trials] for side in ("truths", "guesses"))
        scorer = COCOeval(_as_coco(truths), _as_coco(guesses), kind)
        scorer.params.areaRng, scorer.params.areaRngLbl = scorer.params.areaRng[:1], ["all"]
        scorer.params.maxDets = [sum(map(len, guesses)) + 1]
        scorer.evaluate()
        outcomes = defaultdict(list)
        for trial, outcome in zip(trials, scorer.evalImgs, strict=True):
            outcomes[trial.photo].append(outcome)
        by_photo = [
            {
                key: np.concatenate([each[key] for each in own], -1)
                for key in ("dtScores", "dtMatches", "dtIgnore", "gtIgnore")
            }
            for own in outcomes.values()
        ]

        def precision(draw: NDArray[np.intp]) -> float:
            scorer.evalImgs = [by_photo[index] for index in draw] + [None] * (len(trials) - len(draw))
            scorer.accumulate()
            return float(scorer.eval["precision"].clip(min=0).mean())

        return resampled(name, precision, len(by_photo), sum(map(len, truths)))


def _as_coco(images: Sequence[Sequence[Record]]) -> COCO:
    records = [record | {"image_id": image} for image, own in enumerate(images) for record in own]
    coco = COCO()
    coco.dataset = {
        "images": [{"id": image, "height": 0, "width": 0} for image in range(len(images))],
        "categories": [{"id": 1}],
        "annotations": [record | {"id": number} for number, record in enumerate(records, 1)],
    }
    coco.createIndex()
    return coco
