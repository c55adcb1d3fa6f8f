"""COCO's keypoint AP from true boxes, scored by pycocotools."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from deixis.datasets.coco import Instance, Photo
from deixis.datasets.folder import DataFolder
from deixis.evaluation.benchmark import Answers, Benchmark
from deixis.evaluation.intervals import Figure, mean, resampled
from deixis.models.requests import Request
from deixis.results import Match, Pose


def person_request(photo: Photo, person: Instance) -> Request:
    return Request(f"person/{person.id}", "describe", photo.path, box=person.box, details=("pose", "parts"))


def posed_people(data: DataFolder) -> list[tuple[Photo, Instance]]:
    """Those with keypoints, leaving out COCO's train2017, which other tools have been trained on."""
    photos = [photo for photo in data.photos() if photo.source_split != "train2017"]
    return [(photo, person) for photo in photos for person in photo.people if person.keypoints is not None]


def keypoints(data: DataFolder) -> Benchmark:
    people = posed_people(data)
    requests = [person_request(*each) for each in people]

    def score(answers: Answers) -> list[Figure]:
        poses = [_pose(answers[request.id]) for request in requests]
        visible, unlabelled = [], []
        for (photo, person), pose in zip(people, poses, strict=True):
            if pose and person.keypoints is not None:
                visible += [(photo.id, seen) for seen in pose.seen[person.keypoints[:, 2] == 2].tolist()]
                unlabelled += [(photo.id, seen) for seen in pose.seen[person.keypoints[:, 2] == 0].tolist()]
        return [
            average_precision(people, poses),
            *mean("visible joints given as seen", visible),
            *mean("unlabelled joints given as seen", unlabelled),
        ]

    return Benchmark(requests, score)


def average_precision(people: Sequence[tuple[Photo, Instance]], poses: Sequence[Pose | None]) -> Figure:
    truths, guesses = [], []
    for (photo, person), pose in zip(people, poses, strict=True):
        assert person.keypoints is not None
        common = {"image_id": photo.id, "category_id": 1, "bbox": person.box.xywh, "area": person.area}
        labelled = np.count_nonzero(person.keypoints[:, 2])
        truths.append(
            common | {"keypoints": person.keypoints.ravel(), "num_keypoints": labelled, "iscrowd": 0}
        )
        if pose:
            sureness = pose.confidence[pose.seen].mean() if pose.seen.any() else 0.0
            guesses.append(common | {"keypoints": pose.keypoints.ravel(), "score": sureness})
    photos = sorted({photo.id for photo, _ in people})
    with redirect_stdout(io.StringIO()):  # pycocotools prints as it goes
        scorer = COCOeval(_as_coco(truths, photos), _as_coco(guesses, photos), "keypoints")
        scorer.params.areaRng, scorer.params.areaRngLbl = scorer.params.areaRng[:1], ["all"]
        scorer.evaluate()
        by_photo = scorer.evalImgs

        def precision(draw: NDArray[np.intp]) -> float:
            scorer.evalImgs = [by_photo[index] for index in draw]
            scorer.accumulate()
            return float(scorer.eval["precision"].mean())

        return resampled("keypoint AP", precision, len(photos), len(people))


def _pose(matches: Sequence[Match]) -> Pose | None:
    return matches[0].pose if matches else None


def _as_coco(annotations: Sequence[dict[str, Any]], photos: Sequence[int]) -> COCO:
    coco = COCO()
    coco.dataset = {
        "images": [{"id": photo} for photo in photos],
        "categories": [{"id": 1}],
        "annotations": [each | {"id": number} for number, each in enumerate(annotations, 1)],
    }
    coco.createIndex()
    return coco
