import csv
import json
import math
import shutil
from dataclasses import replace

import av
import cv2
import numpy as np
import pytest
import supervision as sv
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from deixis import Answer, Box, FrameAnswer, InputError, Match, Parts, Pose, export
from deixis.anatomy import JOINT
from deixis.export.controlnet import COLOURS, LIMBS
from deixis.samples import TWO_PEOPLE


def person(left, hidden=("left_ankle",)):
    keypoints = np.column_stack([left + np.arange(17) * 4.3, 10 + np.arange(17) ** 1.7, np.full(17, 0.8)])
    keypoints[[JOINT[name] for name in hidden], 2] = 0.1
    patch = np.full((120, 80), 7, np.uint8)
    patch[80:] = 9
    return Match(Box(left, 5, left + 80, 125), 0.9, Pose(keypoints), Parts(patch, (left, 5), (200, 150)))


ANSWER = Answer(
    matches=(person(10), person(70)),
    width=200,
    height=150,
    model="",
    text="them",
    picture=Image.new("RGB", (200, 150), "teal"),
)
NOBODY = replace(ANSWER, matches=())
FRAMES = [
    FrameAnswer(**vars(answer), frame=number, time=number / 7)
    for number, answer in enumerate([ANSWER, NOBODY, ANSWER])
]


def test_openpose_has_18_joints_in_pixels_that_are_sure_or_absent():
    off_frame = person(10, hidden=("left_shoulder",))
    off_frame = replace(off_frame, pose=Pose(off_frame.pose.keypoints + np.array([0, 60, 0])))
    document = export.to_openpose(replace(ANSWER, matches=(person(10), off_frame)))
    assert (document["canvas_width"], document["canvas_height"], export.to_openpose(NOBODY)["people"]) == (
        200,
        150,
        [],
    )
    whole, partial = (np.reshape(each["pose_keypoints_2d"], (18, 3)) for each in document["people"])
    pose = person(10).pose
    assert whole[[0, 2, 5, 10, 14], :2] == pytest.approx(pose.xy[[0, 6, 5, 16, 2]], abs=0.01)
    assert whole[1] == pytest.approx((*pose.xy[5:7].mean(0), 1), abs=0.01)
    assert (whole[13].tolist(), set(whole[:, 2])) == ([0, 0, 0], {0, 1})
    assert (partial[[1, 5]].any(), partial[10, 1] > 150) == (False, True)  # no neck without both shoulders


@given(st.integers(0, 2**32), st.booleans())
def test_the_skeleton_is_what_opencv_draws_for_controlnet(seed, xinsir):
    rng = np.random.default_rng(seed)
    pose = Pose(np.column_stack([rng.uniform(10, 500, (17, 2)), rng.random(17) + 0.15]))
    answer = replace(ANSWER, width=512, height=512, matches=(Match(Box(0, 0, 9, 9), 1, pose),))
    joints, expected = export.openpose.eighteen_joints(pose), np.zeros((512, 512, 3), np.uint8)
    for (start, end), colour in zip(LIMBS, COLOURS, strict=False):
        if joints[start, 2] and joints[end, 2]:
            (across, down, _), centre = (
                joints[start] - joints[end],
                joints[[start, end], :2].mean(0).astype(int).tolist(),
            )
            axes, angle = (
                (int(math.hypot(across, down) / 2), 8 if xinsir else 4),
                int(math.degrees(math.atan2(down, across))),
            )
            cv2.fillConvexPoly(
                expected,
                cv2.ellipse2Poly(centre, axes, angle, 0, 360, 1),
                [int(0.6 * value) for value in colour],
            )
    for (x, y, seen), colour in zip(joints.astype(int).tolist(), COLOURS, strict=True):
        if seen:
            cv2.circle(expected, (x, y), 4, colour, -1)
    drawn = np.asarray(export.draw_controlnet(answer, xinsir=xinsir))
    assert (drawn != expected).any(2).sum() <= 0.002 * expected.any(2).sum()


