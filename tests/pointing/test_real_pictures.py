"""Real pictures through the real weights."""

import json

import numpy as np
import pytest

from deixis import Box
from deixis.datasets.readers.pointing import read_pointing
from deixis.language.inflection import named
from deixis.media.images import read_image
from deixis.samples import COFFEE, TWO_PEOPLE

CUP = Box(170, 18, 412, 305)


@pytest.fixture(scope="module")
def footage(shared):
    return read_pointing(shared / "data" / "pointing", "test")


@pytest.fixture
def point(cli, compact, monkeypatch):
    monkeypatch.setattr("deixis.apps.cli.pointing.load", lambda *_, **__: compact)
    return lambda *arguments: cli("point", *arguments)


@pytest.mark.parametrize(
    ("thing", "query"),
    [("cup", "a cup"), ("orange cups", "an orange cup"), ("boxes of matches", "a box of matches"),
     ("shelves", "a shelf"), ("gloves", "a glove"), ("cookies", "a cookie"), ("batteries", "a battery"),
     ("people", "a person"), ("wine glass", "a wine glass"), ("red scissors", "red scissors")],
)  # fmt: skip
def test_the_detector_is_asked_for_one_thing(thing, query):
    assert named(thing) == query


def test_words_alone(point, tmp_path):
    status, out, _ = point(COFFEE, "pass me that cup, please", "--json", "--draw", tmp_path / "seen.png")
    answer = json.loads(out)
    assert (status, answer["gesture"], answer["parse"]["target"]) == (0, None, "cup")
    assert Box(*answer["matches"][0]["box"]).iou(CUP) > 0.5
    assert read_image(tmp_path / "seen.png").width == answer["width"]


@pytest.mark.parametrize("phrase", [(), ("that one",), ("the bicycle",)])
def test_no_gesture_and_no_usable_words_is_no_match(point, phrase):
    assert point(COFFEE, *phrase)[:2] == (1, "Nobody points.\nNo match.\n")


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
