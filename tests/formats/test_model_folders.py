"""A folder of version 2 opens with its own heads, and one of version 3 says what they were fitted on."""

import json
import shutil
from pathlib import Path

import pytest

import deixis
from deixis import Answer, ModelError
from deixis.models.compact import SHIPPED
from deixis.models.compact.weights import CompactWeights
from deixis.samples import TWO_PEOPLE

HERE = Path(__file__).parent


@pytest.mark.slow
def test_a_folder_of_version_2_gives_the_answers_that_it_gave(tmp_path):
    """`model-2` has the heads that shipped with it. A body's form has not changed, so today's stands in."""
    folder = shutil.copytree(HERE / "model-2", tmp_path / "model")
    shutil.copy(SHIPPED / "body.safetensors", folder)
    scene = deixis.load(folder, precision="float32").look(TWO_PEOPLE)
    for line in (HERE / "answers-2.jsonl").read_text().splitlines():
        stored = Answer.from_dict(json.loads(line))
        for then, now in zip(stored.matches, scene.find(stored.text).matches, strict=True):
            assert (now.box.iou(then.box) > 0.99, now.score) == (True, pytest.approx(then.score, abs=0.02))
    assert json.loads((folder / "deixis.json").read_text())["version"] == 2


@pytest.mark.parametrize(
    ("old", "new", "head"),
    [
        ('"pixels": 307200', '"pixels": 200000', "finder"),
        ("facebook/detr-resnet-50", "facebook/detr-resnet-101", "finder"),
        ('"chooser": "owlvit"', '"chooser": "siglip"', "chooser"),
        ('"side": 160', '"side": 224', "judge"),
    ],
)
def test_a_head_that_was_fitted_on_another_network_is_refused(tmp_path, old, new, head):
    folder = shutil.copytree(SHIPPED, tmp_path / "model")
    CompactWeights.read(folder)
    (manifest := folder / "deixis.json").write_text(manifest.read_text().replace(old, new))
    with pytest.raises(ModelError, match=f"the {head} in .* was fitted on"):
        CompactWeights.read(folder)
