"""How well each candidate fits a phrase's spatial relations and comparative, as a factor from 0 to 1.

Depth is not known, so it is judged from where a thing stands: lower in the picture is nearer.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from deixis.geometry import Floats, areas, pairwise_gap, pairwise_inside, pairwise_iou
from deixis.grounding.ranks import at_place
from deixis.language.lexicon import DEGREES, EXTREMES, SPEAKER, VIEWER
from deixis.language.tree import Place

_DOUBT = 0.05  # the factor for a candidate that plainly does not fit: the detector or the parse may be wrong

_MEASURED = set(DEGREES.values()) - {"middlemost", "oldest", "youngest"}
_MIRRORED = {"left": "right", "right": "left", "leftmost": "rightmost", "rightmost": "leftmost"}


def readings(relation: str, whose: str | None, facing: float) -> list[tuple[str, float]]:
    """The picture's words for a relation, with weights: a speaker who faces us has their left on our right.

    `facing` is the probability that the speaker faces the camera; 0 where there is no speaker in view.
    """
    if relation not in _MIRRORED:
        return [(relation, 1.0)]
    # "My left" is the speaker's and "your left" the viewer's. A bare "left" is as often one as the other.
    mirrored = facing * {SPEAKER: 1.0, VIEWER: 0.0}.get(whose or "", 0.5)
    return [(relation, 1 - mirrored), (_MIRRORED[relation], mirrored)]


def fit_place(
    place: Place, boxes: Floats, rivals: Floats, size: tuple[int, int], facing: float, rank: int = 1
) -> Floats:
    """For "on the left" and the like. `rivals` is the probability that each box is of the kind named."""
    if place.side == "middle":
        across = _centres(boxes)[:, 0]
        middle = np.average(across, weights=rivals + 1e-9)
        return _ranked(-np.abs(across - middle) / size[0], boxes, rivals, 1)
    return sum(
        (
            weight * _ranked(measure(EXTREMES[side], boxes, size), boxes, rivals, rank)
            for side, weight in readings(place.side, place.whose, facing)
        ),
        np.zeros(len(boxes)),
    )


def fit_comparative(
    kind: str,
    rank: int,
    boxes: Floats,
    rivals: Floats,
    size: tuple[int, int],
    facing: float,
    lightness: Callable[[Floats], Floats],
    anchor: Floats | None,
) -> Floats:
    """For "largest", "second tallest", "closest to" the (4,) `anchor`, or "bigger than" it."""
    if kind not in _MEASURED:
        return np.ones(len(boxes))

    def values(kind: str, boxes: Floats) -> Floats:
        if kind in ("darkest", "lightest"):
            return lightness(boxes) * (1 if kind == "lightest" else -1)
        if kind in ("nearest", "farthest") and anchor is not None:
            return pairwise_gap(boxes, anchor)[:, 0] / max(size) * (1 if kind == "farthest" else -1)
        return measure(kind, boxes, size)

    if anchor is not None and kind not in ("nearest", "farthest"):
        return np.asarray(
            _DOUBT + (1 - _DOUBT) * expit((values(kind, boxes) - values(kind, anchor[None])) / 0.02)
        )
    return sum(
        (
            weight * _ranked(values(reading, boxes), boxes, rivals, rank)
            for reading, weight in readings(kind, None, facing)
        ),
        np.zeros(len(boxes)),
    )


def measure(kind: str, boxes: Floats, size: tuple[int, int]) -> Floats:
    """More is more of `kind`, on a scale where 0.02 is a difference that can just be seen."""
    (x, y), (width, height) = (
        (_centres(boxes) / size).T,
        np.log(np.maximum(boxes[:, 2:] - boxes[:, :2], 1)).T / 4,
    )
    pairs = {
        ("largest", "smallest"): (width + height) / 2,
        ("tallest", "shortest"): height,
        ("widest", "narrowest"): width,
        ("longest",): np.maximum(width, height),
        ("rightmost", "leftmost"): x,
        ("lowest", "highest"): y,
        ("nearest", "farthest"): boxes[:, 3] / size[1],
    }
    return next(
        np.asarray(value if kind == names[0] else -value) for names, value in pairs.items() if kind in names
    )


def fit_relation(
    relation: str, boxes: Floats, anchors: Floats, probabilities: Floats, facing: float
) -> Floats:
    """For "on the table" and the like, given (m, 4) boxes that may be the table, and how likely each is."""
    fits = sum(
        (weight * _pairwise(reading, boxes, anchors) for reading, weight in readings(relation, None, facing)),
        np.zeros((len(boxes), len(anchors))),
    )
    fits *= pairwise_iou(boxes, anchors) < 0.6  # nothing is beside itself
    return np.asarray(_DOUBT + (1 - _DOUBT) * (fits * probabilities / max(probabilities.max(), 1e-9)).max(1))


def fit_between(boxes: Floats, first: Floats, second: Floats) -> Floats:
    """For a place between two (4,) boxes."""
    start, end = _centres(np.stack([first, second]))
    span = max(float(np.linalg.norm(end - start)), 1)
    off_middle = np.linalg.norm(_centres(boxes) - (start + end) / 2, axis=1) / span
    return np.asarray(_DOUBT + (1 - _DOUBT) * expit((0.45 - off_middle) / 0.05))


def _pairwise(relation: str, boxes: Floats, anchors: Floats) -> Floats:
    unit = np.sqrt(np.maximum(areas(boxes), 1))[:, None]
    offset = (_centres(boxes)[:, None] - _centres(anchors)) / unit[..., None]
    gap = pairwise_gap(boxes, anchors) / unit
    near, touching = 1 / (1 + (gap / 1.5) ** 2), 1 / (1 + (gap / 0.25) ** 2)
    x = _centres(boxes)[:, :1]
    in_column = expit(4 * np.minimum(x - anchors[:, 0], anchors[:, 2] - x) / unit + 2)
    lower_base = expit(6 * (boxes[:, 3:] - anchors[:, 3]) / unit)
    fits = {
        "on": touching * in_column * (1 - lower_base),
        "in": np.minimum(1, 2 * pairwise_inside(boxes, anchors)),
        "under": near * in_column * expit(4 * offset[..., 1]),
        "above": near * in_column * expit(-4 * offset[..., 1]),
        "left": np.sqrt(near) * expit(-4 * offset[..., 0]),
        "right": np.sqrt(near) * expit(4 * offset[..., 0]),
        "in front of": near * lower_base,
        "behind": near * (1 - lower_base),
    }
    return np.asarray(fits.get(relation, near))


def _ranked(values: Floats, boxes: Floats, rivals: Floats, rank: int) -> Floats:
    return np.asarray(_DOUBT + (1 - _DOUBT) * at_place(values, boxes, rivals, rank, same=0.3))


def _centres(boxes: Floats) -> Floats:
    return (boxes[:, :2] + boxes[:, 2:]) / 2
