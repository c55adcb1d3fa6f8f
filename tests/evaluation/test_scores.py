import json

import numpy as np
import pytest
from PIL import Image

from deixis import Box, Match, Parts, Pose
from deixis.datasets.folder import DataFolder
from deixis.datasets.readers.coco import Instance, Photo
from deixis.evaluation import suite
from deixis.evaluation.benchmarks.finding import figures_of
from deixis.evaluation.benchmarks.keypoints import keypoint_ap, posed_people
from deixis.evaluation.metrics.intervals import mean


def test_intervals_resample_photos_not_questions():
    (clustered,) = mean("a", [(photo, photo % 2) for photo in range(20) for _ in range(50)])
    (independent,) = mean("a", [(photo, photo % 2) for photo in range(1000)])
    assert clustered.value == independent.value == 50
    assert clustered.high - clustered.low == pytest.approx(2 * 196 * (0.25 / 20) ** 0.5, rel=0.15)
    assert independent.high - independent.low == pytest.approx(2 * 196 * (0.25 / 1000) ** 0.5, rel=0.15)


def test_keypoint_ap(small_data):
    people = posed_people(DataFolder(small_data, "val"))
    exact = [Pose(person.keypoints * (1, 1, 0.5)) for _, person in people]
    assert keypoint_ap(people, exact).value == pytest.approx(100)
    assert keypoint_ap(people, [exact[0], None]).value == pytest.approx(100 * 51 / 101)
    assert keypoint_ap(people, [Pose(np.add(pose.keypoints, (40, 0, 0))) for pose in exact]).value == 0


def test_everyone_counts_only_large_people_and_each_once():
    large, missed, small, crowd = (
        Box(0, 0, 20, 50),
        Box(30, 0, 50, 50),
        Box(60, 0, 65, 10),
        Box(0, 60, 100, 100),
    )
    labels = tuple(Instance(0, "person", box, 1, crowd=box == crowd) for box in (large, missed, small, crowd))
    matches = [Match(box, 1) for box in (large, large, small, Box(10, 62, 25, 98))]
    figures = figures_of([Photo(1, None, 100, 100, labels)], [[match.box for match in matches]])
    tall = {each.name: (each.value, each.cases) for each in figures if each.name.endswith("tall")}
    assert tall == {"recall: tall": (50, 2), "precision: tall": (50, 2)}


def test_part_scores_from_known_maps(small_data):
    benchmarks = suite.build(small_data, "val", ["ccp", "sides"], small_data)
    truth = np.array(Image.open(small_data / "parts/ccp/val/labels/one.png"))

    def described(labels):
        return [Match(Box(0, 0, 1, 1), 1, parts=Parts.from_labels(labels.astype(np.uint8)))]

    answers = {
        "ccp/one": described(np.array([0, 2, 5])[truth]),  # the coat is taken for a top
        "person/1": described(np.full((160, 320), 14)),  # all left arm
        "person/2": described(np.full((160, 320), 5)),  # no limb, so it does not count
    }
    figures, _ = suite.score(benchmarks, answers)
    assert figures["ccp"][0].value == 50  # background and hair right; coat and top wrong
    assert (figures["sides"][0].value, figures["sides"][0].cases) == (50, 4)


def test_another_tools_answers(cli, small_data, tmp_path):
    cli("eval", "--data", small_data, "--set", "phrases", "--write-requests", tmp_path / "asks.jsonl")
    asks = [json.loads(line) for line in (tmp_path / "asks.jsonl").read_text().splitlines()]
    lines = [
        json.dumps({"id": ask["id"], "matches": [{"box": [6, 5, 115, 160], "score": 0.9}]}) for ask in asks
    ]
    (tmp_path / "said.jsonl").write_text("\n".join(lines))
    status, out, err = cli("eval", "--data", small_data, "--predictions", tmp_path / "said.jsonl", "--json")
    accuracy, calibration = json.loads(out)["sets"]["phrases"]
    assert (status, accuracy["value"], accuracy["cases"]) == (0, 50, 4)
    assert calibration["value"] == pytest.approx(40)
    assert "absent is not scored" in err  # silence is not a refusal


@pytest.mark.examples("docs/evaluation.md", "eval --data DATA$")
@pytest.mark.examples("docs/model-card.md", "eval --data DATA$")
def test_a_model_on_every_set(manual, loaded_once, small_data):
    manual.link("DATA", small_data)
    status, out, _ = manual.run("eval")
    rows = {line.split()[0]: line for line in reversed(out.splitlines()) if line.strip()}
    assert status == 0
    assert rows.keys() >= suite.folder_sets(small_data).keys() - {"cihp", "sides"}
    assert "100.0" in rows["everyone"]


def test_true_poses_score_fully_on_sport_and_upside_down(small_data, tmp_path):
    benchmarks = suite.build(small_data, "val", ["sport", "upside-down"], tmp_path)
    (photo,) = DataFolder(small_data, "val").photos()

    def answers(shift):
        turned = {
            f"upside-down/{each.id}": (320, 160, 0) + each.keypoints * (-1, -1, 0.5) for each in photo.people
        }
        poses = turned | {"sport/0": photo.people[1].keypoints * (1, 1, 0.5)}
        return {
            name: [Match(Box(0, 0, 1, 1), 1, Pose(np.add(pose, (shift, 0, 0))))]
            for name, pose in poses.items()
        }

    # The athlete's torso is 66 pixels long, so a joint may be 13.2 off.
    scores = [suite.score(benchmarks, answers(shift))[0] for shift in (0, 13, 14)]
    assert [each["sport"][0].value for each in scores] == [100, 100, 0]
    assert scores[0]["upside-down"][0].value == pytest.approx(100)
    request = benchmarks["upside-down"].requests[0]
    assert np.array_equal(np.array(Image.open(request.image))[::-1, ::-1], Image.open(photo.path))
    assert request.box == (205, 0, 314, 155)


def test_a_natural_phrase_needs_exactly_the_people_meant(small_data):
    benchmarks = suite.build(small_data, "val", ["natural"], small_data)
    her, him = (Match(each.box, 0.9) for each in DataFolder(small_data, "val").photos()[0].people)

    def figures(everyone, rider):
        scored = suite.score(benchmarks, {"natural/0": everyone, "natural/1": rider})[0]["natural"]
        return scored[0].value, scored[-1].value  # right, and confidently wrong

    assert figures([him, her], []) == (100, 0)
    assert figures([her, her], []) == figures([her], []) == (50, 0)
    assert figures([her, him], [him]) == (50, 50)
