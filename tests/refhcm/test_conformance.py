"""Every output recorded from the authors' code on a tiny checkpoint, within the stated tolerances."""

import hashlib
import json
from dataclasses import replace
from functools import cache
from inspect import signature

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from safetensors.torch import load_file

import deixis
from deixis.anatomy import JOINTS
from deixis.evaluation.metrics import paper as metrics
from deixis.geometry import Box
from deixis.models.refhcm.generation.decoding import (
    REFERENCE_RULES,
    DecodedPerson,
    ReferenceDecoding,
    reference_parsing_rules,
)
from deixis.models.refhcm.generation.kernels import prepare
from deixis.models.refhcm.generation.rules import ReferenceRules
from deixis.models.refhcm.generation.search import BEAMS, beam_search
from deixis.models.refhcm.modeling.network import token_losses
from deixis.models.refhcm.modeling.positions import token_buckets
from deixis.models.refhcm.modeling.resnet import merge_image
from deixis.models.refhcm.storage.checkpoint import read_network, read_vqvae
from deixis.models.refhcm.tokens import coordinates, prompts
from deixis.models.refhcm.tokens.parsing import ParsingTokens, dispense_parts
from deixis.models.refhcm.tokens.vocabulary import BINS, BOS, CODES, EOS, PAD
from deixis.results.requests import Details

IMAGES = ("astronaut", "coffee")
TASKS = ("rec", "rkpt", "rpar", "rpar_qpg", "rhrc")
STATES, LOGITS, SCORES, PIXELS, METRICS = 5e-4, 1e-3, 1e-3, 1e-3, 1e-5

each_image = pytest.mark.parametrize("image", IMAGES)


class Reference:
    def __init__(self, folder):
        self.folder = folder
        self.vectors = json.loads((folder / "vectors.json").read_text(encoding="utf-8"))
        self.tensors = load_file(folder / "vectors.safetensors")
        self.plain = read_network(folder / "refhcm_tiny.pt").float()
        self.fast = prepare(read_network(folder / "refhcm_tiny.pt"), torch.device("cpu"), torch.float32)
        self.vqvae = read_vqvae(folder / "vqgan/model.ckpt").float()
        self.patches = cache(lambda network, image: network.see(self.pixels(image)))

    def __getitem__(self, entry):
        return self.vectors[entry]

    def tensor(self, entry, name):
        return self.tensors[entry["tensors"][name]]

    def picture(self, image):
        return Image.open(self.folder / f"{image}.png").convert("RGB")

    def pixels(self, image):
        return merge_image(self.picture(image), 512)[None]

    def encode(self, network, images, prompts):
        return network.encode(
            torch.cat([self.patches(network, name) for name in images]), network.batch(prompts)
        )

    def memory(self, case):
        return self.fast.remember(self.encode(self.fast, [case["image"]], [case["prompt_ids"]]))

    def check_outputs(self, network, states, entry, keep=...):
        logits = network.logits(states)
        top = logits.topk(5)
        close(states[keep], self.tensor(entry, "decoder_out")[keep], STATES)
        for name, ours in {
            "logits_at_columns": logits[..., self.tensors["logit_columns"]],
            "top5_logits": top.values,
            "logsumexp": logits.logsumexp(-1),
        }.items():
            close(ours[keep], self.tensor(entry, name)[keep], LOGITS)
        close(logits.gather(-1, self.tensor(entry, "top5_ids"))[keep], top.values[keep], LOGITS)
        return logits


@pytest.fixture(scope="module")
def reference(shared):
    return Reference(shared / "refhcm" / "tiny")


@pytest.fixture(params=["plain", "fast"])
def network(request, reference):
    """As it is trained, and as it is readied for inference."""
    return getattr(reference, request.param)


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def close(ours, theirs, tolerance):
    np.testing.assert_allclose(np.asarray(ours), np.asarray(theirs), rtol=0, atol=tolerance)


def same_map(ours, theirs):
    assert (np.asarray(ours) != np.asarray(theirs)).mean() <= 0.001


def same_hypotheses(ours, theirs):
    assert [list(found.tokens) for found in ours] == [found["ids"] for found in theirs]
    close([found.score for found in ours], [found["score"] for found in theirs], SCORES)


