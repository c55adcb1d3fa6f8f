import json

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image

from deixis import Box
from deixis.anatomy import JOINT
from deixis.backends.dino_body.backbone import pretrained_backbone
from deixis.backends.dino_body.decoding import COVERS, cell_centres
from deixis.backends.dino_body.network import BodyMaps
from deixis.datasets.folder import DataFolder
from deixis.datasets.readers.label_maps import box_around
from deixis.media.images import read_image
from deixis.models.compact.weights import NETWORKS, CompactWeights
from deixis.samples import TWO_PEOPLE
from deixis.training.compact.body.augmentation import add_neighbours
from deixis.training.compact.body.batches import BodyBatches
from deixis.training.compact.body.crops import cut_crops
from deixis.training.compact.body.guesses import targets_for, undisputed_covers
from deixis.training.compact.body.objective import BodyObjective
from deixis.training.compact.body.people import THEIRS
from deixis.training.compact.body.stage import train_body
from deixis.training.compact.chooser.outfits import ColouredOutfit
from deixis.training.compact.chooser.rule_phrases import RulePhrases
from deixis.training.compact.finder.views import TrainingView
from deixis.training.loop import Schedule

pytestmark = pytest.mark.slow


@pytest.mark.examples("docs/training.md", "runs/mine")
def test_tuning_changes_every_head_and_gives_a_working_model(cli, manual, small_data, tmp_path):
    manual.link("mine", small_data)
    manual.link("photo.jpg", TWO_PEOPLE)
    manual.run("train compact", "--steps", 2, "--batch-size", 4)
    models = CompactWeights.read(tmp_path / "runs/mine"), CompactWeights.read()
    for name in NETWORKS:
        tuned, shipped = (getattr(each, name) for each in models)
        is_copied = name in ("judge", "describer")  # which need more phrases than there are here
        assert all(torch.equal(tuned[key], shipped[key]) for key in shipped) == is_copied, name
    answer = json.loads(manual.run("find", "--json").out)
    assert answer["matches"][0]["box"][0] > 400
    assert answer["model"].endswith("mine")
    command = ("train", "compact", "--data", "mine", "--out", "runs/mine", "--start", "compact")
    assert "steps 2, not 3" in cli(*command, "--steps", 3, "--batch-size", 4).err


@pytest.mark.examples("docs/training.md", "runs/heads")
def test_training_from_scratch(manual, small_data, tmp_path):
    manual.link("DATA", small_data)
    manual.run("train compact", "--steps", 2, "--batch-size", 2)
    body, pretrained = CompactWeights.read(tmp_path / "runs/heads").body, pretrained_backbone()
    for layer in (0, 11):
        change = body[f"backbone.layers.{layer}.qkv.bias"] - pretrained[f"layers.{layer}.qkv.bias"]
        assert 0 < change.abs().max() < 1e-2


def test_a_stage_left_out_is_never_random(cli, small_data, tmp_path):
    assert (
        "--start compact"
        in cli("train", "compact", "--data", small_data, "--out", tmp_path, "--stage", "body").err
    )


@pytest.fixture(scope="module")
def patches(small_data):
    return BodyBatches(DataFolder(small_data, "train"), 96).draw(np.random.default_rng(0))


@pytest.fixture(scope="module")
def crops(patches):
    torch.manual_seed(0)
    return cut_crops(patches)


def test_augmented_joints_stay_on_their_person_and_swap_sides_in_a_mirror(crops):
    rows, columns = crops.own.shape[1:]
    coco = crops.annotated.all(1)
    on_them, order = [], set()
    for joints, own in zip(crops.joints[coco], crops.own[coco], strict=True):
        on_them += [own[int(y * rows), int(x * columns)] == THEIRS for x, y, state in joints[2:] if state]
        # In the photo each right joint is further from the nose than the left, and in a mirror nearer.
        left, right = (joints[JOINT[f"{side}_hip"], :2] - joints[0, :2] for side in ("left", "right"))
        order.add(bool(right.norm() > left.norm()))
    assert np.mean(on_them) > 0.95
    assert order == {True, False}
    assert (crops.joints[coco][..., 2] == 0).any()  # some are cut off


def test_people_are_turned_any_way_and_their_box_stays_upright_around_them(crops):
    coco = crops.annotated.all(1)
    down = crops.joints[coco, JOINT["left_hip"], 1] - crops.joints[coco, JOINT["nose"], 1]
    assert 0.02 < (down < 0).float().mean() < 0.3
    for mark, own in zip(crops.mark[coco].numpy(), crops.own[coco].numpy(), strict=True):
        assert box_around(mark).iou(box_around(own == THEIRS)) > 0.5


