"""What was stored with format version 1 still opens. `model-1` is the model that shipped with it."""

import json
import shutil
from pathlib import Path

import pytest
import torch

import deixis
from deixis import Answer, ModelError
from deixis.models.compact.weights import CompactWeights
from deixis.runtime.weights import read_weights, write_weights
from deixis.samples import TWO_PEOPLE

pytestmark = pytest.mark.slow

MODEL = Path(__file__).with_name("model-1")


def test_a_model_folder_gives_the_answers_that_it_gave(tmp_path):
    folder = shutil.copytree(MODEL, tmp_path / "model")
    scene = deixis.load(folder).look(TWO_PEOPLE)
    for line in MODEL.with_name("answers-1.jsonl").read_text().splitlines():
        stored = Answer.from_dict(json.loads(line))
        for then, now in zip(
            stored.matches, scene.find(stored.text, pose=True, parts=True).matches, strict=True
        ):
            # As far as one kind of CPU's int8 is from another's.
            assert now.box.iou(then.box) > 0.93
            assert now.pose.xy[:3] == pytest.approx(then.pose.xy[:3], abs=4)
            assert (now.parts.mask() != then.parts.mask()).sum() < 0.05 * then.parts.mask().sum()
    assert all((folder / file.name).read_bytes() == file.read_bytes() for file in MODEL.iterdir())


def test_a_body_of_another_shape_is_refused(tmp_path):
    folder = shutil.copytree(MODEL, tmp_path / "model")
    shutil.copy(folder / "finder.safetensors", folder / "body.safetensors")
    with pytest.raises(ModelError, match="not those of a body network"):
        deixis.load(folder)


def test_an_unfinished_run_goes_on_from_what_it_had_learned(cli, small_data, tmp_path):
    settings = {
        "model": "compact",
        "data": str(small_data.resolve()),
        "start": "compact",
        "stages": ["body", "finder"],
        "steps": 3,
        "batch_size": 2,
        "seed": 0,
    }
    (tmp_path / "run.json").write_text(json.dumps({"version": 1, "settings": settings}))
    for folder, stage, prefix, step in (
        ("body-fine", "body", "network", 2),
        ("finder", "finder", "finder", 3),
    ):
        weights = {
            f"weights/{prefix}.{name}": value
            for name, value in read_weights(MODEL / f"{stage}.safetensors").items()
        }
        write_weights(tmp_path / folder / "checkpoint.safetensors", weights | {"step": torch.tensor(step)})
    options = "--start", "compact", "--stage", "body", "--stage", "finder", "--steps", 3, "--batch-size", 2
    assert cli("train", "compact", "--data", small_data, "--out", tmp_path, *options).status == 0

    done, old = CompactWeights.read(tmp_path), CompactWeights.read(MODEL)
    torch.testing.assert_close(done.finder, old.finder, atol=0, rtol=0)
    assert 0 < (done.body["decoder.0.bias"] - old.body["decoder.0.bias"]).abs().max() < 1e-3
    assert read_weights(tmp_path / "body-network/checkpoint.safetensors")["step"] == 3  # two of them before