def same_parsing(tokens, decoded, size):
    # A random network's tokens need not be bins, so these reach thousands, where float32 is coarser.
    np.testing.assert_allclose(
        coordinates.dispense_points(tokens[:4], size).ravel(), decoded["bbox"], rtol=2e-7, atol=PIXELS
    )
    assert [token - CODES.start for token in tokens[4:]] == decoded["image_code"]


def two_way(visible):
    """The first and last position of the block in which every position sees every other."""
    rows, columns = visible.triu(1).nonzero().T
    first, last = int(rows.min()), int(columns.max())
    assert visible[first : last + 1, first : last + 1].all()
    return [first, last]


def same_box(ours, corners, size):
    """A random network's corners come in any order and any place. An answer's are ordered and inside."""
    close(ours, Box.around(corners).clipped(*size), PIXELS)


def rules_of(settings):
    assert settings["length_penalty"] == 1  # our search has no other: a score is the mean over its tokens
    only = settings["allowed_range"] and range(*settings["allowed_range"])
    return ReferenceRules(settings["min_len"], settings["max_len"], settings["no_repeat_ngram"], only)


@each_image
def test_conformance_of_pixels_and_resnet(reference, network, image):
    entry, pixels = reference["images"][image], reference.pixels(image)
    as_bytes = ((pixels[0] + 1) * 127.5).round().byte().permute(1, 2, 0).numpy().tobytes()
    assert hashlib.sha256(as_bytes).hexdigest() == entry["resized_uint8_hwc_sha256"]
    close(pixels[0, :, ::8, ::8], reference.tensor(entry, "pixels_every_8th"), 1e-6)
    assert pixels.double().sum().item() == pytest.approx(entry["pixel_sum"], rel=1e-6)
    assert pixels.double().abs().sum().item() == pytest.approx(entry["pixel_abs_sum"], rel=1e-6)

    features = network.encoder.embed_images(pixels)[0]
    assert list(features.shape) == entry["resnet_shape"]
    close(features[::32], reference.tensor(entry, "resnet_every_32nd_channel"), STATES)
    close(features.mean(), entry["resnet_mean"], STATES)


def test_conformance_of_text(reference, text):
    for case in reference["text"]:
        assert prompts.normalise(case["text"], case["max_words"]) == case["normalised"]
        assert (
            list(prompts.phrase_prompt(text, "rec", case["text"], case["max_words"]))
            == case["rec_prompt_ids"]
        )
    assert dict(zip(JOINTS, map(list, text.joint_names), strict=True)) == reference["keypoint_name_ids"]


@each_image
@pytest.mark.parametrize("task", TASKS)
def test_conformance_of_prompts_and_targets(reference, text, task, image):
    case, size = reference["cases"][f"{task}.{image}"], reference.picture(image).size
    box = coordinates.merge_box(Box(*case["box"]), size)
    codes = tuple(CODES[code] for code in case.get("codes", ()))
    if task == "rhrc":
        prompt = prompts.region_prompt(text, box)
        spoken = text.decode(prompts.caption_target(text, case["caption"]))
        captions = [metrics.without_punctuation(part) for part in spoken.split("&&")]
        assert captions == case["reference_strings"]
        sequence = prompts.caption_target(text, "&&".join(captions))
    else:
        prompt = prompts.phrase_prompt(text, task.removesuffix("_qpg"), case["text"])
        assert text.decode(prompt) == case["prompt"]
        sequence = (
            coordinates.merge_keypoints(text, box, case["keypoints"], size) if task == "rkpt" else box + codes
        )
    inputs, targets = (BOS, *sequence), (*sequence, EOS)
    if task == "rpar_qpg":
        queries = ParsingTokens.of(reference.vqvae.config)
        inputs, targets = queries.inputs(box), queries.targets(box, codes)
    assert list(prompt) == case["prompt_ids"]
    assert list(inputs) == case["decoder_input_ids"]
    assert list(targets) == case["target_ids"]