def test_an_athletes_face_is_guessed_only_where_the_teacher_has_their_limbs_right(crops):
    athletes = crops.annotated.any(1) & ~crops.annotated.all(1)
    assert crops.annotated[athletes].sum(1).unique().tolist() == [12]
    # This teacher, like any, can place no joint outside the crop.
    in_view = (((crops.joints[..., :2] - 0.5).abs() <= 0.5).all(2) | (crops.joints[..., 2] == 0)).all(1)
    in_view &= (crops.joints[..., 2] > 0).any(1)
    offsets = cell_centres(80, 60, torch.device("cpu")) - crops.joints[:, :, None, :2]
    right = (-1e4 * offsets.square().sum(3)).unflatten(2, (80, 60))
    for joints, believed in ((right, True), (right.roll(40, 2), False)):
        teacher = BodyMaps(joints, torch.full((96, 17), 5.0), torch.zeros(96, 19, 8, 6), torch.empty(0))
        targets = targets_for(crops, torch.zeros_like(crops.mark), torch.zeros(96, 13), teacher, (8, 6))
        guessed = (targets.joints[:, :5, 2] > 0).float()
        assert guessed[athletes & in_view].mean() == believed


def test_a_pasted_neighbour_hides_only_some_of_a_person(patches, crops):
    torch.manual_seed(0)
    colours, hidden = add_neighbours(crops, patches["outlined"])
    theirs = crops.own > 0
    shares = (hidden & theirs).sum((1, 2)) / theirs.sum((1, 2))
    assert 0.1 < shares.max() < 0.45
    well_inside = -F.max_pool2d(-((crops.own == THEIRS) & ~hidden).float(), 3, 1, 1) > 0
    assert torch.equal(colours[:, 0][well_inside], crops.colours[:, 0][well_inside])


@pytest.mark.parametrize(("dress", "taught"), [(-3, ["upper_clothes", "pants"]), (2, [])])
def test_a_top_and_trousers_are_not_taught_where_a_hint_says_dress(dress, taught):
    covers, wearing = torch.zeros(1, len(COVERS), 2, 1), torch.zeros(1, len(COVERS))
    covers[0, COVERS.index("upper_clothes"), 0] = covers[0, COVERS.index("pants"), 1] = 1
    wearing[0, COVERS.index("dress")] = dress
    guesses = undisputed_covers(covers, torch.ones(1, 2, 1), wearing)
    assert [cover for cover, cells in zip(COVERS, guesses[0], strict=True) if cells.any()] == taught


def test_a_resumed_body_stage_equals_an_unbroken_one(small_data, tmp_path, monkeypatch):
    def trained(folder):
        start, schedule = CompactWeights.read().body, Schedule(2, checkpoint_seconds=0)
        return train_body(DataFolder(small_data, "train"), start, schedule, 2, folder, torch.device("cpu"))

    whole, after_step = trained(tmp_path / "whole"), BodyObjective.after_step
    with monkeypatch.context() as patch:
        patch.setattr(BodyObjective, "after_step", lambda self: after_step(self) if self.step < 2 else 1 / 0)
        with pytest.raises(ZeroDivisionError):
            trained(tmp_path / "broken")
    torch.testing.assert_close(trained(tmp_path / "broken"), whole, atol=0, rtol=0)


def test_a_turned_or_cropped_view_keeps_its_boxes_on_their_people():
    picture = Image.new("RGB", (90, 50))
    picture.paste("white", (10, 5, 40, 30))
    view = TrainingView(picture, np.array([[10.0, 5, 40, 30]]), np.zeros((0, 4)), np.zeros(1, int))
    for changed in (view.turned(), view.turned(2), view.mirrored(), view.cropped(Box(20, 0, 60, 20))):
        assert changed.people.tolist() == [list(changed.picture.getbbox())]


def test_rule_phrases_are_true_to_the_labels(small_data):
    data = DataFolder(small_data, "train")
    (photo,) = data.clothing()
    outfit = ColouredOutfit.read(photo, read_image(photo.image), data.clothing_classes())
    claims = list(RulePhrases([], [], np.random.default_rng(0)).for_outfits([outfit] * 10))
    right = [claim.text for claim in claims if claim.fits]
    wrong = [claim.text for claim in claims if claim.does_not]
    assert any("coat" in text for text in right)
    assert not any(name in text for text in right for name in ("skirt", "hat", "green"))
    assert any("skirt" in text for text in wrong)
    assert not any(text.endswith(" a coat") for text in wrong)
