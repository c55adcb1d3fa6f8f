"""Steadier joints and boxes, with no lag: each frame is fitted from its neighbours on both sides."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from deixis.geometry import Box, Floats
from deixis.results import FrameAnswer, Pose

_REACH = 3  # frames each way
_SPAN = 0.15  # seconds each way; in slower footage, neighbours say too little about the frame between


def smoothed(answers: Iterable[tuple[FrameAnswer, int]]) -> Iterator[FrameAnswer]:
    """Each answer comes with the number of its stretch of unbroken tracking, and only those are mixed."""
    window: deque[tuple[FrameAnswer, int]] = deque(maxlen=2 * _REACH + 1)
    waiting = 0
    for entry in answers:
        window.append(entry)
        waiting += 1
        if waiting > _REACH:
            yield _fitted(window, *window[-waiting])
            waiting -= 1
    for left in range(waiting, 0, -1):
        yield _fitted(window, *window[-left])


def _fitted(window: Iterable[tuple[FrameAnswer, int]], answer: FrameAnswer, stretch: int) -> FrameAnswer:
    near = [
        other
        for other, own in window
        if own == stretch and other.matches and abs(other.time - answer.time) < _SPAN
    ]
    if not answer.matches or len(near) < 4:
        return answer
    match, matches = answer.matches[0], [other.matches[0] for other in near]
    offsets = np.array([other.time - answer.time for other in near]) / _SPAN
    corners = _parabolas(
        offsets, np.reshape([each.box for each in matches], (-1, 2, 2)), np.ones((len(near), 2))
    )
    box = Box(*corners.ravel().tolist()).clipped(answer.width, answer.height)
    match = replace(match, box=box if min(box.width, box.height) > 0 else match.box)
    if match.pose:
        points = np.stack([each.pose.keypoints for each in matches if each.pose])
        # A joint that has jumped to the other limb in some frame must not drag its neighbours along.
        strays = np.linalg.norm(points[..., :2] - np.median(points[..., :2], 0), axis=2)
        confidence = (points[..., 2] + 0.02) / (1 + (strays / (0.1 * max(match.box.xywh[2:]))) ** 2)
        xy = _parabolas(offsets, points[..., :2], confidence)
        match = replace(match, pose=Pose(np.column_stack([xy, match.pose.confidence])))
    return replace(answer, matches=(match,))


def _parabolas(offsets: Floats, points: Floats, confidence: Floats) -> Floats:
    """(frames, n, 2) points to the (n, 2) values at offset 0 of weighted least-squares parabolas."""
    basis = np.vander(offsets, 3, increasing=True)
    weights = confidence * (1 - offsets[:, None] ** 2)
    normal = np.einsum("fn,fi,fj->nij", weights, basis, basis) + np.diag([0, 1e-9, 1e-9])
    return np.asarray(np.linalg.solve(normal, np.einsum("fn,fi,fnc->nic", weights, basis, points))[:, 0])
