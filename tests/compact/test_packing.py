"""The quick linear layers against a plain one."""

import pytest
import torch
from torch import nn

import deixis
from deixis.backends.sam import SAM, Sam
from deixis.media.images import read_image
from deixis.perception import Quality
from deixis.perception.outlines import Prompt
from deixis.runtime import packing, transformer
from deixis.runtime.packing import Int8Linear, has_int8
from deixis.runtime.pretrained import from_pretrained
from deixis.samples import TWO_PEOPLE

CPU = torch.device("cpu")
pytestmark = pytest.mark.skipif(not has_int8(CPU), reason="needs an x86 CPU")


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        yield


def error(found, expected):
    """Of the worst token, as a share of its length."""
    return ((found - expected).norm(dim=-1) / expected.norm(dim=-1)).max()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_huge_token_leaves_the_others_precise(dtype):
    linear, tokens = nn.Linear(256, 64), torch.randn(2, 9, 256)
    tokens[0, 0] *= 1000
    tokens[1, 0], tokens[1, 1] = 0, 3  # no range at all
    assert error(Int8Linear(linear)(tokens.to(dtype)), linear(tokens)) < 0.02


def test_the_largest_products_do_not_overflow():
    linear, tokens = nn.Linear(256, 64), torch.ones(9, 256)
    linear.weight.fill_(1)
    tokens[:, 0] = 0
    assert error(Int8Linear(linear)(tokens), linear(tokens)) < 0.001


@pytest.mark.parametrize("vnni", {False, packing.has_vnni()})
@pytest.mark.parametrize("width", [384, 768])
def test_a_layer_is_nearly_the_same_on_either_kind_of_cpu(monkeypatch, vnni, width):
    monkeypatch.setattr(packing, "has_vnni", lambda: vnni)
    layer, tokens = transformer.Layer(width, nn.functional.gelu, 1e-5), torch.randn(2, 9, width)
    expected = layer(tokens) - tokens
    layer.prepare(CPU, torch.float32, 18, int8=True)
    assert 0 < error(layer(tokens) - tokens, expected) < 0.04


def test_an_item_is_answered_as_it_would_be_alone():
    linear, tokens = Int8Linear(nn.Linear(256, 64)), torch.randn(2, 9, 256)
    tokens[1] *= 50
    assert torch.equal(linear(tokens)[:1], linear(tokens[:1]))


@pytest.mark.parametrize("broken", [None, lambda levels, *_: torch.zeros(levels.shape)])
def test_a_private_operator_that_has_gone_or_changed_is_not_used(monkeypatch, broken):
    monkeypatch.setattr(torch.ops.onednn, "qlinear_pointwise", broken)
    monkeypatch.setattr(packing, "_int8_works", packing._int8_works.__wrapped__)
    assert not has_int8(CPU)


def test_the_quick_precision_gives_float32_s_answer_whoever_else_is_read(compact):
    scenes = [model.look(TWO_PEOPLE) for model in (compact, deixis.load(precision="float32"))]
    quick, true = (each.find("the smiling woman", pose=True, parts=True).matches[0] for each in scenes)
    assert quick.box.iou(true.box) > 0.97
    # A doubtful score moves furthest, as the model card says.
    assert quick.score == pytest.approx(true.score, abs=0.03 if true.score > 0.9 else 0.2)
    for text in ("the woman in orange", "the man in a dark coat", "the person on the left"):
        scores = [each.find(text).matches[0].score for each in scenes]
        assert scores[0] == pytest.approx(scores[1], abs=0.03)
    assert abs(quick.pose.xy - true.pose.xy)[true.pose.confidence > 0.8].max() < 5
    assert (quick.parts.labels != true.parts.labels).sum() < 0.04 * true.parts.mask().sum()
    boxes, picture = [true.box, deixis.Box(480, 58, 790, 480)], compact.look(TWO_PEOPLE).picture
    alone, together = (
        compact.networks.body.estimate(picture, some, Quality.DETAILED)[0] for some in (boxes[:1], boxes)
    )
    assert alone.pose.keypoints == pytest.approx(together.pose.keypoints, abs=0.02)


@pytest.mark.slow
def test_sam_in_pieces_and_int8_outlines_what_the_stock_network_does():
    picture, window, prompt = (
        read_image(TWO_PEOPLE),
        deixis.Box(480, 0, 960, 480),
        Prompt(deixis.Box(480, 58, 790, 480)),
    )
    quick, stock = Sam(CPU, torch.float32, int8=True), Sam(CPU, torch.float32)
    stock._network = from_pretrained("Sam2Model", SAM)
    found, expected = (sam.prepare(picture, window)(prompt)[0].logits > 0 for sam in (quick, stock))
    assert (found != expected).sum() < 0.02 * expected.sum()
