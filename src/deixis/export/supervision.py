"""Roboflow's supervision objects. That library is imported only here, and is not installed with deixis."""

from typing import TYPE_CHECKING

import numpy as np

from deixis.export.needs import parts_of, poses_of
from deixis.results import Answer, FrameAnswer, PointAnswer

if TYPE_CHECKING:
    from supervision import Detections, KeyPoints


def to_detections(answer: Answer) -> "Detections":
    """With masks if the answer has parts, and with tracker id 1 if it is a tracked frame's."""
    from supervision import Detections

    if not (count := len(answer.matches)):
        return Detections.empty()
    return Detections(
        xyxy=np.array([match.box for match in answer.matches], np.float32),
        mask=np.stack([parts.mask() for parts in parts_of(answer)]) if answer.matches[0].parts else None,
        confidence=np.array([match.score for match in answer.matches], np.float32),
        class_id=np.zeros(count, int),
        tracker_id=np.ones(count, int) if isinstance(answer, FrameAnswer) else None,
        data={"class_name": np.full(count, "thing" if isinstance(answer, PointAnswer) else "person")},
    )


def to_key_points(answer: Answer) -> "KeyPoints":
    """A joint that is not seen is at (0, 0), which is how its annotators know to leave it out."""
    from supervision import KeyPoints

    if not (poses := poses_of(answer)):
        return KeyPoints.empty()
    return KeyPoints(
        np.array([pose.xy * pose.seen[:, None] for pose in poses], np.float32),
        np.zeros(len(poses), int),
        np.array([pose.confidence for pose in poses], np.float32),
    )
