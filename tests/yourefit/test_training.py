import json
import os
import pickle
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pytest
import torch
from PIL import Image
from tokenizers import BertWordPieceTokenizer
from transformers import BertConfig, BertModel

import deixis
from deixis.datasets.synthetic.pointing_scenes import COLOURS, SHAPES, make_clip, make_still
from deixis.models.yourefit.modeling.architecture import SIZES, VARIANTS, choose_architecture
from deixis.models.yourefit.modeling.darknet import YOLOV3_VALUES
from deixis.models.yourefit.modeling.saliency import SaliencyNetwork
from deixis.models.yourefit.people import NO_POSES, PeopleReader, PoseSource
from deixis.models.yourefit.storage import load_network
from deixis.training.yourefit.recipe import Recipe, train_yourefit

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """Makes the small architecture, with a tiny random BERT in place of the real one."""
    folder = tmp_path_factory.mktemp("bert")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "that", "this", *COLOURS, *SHAPES]
    BertWordPieceTokenizer({word: index for index, word in enumerate(words)}).save(
        str(folder / "tokenizer.json")
    )
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=len(words),
        hidden_size=16,
        num_hidden_layers=3,
        num_attention_heads=1,
        intermediate_size=16,
    )
    BertModel(config).save_pretrained(folder)
    return lambda *names: replace(choose_architecture("small", *names), text_encoder=str(folder), window=4)


@pytest.fixture(autouse=True)
def nobody(monkeypatch):
    """The body network is tested elsewhere, and finds no cartoons."""
    monkeypatch.setattr(PeopleReader, "read", lambda self, picture: PoseSource(picture, NO_POSES))


def quick(architecture, data=None, **changes):
    return Recipe(architecture, data, **{"steps": 2, "saliency_steps": 1, "batch_size": 2} | changes)


def test_scenes_follow_their_seed_and_hold_three_look_alikes():
    from scipy import ndimage

    for seed in range(20):
        act, again = (make_still(np.random.default_rng(seed)) for _ in range(2))
        (shot,) = act.shots
        assert (act.text, shot.picture) == (again.text, again.shots[0].picture)
        named = (np.asarray(shot.picture) == COLOURS[act.text.split()[1]]).all(2)
        assert ndimage.label(named)[1] in (
            2,
            3,
            4,
            5,
            6,
        )  # the other kind may share the colour, and two may touch
        assert named[int(shot.box.centre[1]), int(shot.box.centre[0])]
        held = "".join("x" if each.box else "." for each in make_clip(np.random.default_rng(seed)).shots)
        assert held.strip(".") in ("xxx", "xxxx", "xxxxx")


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_variant_trains_and_answers_from_the_cues_that_it_has(small, tmp_path, variant):
    train_yourefit(quick(small(variant)), tmp_path / "run", device="cpu")
    scene = deixis.load(tmp_path / "run", device="cpu").look(
        make_still(np.random.default_rng(0)).shots[0].picture
    )
    red, blue = (scene.point(text, best=True) for text in ("the red ball", "that blue cone"))
    assert (red.matches == blue.matches) == (variant == "no-language")
    assert (red.heat is not None) == (variant in ("full", "no-language"))
    assert scene.point("that one").matches == ()  # no gesture, and no words to go by


@pytest.fixture
def recordings(tmp_path):
    """One clip, and its first canonical frame as a still at twice the size."""
    folder, act = tmp_path / "data", make_clip(np.random.default_rng(1))
    folder.mkdir()
    with av.open(str(folder / "a.mp4"), "w") as container:
        stream = container.add_stream("mpeg4", rate=5, width=128, height=128)
        for frame in (*(av.VideoFrame.from_image(shot.picture) for shot in act.shots), None):
            container.mux(stream.encode(frame))
    boxes = {number: shot.box.xywh for number, shot in enumerate(act.shots) if shot.box}
    act.shots[min(boxes)].picture.resize((256, 256)).save(folder / "a.png")
    still = {"file": "a.png", "text": act.text, "bbox": [2 * value for value in boxes[min(boxes)]]}
    clip = {"file": "a.mp4", "text": act.text, "canonical": [[min(boxes), max(boxes)]], "boxes": boxes}
    (folder / "stills.jsonl").write_text(json.dumps(still))
    (folder / "clips.jsonl").write_text(json.dumps(clip))
    return folder, act.text, deixis.Box.from_xywh(still["bbox"])


