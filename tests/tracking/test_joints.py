"""Joints and angles that can be measured."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from deixis import Box, FrameAnswer, Match, Pose, export
from deixis.anatomy import JOINT, MIRRORED_JOINTS
from deixis.datasets.readers.mot import read_mot, read_truth
from deixis.evaluation.tracking import everyone_counts, holding_counts, identity_counts, percentages
from deixis.export.plot import draw_with_angles
from deixis.samples import TWO_PEOPLE
from deixis.tracking.smoothing import smoothed


def walker(hip=0.0, knee=0.0):
    """Side on and facing right. The left leg and arm have these flexions, and the right the opposite hip."""
    points = {
        "nose": 112 + 20j,
        "left_eye": 108 + 16j,
        "right_eye": 108 + 16j,
        "left_ear": 100 + 18j,
        "right_ear": 100 + 18j,
    }
    for side, swing in (("left", hip), ("right", -hip)):
        for root, names, bend in (
            (100 + 40j, ("shoulder", "elbow", "wrist"), knee),
            (100 + 100j, ("hip", "knee", "ankle"), -knee),
        ):
            bones = 45j * np.exp(-1j * np.radians([swing, swing + bend]))
            points |= {
                f"{side}_{name}": place for name, place in zip(names, np.cumsum([root, *bones]), strict=True)
            }
    return np.array([(points[name].real, points[name].imag, 0.9) for name in JOINT])


def frames(poses, id=1):
    return [
        FrameAnswer(
            matches=(Match(Box(50, 0, 150, 200), 1, Pose(pose), id=id),),
            width=300,
            height=220,
            model="",
            frame=number,
            time=number / 30,
        )
        for number, pose in enumerate(poses)
    ]


def steadied(poses):
    return np.stack(
        [each.matches[0].pose.keypoints for each in smoothed((frame, 0) for frame in frames(poses))]
    )


STRIDES = np.stack([walker(25 * np.sin(number / 5), 20) for number in range(60)])


@pytest.mark.parametrize("swapped", [[13, 14, 15, 16], [15, 16], [7, 8, 9, 10]])
@pytest.mark.parametrize("when", [slice(8, 9), slice(22, 25), slice(36, 42, 2)])
def test_swapped_limbs_are_put_back(swapped, when):
    poses = STRIDES.copy()
    poses[when, swapped] = STRIDES[when][:, np.array(MIRRORED_JOINTS)[swapped]]
    assert np.abs(steadied(poses) - STRIDES).max() < 1.5


def test_an_ankle_that_lands_on_the_other_gives_no_angle():
    poses = STRIDES.copy()
    poses[8, 15] = poses[8, 16]
    angles = [export.joint_angles(Pose(pose))["left_knee"] for pose in steadied(poses)]
    assert angles.pop(8) is None
    assert angles == pytest.approx([160] * 59, abs=4)


def test_a_joint_on_the_edge_of_being_seen_does_not_blink():
    poses = np.stack([walker()] * 90)
    poses[..., 2] = np.random.default_rng(0).normal(0.3, 0.05, (90, 17))
    assert not np.diff(steadied(poses)[..., 2] >= 0.3, axis=0).any()


@given(st.floats(-30, 110), st.floats(0, 140), st.floats(0, 360), st.booleans())
def test_flexion_is_the_same_however_they_face_or_lean(hip, knee, lean, mirrored):
    pose = walker(hip, knee)
    turned = (pose[:, :2] @ (1, 1j)) * np.exp(-1j * np.radians(lean))
    pose[:, :2] = np.column_stack([turned.real * (-1 if mirrored else 1), turned.imag])
    angles = export.signed_angles(Pose(pose))
    assert [
        angles[f"left_{joint}_flexion"] for joint in ("hip", "knee", "shoulder", "elbow")
    ] == pytest.approx([hip, knee] * 2, abs=1e-6)


def test_segments_go_anticlockwise_from_the_right_and_a_front_view_has_no_flexion():
    angles = export.signed_angles(Pose(walker(30, 50)))
    assert [angles[name] for name in ("trunk", "left_thigh", "left_shank", "pelvis")] == [
        90,
        pytest.approx(-60),
        pytest.approx(-110),
        None,
    ]
    front = walker()
    front[:5, 0] = 100
    assert export.signed_angles(Pose(front))["left_knee_flexion"] is None


def test_the_table_has_ids_and_speeds_and_the_plot_and_drawing_show_angles(tmp_path):
    answers = frames([walker(10, 20 + 2 * number) for number in range(5)], id=7)
    for format, name in (("csv", "a.csv"), ("plot:knee,trunk", "a.svg"), ("mot", "a.txt")):
        export.write(format, tmp_path / name, answers)
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["id"], row["left_knee_flexion_speed"]) for row in rows] == [
        ("7", each) for each in ("", "60.0", "60.0", "60.0", "")
    ]
    assert all(label in (tmp_path / "a.svg").read_text() for label in ("Person 7", "knee flexion", "trunk"))
    assert (tmp_path / "a.txt").read_text().splitlines()[0] == "1,7,51.00,1.00,100.00,200.00,1.0000,-1,-1,-1"
    assert read_mot(tmp_path / "a.txt") == {number: {7: Box(50, 0, 150, 200)} for number in range(5)}
    answer = replace(answers[0], picture=Image.new("RGB", (300, 220)))
    assert draw_with_angles(answer, ["left_knee_flexion"]).getbbox()[2] > answer.draw().getbbox()[2] + 30


def test_scores_of_a_swap_halfway():
    left, right = Box(0, 0, 9, 9), Box(20, 0, 29, 9)
    truth = {frame: {1: left, 2: right} for frame in range(10)}
    given = {frame: {5: left if frame < 6 else right} for frame in range(10)}
    assert percentages(identity_counts(truth, given) + holding_counts(truth, 1, given)) == {
        "held": 60,
        "on_another": 40,
        "idf1": 40,
    }


@pytest.mark.parametrize(
    ("others", "given", "idf1"),
    [
        (["0,-1,-1,-1", "0,-1,-1,-1"], [1], 100),  # MOT15's flags
        (["0,8,1", "1,3,1"], [1, 2], 100),  # a distractor may be given
        (["0,8,1", "1,3,1"], [1, 3], 66.7),  # a car may not
    ],
)
def test_flagged_rows_are_scored_as_trackeval_scores_them(tmp_path, others, given, idf1):
    rows = (f"1,{id},{100 * id + 1},1,50,90,{rest}\n" for id, rest in enumerate(["1,1,1", *others], 1))
    (tmp_path / "gt.txt").write_text("".join(rows))
    tracks = {0: {id: Box(100 * id, 0, 100 * id + 50, 90) for id in given}}
    assert percentages(everyone_counts(read_truth(tmp_path / "gt.txt"), tracks)) == {"idf1": idf1}


def test_a_still_person_s_mask_does_not_flicker(compact, monkeypatch):
    photo, random = (
        np.asarray(Image.open(TWO_PEOPLE).crop((480, 0, 960, 480)), float),
        np.random.default_rng(0),
    )
    noisy = [
        (n / 30, (photo + random.normal(0, 6, photo.shape)).clip(0, 255).astype(np.uint8)) for n in range(8)
    ]

    def flicker():
        labels = [
            each.matches[0].parts.labels for each in compact.track(noisy, box=(0, 58, 310, 480), parts=True)
        ]
        return np.count_nonzero(np.diff(labels, axis=0))

    steady = flicker()
    monkeypatch.setattr("deixis.tracking.flicker._MEMORY", 0)
    assert steady < flicker() / 3


@pytest.fixture
def follow(compact, shared):
    return lambda name, *whom, **how: list(compact.track(shared / f"cases/answers/{name}.mp4", *whom, **how))


def test_a_real_walk_keeps_its_legs_apart(follow):
    poses = np.stack([each.matches[0].pose.xy for each in follow("walk_a", "the woman", pose=True, end=0.7)])
    ankles, knees = (poses[12:19, left, 0] - poses[12:19, left + 1, 0] for left in (15, 13))
    assert ((ankles < -30).all(), (knees < -10).all()) == (True, True)


def test_a_real_still_person_keeps_their_box_and_joints(follow):
    matches = [each.matches[0] for each in follow("still_roof", "the person", pose=True, end=0.7)]
    assert min(match.pose.seen.sum() for match in matches) >= 15
    assert min(match.box.iou(matches[0].box) for match in matches) > 0.85


def test_someone_is_picked_up_after_a_somersault_through_glare(follow):
    answers = follow("somersault", box=(72, 25, 125, 185))
    assert all(each.matches for each in answers[45:66])
    assert answers[50].matches[0].box.iou(Box(182, 284, 266, 365)) > 0.5
