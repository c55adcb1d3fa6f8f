"""Whether an arm points: a small network on the joints, and two linear probes on the encoder's view.

One probe sees the hand, and so its shape and whether it holds something. The other sees the whole person,
and so what they are doing. `deixis.training.gestures` fits them all, and says how.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file
from scipy.special import expit, logit

from deixis.anatomy import JOINT, MIRRORED_JOINTS
from deixis.geometry import Box, Floats
from deixis.perception import Perception
from deixis.results import SEEN, Gesture

WEIGHTS = Path(__file__).with_name("judge.safetensors")

_HOPELESS = -2.8  # an arm's logit, from which no hand could bring it back
_USED = [JOINT["nose"], *range(JOINT["left_shoulder"], JOINT["left_ankle"])]
_ARM = [JOINT[f"right_{joint}"] for joint in ("shoulder", "elbow", "wrist")]


def arm_features(keypoints: Floats, side: str, torso: float) -> Floats:
    """From (17, 3) joints, as if the arm were the right one: each joint from its shoulder, and its bones."""
    if side == "left":
        keypoints = keypoints[list(MIRRORED_JOINTS)] * (-1, 1, 1)
    xy, visible = (keypoints[:, :2] - keypoints[_ARM[0], :2]) / torso, keypoints[:, 2:] >= SEEN
    visible[_ARM] = True  # a guess at these is better than none
    bones = np.vstack([np.diff(xy[_ARM], axis=0), xy[_ARM[2]]])
    lengths = np.linalg.norm(bones, axis=1, keepdims=True)
    return np.concatenate(
        [
            np.hstack([xy * visible, visible])[_USED].ravel(),
            np.hstack([bones / (lengths + 0.05), lengths]).ravel(),
        ]
    ).clip(-3, 3)


def arm_logit(features: Floats, weights: Mapping[str, Floats] | None = None) -> Floats:
    """The log of how much likelier these joints are for an arm that points than for an everyday one."""
    weights = weights or shipped()
    for layer in ("0", "2"):
        features = np.maximum(
            np.einsum("...i,oi->...o", features, weights[f"arm.{layer}.weight"])
            + weights[f"arm.{layer}.bias"],
            0,
        )
    return np.asarray(
        np.einsum("...i,i->...", features, weights["arm.4.weight"][0]) + weights["arm.4.bias"][0]
    )


def worth_a_look(gesture: Gesture) -> bool:
    return bool(logit(gesture.score) > _HOPELESS)


def close_ups(perception: Perception, gesture: Gesture, hand: Box) -> Floats:
    """(2, width): the encoder's view of the hand, and of the person."""
    return np.vstack([perception.embed_windows([hand]), perception.embed_boxes([gesture.person or hand])])


def evidence(views: Floats, weights: Mapping[str, Floats]) -> float:
    """What they add to the arm's logit. Each probe is in standard deviations from everyday arms."""
    return float((views * weights["probes"]).sum() + weights["probe_biases"].sum())


def judged(perception: Perception, gesture: Gesture, hand: Box) -> Gesture:
    """A gesture that was scored by its joints, with the probability that it points."""
    weights = shipped()
    looks = evidence(close_ups(perception, gesture, hand), weights) if worth_a_look(gesture) else 0
    return replace(gesture, score=float(expit(logit(gesture.score) + looks - weights["bar"][0])))


@cache
def shipped() -> dict[str, Floats]:
    return dict(load_file(WEIGHTS))
