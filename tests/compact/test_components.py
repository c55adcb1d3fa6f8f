"""Any component can be replaced, and none is run twice on the same thing."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import ImageOps

from deixis import Box, InputError, Parts, Pose
from deixis.media.images import read_image
from deixis.perception import Detections, People, Perception, Quality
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
    def find_people(self, perception):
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


@pytest.mark.answers
@pytest.mark.parametrize(
    "text", ["everyone", "the person on the left", "the second person from the left", None]
)
def test_places_ordinals_and_descriptions_never_run_the_detector_of_things(compact, monkeypatch, text):
    monkeypatch.setattr(compact.networks.detector, "detect", lambda *_: pytest.fail("it ran"))
    scene = compact.look(TWO_PEOPLE)
    answer = scene.find(text, pose=True, caption=True) if text else scene.describe(ASTRONAUT)
    assert answer.matches[0].caption


def test_a_column_is_worked_out_only_for_the_rows_asked(compact):
    asked = []

    class Centres:
        def estimate_poses(self, picture, boxes, quality):
            asked.append(list(boxes))
            return [Pose(np.array([(*box.centre, 1)] * 17)) for box in boxes]

    class Two:
        def find_people(self, perception):
            return People.of([PHOTOGRAPHER, ASTRONAUT], [0.6, 0.9])

    model = compact.with_components("mine", people=Two(), pose=Centres(), body=object())  # which cannot run
    people = Perception(model.networks, read_image(TWO_PEOPLE)).people
    assert (people.boxes, people.above(0.7).boxes, asked) == ((ASTRONAUT, PHOTOGRAPHER), (ASTRONAUT,), [])
    assert people[people.scores < 0.7].poses()[0]["nose"] == (*PHOTOGRAPHER.centre, 1)
    assert len(people.poses()) == 2
    assert asked == [[PHOTOGRAPHER], [ASTRONAUT]]


def test_a_plugged_in_appearance_decides_who_is_the_same_after_a_cut(compact):
    class Side:
        """Takes whoever is on the same side of the picture for the same person."""

        def __init__(self, box):
            self.is_left = box.centre[0] < 480

        def similarity(self, other):
            return float(self.is_left == other.is_left)

    class BySide:
        def appearances(self, picture, bodies):
            return [Side(body.box) for body in bodies]

    picture = read_image(TWO_PEOPLE)
    frames = [
        (0, picture),
        (0.1, picture),
        *((0.2 + each / 10, ImageOps.mirror(picture)) for each in range(2)),
    ]
    ends = [
        list(model.track(frames, box=ASTRONAUT))[-1].matches[0].box.centre[0] < 480
        for model in (compact, compact.with_components("sides", appearance=BySide()))
    ]
    assert ends == [False, True]
