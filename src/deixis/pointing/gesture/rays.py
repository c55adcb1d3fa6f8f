"""Where a gesture puts its target. Nothing here is fitted to our own footage.

The shapes follow the 1,190 references of YouRefIt's test set that have an eye and a fingertip marked
(Li et al., 2023). The angle by which the eye-to-fingertip ray misses the target's centre is 2.5, 5.5,
10.1 and 14.9 degrees at the 50th, 75th, 90th and 95th percentiles, which is Student's t with two degrees
of freedom. The target lies 0.26, 0.49 and 0.78 eye-to-fingertip lengths past the fingertip at the
quartiles, which is a log-logistic law of shape 2.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from deixis.geometry import Floats, cell_shares
from deixis.results import Gesture, Point, Ray

# Each ray's scale in degrees with true joints, and its usual length in eye-to-fingertip lengths.
_SPREADS = {"eye": 3.4, "forearm": 8.0, "hand": 10.5}
_LENGTHS = {"eye": 1.0, "forearm": 0.6, "hand": 0.25}
_MEDIAN_DISTANCE = 0.49
_STRAY = 0.02  # the share of targets that are nowhere near their ray
_MASS = 1.25  # what the density would sum to, with the room that it leaves around the fingertip
_HEAT_CELLS = 128
_WITHIN_BOX = np.array([0.2, 0.35, 0.5, 0.65, 0.8])


def make_ray(kind: str, origin: Point, fingertip: Point, error: float) -> Ray:
    """`error`, in pixels, is how far each end may be misplaced; it tells most on a short ray."""
    wobble = math.degrees(math.atan2(math.sqrt(2) * error, math.dist(origin, fingertip)))
    return Ray(kind, origin, math.hypot(_SPREADS[kind], wobble))


def reach(gesture: Gesture) -> float:
    """The eye-to-fingertip length in pixels, or what it would be if the eye were in view."""
    return max(1.0, *(math.dist(ray.origin, gesture.fingertip) / _LENGTHS[ray.kind] for ray in gesture.rays))


def miss(origin: Point, fingertip: Point, points: ArrayLike) -> Floats:
    """Degrees, from 0 to 180, between the ray and the way from its origin to each of the (..., 2) points."""
    towards = (np.asarray(points) - origin) @ (1, 1j)
    return np.asarray(
        np.abs(np.angle(towards * complex(*np.subtract(fingertip, origin)).conjugate(), deg=True))
    )


def density(gesture: Gesture, points: Floats) -> Floats:
    """The probability, for each square pixel at the (..., 2) points, that the target's centre is there."""
    length = reach(gesture)
    kernel = np.ones(points.shape[:-1])
    for ray in gesture.rays:
        kernel *= (1 + (miss(ray.origin, gesture.fingertip, points) / ray.spread) ** 2 / 2) ** -1.5
    spread = math.radians(sum(ray.spread**-2 for ray in gesture.rays) ** -0.5)
    angular = kernel / (2 * math.sqrt(2) * spread)

    offsets = points - gesture.fingertip
    # A finger may touch its target, so nearer than the law's peak counts as at the peak.
    distance = np.maximum(np.linalg.norm(offsets, axis=-1) / (length * _MEDIAN_DISTANCE), 3**-0.5)
    radial = 2 * distance / (1 + distance**2) ** 2 / (length * _MEDIAN_DISTANCE)
    heading = np.subtract(gesture.fingertip, gesture.origin)
    short_of_tip = np.minimum(offsets @ heading / max(float(np.linalg.norm(heading)), 1), 0) / (0.1 * length)
    radius = np.maximum(np.linalg.norm(points - gesture.origin, axis=-1), np.linalg.norm(heading) + 1)
    return np.asarray(angular * radial * np.exp(-(short_of_tip**2) / 2) / (_MASS * radius))


def odds(gesture: Gesture, boxes: Floats, size: tuple[int, int]) -> Floats:
    """(n,): how many times likelier the gesture makes each box than a random place in the picture."""
    shares = np.stack(np.meshgrid(_WITHIN_BOX, _WITHIN_BOX), 2).reshape(-1, 2)
    points = boxes[:, None, :2] + shares * (boxes[:, None, 2:] - boxes[:, None, :2])
    return np.asarray(_STRAY + (1 - _STRAY) * density(gesture, points).mean(1) * math.prod(size))


def heat_map(gesture: Gesture, size: tuple[int, int]) -> Floats:
    """`density` on a coarse grid over the picture, with a peak of 1."""
    values = density(gesture, heat_points(size))
    return np.asarray(values / max(values.max(), 1e-30))


def heat_points(size: tuple[int, int]) -> Floats:
    """(rows, columns, 2): where each cell of a heat map lies in the picture."""
    columns, rows = (max(1, round(_HEAT_CELLS * length / max(size))) for length in size)
    return cell_shares(rows, columns) * size
