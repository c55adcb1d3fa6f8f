"""COCO's keypoint AP from true boxes, scored by pycocotools."""

from collections.abc import Sequence

from deixis.datasets.examples.example import Example
from deixis.datasets.folder import DataFolder
from deixis.datasets.readers.coco import Instance, Photo
from deixis.evaluation.benchmarks.benchmark import Answers, Benchmark, Case
from deixis.evaluation.metrics.coco_ap import Trial, average_precision, pose_record, true_pose_record
from deixis.evaluation.metrics.intervals import Figure, mean
from deixis.evaluation.metrics.paper import keypoint_similarity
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
