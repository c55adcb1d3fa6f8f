import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deixis import Box, Gesture, Pose
from deixis.anatomy import JOINT
from deixis.pointing.gesture.arms import POINTING, read_gestures
from deixis.pointing.gesture.rays import density, make_ray, miss, odds

STANDING = {
    "left_eye": (205, 58), "right_eye": (195, 58), "left_shoulder": (235, 100), "right_shoulder": (165, 100),
    "left_elbow": (242, 160), "right_elbow": (158, 160), "left_wrist": (245, 210), "right_wrist": (155, 210),
    "left_hip": (222, 200), "right_hip": (178, 200), "left_knee": (222, 280), "right_knee": (178, 280),
}  # fmt: skip
SIZE = (600, 400)


def pose(**moved):
    keypoints = np.zeros((17, 3))
    for name, point in (STANDING | moved).items():
        keypoints[JOINT[name]] = (*point, 0.9) if point else 0
    return Pose(keypoints)


def aimed(eye, tip):
    return Gesture(tip, (make_ray("eye", eye, tip, 0),), 1.0)


@pytest.mark.parametrize(
    ("moved", "pointing"),
    [
        ({}, []),
        ({"left_elbow": (295, 100), "left_wrist": (345, 100)}, ["left"]),
        ({"right_elbow": (130, 150), "right_wrist": (100, 190)}, ["right"]),  # at the floor
        ({"left_elbow": (270, 55), "left_wrist": (300, 15)}, ["left"]),  # at the ceiling
        ({"left_elbow": (250, 150), "left_wrist": (222, 105)}, []),  # drinking
        ({"left_elbow": (245, 160), "left_wrist": (210, 195)}, []),  # hand in the lap
        (
            {
                "left_elbow": (295, 100),
                "left_wrist": (345, 100),
                "right_elbow": (105, 100),
                "right_wrist": (55, 100),
            },
            [],
        ),
    ],
)
def test_which_arms_point(moved, pointing):
    gestures = read_gestures(pose(**moved), Box(0, 0, 400, 400))
    assert [each.arm for each in gestures if each.score >= POINTING] == pointing


def test_an_arm_with_no_head_in_view_has_only_its_forearm_ray():
    headless = pose(left_eye=None, right_eye=None, left_elbow=(295, 100), left_wrist=(345, 100))
    gesture = read_gestures(headless, Box(0, 90, 400, 400))[0]
    assert [ray.kind for ray in gesture.rays] == ["forearm"]
    assert gesture.score >= POINTING


def test_the_eye_ray_gives_back_the_published_percentiles():
    gesture = aimed((0, 0), (100, 0))
    angles = np.linspace(0, 90, 9001)
    arc = 400 * np.column_stack([np.cos(np.radians(angles)), np.sin(np.radians(angles))])
    shares = np.cumsum(density(gesture, arc))
    found = np.interp((0.5, 0.75, 0.9, 0.95), shares / shares[-1], angles)
    assert found == pytest.approx((2.5, 5.5, 10.1, 14.9), rel=0.15)


def test_the_density_sums_to_about_one():
    points = np.stack(np.meshgrid(np.arange(-100, 1500, 2.0), np.arange(-400, 400, 2.0)), 2)
    assert 4 * density(aimed((0, 0), (100, 0)), points).sum() == pytest.approx(1, abs=0.15)


@given(st.floats(0, 2 * math.pi), st.floats(40, 120))
def test_a_box_on_the_ray_beats_one_beside_it_and_one_behind(angle, length):
    eye, step = np.array((300.0, 200.0)), length * np.array((math.cos(angle), math.sin(angle)))
    gesture = aimed(tuple(eye), tuple(eye + step))
    centres = np.array([eye + 1.5 * step, eye + 1.5 * step + step[::-1] * (1, -1), eye - step])
    on, beside, behind = odds(gesture, np.hstack([centres - 5, centres + 5]), SIZE)
    assert on > 20 * beside >= 20 * behind > 0
    assert miss(gesture.origin, gesture.fingertip, centres) == pytest.approx((0, 33.69, 180), abs=0.01)
