"""Any component can be replaced, and none is run twice on the same thing."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from deixis import Box, InputError, Parts
from deixis.perception import Detections, People, Quality
from deixis.samples import COFFEE, TWO_PEOPLE

ASTRONAUT, PHOTOGRAPHER = Box(18, 14, 345, 480), Box(480, 58, 790, 480)


def test_the_docs_plug_in_a_person_detector_and_a_pose_model(compact, monkeypatch):
    monkeypatch.setattr("deixis.load", lambda: compact)
    names = {
        "my_detector": lambda picture: ([PHOTOGRAPHER, ASTRONAUT], [0.8, 0.9]),
        "my_pose_model": lambda picture, box: [(*box.centre, 1)] * 17,
    }
    for block in re.findall(
        r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/components.md").read_text(), re.DOTALL
    ):
        exec(block, names)
    answer = names["model"].look(TWO_PEOPLE).find("the man in a dark coat", pose=True, parts=True)
    (match,) = answer.matches
    assert (answer.model, match.box, match.pose["nose"]) == ("mine", PHOTOGRAPHER, (*PHOTOGRAPHER.centre, 1))
    assert "coat" in match.parts.names
    frames = [(number / 10, TWO_PEOPLE) for number in range(2)]
    tracked = names["model"].track(frames, "the woman", pose=True)
    assert [each.matches[0].box.iou(ASTRONAUT) > 0.7 for each in tracked] == [True, True]


class Nobody:
    def find_people(self, seen):
        return People.of([], [])


def test_a_person_detector_may_find_nobody(compact):
    scene = compact.with_components("blind", people=Nobody()).look(TWO_PEOPLE)
    assert scene.find("the man", best=True).matches == scene.describe().matches == ()
    assert scene.point("the man").matches == ()
    assert scene.describe(ASTRONAUT).matches[0].phrase == "the person"


def test_scores_are_checked():
    with pytest.raises(InputError, match="from 0 to 1"):
        People.of([ASTRONAUT], [87])


class OneCup:
    smallest = 0.05

    def detect(self, picture, window):
        return Detections(np.array([[10.0, 10, 60, 60], [100, 100, 200, 200]]), np.array([[0], [1]]))

    def score(self, detections, texts):
        return np.where(detections.features * ["cup" in text for text in texts], 5.0, -9.0)


class Boxed:
    def segment(self, picture, body):
        left, top, right, bottom = body.box.pixels()
        return Parts(np.ones((bottom - top, right - left), np.uint8), (left, top), picture.size)


def test_another_detector_of_things_and_another_segmenter(compact):
    model = compact.with_components("mine", detector=OneCup(), segmenter=Boxed())
    assert [match.box for match in model.look(COFFEE).point("that cup").matches] == [(100, 100, 200, 200)]
    (match,) = model.look(TWO_PEOPLE).find("the woman in orange", parts=True).matches
    assert match.box.iou(ASTRONAUT) > 0.7  # the chooser keeps the detector that it was trained on
    assert match.parts.names == ("hat",)


def test_each_person_is_estimated_once_and_matches_in_one_batch(compact):
    batches = []

    class Counted:
        def estimate(self, picture, boxes, quality):
            batches.append([(box, quality) for box in boxes])
            return compact.networks.body.estimate(picture, boxes, quality)

    scene = compact.with_components("counted", body=Counted()).look(TWO_PEOPLE)
    assert len(scene.find("everyone", pose=True).matches) == 2
    assert [[quality for _, quality in batch] for batch in batches] == [[Quality.DETAILED] * 2]
    scene.find("the man", parts=True, caption=True)
    scene.describe(pose=True)
    scene.point("the camera")
    assert set(Counter(each for batch in batches for each in batch).values()) == {1}
