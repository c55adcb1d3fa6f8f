import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from deixis.errors import ModelError
from deixis.models.refhcm.generation.confidence import box_score, joint_scores
from deixis.models.refhcm.generation.rules import (
    BoxGrammar,
    CaptionRules,
    CodeGrammar,
    KeypointGrammar,
    ReferenceRules,
)
from deixis.models.refhcm.generation.search import Hypothesis, TokenChoice, beam_search
from deixis.models.refhcm.tokens.coordinates import locate_keypoints, merge_keypoints
from deixis.models.refhcm.tokens.vocabulary import BINS, BOS, CODES, EOS, PIECES

BOX = (BINS[100], BINS[100], BINS[500], BINS[900])


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def memory_of(network, prompts):
    pixels = torch.linspace(-1, 1, 3 * 64 * 64).view(1, 3, 64, 64).expand(len(prompts), -1, -1, -1)
    return network.remember(network.encode(network.see(pixels), network.batch(prompts)))


def walk(grammar, tokens, random):
    while allowed := grammar.allowed(tokens):
        tokens += (random.choice([allowed[0], allowed[0], allowed[-1], random.choice(allowed)]),)
    return tokens


@given(st.randoms(use_true_random=False))
def test_every_box_of_the_grammar_is_ordered(random):
    x1, y1, x2, y2 = walk(BoxGrammar(), (), random)
    assert BINS[0] <= x1 < x2 <= BINS[-1]
    assert BINS[0] <= y1 < y2 <= BINS[-1]


@given(st.randoms(use_true_random=False))
def test_every_sequence_of_the_keypoint_grammar_is_well_formed(text, random):
    grammar, tokens = KeypointGrammar(text.joint_names), BOX
    while allowed := grammar.allowed(tokens):
        tokens += (random.choice(allowed[1:] if allowed == BINS else allowed),)
    points = np.zeros((17, 2))
    for joint, places in locate_keypoints(text, tokens).points.items():
        points[joint] = [BINS.index(tokens[place]) for place in places]
    assert tokens == (*merge_keypoints(text, BOX, points, (999, 999)), EOS)


@given(st.sets(st.integers(0, 16)))
def test_the_keypoint_grammar_admits_every_training_target(text, joints):
    points = [(5, 7) if joint in joints else (0, 0) for joint in range(17)]
    grammar, tokens = KeypointGrammar(text.joint_names), (*merge_keypoints(text, BOX, points, (9, 9)), EOS)
    assert all(tokens[place] in grammar.allowed(tokens[:place]) for place in range(4, len(tokens)))
    assert grammar.complete(tokens)


@pytest.mark.parametrize("name", ["box", "keypoints", "codes", "caption", "reference"])
def test_scores_are_those_of_feeding_each_hypothesis_alone(new_bundle, text, name):
    """The beams share one cache and feed runs of different lengths; none may see another's tokens."""
    bundle = new_bundle()
    network, prompts = bundle.network, [(0, 10, 11, 12, 2), (0, 500, 2)]
    rules, start = {
        "box": (BoxGrammar(), ()),
        "keypoints": (KeypointGrammar(text.joint_names), BOX),
        "codes": (CodeGrammar(bundle.vqvae.config), BOX),
        "caption": (CaptionRules(2, 8), ()),
        "reference": (ReferenceRules(3, 9, 2, BINS[:3]), ()),
    }[name]
    results = beam_search(network, memory_of(network, prompts), rules, [start, start])
    for prompt, hypotheses in zip(prompts, results, strict=True):
        memory = memory_of(network, [prompt])
        assert [h.tokens for h in beam_search(network, memory, rules, [start])[0]] == [
            h.tokens for h in hypotheses
        ]
        assert len({found.tokens for found in hypotheses}) == len(hypotheses) >= 5
        assert [found.score for found in hypotheses] == sorted(
            (found.score for found in hypotheses), reverse=True
        )
        for found in hypotheses:
            states = network.decode(network.batch([(BOS, *found.tokens)]), memory)[0]
            logits = network.logits(states)[:, list(rules.rows)]
            steps = [
                rules.log_probabilities(logits[place], found.tokens[:place])[rules.rows.index(token)].item()
                for place, token in list(enumerate(found.tokens))[len(start) :]
            ]
            assert found.log_probability == pytest.approx(sum(steps), abs=1e-3)
            probabilities = [choice.probability for choice in found.choices[len(start) :]]
            assert probabilities == pytest.approx(np.exp(steps), abs=1e-3)


def test_forced_tokens_cost_no_pass(new_bundle, text):
    network, passes = new_bundle().network, []
    network.decoder.register_forward_hook(lambda *_: passes.append(1))
    ((found,),) = beam_search(
        network, memory_of(network, [(0, 2)]), KeypointGrammar(text.joint_names), [BOX], 1
    )
    assert len(passes) == sum(choice.bins is not None for choice in found.choices) < len(found.tokens) - 4


def test_codes_and_captions_hold_nothing_else(new_bundle):
    bundle = new_bundle()
    memory = memory_of(bundle.network, [(0, 2)])
    codes = beam_search(bundle.network, memory, CodeGrammar(bundle.vqvae.config), [BOX])[0][0].tokens[4:]
    assert len(codes) == 48
    assert set(codes) <= set(CODES[:32])
    *words, end = beam_search(bundle.network, memory, CaptionRules(30, 30))[0][0].tokens
    assert (len(words), end) == (30, EOS)
    assert all(word in PIECES for word in words)
    assert len(set(zip(words, words[1:], words[2:], strict=False))) == 28


def test_broken_weights_give_an_error_not_an_answer(new_bundle):
    network = new_bundle().network
    network.decoder.layer_norm.weight[0] = math.nan
    with pytest.raises(ModelError, match="not a number"):
        beam_search(network, memory_of(network, [(0, 2)]), BoxGrammar())


def spread_about(tokens, sigma, name_probability=1.0):
    def choice(token):
        if token not in BINS:
            return TokenChoice(name_probability)
        bins = (-0.5 * ((torch.arange(1000) - BINS.index(token)) / sigma) ** 2).softmax(0)
        return TokenChoice(bins.max().item(), bins)

    return Hypothesis(tokens, tuple(map(choice, tokens)))


def test_scores_count_the_bins_that_would_be_as_good(text):
    tokens, size = (*BOX, *text.joint_names[0], BINS[300], BINS[200]), (640, 480)
    places = locate_keypoints(text, tokens)
    sure, vague = spread_about(tokens, 8), spread_about(tokens, 150)
    assert sure.choices[0].probability < 0.06
    assert box_score(sure, places.box) > 0.99
    assert box_score(vague, places.box) < 0.1
    assert joint_scores(sure, places, size) == pytest.approx([1] + [0] * 16, abs=0.01)
    assert joint_scores(vague, places, size)[0] < 0.1
    assert joint_scores(spread_about(tokens, 8, 0.4), places, size)[0] == pytest.approx(0.4, abs=0.01)
