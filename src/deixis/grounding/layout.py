"""Where each person is and how they stand, as numbers. These can be learned without photos."""

import numpy as np

from deixis.anatomy import JOINT, JOINTS, MIRRORED_JOINTS, SHOULDERS
from deixis.geometry import Floats, pairwise_inside, sigmoid

SIZE_FEATURE = 11
"""The column that holds the logarithm of the box's size."""
PLACE_FEATURES = 53
LAYOUT_FEATURES = PLACE_FEATURES + 3 * len(JOINTS) + 3

_NOSE, _EARS = JOINT["nose"], [JOINT["left_ear"], JOINT["right_ear"]]


def layout_features(boxes: Floats, scores: Floats, joints: Floats, size: tuple[int, int]) -> Floats:
    """(people, LAYOUT_FEATURES).

    Args:
        boxes: (people, 4) corners in pixels.
        scores: (people,) that each is a person at all.
        joints: (people, 17, 3): x, y, and 1 if the joint is seen, else 0.
        size: the picture's width and height.
    """
    corners = boxes / (size * 2)
    centre, extent = (corners[:, :2] + corners[:, 2:]) / 2, (corners[:, 2:] - corners[:, :2]).clip(min=1e-3)
    scale = np.sqrt(extent.prod(1))
    # Speakers count the people who stand out, and pass over those in the far background.
    relative = scale / (scale * scores).max().clip(min=1e-3)
    present = np.clip(2 * scores - 0.3, 0, 1)
    weight = present * np.clip(3 * relative - 0.6, 0, 1)
    peers = present * np.clip(
        3 * scale / scale[:, None] - 1, 0, 1
    )  # (people, others) about their size or more

    keys = np.stack(
        [centre[:, 0], -centre[:, 0], corners[:, 1], -corners[:, 3], -scale, np.abs(centre[:, 0] - 0.5)]
    )
    ahead = keys[:, None] < keys[:, :, None]  # (keys, people, others)
    ranks = np.concatenate([(ahead * weight).sum(2), (ahead * peers).sum(2)]).T
    ordinals = [np.exp(-2 * (ranks[:, [0, 1, 6, 7]] - place) ** 2) for place in (1, 2, 3)]
    group = np.average(centre, 0, weight + 1e-6)
    overlap = pairwise_inside(boxes, boxes) * (1 - np.eye(len(boxes))) * present
    return np.column_stack(
        [
            4 * corners - 2,
            4 * centre - 2,
            3 * extent - 1,
            4 * (centre - group),
            np.log(extent[:, 0] * size[0] / (extent[:, 1] * size[1])),
            np.log(scale) + 1,
            np.log(relative.clip(0.02, 2)),
            2 * relative.clip(max=1.5) - 1,
            np.abs(corners - (0, 0, 1, 1)) < 0.01,
            4 * np.abs(centre[:, 0] - 0.5),
            2 * np.exp(-2 * ranks),
            np.log1p(ranks[:, :6]),
            *ordinals,
            np.tanh(ranks[:, 0] - ranks[:, 1]) ** 2,
            np.tanh(ranks[:, 6] - ranks[:, 7]) ** 2,
            overlap.max(1),
            np.full(len(boxes), np.log1p(min(weight.sum(), 10))),
            _posture(boxes, joints),
        ]
    ).astype(np.float32)


def mirrored_layout_features(boxes: Floats, scores: Floats, joints: Floats, size: tuple[int, int]) -> Floats:
    """The same for the picture in a mirror, which doubles the training examples."""
    mirrored_boxes = boxes[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (size[0], 0, size[0], 0)
    return layout_features(
        mirrored_boxes, scores, joints[:, MIRRORED_JOINTS] * (-1, 1, 1) + (size[0], 0, 0), size
    )


def facing_camera(boxes: Floats, joints: Floats) -> Floats:
    """(people,): the probability that each one's left is on the picture's right."""
    (left, right), reach = joints[:, SHOULDERS, 0].T, (boxes[:, 2:] - boxes[:, :2]).max(1).clip(min=1)
    return sigmoid(30 * (left - right) / reach * joints[:, SHOULDERS, 2].min(1))


def _posture(boxes: Floats, joints: Floats) -> Floats:
    visible = joints[..., 2]
    centre, reach = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]).max(1).clip(min=1)
    places = 3 * (joints[..., :2] - centre[:, None]) / reach[:, None, None] * visible[..., None]
    x = places[..., 0]
    ears = x[:, _EARS].sum(1) / visible[:, _EARS].sum(1).clip(min=1)
    looks_right = np.tanh(10 * (x[:, _NOSE] - ears)) * visible[:, _NOSE] * visible[:, _EARS].max(1)
    faces_us = 2 * facing_camera(boxes, joints) - 1
    return np.column_stack([places.reshape(len(boxes), -1), visible, looks_right, faces_us, visible.mean(1)])
