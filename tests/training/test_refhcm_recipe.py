import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import deixis
from deixis.datasets.examples.files import write_examples
from deixis.datasets.examples.sources import open_examples
from deixis.errors import ModelError, UnsupportedError
from deixis.evaluation.metrics.paper import keypoint_similarity
from deixis.models.refhcm.storage.folder import Bundle
from deixis.models.refhcm.tokens.coordinates import dispense_box, merge_box
from deixis.models.refhcm.tokens.parsing import ParsingTokens, dispense_parts, merge_parts
from deixis.models.refhcm.tokens.vocabulary import BINS, CODES, PAD, TextCodec
from deixis.models.refhcm.tokens.vqvae import VQVAE
from deixis.samples import TWO_PEOPLE
from deixis.training.refhcm import presets
from deixis.training.refhcm.sequence_objective import SequenceObjective
from deixis.training.refhcm.sequences import KINDS, Sequences, TaskBatches
from deixis.training.refhcm.starts import embed_codebook, new_network

pytestmark = pytest.mark.slow

TINY = presets.PRESETS["tiny"]


@pytest.fixture
def no_samples(monkeypatch):
    """Leaves out the sample pictures, which an untrained model is slow to give."""
    monkeypatch.setattr(SequenceObjective, "samples", lambda self: {})


@pytest.fixture
def quickly(cli, example_file, tmp_path, no_samples):
    """Trains for a step."""

    def run(*options, out="run", data=example_file, preset="tiny"):
        return cli(
            "train",
            "refhcm",
            "--preset",
            preset,
            "--data",
            data,
            "--out",
            tmp_path / out,
            "--steps",
            1,
            "--batch-size",
            4,
            *options,
        )

    return run


@pytest.mark.parametrize("decoding", ["grammar", "qpg"])
def test_what_is_learned_is_read_back_through_the_public_api(learned, example_file, decoding):
    model = deixis.load(learned, decoding=decoding)
    for example in open_examples(example_file, "train")["rpar"]:
        (match,) = model.look(example.image).find(example.text, pose=True, parts=True, caption=True).matches
        assert match.box.iou(example.box) > 0.85
        assert keypoint_similarity(match.pose.xy, example.keypoints[:, :2], example.box) > 0.7
        codes = merge_parts(model.vqvae, example.parts.labels, example.box)
        rebuilt = dispense_parts(model.vqvae, merge_box(match.box, (320, 160)), codes, (320, 160))
        assert (match.parts.patch == rebuilt.patch).mean() > 0.9
        assert match.caption == example.captions[0]


def test_each_stage_leaves_curves_and_pictures(learned):
    tags = {
        stage: EventAccumulator(str(learned / stage / "curves")).Reload().Tags()
        for stage in ("vqvae", "captions", "tasks")
    }
    assert all(each["images"] for each in tags.values())
    assert set(tags["captions"]["scalars"]) == {"loss/rhrc", "rate"}
    assert set(tags["tasks"]["scalars"]) == {"rate", *(f"loss/{kind}" for kind in KINDS)}


def test_tuning_keeps_the_vqvae_and_the_tasks_that_it_leaves_out(quickly, learned, tmp_path):
    assert quickly("--start", learned, "--task", "rkpt", "--recompute", "--piece-size", 2).status == 0
    before, after = Bundle.read(learned), Bundle.read(tmp_path / "run")
    assert after.network.config == before.network.config
    torch.testing.assert_close(after.vqvae.state_dict(), before.vqvae.state_dict())
    assert not torch.equal(after.network.encoder.image_proj.weight, before.network.encoder.image_proj.weight)
    assert not (tmp_path / "run" / "captions").exists()


