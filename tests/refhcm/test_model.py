import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image

import deixis
from deixis.errors import InputError, ModelError
from deixis.geometry import Box
from deixis.models.refhcm.generation.rules import CaptionRules
from deixis.models.refhcm.model import RefHCM
from deixis.models.refhcm.modeling.network import Network
from deixis.models.refhcm.modeling.resnet import merge_image
from deixis.models.refhcm.storage.folder import Bundle
from deixis.models.refhcm.tokens import prompts
from deixis.models.refhcm.tokens.coordinates import merge_box, merge_keypoints
from deixis.models.refhcm.tokens.parsing import ParsingTokens, dispense_parts
from deixis.models.refhcm.tokens.vocabulary import BOS, CODES, EOS, PAD
from deixis.results import Answer

EVERYTHING = {"pose": True, "parts": True, "caption": True}

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


def random_model(bundle, decoding="grammar"):
    model = RefHCM(bundle, "random", torch.device("cpu"), "float32", decoding)
    model.decoding.caption_rules = CaptionRules(longest=6)  # random weights never stop
    return model


@pytest.fixture(scope="module")
def model(new_bundle):
    return random_model(new_bundle())


@pytest.mark.parametrize("size", [(200, 150), (1, 1), (3, 900)])
def test_even_random_weights_give_a_well_formed_answer(model, size):
    answer = model.look(Image.new("RGB", size, "red")).find("the man", **EVERYTHING)
    (match,) = answer.matches
    assert 0 <= match.box.x1 < match.box.x2 <= size[0]
    assert 0 <= match.box.y1 < match.box.y2 <= size[1]
    assert 0 < match.score < 0.5
    assert ((match.pose.keypoints >= 0) & (match.pose.keypoints <= (*size, 1))).all()
    assert not match.pose.xy[match.pose.confidence == 0].any()
    assert match.parts.labels.shape == size[::-1]
    assert match.caption.isprintable()
    assert Answer.from_dict(answer.to_dict()).model == "random"


def test_the_box_is_the_same_whatever_else_is_asked(model, pictures):
    scene = model.look(pictures[0])
    (alone,) = scene.find("the man").matches
    assert (alone.pose, alone.parts, alone.caption) == (None, None, None)
    for details in ({"pose": True}, {"parts": True}, EVERYTHING):
        (match,) = scene.find("the man", **details).matches
        assert (match.box, match.score) == (alone.box, alone.score)


def test_each_stage_runs_no_more_than_it_must(new_bundle, pictures):
    model, calls = random_model(new_bundle(qpg=True)), []
    network = model.network
    for name, module in {
        "resnet": network.encoder.embed_images,
        "E": network.encoder,
        "d": network.decoder,
    }.items():
        module.register_forward_hook(lambda *_, name=name: calls.append(name))
    scene = model.look(pictures[0])
    scene.find("the man")
    scene.describe((1, 2, 50, 60), parts=True, caption=False)
    assert " ".join(calls) == "resnet E d d d d E d"


@pytest.mark.parametrize("decoding", ["grammar", "reference"])
def test_a_given_box_is_kept(new_bundle, pictures, decoding):
    scene = random_model(new_bundle(), decoding).look(pictures[0])
    (match,) = scene.describe((20.25, 10, 120, 400), parts=True).matches
    assert (match.box, match.score) == (Box(20.25, 10, 120, 150), 1)
    assert (match.parts.origin, match.parts.patch.shape) == ((20, 10), (140, 99))


def test_a_batch_gives_each_question_its_own_answer(model, pictures):
    questions = [
        (pictures[0], "the man"),
        (pictures[1], "a tall woman with a red umbrella"),
        (pictures[1], "kid"),
    ]
    answers = model.find_many(iter(questions), batch_size=2, **EVERYTHING)
    for (picture, phrase), answer in zip(questions, answers, strict=True):
        (ours,), (alone,) = answer.matches, model.look(picture).find(phrase, **EVERYTHING).matches
        assert (answer.text, ours.box, ours.parts, ours.caption) == (
            phrase,
            alone.box,
            alone.parts,
            alone.caption,
        )
        np.testing.assert_allclose(ours.pose.keypoints, alone.pose.keypoints, atol=1e-4)


def test_threads_can_share_a_model_and_a_scene(model, pictures):
    scene, phrases = model.look(pictures[0]), ["man", "the woman", "a child on the left", "the one in red"]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda phrase: scene.find(phrase, **EVERYTHING), phrases))
    assert together == [scene.find(phrase, **EVERYTHING) for phrase in phrases]


