"""The quick linear layers against a plain one."""

import pytest
import torch
from torch import nn

from deixis.runtime import transformer
from deixis.runtime.packing import FusedInt8Linear, Int8Linear, has_int8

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


@pytest.mark.parametrize("make", [Int8Linear, lambda linear: FusedInt8Linear(linear, torch.float32)])
def test_the_largest_products_do_not_overflow(make):
    linear, tokens = nn.Linear(256, 64), torch.ones(9, 256)
    linear.weight.fill_(1)
    tokens[:, 0] = 0
    assert error(make(linear)(tokens), linear(tokens)) < 0.001


@pytest.mark.parametrize("vnni", [False, True])
@pytest.mark.parametrize("width", [384, 768])
def test_a_layer_is_nearly_the_same_on_either_kind_of_cpu(monkeypatch, vnni, width):
    monkeypatch.setattr(transformer, "has_vnni", lambda: vnni)
    layer, tokens = transformer.Layer(width, nn.functional.gelu, 1e-5), torch.randn(2, 9, width)
    expected = layer(tokens) - tokens
    layer.prepare(CPU, torch.float32, 18, int8=True)
    assert 0 < error(layer(tokens) - tokens, expected) < 0.04