@pytest.mark.parametrize(
    "box", [Box(40, 60, 120, 150), Box(0, 0, 200, 150), Box(90, 0, 100, 10), Box(190, 140, 200, 150)]
)
def test_a_label_keeps_off_the_head_and_off_a_small_thing(box):
    drawn = np.asarray(replace(ANSWER, matches=(Match(box, 0.9),)).draw())
    left, top, right, bottom = box.pixels()
    kept = drawn[top + 2 : bottom - 2 if box.height < 20 else (top + bottom) // 2, left + 2 : right - 2]
    assert (
        (kept == (0, 128, 128)).all(),
        (drawn.max(2) < 100).any(),
    ) == (True, True)


def test_masks_cutouts_and_label_maps(tmp_path):
    for format in ("mask", "mask:Pants, left shoe", "cutout:top", "cihp"):
        export.write(format, tmp_path / f"{format[:6]}.png", ANSWER)
    whole, pants, coats, labels = (
        cv2.imread(str(tmp_path / f"{name}.png"), -1) for name in ("mask", "mask:P", "cutout", "cihp")
    )
    assert (whole.sum(), pants.sum(), pants[100, 20]) == (255 * 120 * 140, 255 * 40 * 140, 255)
    assert (coats[20, 20].tolist(), coats[100, 20].tolist()) == ([128, 128, 0, 255], [0, 0, 0, 0])
    assert (labels.shape, labels[20, 20], labels[100, 20], labels[0, 0]) == ((150, 200), 7, 9, 0)
    assert export.to_mask(NOBODY).getextrema() == (0, 0)


@pytest.mark.parametrize("kind", ["bbox", "segm", "keypoints"])
def test_cocos_scorer_gives_our_results_full_marks_against_our_data_set(tmp_path, kind):
    answers = [
        replace(ANSWER, image="COCO_val2014_000000000139.jpg"),
        replace(NOBODY, image="a.jpg"),
        replace(ANSWER, image="b.jpg"),
    ]
    for format in ("coco", "coco-dataset"):
        export.write(format, tmp_path / f"{format}.json", answers)
    truth = COCO(tmp_path / "coco-dataset.json")
    scorer = COCOeval(truth, truth.loadRes(str(tmp_path / "coco.json")), kind)
    scorer.evaluate(), scorer.accumulate(), scorer.summarize()
    assert (sorted(truth.imgs), scorer.stats[0], truth.anns[1]["bbox"]) == (
        [1, 2, 139],
        pytest.approx(1),
        [10, 5, 80, 120],
    )


def test_yolo_rows_are_fractions_with_nothing_outside(tmp_path):
    outside = replace(person(70), pose=Pose(person(10).pose.keypoints - np.array([20, 0, 0])))
    answers = [
        replace(ANSWER, image="a.jpg", matches=(match,)) for match in (person(10), outside, person(10))
    ]
    export.write("yolo", tmp_path / "labels", [*answers, replace(NOBODY, image="b.jpg")])
    rows = np.loadtxt(tmp_path / "labels" / "a.txt")
    assert (rows.shape, (tmp_path / "labels" / "b.txt").read_text()) == ((2, 56), "")
    assert rows[0, :8] == pytest.approx([0, 0.25, 65 / 150, 0.4, 0.8, 0.05, 10 / 150, 2], abs=1e-5)
    assert (rows[1, 5:8].tolist(), rows[0, 5 + 3 * 15 :][:3].tolist()) == ([0, 0, 0], [0, 0, 0])
    assert "kpt_shape: [17, 3]" in (tmp_path / "data.yaml").read_text()


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", " \t=1", "a;=1", 'a\n"=1'])
def test_the_table_keeps_gaps_and_no_cell_is_a_formula(tmp_path, text):
    export.write("csv", tmp_path / "joints.csv", (replace(frame, text=text, image=text) for frame in FRAMES))
    with (tmp_path / "joints.csv").open(encoding="utf-8-sig", newline="") as stream:
        rows = list(csv.DictReader(stream))
    assert [(row["time"], row["person"]) for row in rows[1:4]] == [
        ("0.0", "2"),
        ("0.1429", ""),
        ("0.2857", "1"),
    ]
    assert (rows[0]["nose_x"], rows[0]["left_ankle_x"], rows[0]["left_knee_angle"]) == ("10.0", "", "")
    for cell in (rows[0]["text"], rows[0]["image"]):
        assert cell.replace("'", "") == text
        assert not any(
            piece.strip(' "').startswith(tuple("=+-@"))
            for piece in cell.replace(";", "\n").replace("\t", "\n").split("\n")
        )


def test_in_a_video_s_table_a_person_is_their_id(tmp_path):
    export.write("csv", tmp_path / "a.csv", [replace(FRAMES[0], matches=(replace(person(10), id=7),))])
    (row,) = csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines())
    assert (row["person"], row["id"]) == ("7", "7")


@given(st.floats(1, 180), st.floats(0, 360))
def test_an_angle_does_not_depend_on_how_the_limb_lies(angle, turn):
    keypoints = np.tile([50.0, 50, 1], (17, 1))
    for joint, direction in (("left_shoulder", turn), ("left_wrist", turn + angle)):
        keypoints[JOINT[joint], :2] += 30 * np.cos(np.radians([direction, direction - 90]))
    angles = export.joint_angles(Pose(keypoints))
    assert (angles["left_elbow"], angles["right_knee"]) == (pytest.approx(angle, abs=1e-4), None)


