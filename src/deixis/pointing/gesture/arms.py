"""Which of a person's arms look as if they point, judged from the joints alone.

Three things mark a pointing arm. The hand has left the places where hands rest: by the side, in the lap,
on a knee. The forearm aims away from the eye, as it does not for a cup or a phone. And the other arm is
not its mirror image. Points are complex numbers here, x + iy, and lengths are in torsos.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from deixis.geometry import Box
from deixis.pointing.gesture.rays import make_ray, miss
from deixis.results import SEEN, Gesture, Point, Pose

POINTING = 0.5
"""The score from which an arm counts as pointing."""

SIDES = ("left", "right")

# An adult's proportions, in torsos (shoulders to hips).
_SHOULDERS, _UPPER_ARM, _FOREARM, _NECK, _HAND = 0.7, 0.6, 0.5, 0.42, 0.36
_JOINT_ERROR = 0.04
_GUESSED = 0.05  # the confidence from which a hidden hip or knee is still a fair guess
_LIFTED = 0.3  # a hand's breadth beyond a resting place, and as much again for the joints' error
_ASTRAY = 70  # degrees between the two rays; in YouRefIt, nine in ten are within 25 of each other
_MIRROR_IMAGE = 0.25


@dataclass(frozen=True)
class Arm:
    side: str
    elbow: Point
    wrist: Point
    hand_length: float
    """In pixels, from the wrist to a stretched fingertip, seen side on."""

    @property
    def guessed_tip(self) -> Point:
        """On along the forearm, and foreshortened as much as it is."""
        elbow, wrist = complex(*self.elbow), complex(*self.wrist)
        return _point(wrist + (wrist - elbow) * 0.55)


def shows_upper_body(pose: Pose) -> bool:
    """Whether the shoulders are in view, without which joints say little about an arm."""
    return max(pose[f"{side}_shoulder"][2] for side in SIDES) >= SEEN / 2


def read_gestures(
    pose: Pose, person: Box, fingertip: Callable[[Arm], Point] = lambda arm: arm.guessed_tip
) -> list[Gesture]:
    """One gesture for each arm whose wrist is in view, however low its score."""
    if not shows_upper_body(pose):
        return []
    body = _Figure(pose)
    gestures = []
    for side, other in (SIDES, SIDES[::-1]):
        if pose[f"{side}_wrist"][2] < SEEN / 2:
            continue
        elbow, confidence = body.elbow(side)
        arm = Arm(side, _point(elbow), pose[f"{side}_wrist"][:2], _HAND * body.torso)
        tip, error = fingertip(arm), _JOINT_ERROR * body.torso
        rays = [make_ray("forearm", arm.elbow, tip, error / confidence)]
        score = expit((body.lift(side) - _LIFTED) / 0.07) * min(1.0, pose[f"{side}_wrist"][2] / (2 * SEEN))
        score *= 1 - 0.7 * body.mirroring(side, other)
        if body.eye is not None:
            rays.insert(0, make_ray("eye", _point(body.eye), tip, error))
            score *= body.aiming(arm, tip)
        gestures.append(Gesture(tip, tuple(rays), float(score), side, person))
    return gestures


def torso_length(pose: Pose) -> float:
    """In pixels, without any foreshortening."""
    return _Figure(pose).torso


def facing_camera(pose: Pose) -> float:
    """The probability that the person's left is on the picture's right."""
    across = pose["left_shoulder"][0] - pose["right_shoulder"][0]
    return float(expit(across / _Figure(pose).torso / 0.1)) if shows_upper_body(pose) else 0.5


class _Figure:
    def __init__(self, pose: Pose) -> None:
        self._pose = pose
        self.eye = self._middle("left_eye", "right_eye") or self._middle("nose", "left_ear", "right_ear")
        self._neck = (self._at("left_shoulder") + self._at("right_shoulder")) / 2
        hips = self._middle("left_hip", "right_hip")
        # Any of them may be foreshortened and none can be stretched, so the longest is nearest the truth.
        self.torso = max(
            1.0,
            abs(hips - self._neck) if hips else 0,
            abs(self._at("left_shoulder") - self._at("right_shoulder")) / _SHOULDERS,
            abs(self.eye - self._neck) / _NECK * 0.8 if self.eye else 0,
            *(self._length(f"{side}_shoulder", f"{side}_elbow") / _UPPER_ARM * 0.9 for side in SIDES),
        )
        self._down = (hips - self._neck) / abs(hips - self._neck) if hips and hips != self._neck else 1j

    def elbow(self, side: str) -> tuple[complex, float]:
        """Its place and confidence. One that is unseen, or too far from the wrist, lies on a straight arm."""
        shoulder, elbow, wrist = (self._at(f"{side}_{joint}") for joint in ("shoulder", "elbow", "wrist"))
        confidence = self._pose[f"{side}_elbow"][2]
        if confidence >= SEEN and abs(wrist - elbow) < 1.5 * _FOREARM * self.torso:
            return elbow, confidence
        return (shoulder + wrist) / 2, SEEN

    def lift(self, side: str) -> float:
        """How far the wrist is from the nearest place where it could be resting."""
        shoulder = self._at(f"{side}_shoulder")
        hips = {
            each: self._middle(f"{each}_hip", least=_GUESSED)
            or self._at(f"{each}_shoulder") + self._down * self.torso
            for each in SIDES
        }
        places = [
            (shoulder + 0.9 * self.torso * 1j, shoulder + 1.4 * self.torso * 1j),
            (hips["left"], hips["right"]),
            *((hips[each], self._middle(f"{each}_knee", least=_GUESSED) or hips[each]) for each in SIDES),
        ]
        return min(_distance(self._at(f"{side}_wrist"), *place) for place in places) / self.torso

    def mirroring(self, side: str, other: str) -> float:
        """From 0 to 1: the other arm does the same as this one, mirrored or side by side."""
        if self._middle(f"{other}_wrist") is None:
            return 0.0
        ours, theirs = (
            (self._at(f"{each}_wrist") - self._at(f"{each}_shoulder")) / self._down for each in (side, other)
        )
        apart = min(abs(ours - theirs.conjugate()), abs(ours - theirs)) / self.torso
        return float(expit((_MIRROR_IMAGE - apart) / 0.05))

    def aiming(self, arm: Arm, tip: Point) -> float:
        """From 0 to 1: the forearm leads away from the eye. One aimed at the camera has no say."""
        assert self.eye is not None
        forearm = complex(*tip) - complex(*arm.elbow)
        angle = miss(_point(self.eye), tip, _point(self.eye + forearm))
        side_on = np.clip(abs(forearm) / (_FOREARM * self.torso), 0, 1)
        at_face = expit((0.45 - abs(complex(*tip) - self.eye) / self.torso) / 0.07)
        return float((1 - side_on * expit((angle - _ASTRAY) / 10)) * (1 - at_face))

    def _at(self, joint: str) -> complex:
        return complex(*self._pose[joint][:2])

    def _middle(self, *joints: str, least: float = SEEN) -> complex | None:
        seen = [self._at(joint) for joint in joints if self._pose[joint][2] >= least]
        return sum(seen) / len(seen) if seen else None

    def _length(self, start: str, end: str) -> float:
        first, second = self._middle(start), self._middle(end)
        return abs(first - second) if first and second else 0


def _distance(point: complex, start: complex, end: complex) -> float:
    """To the line between two points."""
    along = min(max(((point - start) / (end - start)).real, 0), 1) if end != start else 0
    return abs(point - start - along * (end - start))


def _point(value: complex) -> Point:
    return value.real, value.imag
