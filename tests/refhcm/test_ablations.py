import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from deixis import Box, Parts
from deixis.models.refhcm.generation.keypoint_formats import FORMATS, KeypointCodec
from deixis.models.refhcm.generation.search import Hypothesis, TokenChoice
from deixis.models.refhcm.tokens.coordinates import dispense_keypoints, locate_keypoints, merge_box
from deixis.models.refhcm.tokens.parsing import dispense_parts, framed_map
from deixis.models.refhcm.tokens.vocabulary import CODES, EOS
from deixis.models.refhcm.tokens.vqvae import VQVAE, VQConfig, one_hot

SIZE = (999, 999)
joints = st.lists(
    st.just((0, 0)) | st.tuples(st.integers(1, 999), st.integers(1, 999)), min_size=17, max_size=17
)


@pytest.mark.parametrize("name", FORMATS)
@given(points=joints)
def test_each_keypoint_format_keeps_to_its_grammar_and_reads_back(text, name, points):
    codec, box = KeypointCodec(name, text), merge_box(Box(7, 20, 650, 999), SIZE)
    tokens = codec.merge(box, np.array(points, float), SIZE) + ((EOS,) if FORMATS[name].named else ())
    for place in range(len(codec.start(box)), len(tokens)):
        assert tokens[place] in codec.rules.allowed(tokens[:place])
    assert codec.rules.complete(tokens)

    found = codec.as_published(Hypothesis(tokens, (TokenChoice(),) * len(tokens))).tokens
    assert dispense_keypoints(found, locate_keypoints(text, found), SIZE) == pytest.approx(np.array(points))
    assert found[:4] == box or not FORMATS[name].boxed


def test_a_box_in_text_cannot_be_inside_out(text):
    rules = KeypointCodec("text", text).box_rules

    def after(*digits):
        spelt = [text.encode(digit)[0] for number in digits for digit in (f" {number[0]}", *number[1:])]
        return text.decode(rules.allowed(tuple(spelt))).replace(" ", "")

    assert (after("457", "100"), after("457", "100", "4"), after("457", "100", "45")) == (
        "456789",
        "56789",
        "89",
    )


@pytest.mark.parametrize(
    ("framing", "map_size"), [("resize", (128, 96)), ("pad", (128, 128)), ("whole", (256, 256))]
)
@given(
    left=st.integers(0, 150), top=st.integers(0, 50), width=st.integers(40, 100), height=st.integers(40, 100)
)
def test_each_framing_puts_a_map_back_where_it_came_from(framing, map_size, left, top, width, height):
    labels = np.zeros((150, 250), np.uint8)
    labels[top : top + height, left : left + width] = 5
    labels[top : top + height // 3, left : left + width // 2] = 2
    box, config = (
        Box(left, top, left + width, top + height),
        VQConfig((32,), 1, (), 32, 4, 4, 2, map_size, framing),
    )
    lossless = VQVAE(config)
    lossless.decode = lambda _: one_hot(
        torch.from_numpy(framed_map(config, Parts.from_labels(labels), box))[None]
    ).float()
    rebuilt = dispense_parts(lossless, merge_box(box, (250, 150)), [CODES[0]], (250, 150)).labels
    assert (rebuilt != labels).sum() < 0.15 * box.area
