import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from deixis.geometry import Box
from deixis.models.refhcm.tokens import coordinates, prompts
from deixis.models.refhcm.tokens.parsing import ParsingTokens, dispense_parts, merge_parts, stretch
from deixis.models.refhcm.tokens.vocabulary import BINS, BOS, CODES, EOS, PIECES, UNK
from deixis.models.refhcm.tokens.vqvae import VQVAE, VQConfig

sizes = st.tuples(st.integers(1, 12000), st.integers(1, 12000))
shares = st.floats(0, 1)


@given(sizes, shares, shares)
def test_a_point_comes_back_within_half_a_bin(size, x, y):
    point = np.multiply((x, y), size)
    back = coordinates.dispense_points(coordinates.merge_points(point, size), size)[0]
    assert (abs(back - point) <= np.divide(size, 999) * 0.501).all()


def test_a_point_outside_the_picture_is_unknown():
    assert coordinates.merge_points([-5, 100, 205, 0], (200, 100)) == (UNK, BINS[999], UNK, BINS[0])


@given(sizes, st.lists(st.floats(-0.5, 1.5), min_size=4, max_size=4))
def test_any_box_becomes_one_with_area_inside_the_picture(size, corners):
    box = coordinates.dispense_box(coordinates.merge_box(Box(*np.multiply(corners, size * 2)), size), size)
    assert 0 <= box.x1 < box.x2 <= size[0]
    assert 0 <= box.y1 < box.y2 <= size[1]


def test_reversed_corners_are_not_turned_into_a_box():
    assert coordinates.dispense_box([BINS[800], BINS[0], BINS[100], BINS[999]], (999, 999)).area == 0


@given(st.dictionaries(st.integers(0, 16), st.tuples(st.integers(1, 999), st.integers(0, 999))))
def test_keypoints_come_back(text, labelled):
    points, size = np.zeros((17, 2)), (999, 999)
    for joint, point in labelled.items():
        points[joint] = point
    tokens = coordinates.merge_keypoints(text, tuple(BINS[1:5]), points, size)
    places = coordinates.locate_keypoints(text, tokens)
    assert places.box == [0, 1, 2, 3]
    assert set(places.names) == set(labelled)
    np.testing.assert_allclose(coordinates.dispense_keypoints(tokens, places, size), points)


@given(st.text(max_size=40) | st.sampled_from(["</s>", "<s> <pad>", "<mask>", "<bin_5>", "<unk>"]))
def test_text_comes_back_and_is_never_a_special_token(text, words):
    tokens = text.encode(words)
    assert all(token in PIECES for token in tokens)
    assert text.decode((BOS, *tokens, EOS)) == words


@pytest.mark.parametrize(
    ("phrase", "normalised"),
    [
        ("?!Blue T-shirt/Cap.", "blue t shirt cap."),
        ("<PERSON>  on\n\nleft\n", "person on left"),
        ("a b c d e", "a b c d"),
    ],
)
def test_normalising(phrase, normalised):
    assert prompts.normalise(phrase, 4) == normalised


def test_a_caption_target_leaves_out_quoted_boxes(text):
    assert text.decode(prompts.caption_target(text, "A man [1, 22,3]  in [red].")) == " A man in [red]."


@given(st.integers(1, 40), st.integers(1, 300))
def test_stretching_agrees_with_torch(old, new):
    labels = np.arange(old, dtype=np.uint8)[:, None]
    theirs = torch.nn.functional.interpolate(torch.tensor(labels).float()[None, None], (new, 2))[0, 0]
    assert np.array_equal(stretch(labels, new, 2), theirs)


def test_parts_are_cut_from_and_put_back_in_their_box(new_bundle):
    vqvae, size, box = new_bundle().vqvae, (999, 999), Box(100, 200, 124, 232)
    patch = np.random.default_rng(0).integers(0, 20, (32, 24), np.uint8)
    labels = np.zeros(size, np.uint8)
    labels[200:232, 100:124] = patch
    codes = vqvae.encode(torch.tensor(patch)[None])
    tokens = merge_parts(vqvae, labels, box)
    assert [CODES.index(token) for token in tokens] == codes[0].tolist()
    parts = dispense_parts(vqvae, coordinates.merge_box(box, size), tokens, size)
    assert parts.origin == (100, 200)
    assert np.array_equal(parts.patch, vqvae.decode(codes)[0].argmax(0))


@pytest.mark.parametrize(("levels", "map_size", "codebook"), [(2, (8, 8), 16), (4, (32, 16), 128)])
def test_the_vqvae_takes_other_sizes_and_trains_throughout(levels, map_size, codebook):
    config = VQConfig((32,) * levels, 1, (1,), 32, 8, 8, codebook, map_size)
    vqvae, labels = VQVAE(config), torch.randint(20, (2, *map_size))
    assert vqvae.encode(labels).shape == (2, config.code_count)
    logits, loss = vqvae(labels)
    (torch.nn.functional.cross_entropy(logits, labels) + loss).backward()
    assert [name for name, tensor in vqvae.named_parameters() if tensor.grad is None] == []
    assert ParsingTokens.of(config).begin not in CODES[:codebook]
