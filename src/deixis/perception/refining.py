"""A large person's part map, given the edges that an outliner sees and the body model's small crop cannot.

The body model still says who and what: the outliner moves a border only a little way, and is ignored where
it has plainly outlined something else.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from deixis.anatomy import PART, PART_GROUPS
from deixis.geometry import Box, Floats
from deixis.perception.bodies import Body, PartMap
from deixis.perception.crops import marked_at, to_picture
from deixis.perception.outlines import Outlining, Prompt
from deixis.results import SURE, Point

_CELLS = 448  # along the window's longer side
_REACH = 0.05  # of that side: how far a border may move freely
_SHARPER, _GENEROUS, _SUREST = 3.0, 0.3, 6.0  # for an outline's logits, which are shallow
_SAME_PERSON, _SAME_GARMENT = 0.7, 0.55  # IoU with the rough mask
_LEAST_GARMENT = 0.03  # of the person
_SAY = 4.0  # the most that a garment's outline adds to its logit, or takes from it
_SPECK = 0.001  # of the person
_JOINTS = 6


def refined(body: Body, window: Box, outline: Outlining) -> PartMap:
    scale = _CELLS / max(window.width, window.height)
    size = max(1, round(window.width * scale)), max(1, round(window.height * scale))
    probabilities = body.parts.resampled(window, size).probabilities
    own = probabilities[0] < 0.5
    if not own.any():
        return body.parts

    surest = [joint for joint in np.argsort(-body.pose.confidence) if body.pose.confidence[joint] >= SURE]
    joints = body.pose.xy[surest]
    points = [(x, y) for x, y in joints[marked_at(_depth(own) > 2, window, joints)].tolist()]
    elsewhere = probabilities[0].clip(0.002, 0.998)
    prompt = Prompt(
        body.box, points[:: max(1, len(points) // _JOINTS)][:_JOINTS], np.log((1 - elsewhere) / elsewhere)
    )
    logits = outline(prompt)[0].resized(size)
    if _iou(logits > 0, own) < _SAME_PERSON:
        return body.parts
    depth = (_depth(own) - _depth(~own)) / (_REACH * _CELLS)
    logits = (_SHARPER * (logits + _GENEROUS)).clip(-_SUREST, _SUREST) + 2 * _SUREST * (
        depth - depth.clip(-1, 1)
    ).clip(-1, 1)
    logits[_specks(logits > 0)] = -_SUREST
    probabilities[0] = 1 / (1 + np.exp(logits))

    labels = np.where(own, probabilities[1:].argmax(0) + 1, 0)
    for label in (PART[garment] for garment in PART_GROUPS["clothes"]):
        if (rough := labels == label).sum() >= _LEAST_GARMENT * own.sum():
            left, top, width, height = cv2.boundingRect(rough.view(np.uint8))
            box = Box.around(to_picture(np.divide([(left, top), (left + width, top + height)], size), window))
            own_logits = outline(Prompt(box, _inner_points(rough, window)))[0].resized(size)
            if _iou((own_logits > 0) & (logits > 0), rough) >= _SAME_GARMENT:
                probabilities[label] = (probabilities[label] + 1e-3) * np.exp(
                    (_SHARPER * own_logits).clip(-_SAY, _SAY)
                )
    probabilities[1:] /= probabilities[1:].sum(0)
    return PartMap(window, probabilities)


def _inner_points(mask: NDArray[np.bool_], window: Box, count: int = 3) -> list[Point]:
    """Deep inside the mask, and far from one another."""
    depth, cells = _depth(mask), []
    rows, columns = np.indices(mask.shape)
    apart = np.ones(mask.shape)
    for _ in range(count):
        row, column = np.unravel_index((depth * apart).argmax(), mask.shape)
        cells.append((column + 0.5, row + 0.5))
        apart = np.minimum(apart, np.hypot(rows - row, columns - column) / _CELLS)
    return [(x, y) for x, y in to_picture(np.divide(cells, mask.shape[::-1]), window).tolist()]


def _specks(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    _, pieces, sizes, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    return np.asarray(mask & (sizes[:, cv2.CC_STAT_AREA] < _SPECK * mask.sum())[pieces])


def _depth(mask: NDArray[np.bool_]) -> Floats:
    """In cells, from each to the nearest one outside."""
    return np.asarray(cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3), np.float32).clip(max=_CELLS)


def _iou(first: NDArray[np.bool_], second: NDArray[np.bool_]) -> float:
    return float((first & second).sum() / max((first | second).sum(), 1))
