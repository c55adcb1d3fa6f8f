import numpy as np
import torch

import deixis
from deixis.anatomy import JOINT
from deixis.datasets.folder import DataFolder
from deixis.datasets.synthetic.outfits import Outfit
from deixis.media.images import read_image
from deixis.models.compact.heads import Heads
from deixis.samples import TWO_PEOPLE
from deixis.training.compact.body_examples import THEIRS, BodyBatches
from deixis.training.compact.body_phases import FINE
from deixis.training.compact.rule_phrases import RulePhrases


def test_tuning_changes_every_head_and_gives_a_working_model(cli, small_data, tmp_path):
    command = ("train", "compact", "--data", small_data, "--out", tmp_path / "run", "--start", "compact")
    assert cli(*command, "--steps", 2, "--batch-size", 4).status == 0
    for name, tuned in vars(Heads.read(tmp_path / "run")).items():
        shipped = getattr(Heads.read(), name)
        assert any(not torch.equal(tuned[key], shipped[key]) for key in shipped), name
    answer = deixis.load(tmp_path / "run").look(TWO_PEOPLE).find("the person on the right")
    assert answer.matches[0].box.x1 > 400
    assert answer.model.endswith("run")
    assert "steps 2, not 3" in cli(*command, "--steps", 3, "--batch-size", 4).err


def test_training_from_scratch(cli, small_data, tmp_path):
    assert (
        cli(
            "train", "compact", "--data", small_data, "--out", tmp_path, "--steps", 2, "--batch-size", 2
        ).status
        == 0
    )
    assert Heads.read(tmp_path).body["backbone.layers.11.qkv.up"].abs().sum() > 0  # it starts at zero


def test_a_stage_left_out_is_never_random(cli, small_data, tmp_path):
    assert (
        "--start compact"
        in cli("train", "compact", "--data", small_data, "--out", tmp_path, "--stage", "body").err
    )


def test_augmented_joints_stay_on_their_person_and_swap_sides_in_a_mirror(small_data):
    batch = BodyBatches(DataFolder(small_data, "train"), 96, FINE).draw(np.random.default_rng(0))
    rows, columns = batch["own"].shape[1:]
    on_them, order = [], set()
    for joints, own in zip(
        batch["joints"][batch["has_joints"]], batch["own"][batch["has_joints"]], strict=True
    ):
        on_them += [own[int(y * rows), int(x * columns)] == THEIRS for x, y, state in joints[2:] if state]
        order.add(bool(joints[JOINT["right_hip"], 1] > joints[JOINT["left_hip"], 1]))
    assert np.mean(on_them) > 0.95
    assert order == {True, False}  # each right joint is the lower one in the photo, and the upper in a mirror
    assert (batch["joints"][batch["has_joints"]][..., 2] == 0).any()  # some are cut off


def test_rule_phrases_are_true_to_the_labels(small_data):
    data = DataFolder(small_data, "train")
    (photo,) = data.clothing()
    outfit = Outfit.read(photo, read_image(photo.image), data.clothing_classes())
    claims = list(RulePhrases([], [], np.random.default_rng(0)).for_outfits([outfit] * 10))
    right = [claim.text for claim in claims if claim.fits]
    wrong = [claim.text for claim in claims if claim.does_not]
    assert any("coat" in text for text in right)
    assert not any(name in text for text in right for name in ("skirt", "hat", "green"))
    assert any("skirt" in text for text in wrong)
    assert not any(text.endswith(" a coat") for text in wrong)