def test_stages_run_apart_and_an_untrained_task_is_refused(quickly, small_data, tmp_path):
    assert (
        quickly("--stage", "vqvae", "--maps", "pad", "--stride", 32, "--codebook", 64, out="vq").status == 0
    )
    with pytest.raises(ModelError, match="only a parsing VQ-VAE"):
        deixis.load(tmp_path / "vq")
    assert quickly("--vqvae", tmp_path / "vq", "--task", "rpar", "--codes", "qpg").status == 0
    model = deixis.load(tmp_path / "run")
    assert (model.vqvae.config.grid, model.vqvae.config.codebook_size) == ((4, 4), 64)
    scene = model.look(small_data / "people" / "pair.png")
    assert scene.find("left person", parts=True).matches[0].parts.size == (320, 160)
    for job in ("pose", "caption"):
        with pytest.raises(UnsupportedError, match="not trained"):
            scene.find("left person", **{job: True})


@pytest.mark.parametrize("keypoints", ["named", "box-fixed", "fixed", "text"])
def test_each_keypoint_format_trains_and_answers(quickly, small_data, tmp_path, keypoints):
    assert quickly("--task", "rkpt", "--keypoints", keypoints).status == 0
    scene = deixis.load(tmp_path / "run").look(small_data / "people" / "pair.png")
    (match,) = scene.find("left person", pose=True).matches
    assert match.box == scene.find("left person").matches[0].box
    assert ((match.pose.xy >= 0) & (match.pose.xy <= (320, 160))).all()


@pytest.mark.examples("docs/refhcm-training.md", "runs/small")
def test_small_trains_on_a_data_folder_and_caches_its_labels_elsewhere(
    manual, no_samples, small_data, conversions
):
    files = set(small_data.rglob("*"))
    manual.link("DATA", small_data)
    manual.link("photo.jpg", TWO_PEOPLE)
    manual.run("train refhcm", "--steps", 1, "--batch-size", 4)
    assert set(small_data.rglob("*")) == files
    labels = [json.loads(file.read_text()) for file in conversions.rglob("model-labelled/*/*/*.json")]
    assert {"parts", "caption"} <= {field for label in labels for field in label}
    assert {label["model_labelled"] for label in labels} == {"compact"}
    assert deixis.load("runs/small").network.config.tasks == ("rec", "rkpt", "rpar", "rhrc")
    (match,) = json.loads(manual.run("find", "--json").out)["matches"]
    assert (len(match["keypoints"]), "parts" in match) == (17, True)


@pytest.mark.examples("docs/refhcm-training.md", "runs/mine")
def test_the_papers_recipe_tunes_a_named_model(manual, no_samples, refhcm, example_file):
    examples = open_examples(example_file, "train")["rpar"]
    write_examples(Path("mine_train.jsonl").resolve(), examples)
    manual.run("train refhcm", "--steps", 2, "--batch-size", 4)
    before, after = (Bundle.read(Path(name)).network.encoder for name in ("refhcm", "runs/mine"))
    assert not torch.equal(after.image_proj.weight, before.image_proj.weight)
    (match,) = deixis.load("runs/mine").look(examples[0].image).find(examples[0].text).matches
    assert match.box.iou(examples[0].box) > 0.85