@each_image
@pytest.mark.parametrize("task", TASKS)
def test_conformance_of_teacher_forcing(reference, network, task, image):
    case = reference["cases"][f"{task}.{image}"]
    encoded = reference.encode(network, [image], [case["prompt_ids"]])
    close(encoded.states[0], reference.tensor(case, "encoder_out"), STATES)
    visible = ParsingTokens.of(reference.vqvae.config).visible()[None] if task == "rpar_qpg" else None
    states = network.decode(network.batch([case["decoder_input_ids"]]), network.remember(encoded), visible)
    losses = token_losses(reference.check_outputs(network, states[0], case), torch.tensor(case["target_ids"]))
    assert losses.sum().item() == pytest.approx(case["loss"]["sum"], rel=1e-5)
    assert losses.count_nonzero() == case["loss"]["tokens"]
    assert case["loss"]["label_smoothing"] == signature(token_losses).parameters["smoothing"].default
    if visible is not None:
        assert two_way(visible[0]) == case["teacher_forced_bidirectional_positions"]


def test_conformance_of_first_layers(reference):
    case, network, seen = reference["cases"]["rec.astronaut"], reference.plain, {}

    def record(side):
        def hook(_, inputs, output):
            seen.update({f"{side}_layer0_in": inputs[0], f"{side}_layer0_out": output})

        return getattr(network, side).layers[0].register_forward_hook(hook)

    with record("encoder"), record("decoder"):
        encoded = reference.encode(network, ["astronaut"], [case["prompt_ids"]])
        network.decode(network.batch([case["decoder_input_ids"]]), network.remember(encoded))
    assert len(seen) == 4
    for name, ours in {**seen, "encoder_positions": encoded.positions}.items():
        close(ours[0], reference.tensor(case, name), STATES)


def test_conformance_of_long_sequences(reference, network):
    case = reference["long"]
    encoded = reference.encode(network, [case["image"]], [case["prompt_ids"]])
    close(encoded.states[0, 1024:], reference.tensor(case, "encoder_out_text"), STATES)
    states = network.decode(network.batch([case["decoder_input_ids"]]), network.remember(encoded))
    reference.check_outputs(network, states[0], case)
    buckets = token_buckets(torch.arange(-1023, 1024), torch.tensor([0]))[:, 0]
    assert torch.equal(buckets, reference.tensors["token_bucket_by_offset"])


def test_conformance_of_a_padded_batch(reference, network):
    case = reference["batch"]
    encoded = reference.encode(network, case["images"], case["prompt_ids"])
    real = encoded.mask == 0
    close(encoded.states[real], reference.tensor(case, "encoder_out")[real], STATES)
    inputs = torch.tensor(case["decoder_input_ids"])
    logits = reference.check_outputs(
        network, network.decode(inputs, network.remember(encoded)), case, inputs != PAD
    )
    losses = token_losses(logits, torch.tensor(case["target_ids"]), case["loss"]["label_smoothing"])
    assert losses.sum() == pytest.approx(case["loss"]["sum"], 1e-5)
    assert losses.count_nonzero() == case["loss"]["tokens"]


def test_conformance_of_searching_a_batch(reference):
    case, network = reference["batch"], reference.fast
    memory = network.remember(reference.encode(network, case["images"], case["prompt_ids"]))
    same_hypotheses(
        [found for (found,) in beam_search(network, memory, REFERENCE_RULES["rkpt"], beams=1)], case["greedy"]
    )
    for ours, theirs in zip(beam_search(network, memory, REFERENCE_RULES["rkpt"]), case["beam"], strict=True):
        same_hypotheses(ours, theirs)


@each_image
@pytest.mark.parametrize("task", ["rec", "rkpt", "rpar", "rhrc"])
def test_conformance_of_greedy_and_beam_search(reference, task, image):
    case, rules = reference["cases"][f"{task}.{image}"], rules_of(reference["settings"][task])
    ours = REFERENCE_RULES | {
        "rpar": reference_parsing_rules(4 + len(reference["cases"]["rpar.coffee"]["codes"]))
    }
    assert rules == ours[task]
    assert reference["settings"][task]["beam"] == BEAMS
    memory = reference.memory(case)
    same_hypotheses(beam_search(reference.fast, memory, rules, beams=1)[0], [case["greedy"]])
    same_hypotheses(beam_search(reference.fast, memory, rules)[0], case["beam"])
    if task == "rhrc":
        intended = rules_of(reference["settings"]["rhrc_intended"])
        same_hypotheses(beam_search(reference.fast, memory, intended)[0], case["beam_intended"])


