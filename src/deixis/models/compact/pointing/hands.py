"""Fingertips. The body network has no hand joints, so they come from its masks and from detected hands."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from scipy.special import expit

from deixis.anatomy import PART
from deixis.geometry import Box, Floats
from deixis.models.compact.body import Reading
from deixis.models.compact.crops import Window
from deixis.pointing.arms import Arm
from deixis.pointing.rays import make_ray
from deixis.pointing.results import Gesture, Point

_HAND_PARTS = [PART[name] for name in ("left_arm", "right_arm", "glove")]
_FEWEST_CELLS = 4


def fingertip_of(arm: Arm, reading: Reading, hands: Sequence[Box]) -> Point:
    """The far end of the hand's mask; failing that of a detected hand; failing that, a guess."""
    wrist = np.array(arm.wrist)
    hand = min(hands, key=lambda box: math.dist(box.centre, arm.guessed_tip), default=None)
    if hand is not None and math.dist(hand.centre, arm.wrist) > arm.hand_length:
        hand = None
    points, own, bare = _cells(reading)
    offsets = points - wrist
    near = np.linalg.norm(offsets, axis=2) < 1.3 * arm.hand_length
    piece = _piece_at((own * bare > 0.4) & near, points, (wrist + arm.guessed_tip) / 2, arm.hand_length / 2)
    if len(piece) >= _FEWEST_CELLS:
        # From behind the wrist, so that a bent hand counts and the bare forearm does not.
        tip = _far_end(piece, (wrist + arm.elbow) / 2)
        if np.dot(np.subtract(tip, wrist), wrist - arm.elbow) > 0:
            return tip
    return _exit(hand, arm.wrist) if hand else arm.guessed_tip


def lone_gesture(hand: Box, reading: Reading) -> Gesture | None:
    """The gesture of an arm that reaches in from outside the picture, from a reading of that arm's box."""
    points, own, _ = _cells(reading)
    width, height = reading.picture.size
    piece = _piece_at(own > 0.5, points, np.array(hand.centre), max(hand.width, hand.height) / 2)
    in_hand = _inside(piece, hand.grown(1.1))
    if in_hand.sum() < _FEWEST_CELLS:
        return None
    palm, length = piece[in_hand].mean(0), max(hand.width, hand.height)
    arm = piece[~in_hand & (np.linalg.norm(piece - palm, axis=1) < 1.5 * length)]
    if len(arm) >= _FEWEST_CELLS:
        base = arm.mean(0)
    else:  # the hand itself is at the edge
        edges = np.array([(0, palm[1]), (width, palm[1]), (palm[0], 0), (palm[0], height)])
        base = edges[np.linalg.norm(edges - palm, axis=1).argmin()]
    tip = _far_end(piece[in_hand], base)
    heading = (tip - palm) / max(float(np.linalg.norm(tip - palm)), 1e-6)
    along, across = (piece[in_hand] - tip) @ heading, (piece[in_hand] - tip) @ (heading[1], -heading[0])
    front = along > along.min() / 4
    # A finger is a quarter as broad as the hand; a fist or flat hand is over half as broad at its end.
    narrowness = across[front].std() / max(across[~front].std(), 1e-6) if (~front).any() else 1.0
    rays = (
        make_ray("hand", (palm[0].item(), palm[1].item()), tip, 0.04 * length),
        make_ray("forearm", (base[0].item(), base[1].item()), tip, 0.12 * length),
    )
    return Gesture(tip, rays[::-1], float(expit((0.6 - narrowness) / 0.1)), None, reading.box)


def _cells(reading: Reading) -> tuple[Floats, Floats, Floats]:
    """Each map cell's place, the chance that it is this person's, and that it is bare arm or glove."""
    rows, columns = reading.chances.shape[1:]
    shares = np.stack(np.meshgrid((np.arange(columns) + 0.5) / columns, (np.arange(rows) + 0.5) / rows), 2)
    points = Window.around(reading.box).to_picture(shares)
    chances = reading.chances.numpy()
    return (
        points,
        (1 - chances[0]) * _inside(points, Box(0, 0, *reading.picture.size)),
        chances[_HAND_PARTS].sum(0),
    )


def _piece_at(mask: np.ndarray, points: Floats, place: Floats, radius: float) -> Floats:
    """The (n, 2) points of the mask's connected piece that is nearest to `place`, if within `radius`."""
    distance = np.where(mask, np.linalg.norm(points - place, axis=2), np.inf)
    if distance.min() > radius:
        return np.zeros((0, 2))
    labels = ndimage.label(mask, np.ones((3, 3)))[0]
    return np.asarray(points[labels == labels.flat[distance.argmin()]])


def _far_end(piece: Floats, origin: Floats) -> Point:
    distance = np.linalg.norm(piece - origin, axis=1)
    x, y = piece[distance >= distance.max() - 0.04 * np.ptp(distance)].mean(0).tolist()
    return x, y


def _exit(hand: Box, wrist: Point) -> Point:
    """Where the line from the wrist through the middle of the hand's box leaves it."""
    across, down = np.subtract(hand.centre, wrist).tolist()
    stretch = 1 / max(2 * abs(across) / hand.width, 2 * abs(down) / hand.height, 1e-6)
    return hand.centre[0] + across * stretch, hand.centre[1] + down * stretch


def _inside(points: Floats, box: Box) -> np.ndarray:
    return np.asarray(((points >= box[:2]) & (points <= box[2:])).all(-1))