def test_supervision_takes_and_draws_its_objects():
    detections, points = export.to_detections(FRAMES[0]), export.to_key_points(FRAMES[0])
    assert (detections.area.tolist(), detections.tracker_id[0], points.xy[0, 15].tolist()) == (
        [9600, 9600],
        1,
        [0, 0],
    )
    blank = np.zeros((150, 200, 3), np.uint8)
    assert sv.MaskAnnotator().annotate(blank.copy(), detections).any()
    skeleton = sv.EdgeAnnotator().annotate(blank.copy(), points)
    assert (skeleton.any(), skeleton[:4, :4].any()) == (True, False)
    assert len(export.to_detections(NOBODY)) == len(export.to_key_points(NOBODY)) == 0


def test_a_video_exports_as_a_film_a_list_or_numbered_files(tmp_path):
    for format, name in (("cutout", "a.webm"), ("openpose", "a.json"), ("cihp", "maps")):
        export.write(format, tmp_path / name, iter(FRAMES))
    with av.open(str(tmp_path / "a.webm")) as film:
        decoder = av.CodecContext.create("libvpx-vp9", "r")  # FFmpeg's own decoder drops transparency
        first = next(frame for packet in film.demux() for frame in decoder.decode(packet)).to_ndarray(
            format="rgba"
        )
    assert (first[0, 199, 3], first[50, 50, 3]) == pytest.approx((0, 255), abs=3)
    assert [len(frame["people"]) for frame in json.loads((tmp_path / "a.json").read_text())] == [2, 0, 2]
    assert sorted(file.name for file in (tmp_path / "maps").iterdir()) == [
        "000000.png",
        "000001.png",
        "000002.png",
    ]


@pytest.mark.parametrize(
    ("format", "name", "answers", "message"),
    [
        ("svg", "a.svg", ANSWER, "the formats are"),
        ("mask:trousers", "a.png", ANSWER, "no part is named"),
        ("cihp", "a.jpg", ANSWER, "end it in .png"),
        ("mask", "a.mp4", ANSWER, "can be a video"),
        ("mask", "a.png", FRAMES, "give a folder"),
        ("yolo", "full", FRAMES, "not written by deixis"),
        ("openpose", "new", [replace(ANSWER, matches=(Match(Box(0, 0, 1, 1), 1),))], "pose=True"),
    ],
)
def test_a_bad_export_says_why_and_writes_nothing(tmp_path, format, name, answers, message):
    (tmp_path / "full").mkdir()
    (tmp_path / "full" / "mine.txt").touch()
    with pytest.raises(InputError, match=message):
        export.write(format, tmp_path / name, answers)
    assert [path.name for path in tmp_path.rglob("*")] == ["full", "mine.txt"]


def test_the_commands_turn_on_what_an_export_needs_and_spare_their_input(cli, compact, tmp_path, monkeypatch):
    for command in ("people", "batch"):
        monkeypatch.setattr(f"deixis.apps.cli.{command}.load", lambda *_, **__: compact)
    monkeypatch.chdir(tmp_path)
    shutil.copy(TWO_PEOPLE, "in.jpg")
    (tmp_path / "link.png").symlink_to("in.jpg")
    assert "would be overwritten" in cli("find", "in.jpg", "the man", "--export", "mask=link.png").err
    assert (
        "two outputs" in cli("find", "in.jpg", "the man", "--export", "mask=a.png", "--draw", "./a.png").err
    )
    exports = ("--export", "controlnet=pose.png", "--export", "mask:coat=coat.png")
    assert cli("find", "in.jpg", "the man in a coat", *exports).status == 0
    assert all(Image.open(name).getbbox()[0] > 400 for name in ("pose.png", "coat.png"))

    requests = [
        {"id": name, "image": "in.jpg", "box": [480, 58, 790, 480], "with": []}
        for name in ("../up", "A", "a")
    ]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, requests)))
    assert (
        cli(
            "batch", "in.jsonl", "--out", "out.jsonl", "--export", "cutout=cut", "--export", "yolo=labels"
        ).status
        == 0
    )
    written = {file.relative_to(tmp_path).as_posix() for file in tmp_path.glob("*/**/*") if file.is_file()}
    assert written == {"cut/_./up.png", "cut/A.png", "cut/a-2.png", "labels/in.txt"}
    assert (
        "among the input pictures"
        in cli("batch", ".", "everyone", "--out", "more.jsonl", "--export", "mask=masks").err
    )