def test_the_papers_recipe_starts_from_a_checkpoint_in_ofas_format(quickly, shared, tmp_path):
    tiny = shared / "refhcm" / "tiny"
    vqvae = next(tiny.rglob("*.ckpt"))
    outcome = quickly(
        "--ofa",
        tiny / "refhcm_tiny.pt",
        "--vqvae",
        vqvae,
        "--stage",
        "captions",
        "--batch-size",
        1,
        preset="paper",
    )
    assert outcome.status == 0
    assert Bundle.read(tmp_path / "run").network.config.tasks == ("rhrc",)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--preset", "huge"], "no preset 'huge'"),
        (["--preset", "paper"], "starts from OFA-Large"),
        (["--stride", 12], "power of two"),
        (["--maps", "whole", "--stride", 4], "at most"),
        (["--map-size", "big"], "ROWSxCOLUMNS"),
        (["--stage", "tasks"], "needs a VQ-VAE"),
        (["--stage", "captions", "--task", "rec"], "--task leaves it out"),
        (["--piece-size", 2], "all 4 tasks"),
        (["--piece-size", 3], "not made of pieces"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(quickly, tmp_path, options, message):
    outcome = quickly(*options)
    assert (outcome.status, message in outcome.err) == (2, True)
    assert not (tmp_path / "run").exists()


def test_every_batch_has_every_task_and_parsing_most(example_file):
    sequences = Sequences(TextCodec.from_hub(), replace(TINY.network, qpg_too=True), TINY.vqvae)
    batches = TaskBatches(open_examples(example_file, "train"), TINY.shares, sequences, 10)
    counts = np.array(
        [np.bincount(batches.draw(np.random.default_rng(seed))["kinds"], minlength=5) for seed in range(30)]
    )
    by_task = np.column_stack([counts[:, [0, 1, 3]], counts[:, 2] + counts[:, 4]])
    assert by_task.min() >= 1
    assert by_task.mean(0) == pytest.approx([2, 2, 2, 4], abs=0.5)


def test_mirroring_and_zooming_keep_the_box_on_its_person(example_file):
    """The "ResNet" passes the picture through, and the person in orange is on the left."""
    sequences = Sequences(TextCodec.from_hub(), TINY.network, None)
    orange = open_examples(example_file, "train")["rec"][0]
    batches = TaskBatches(
        {"rec": [replace(orange, text="left one")]}, TINY.shares, sequences, 24, torch.nn.Identity()
    )
    batch, sides = batches.draw(np.random.default_rng(0)), set()
    for pixels, view, prompt, target in zip(
        *(batch[name] for name in ("features", "views", "prompts", "targets")), strict=True
    ):
        corners = np.reshape(dispense_box(target[:4].tolist(), (1, 1)), (2, 2))
        left, _, right, _ = (view[:2].numpy() + corners * (view[2:] - view[:2]).numpy()).ravel()
        said_left = " left one" in sequences.text.decode(prompt.tolist())
        assert (left, right) == pytest.approx(
            (6 / 320, 115 / 320) if said_left else (205 / 320, 314 / 320), abs=0.005
        )
        redness = (pixels[..., 0] - pixels[..., 2]).float()
        assert redness[:, int(64 * left) : int(64 * right)].mean() > redness.mean()
        sides.add(said_left)
    assert sides == {True, False}


def test_the_loss_is_one_mean_over_all_tokens(example_file):
    text, sets = TextCodec.from_hub(), open_examples(example_file, "train")
    network = new_network(TINY.network, pretrained_parts=False)
    batch = TaskBatches(
        {"rec": sets["rec"], "rkpt": sets["rkpt"]}, TINY.shares, Sequences(text, network.config, None), 3
    ).draw(np.random.default_rng(0))
    objective = SequenceObjective(
        Bundle(network, None, text), replace(TINY.tasks, drop_worst_after=5), sets, hurried=False
    ).eval()
    logits = network(batch["pixels"], batch["prompts"], batch["inputs"])
    plain = torch.nn.functional.cross_entropy(
        logits.mT, batch["targets"], ignore_index=PAD, label_smoothing=0.1
    ).item()
    assert sum(objective(batch).values()).item() == pytest.approx(plain, rel=1e-3)
    objective.step = 6
    assert sum(objective(batch).values()).item() < plain - 0.1


def test_queries_start_from_the_codebook():
    network, vqvae = new_network(TINY.network, pretrained_parts=False), VQVAE(TINY.vqvae)
    maps, table = torch.randint(20, (1, 128, 96)), network.embed_tokens.weight
    bins = table[BINS.start :].clone()
    embed_codebook(network, vqvae, maps, codes_too=True)
    queries = ParsingTokens.of(vqvae.config).tokens
    assert torch.equal(table[queries.start : queries.stop], table[CODES.start + vqvae.encode(maps)[0]])
    assert torch.equal(table[BINS.start :], bins)
