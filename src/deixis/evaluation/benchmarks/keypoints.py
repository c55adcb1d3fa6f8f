"""Poses from true boxes: COCO's keypoint AP, upright and upside down, and PCK on sports photos."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from deixis.anatomy import JOINT
from deixis.datasets.examples.example import Example
from deixis.datasets.folder import DataFolder
from deixis.datasets.readers.coco import Instance, Photo
from deixis.evaluation.benchmarks.benchmark import Answers, Benchmark, Case
from deixis.evaluation.metrics.coco_ap import Trial, average_precision, pose_record, true_pose_record
from deixis.evaluation.metrics.intervals import Figure, mean
from deixis.evaluation.metrics.paper import keypoint_similarity
from deixis.geometry import Box
from deixis.media.images import read_image, save_image
from deixis.results import Match, Pose
from deixis.results.requests import Request

_TURNED = 4
_TORSO, _PCK = [JOINT["left_shoulder"], JOINT["right_hip"]], 0.2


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
                visible += [
                    (photo.id, visible) for visible in pose.seen[person.keypoints[:, 2] == 2].tolist()
                ]
                unlabelled += [
                    (photo.id, visible) for visible in pose.seen[person.keypoints[:, 2] == 0].tolist()
                ]
        return [
            keypoint_ap(people, poses),
            *mean("visible joints given as seen", visible),
            *mean("unlabelled joints given as seen", unlabelled),
        ]

    def cases(answers: Answers) -> list[Case]:
        found = []
        for request, (photo, person) in zip(requests, people, strict=True):
            truth, pose = (
                Example("", photo.path, person.box, keypoints=person.keypoints).as_match(),
                _pose(answers[request.id]),
            )
            assert truth.pose is not None
            found.append(
                Case(
                    request,
                    truth,
                    "OKS",
                    keypoint_similarity(pose.xy, truth.pose.xy, person.box) if pose else 0,
                )
            )
        return found

    return Benchmark(requests, score, cases)


def upside_down(data: DataFolder, pictures: Path) -> Benchmark:
    """Keypoint AP on every fourth photo, turned by half a circle. The turned copies go into `pictures`."""
    everyone = posed_people(data)
    photos = set(list(dict.fromkeys(photo for photo, _ in everyone))[::_TURNED])
    people = [(photo, person) for photo, person in everyone if photo in photos]
    requests = []
    for photo, person in people:
        if not (file := pictures / "upside-down" / f"{photo.id}.png").exists():
            save_image(read_image(photo.path).rotate(180), file)
        box = Box.around((photo.width, photo.height) - np.reshape(person.box, (2, 2)))
        requests.append(Request(f"upside-down/{person.id}", "describe", file, box=box, details=("pose",)))

    def score(answers: Answers) -> list[Figure]:
        poses = [
            pose and Pose((photo.width, photo.height, 0) + pose.keypoints * (-1, -1, 1))
            for (photo, _), pose in zip(people, (_pose(answers[each.id]) for each in requests), strict=True)
        ]
        return [replace(keypoint_ap(people, poses), name="keypoint AP, upside down")]

    return Benchmark(requests, score)


def sport(data: DataFolder) -> Benchmark:
    """PCK: the labelled joints that are within 0.2 of the way from the left shoulder to the right hip."""
    cases = [
        (Request(f"sport/{index}", "describe", each.image, box=each.box, details=("pose",)), each.keypoints)
        for index, each in enumerate(data.athletes())
        if each.keypoints[_TORSO, 2].all()
    ]

    def score(answers: Answers) -> list[Figure]:
        hits = []
        for request, truth in cases:
            pose, reach = _pose(answers[request.id]), _PCK * math.dist(*truth[_TORSO, :2])
            for joint in np.flatnonzero(truth[:, 2]):
                hits.append(
                    (request.image, pose is not None and math.dist(pose.xy[joint], truth[joint, :2]) <= reach)
                )
        return mean("sports PCK", hits)

    return Benchmark([request for request, _ in cases], score)


def keypoint_ap(people: Sequence[tuple[Photo, Instance]], poses: Sequence[Pose | None]) -> Figure:
    trials = {photo.id: Trial(photo.id) for photo, _ in people}
    for (photo, person), pose in zip(people, poses, strict=True):
        assert person.keypoints is not None
        trials[photo.id].truths.append(true_pose_record(person.box, person.area, person.keypoints))
        if pose:
            trials[photo.id].guesses.append(pose_record(person.box, pose))
    return average_precision("keypoint AP", "keypoints", [trials[photo] for photo in sorted(trials)])


def _pose(matches: Sequence[Match]) -> Pose | None:
    return matches[0].pose if matches else None
