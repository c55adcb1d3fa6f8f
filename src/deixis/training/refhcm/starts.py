"""The weights that training starts from."""

import math

import torch
from safetensors import safe_open
from torch import Tensor

from deixis.models.refhcm.modeling.network import Config, Network
from deixis.models.refhcm.modeling.positions import MAX_GRID, TOKEN_BUCKETS, patch_positions
from deixis.models.refhcm.modeling.resnet import STRIDE, ResNet
from deixis.models.refhcm.tokens.parsing import ParsingTokens
from deixis.models.refhcm.tokens.vocabulary import BINS, CODES
from deixis.models.refhcm.tokens.vqvae import VQVAE
from deixis.runtime import imagenet
from deixis.runtime.hub import Repository
from deixis.runtime.weights import read_weights

RESNET_50 = Repository("timm/resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef")
BART = Repository("facebook/bart-base", "aadd2ab0ae0c8268c7c9693540e9904811f36177")


@torch.no_grad()
def new_network(config: Config, *, pretrained_parts: bool) -> Network:
    """Random, but for what OFA had to learn first: that near bins are alike, and near patches related."""
    network = Network(config)
    table, encoder, decoder = network.embed_tokens.weight, network.encoder, network.decoder
    table.normal_(0, config.width**-0.5)
    if pretrained_parts:
        _load_resnet(encoder.embed_images)
        words = _word_vectors(config.width)
        table[: len(words)] = words
    table[BINS.start :] = (
        _waves(torch.linspace(0, 1, len(BINS)), config.width, 80) * (2 / config.width) ** 0.5
    )

    grid = config.image_size // STRIDE
    along = _waves((torch.arange(grid) + 0.5) / grid, config.width // 2, grid)
    places = torch.cat([along.repeat(grid, 1), along.repeat_interleave(grid, 0)], 1)
    encoder.embed_image_positions.weight[patch_positions(grid, table.device)] = 0.3 * places
    for stack in (encoder, decoder):
        stack.embed_positions.weight.normal_(0, 0.2)

    # The first head starts out looking only close by, and the last everywhere.
    slopes = torch.linspace(1, 0, config.heads).square()
    offsets = torch.arange(1.0 - MAX_GRID, MAX_GRID)
    apart = torch.cartesian_prod(offsets, offsets).norm(dim=1)
    for bias in encoder.image_rel_pos_table_list.parameters():
        bias[: len(apart)] = -apart[:, None] * slopes
    for bias in decoder.token_rel_pos_table_list.parameters():
        bias.copy_(-(torch.arange(TOKEN_BUCKETS) - TOKEN_BUCKETS // 2).abs()[:, None] * slopes)
    for name, gain in network.named_parameters():
        if name.endswith("attn_ln.weight"):  # at full size, these branches would drown the input
            gain.fill_(0.3)
    return network


@torch.no_grad()
def embed_codebook(network: Network, vqvae: VQVAE, maps: Tensor, *, codes_too: bool) -> None:
    """Start QPG's queries, and perhaps the code tokens, from the VQ-VAE's codebook.

    A query starts as the mean of the entries that `maps` have in its cell. A fixed random projection takes
    the codebook to the network's width.
    """
    table, codebook = network.embed_tokens.weight, vqvae.quantize.embedding.weight.to(network.device)
    projection = torch.randn(codebook.shape[1], table.shape[1], generator=torch.Generator().manual_seed(0))
    entries = (codebook - codebook.mean(0)) @ projection.to(table.device)
    entries *= table[: CODES.start].std() / entries.std()
    if codes_too:
        table[CODES.start : CODES.start + len(entries)] = entries
    queries = ParsingTokens.of(vqvae.config).tokens
    codes = vqvae.encode(maps.to(vqvae.quant_conv.weight.device))
    table[queries.start : queries.stop] = entries[codes.to(table.device)].mean(0)


def _waves(places: Tensor, width: int, most_half_turns: float) -> Tensor:
    """(n,) values from 0 to 1 as (n, width) sines and cosines."""
    angles = math.pi * places[:, None] * most_half_turns ** torch.linspace(0, 1, width // 2)
    return torch.cat([angles.sin(), angles.cos()], 1)


def _load_resnet(resnet: ResNet) -> None:
    weights = read_weights(RESNET_50.fetch("model.safetensors"))
    resnet.load_state_dict({name: weights[name] for name in resnet.state_dict()})
    # RefHCM's pixels run from -1 to 1. The first layer takes up the difference from ImageNet's scaling.
    mean, spread = torch.tensor((imagenet.MEAN, imagenet.STD))[..., None, None]
    assert resnet.bn1.running_mean is not None
    resnet.bn1.running_mean -= (resnet.conv1.weight * (0.5 - mean) / spread).sum((1, 2, 3))
    resnet.conv1.weight *= 0.5 / spread


def _word_vectors(width: int) -> Tensor:
    """The main components of BART's embeddings, whose ids are RefHCM's, at unit length."""
    with safe_open(BART.fetch("model.safetensors"), "pt") as file:
        vectors = file.get_tensor("shared.weight").float()
    vectors -= vectors.mean(0)
    axes = torch.linalg.eigh(vectors.T @ vectors).eigenvectors[:, -width:]
    return torch.nn.functional.normalize(vectors @ axes)
