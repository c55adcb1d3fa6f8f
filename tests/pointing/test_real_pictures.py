"""Real pictures through the real weights."""

import json

import numpy as np
import pytest

from deixis import Box, PointAnswer
from deixis.datasets.readers.pointing import read_pointing
from deixis.media.images import read_image
from deixis.results import REASONS
from deixis.samples import COFFEE, TWO_PEOPLE

pytestmark = pytest.mark.answers

CUP = Box(170, 18, 412, 305)


@pytest.fixture(scope="module")
def footage(shared):
    return read_pointing(shared / "data" / "pointing", "test")


@pytest.fixture
def point(cli, compact, monkeypatch):
    monkeypatch.setattr("deixis.apps.cli.pointing.load", lambda *_, **__: compact)
    return lambda *arguments: cli("point", *arguments)


def test_words_alone(point, tmp_path):
    status, out, _ = point(COFFEE, "pass me that cup, please", "--json", "--draw", tmp_path / "seen.png")
    answer = json.loads(out)
    assert (status, answer["gesture"], answer["parse"]["target"]) == (0, None, "cup")
    assert Box(*answer["matches"][0]["box"]).iou(CUP) > 0.5
    assert read_image(tmp_path / "seen.png").width == answer["width"]


@pytest.mark.parametrize(
    ("phrase", "reason"),
    [((), "cannot_tell"), (("that one",), "cannot_tell"), (("the bicycle",), "nobody_fits")],
)
def test_no_gesture_and_no_usable_words_is_no_match(point, phrase, reason):
    status, out, _ = point(COFFEE, *phrase)
    assert (status, out.splitlines()[:2]) == (1, ["Nobody points.", f"No match: {REASONS[reason]}."])


@pytest.fixture(scope="module")
def two_cups(compact):
    """The photo's red cup on the left, and the same in blue on the right."""
    red = np.asarray(read_image(COFFEE))
    return compact.look(np.hstack([red, red[..., ::-1]]))


@pytest.mark.parametrize(
    ("text", "side"),
    [("the red cup", "left"), ("the cup that is not red", "right"), ("the cup that isn't blue", "left"),
     ("not the red cup, the blue one", "right"), ("the cup that is not on the left", "right")],
)  # fmt: skip
def test_what_is_ruled_out_is_not_given(two_cups, text, side):
    middle = two_cups.picture.width / 2
    assert {
        "left" if match.box.centre[0] < middle else "right" for match in two_cups.point(text).matches
    } == {side}


def test_a_person_is_chosen_by_the_same_logic_as_in_find(compact):
    (match,) = compact.look(TWO_PEOPLE).point("the person without a camera").matches
    assert match.box.x2 < 480


def test_holding_a_camera_is_not_pointing(compact):
    answer = compact.look(TWO_PEOPLE).point()
    assert (answer.gesture, answer.matches) == (None, ())


def test_a_finger_that_points_from_a_hanging_arm_gets_a_ray(compact, footage):
    (still,) = [still for still in footage.stills if still.image.stem.endswith("doglab_10")]
    assert compact.look(still.image).point().gesture.arm == "right"


@pytest.fixture(scope="module")
def pointer(footage):
    """Someone who points to the picture's right, at a lamp."""
    return next(still for still in footage.stills if still.image.stem == "lamp_cafe_f080")


def test_each_of_two_who_point_has_their_own_target(compact, pointer):
    one = np.asarray(read_image(pointer.image))
    answer = compact.look(np.hstack([one, one[:, ::-1]])).point("that lamp")
    gestures, middle = (answer.gesture, *answer.other_gestures), one.shape[1]
    assert sorted((each.fingertip[0] < middle, each.target.centre[0] < middle) for each in gestures) == [
        (False, False),
        (True, True),
    ]
    assert {each.target for each in gestures} == {match.box for match in answer.matches}
    assert PointAnswer.from_dict(answer.to_dict()).to_dict() == answer.to_dict()


@pytest.mark.parametrize("words", [None, "that person", "her"])
def test_a_person_can_be_pointed_at(compact, pointer, words):
    picture = read_image(pointer.image)
    left = round(pointer.box.x1)
    picture.paste(read_image(TWO_PEOPLE).crop((0, 0, 400, 480)).resize((460, 552)), (left, 168))
    matches = compact.look(picture).point(words).matches[: 1 if words else 2]  # a stool is on the ray too
    assert max(match.box.iou(Box(left + 17, 188, left + 420, 720)) for match in matches) > 0.6


def test_best_forces_a_box(compact):
    assert len(compact.look(COFFEE).point(best=True).matches) == 1


def test_a_clip_of_people_at_rest_has_no_moments(point, write_video, tmp_path):
    still = np.asarray(read_image(TWO_PEOPLE).resize((480, 240)))
    status, out, _ = point(write_video(tmp_path / "rest.mp4", [still] * 10), "the camera", "--json")
    assert (status, json.loads(out)["moments"]) == (1, [])


def test_the_gesture_decides_between_look_alikes(compact, footage):
    stills = [still for still in footage.stills if "ambiguous" in still.groups][::3]
    answers = [compact.look(still.image).point(still.text, best=True) for still in stills]
    right = [each.matches[0].box.iou(still.box) >= 0.25 for each, still in zip(answers, stills, strict=True)]
    assert sum(right) >= len(stills) - 1 >= 5


def test_a_real_clip(compact, footage):
    segment = footage.segments[0]
    (moment,) = compact.point_clip(segment.video, segment.text).moments
    ((first, last),) = segment.canonical
    assert first - 6 <= 30 * moment.time <= last + 6  # 30 frames a second, sampled every sixth
    assert moment.matches[0].box.iou(segment.box_at(first)) > 0.5