def test_conformance_of_prompt_variants(reference, text):
    for case in reference["prompt_variants"]:
        assert list(prompts.phrase_prompt(text, "rec", case["text"])) == case["prompt_ids"]
        memory = reference.memory(case)
        same_hypotheses(
            beam_search(reference.fast, memory, REFERENCE_RULES["rec"], beams=1)[0], [case["greedy"]]
        )
        same_hypotheses(beam_search(reference.fast, memory, REFERENCE_RULES["rec"])[0], case["beam"])


def test_conformance_of_ngram_blocking(reference):
    for entry in reference["ngram_blocking"]:
        memory, settings = reference.memory(reference["cases"][entry["case"]]), entry["settings"]
        found = beam_search(reference.fast, memory, rules_of(settings), beams=settings["beam"])
        same_hypotheses(found[0], entry["beam"])


@each_image
def test_conformance_of_query_parallel_generation(reference, text, image, monkeypatch):
    case, network, config = reference["cases"][f"rpar_qpg.{image}"], reference.fast, reference.vqvae.config
    monkeypatch.setattr(network, "config", replace(network.config, qpg=True))
    person = DecodedPerson(reference.patches(network, image)[0], case["text"])
    ReferenceDecoding(network, text).complete([person], Details(parts=True), config)
    assert list(person.box + person.codes) == case["qpg"]["ids"]
    canvas = dispense_parts(reference.vqvae, person.box, person.codes, (512, 512))
    same_map(canvas.labels, reference.tensor(case["decoded"], "canvas"))

    same_parsing(person.box + person.codes, case["decoded"], reference.picture(image).size)

    queries = ParsingTokens.of(config)
    assert two_way(queries.visible(with_end=True)) == case["qpg"]["bidirectional_positions"]
    assert list(queries.inputs(person.box)) == case["qpg"]["final_decoder_input_ids"]
    inputs = network.batch([queries.inputs(person.box)])
    states = network.decode(inputs, reference.memory(case), queries.visible(with_end=True)[None])
    reference.check_outputs(network, states[0], case["qpg"])


@each_image
def test_conformance_of_reading_the_best_hypothesis(reference, text, image):
    size = reference.picture(image).size
    cases = {task: reference["cases"][f"{task}.{image}"] for task in TASKS}
    rec, rkpt, rpar, rhrc = (tuple(cases[task]["beam"][0]["ids"]) for task in ("rec", "rkpt", "rpar", "rhrc"))
    close(coordinates.dispense_points(rec[:4], size).ravel(), cases["rec"]["decoded"]["box"], PIXELS)

    places, theirs = coordinates.locate_keypoints(text, rkpt), cases["rkpt"]["decoded"]
    close(
        coordinates.dispense_points(coordinates.bins_at(rkpt, places.box), size).ravel(),
        theirs["box"],
        PIXELS,
    )
    close(coordinates.dispense_keypoints(rkpt, places, size).ravel(), theirs["keypoints"], PIXELS)

    same_parsing(rpar[:52], cases["rpar"]["decoded"], size)
    canvas = dispense_parts(reference.vqvae, rpar[:4], rpar[4:52], (512, 512))
    same_map(canvas.labels, reference.tensor(cases["rpar"]["decoded"], "canvas"))
    assert metrics.without_punctuation(text.decode(rhrc)) == cases["rhrc"]["decoded"]["caption"]


@pytest.mark.slow
def test_conformance_through_the_public_interface(reference):
    """The authors' folder, converted and loaded as a user would, gives their evaluation's answers."""
    model = deixis.load(reference.folder, device="cpu", decoding="reference")
    scene = model.look(reference.folder / "coffee.png")
    rec, rkpt, rpar, rhrc = (reference["cases"][f"{task}.coffee"] for task in ("rec", "rkpt", "rpar", "rhrc"))
    same_box(scene.find(rec["text"]).matches[0].box, rec["decoded"]["box"], scene.picture.size)
    (match,) = scene.find(rkpt["text"], pose=True).matches
    same_box(match.box, rkpt["decoded"]["box"], scene.picture.size)
    close(match.pose.xy.ravel(), rkpt["decoded"]["keypoints"], PIXELS)
    (match,) = scene.describe(rhrc["box"]).matches
    assert metrics.without_punctuation(match.caption).split() == rhrc["decoded"]["caption"].split()

    person = DecodedPerson(scene.patches, rpar["text"])
    model.generate([person], Details(parts=True))
    assert [*person.box, *person.codes, EOS] == rpar["beam"][0]["ids"]