def test_it_learns_an_example_from_files(small, tmp_path, recordings):
    folder, text, box = recordings
    train_yourefit(quick(small("paf-only"), folder, steps=120, batch_size=4), tmp_path / "run", device="cpu")
    (match,) = deixis.load(tmp_path / "run", device="cpu").look(folder / "a.png").point(text).matches
    assert match.box.iou(box) > 0.5


@pytest.mark.parametrize("head", ["frame", "convlstm", "transformer"])
def test_a_video_head_starts_from_a_still_run_and_judges_every_frame_once(small, tmp_path, recordings, head):
    folder, text, _ = recordings
    train_yourefit(quick(small("full"), folder), tmp_path / "still", device="cpu")
    train_yourefit(
        quick(small("full", head), folder, start=tmp_path / "still"), tmp_path / "video", device="cpu"
    )
    before, after = (load_network(tmp_path / name).saliency.state_dict() for name in ("still", "video"))
    assert all(torch.equal(before[name], after[name]) for name in before)

    model, picture = deixis.load(tmp_path / "video", device="cpu"), np.zeros((60, 90, 3), np.uint8)
    for count in (1, 4, 5, 11):
        watcher, verdicts = model.watcher(text), []
        watcher.on_verdict = verdicts.append
        list(watcher.run((index / 5, picture) for index in range(count)))
        assert [verdict.time for verdict in verdicts] == [index / 5 for index in range(count)]


def test_settings_that_cannot_work_are_refused_before_a_run_begins(small, tmp_path, recordings):
    folder, *_ = recordings
    (folder / "clips.jsonl").unlink()
    for recipe, message in (
        (quick(small("full", "frame"), folder), "needs clips"),
        (quick(small("full"), darknet=folder), "only the size"),
        (quick(small("full"), steps=0), "at least 1"),
        (quick(small("full"), tmp_path), "no pointing data"),
    ):
        with pytest.raises(deixis.InputError, match=message):
            train_yourefit(recipe, tmp_path / "run", device="cpu")
    assert not (tmp_path / "run").exists()


def briefly(small, steps):
    return (
        "--steps",
        steps,
        "--saliency-steps",
        1,
        "--batch-size",
        2,
        "--text-encoder",
        small("full").text_encoder,
    )


@pytest.mark.examples("docs/yourefit.md", "runs/full")
def test_the_examples_at_the_papers_width(manual, small, recordings, monkeypatch):
    """On a smaller picture with fewer blocks, and with zeros for YOLOv3's weights and none of VGG's."""
    monkeypatch.setitem(SIZES, "paper", replace(SIZES["paper"], side=64, blocks=(0, 0, 0, 0, 0)))
    monkeypatch.setattr(SaliencyNetwork, "load_vgg16", lambda self: None)
    Path("yolov3.weights").write_bytes(np.array([0, 2, 0, 0, 0], "<i4").tobytes())
    os.truncate("yolov3.weights", 20 + 4 * YOLOV3_VALUES)
    folder, text, box = recordings
    for name in ("images", "pickle"):
        Path("DATA/yourefit", name).mkdir(parents=True)
    for name in ("photo.jpg", "DATA/yourefit/images/a.jpg"):
        Image.open(folder / "a.png").save(name)
    Path("DATA/yourefit/pickle/a.p").write_bytes(pickle.dumps({"bbox": list(box), "anno_sentence": text}))
    for split in ("train", "test"):
        Path(f"DATA/yourefit/{split}_id.txt").write_text("a\n")

    manual.run("train yourefit", *briefly(small, 1))
    scores = json.loads(manual.run("eval pointing", "--json").out)["stills"]["all"]
    answer = json.loads(manual.run("deixis point", "--best", "--json").out)  # after one step, it is not sure
    (match,) = answer["matches"]
    assert (scores["count"], answer["model"].endswith("full")) == (1, True)
    assert deixis.Box(*match["box"]).area > 0


@pytest.mark.examples("docs/yourefit.md", "--synthetic|--roc")
def test_the_examples_of_a_toy_run_and_its_scores(manual, small, recordings):
    manual.run("train yourefit", *briefly(small, 2))
    manual.link("DATA/pointing", recordings[0])
    scores = json.loads(manual.run("eval pointing", "--json", swap={"RUN": "runs/toy"}).out)
    assert (scores["stills"]["all"]["count"], scores["clips"]["all"]["count"]) == (1, 1)
    assert 0 < scores["canonical_frames"]["f1_always"] < 100
    assert Image.open("roc.png").size == (675, 675)
