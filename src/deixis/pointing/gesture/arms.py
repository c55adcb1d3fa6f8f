"""A person's arms as possible gestures, from the joints alone.

Points are complex numbers here, x + iy, and lengths are in torsos.
"""

from collections.abc import Callable
from dataclasses import dataclass

from scipy.special import expit

from deixis.geometry import Box
from deixis.pointing.gesture.judge import arm_features, arm_logit
from deixis.pointing.gesture.rays import make_ray
from deixis.results import SEEN, Gesture, Point, Pose

POINTING = 0.5
"""The score from which an arm counts as pointing."""

SIDES = ("left", "right")

# An adult's proportions, in torsos (shoulders to hips).
_SHOULDERS, _UPPER_ARM, _FOREARM, _NECK, _HAND = 0.7, 0.6, 0.5, 0.42, 0.36
_JOINT_ERROR = 0.04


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
    """One gesture for each arm whose wrist is in view, scored by its joints alone."""
    if not shows_upper_body(pose):
        return []
    body = _Figure(pose)
    gestures = []
    for side in SIDES:
        if pose[f"{side}_wrist"][2] < SEEN / 2:
            continue
        elbow, confidence = body.elbow(side)
        arm = Arm(side, _point(elbow), pose[f"{side}_wrist"][:2], _HAND * body.torso)
        tip, error = fingertip(arm), _JOINT_ERROR * body.torso
        rays = [make_ray("forearm", arm.elbow, tip, error / confidence)]
        if body.eye is not None:
            rays.insert(0, make_ray("eye", _point(body.eye), tip, error))
        score = expit(arm_logit(arm_features(pose.keypoints, side, body.torso)))
        gestures.append(Gesture(tip, tuple(rays), float(score), side, person))
    return gestures


def torso_length(pose: Pose) -> float:
    """In pixels, without any foreshortening."""
    return _Figure(pose).torso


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

    def elbow(self, side: str) -> tuple[complex, float]:
        """Its place and confidence. One that is unseen, or too far from the wrist, lies on a straight arm."""
        shoulder, elbow, wrist = (self._at(f"{side}_{joint}") for joint in ("shoulder", "elbow", "wrist"))
        confidence = self._pose[f"{side}_elbow"][2]
        if confidence >= SEEN and abs(wrist - elbow) < 1.5 * _FOREARM * self.torso:
            return elbow, confidence
        return (shoulder + wrist) / 2, SEEN

    def _at(self, joint: str) -> complex:
        return complex(*self._pose[joint][:2])

    def _middle(self, *joints: str) -> complex | None:
        visible = [self._at(joint) for joint in joints if self._pose[joint][2] >= SEEN]
        return sum(visible) / len(visible) if visible else None

    def _length(self, start: str, end: str) -> float:
        first, second = self._middle(start), self._middle(end)
        return abs(first - second) if first and second else 0


def _point(value: complex) -> Point:
    return value.real, value.imag