def test_conformance_of_the_vqvae(reference):
    entry, vqvae = reference["vq"], reference.vqvae
    labels = reference.tensor(entry, "input_map")
    close(vqvae.latent(labels), reference.tensor(entry, "latent"), STATES)
    codes = vqvae.encode(labels)
    assert codes.tolist() == entry["codes"]
    close(vqvae.decode(codes)[..., ::2, ::2], reference.tensor(entry, "logits_every_2nd"), STATES)

    logits, loss = vqvae(labels)
    same_map(logits.argmax(1), reference.tensor(entry, "output_map"))
    best = logits.topk(2, dim=1).values
    close(best[:, 0] - best[:, 1], reference.tensor(entry, "output_margin"), 2 * STATES)
    assert loss.item() == pytest.approx(entry["quantiser_loss"], rel=1e-4)
    one_hot = F.one_hot(labels.long(), 20).permute(0, 3, 1, 2).float()
    assert F.binary_cross_entropy_with_logits(logits, one_hot).item() == pytest.approx(entry["bce"], rel=1e-4)


def test_conformance_of_coordinate_codecs(reference, text):
    for case in reference["codec"]["box"]:
        size = case["width"], case["height"]
        assert list(coordinates.merge_points(case["box"], size)) == case["ids"]
        if case["decoded"]:
            close(coordinates.dispense_box(case["ids"], size), case["decoded"], PIXELS)
    for case in reference["codec"]["keypoints"]:
        size = case["width"], case["height"]
        tokens = coordinates.merge_keypoints(
            text, coordinates.merge_points(case["box"], size), case["keypoints"], size
        )
        assert list(tokens) == case["ids"]
        places = coordinates.locate_keypoints(text, tokens)
        close(
            coordinates.dispense_box(coordinates.bins_at(tokens, places.box), size),
            case["decoded_box"],
            PIXELS,
        )
        close(coordinates.dispense_keypoints(tokens, places, size).ravel(), case["decoded_keypoints"], PIXELS)
    for case in reference["codec"]["keypoints_malformed"]:
        places = coordinates.locate_keypoints(text, case["ids"])
        box = [BINS.index(token) for token in coordinates.bins_at(case["ids"], places.box)]
        close(
            [*box, *coordinates.dispense_keypoints(case["ids"], places, (999, 999)).ravel()],
            case["bins"],
            PIXELS,
        )


def test_conformance_of_the_parsing_codec_and_miou(reference):
    counts = {}
    for case in reference["codec"]["parsing"]:
        box, codes = case["ids"][:4], case["ids"][4:52]
        close(
            coordinates.dispense_points(box, (case["width"], case["height"])).ravel(),
            case["decoded_box"],
            PIXELS,
        )
        canvas, truth = reference.tensor(case, "canvas").numpy(), reference.tensor(case, "gt").numpy()
        same_map(dispense_parts(reference.vqvae, box, codes, (512, 512)).labels, canvas)
        assert np.array_equal(metrics.on_canvas(truth), reference.tensor(case, "gt_512"))
        counts[case["name"]] = metrics.confusion(canvas, truth)
        assert np.array_equal(counts[case["name"]], reference.tensor(case, "confusion"))
        close(metrics.mean_iou(counts[case["name"]]), case["miou"], METRICS)
    whole = reference["metrics"]["miou"]
    summed = sum(counts[name] for name in whole["summed_over"])
    close(metrics.mean_iou(summed), whole["miou"], METRICS)
    close(metrics.mean_precision(summed), whole["macc"], METRICS)
    close(metrics.pixel_accuracy(summed), whole["pixel_acc"], METRICS)


def test_conformance_of_box_keypoint_and_caption_metrics(reference):
    for case in reference["metrics"]["ap50"]:
        assert metrics.box_hit(Box(*case["pred"]), Box(*case["gt"])) == case["hit"], case
    for case in reference["metrics"]["oks"]:
        similarity = metrics.keypoint_similarity(case["pred"], case["gt"], Box(*case["gt_box"]))
        close(similarity, case["oks"], METRICS)
        assert metrics.pose_hit(similarity) == case["hit"]
    case = reference["metrics"]["cider_d"]
    scores = metrics.cider_d(case["hypotheses"], case["references"])
    close([*scores, np.mean(scores)], [*case["scores"], case["mean"]], METRICS)
