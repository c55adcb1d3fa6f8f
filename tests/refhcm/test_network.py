import pytest
import torch

from deixis.models.refhcm.generation.kernels import prepare
from deixis.models.refhcm.modeling.network import Config, Network, Past, token_losses
from deixis.models.refhcm.modeling.positions import PATCH_BUCKETS, SelfBias
from deixis.models.refhcm.tokens.parsing import ParsingTokens
from deixis.models.refhcm.tokens.vocabulary import BINS, PAD
from deixis.runtime.packing import HalfLinear, has_half_weights

PIXELS = torch.randn(2, 3, 64, 64, generator=torch.Generator().manual_seed(0))
PROMPTS = torch.tensor([[0, 10, 11, 12, 13, 2], [0, 20, 2, PAD, PAD, PAD]])
INPUTS = torch.tensor([[0, 58500, 58600, 30, 31], [0, 58700, 40, PAD, PAD]])

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


def test_the_default_size_is_the_published_one():
    with torch.device("meta"):
        count = sum(tensor.numel() for tensor in Network(Config()).parameters())
    unused_image_decoder = 1765 * 1024 + 4 * 1024 + 12 * 6892 * 16
    assert count + unused_image_decoder == 472_977_152


def test_the_patch_bias_follows_its_formula():
    table, grid = torch.randn(PATCH_BUCKETS, 2), 3
    text, mask = torch.randn(2, 2, 2), torch.tensor([[0, -torch.inf]])
    bias = SelfBias(table, grid, text, mask)(slice(None))[0]
    rows, columns = torch.arange(9) // grid, torch.arange(9) % grid
    buckets = 83 * (rows[:, None] - rows + 41) + columns[:, None] - columns + 41
    expected = torch.stack([torch.block_diag(table[buckets, head], text[head]) for head in range(2)])
    expected[..., -1] = -torch.inf
    assert torch.equal(bias, expected)


@torch.no_grad()
def test_padding_changes_nothing(new_bundle):
    network = new_bundle().network
    alone = network(PIXELS[1:], PROMPTS[1:, :3], INPUTS[1:, :3])
    torch.testing.assert_close(network(PIXELS, PROMPTS, INPUTS)[1:, :3], alone, atol=1e-4, rtol=0)


@torch.no_grad()
def test_feeding_in_pieces_equals_feeding_at_once(new_bundle):
    network, past = new_bundle().network, Past()
    memory = network.remember(network.encode(network.see(PIXELS), PROMPTS))
    inputs, places = torch.randint(4, 50000, (2, 600)), torch.arange(600)  # long enough for the cache to grow
    pieces = [
        network.decode(
            inputs[:, a:b], memory, (places[a:b, None] >= places[:b])[None], places[None, a:b], past
        )
        for a, b in ((0, 1), (1, 6), (6, 550), (550, 600))
    ]
    torch.testing.assert_close(torch.cat(pieces, 1), network.decode(inputs, memory), atol=1e-4, rtol=0)


@torch.no_grad()
def test_queries_see_each_other_and_the_box_does_not_see_them(new_bundle):
    bundle = new_bundle()
    network, queries = bundle.network, ParsingTokens.of(bundle.vqvae.config)
    inputs = network.batch([queries.inputs(tuple(BINS[:4]))] * 3)
    inputs[1, -2] = inputs[2, -1] = 99  # the last query; the end
    memory = network.remember(network.encode(network.see(PIXELS[[0, 0, 0]]), PROMPTS[[0, 0, 0]]))
    states = network.decode(inputs, memory, queries.visible()[None])
    moved = (states[1:] - states[0]).abs().amax(-1) > 1e-5
    assert moved.tolist() == [[False] * 6 + [True] * 49, [False] * 54 + [True]]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 0.02), (torch.bfloat16, 0.25)])
@torch.no_grad()
def test_readying_for_inference_keeps_the_function(new_bundle, device, dtype, tolerance):
    expected = new_bundle().network(PIXELS, PROMPTS, INPUTS)
    fast = prepare(new_bundle().network, torch.device(device), dtype)
    logits = fast(PIXELS.to(device), PROMPTS.to(device), INPUTS.to(device))
    torch.testing.assert_close(logits.float().cpu(), expected, atol=tolerance, rtol=0)


@torch.no_grad()
def test_weights_in_float16_keep_the_function(new_bundle):
    exact, quick = (
        prepare(new_bundle().network, torch.device("cpu"), torch.float32, exact=exact)
        for exact in (True, False)
    )
    assert isinstance(quick.output, HalfLinear) == has_half_weights(torch.device("cpu"))
    torch.testing.assert_close(
        quick(PIXELS, PROMPTS, INPUTS), exact(PIXELS, PROMPTS, INPUTS), atol=0.02, rtol=0
    )


@pytest.mark.parametrize("mixed_precision", [False, True])
def test_gradients_reach_every_parameter(new_bundle, mixed_precision):
    network = new_bundle().network.train()
    with torch.random.fork_rng(), torch.autocast("cpu", enabled=mixed_precision):
        torch.manual_seed(0)
        token_losses(network(PIXELS, PROMPTS, INPUTS), INPUTS.roll(-1, 1)).sum().backward()
    gradients = {name: tensor.grad for name, tensor in network.named_parameters()}
    assert [name for name, grad in gradients.items() if grad is None or not grad.isfinite().all()] == []
    assert gradients["encoder.embed_images.conv1.weight"].any()
    assert gradients["encoder.image_rel_pos_table_list.0.weight"].any()


@torch.no_grad()
def test_stochastic_depth_drops_whole_branches_and_only_in_training(new_bundle):
    first, last = new_bundle().network.decoder.layers
    assert (first.drop_path, last.drop_path) == (0, 0.2)
    x, branch = torch.zeros(2000, 5, 4), torch.ones(2000, 5, 4)
    assert torch.equal(last._add(x, branch), branch)
    added = last.train()._add(x, branch)
    assert (added.sum((1, 2)) == 0).float().mean().item() == pytest.approx(0.2, abs=0.05)
    assert (added == 0).float().mean().item() == pytest.approx(1 - 0.8 * 0.9, abs=0.05)
    assert added.mean().item() == pytest.approx(1, abs=0.06)