def test_what_it_cannot_do_is_an_error(model, new_bundle, pictures):
    with pytest.raises(ModelError, match="use compact"):
        model.look(pictures[0]).describe()
    with pytest.raises(InputError, match="over the limit of 1024"):
        model.look(pictures[0]).find("a" + "\N{UPSIDE-DOWN FACE}" * 900)
    with pytest.raises(InputError, match="grammar, qpg, reference"):
        deixis.load("refhcm", decoding="greedy")
    scene = random_model(replace(new_bundle(), vqvae=None)).look(pictures[0])
    assert scene.find("the man").matches
    with pytest.raises(ModelError, match=r"vqgan/model\.ckpt"):
        scene.find("the man", parts=True)


STEPS = 160
LESSONS = {
    "tall man on the left with a hat": (
        Box(10, 20, 80, 140),
        {0: (40, 30), 16: (30, 130)},
        "A man in a hat.",
    ),
    "woman waving": (
        Box(110, 5, 190, 120),
        {1: (150, 15), 2: (140, 16), 7: (180, 60), 9: (170, 80), 11: (160, 90), 13: (165, 110)},
        "She waves.",
    ),
}


def codes_of(phrase):
    return tuple(CODES[(cell + len(phrase)) % 16] for cell in range(48))


def learn_by_heart(bundle, picture, parallel):
    text, queries = bundle.text, ParsingTokens.of(bundle.vqvae.config)
    examples = []
    for phrase, (box, joints, caption) in LESSONS.items():
        bins, points = merge_box(box, picture.size), [joints.get(joint, (0, 0)) for joint in range(17)]
        for prompt, sequence in (
            (prompts.phrase_prompt(text, "rkpt", phrase), merge_keypoints(text, bins, points, picture.size)),
            (prompts.region_prompt(text, bins), prompts.caption_target(text, caption)),
            (prompts.phrase_prompt(text, "rpar", phrase), bins + codes_of(phrase)),
        ):
            examples.append((prompt, (BOS, *sequence), (*sequence, EOS), torch.ones(55, 55).tril().bool()))
        if parallel:
            examples[-1] = (
                prompt,
                queries.inputs(bins),
                queries.targets(bins, codes_of(phrase)),
                queries.visible(),
            )

    network = Network(replace(bundle.network.config, dropout=0, drop_path=0)).eval()
    prompt_ids, inputs, targets, masks = zip(*examples, strict=True)
    prompt_ids, inputs, targets = map(network.batch, (prompt_ids, inputs, targets))
    visible = torch.stack(masks)[:, : inputs.shape[1], : inputs.shape[1]]
    # For speed, the rows of all unused tokens are zeroed, and one logit stands for the lot of them.
    table, used = network.embed_tokens.weight, torch.cat([prompt_ids, inputs, targets], 1).unique()
    table.data[~torch.isin(torch.arange(len(table)), used)] = 0
    optimiser = torch.optim.Adam(network.parameters(), 1e-2, (0.9, 0.95), fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.1, STEPS)
    for _ in range(STEPS):
        patches = network.see(merge_image(picture, 64)[None]).expand(len(inputs), -1, -1, -1)
        states = network.decode(inputs, network.remember(network.encode(patches, prompt_ids)), visible)
        logits = F.pad(states @ table[used].T, (0, 1), value=math.log(len(table)))
        optimiser.zero_grad()
        F.cross_entropy(logits.mT, torch.searchsorted(used, targets), ignore_index=PAD).backward()
        optimiser.step()
        schedule.step()
    return Bundle(network, bundle.vqvae, text)


@pytest.fixture(scope="module", params=["autoregressive", "parallel"])
def taught(request, new_bundle, pictures, tmp_path_factory):
    """A folder that does not say which kind of parsing it was taught, just as the authors' files do not."""
    folder = tmp_path_factory.mktemp(request.param)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        learn_by_heart(new_bundle(), pictures[0], request.param == "parallel").write(folder)
    return folder


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_what_was_taught_is_read_back(taught, pictures, device):
    model, size = deixis.load(taught, device=device), pictures[0].size
    scene = model.look(pictures[0])
    for phrase, (box, joints, caption) in LESSONS.items():
        (match,) = scene.find(phrase.title(), **EVERYTHING).matches
        assert match.box.iou(box) > 0.99
        assert match.score > 0.8
        assert np.flatnonzero(match.pose.confidence).tolist() == list(joints)
        np.testing.assert_allclose(match.pose.xy[match.pose.seen], list(joints.values()), atol=0.2)
        assert match.parts == dispense_parts(model.vqvae, merge_box(box, size), codes_of(phrase), size)
        assert match.caption == scene.describe(box).matches[0].caption == caption
