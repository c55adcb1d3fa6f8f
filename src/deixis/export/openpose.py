"""OpenPose's 18 joints, as ControlNet's tools and ComfyUI's `POSE_KEYPOINT` read them."""

from typing import Any

import numpy as np

from deixis.anatomy import SHOULDERS
from deixis.export.needs import poses_of
from deixis.geometry import Floats
from deixis.results import Answer, Pose

_NECK = 17
_NOT_ESTIMATED = {"face": 70, "hand_left": 21, "hand_right": 21}
_FROM_COCO = [0, _NECK, 6, 8, 10, 5, 7, 9, 12, 14, 16, 11, 13, 15, 2, 1, 4, 3]


def eighteen_joints(pose: Pose) -> Floats:
    """(18, 3) in pixels. Their reader drops a joint with a confidence under 1, so it is 1 or all zeros."""
    visible = np.append(pose.seen, pose.seen[SHOULDERS].all())
    xy = np.vstack([pose.xy, pose.xy[SHOULDERS].mean(0)])
    return np.where(visible[:, None], np.column_stack([xy, visible]), 0)[_FROM_COCO]


def to_openpose(answer: Answer) -> dict[str, Any]:
    """A face and hands are there as joints that are all unseen, since some readers fail on `null`."""
    people = [
        ({"person_id": [match.id]} if match.id else {})
        | {"pose_keypoints_2d": eighteen_joints(pose).round(2).ravel().tolist()}
        | {f"{name}_keypoints_2d": [0.0] * 3 * count for name, count in _NOT_ESTIMATED.items()}
        for match, pose in zip(answer.matches, poses_of(answer), strict=True)
    ]
    return {"version": 1.3, "people": people, "canvas_width": answer.width, "canvas_height": answer.height}
