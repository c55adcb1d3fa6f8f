import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from deixis.models.refhcm.modeling.network import Config, Network
from deixis.models.refhcm.storage.folder import Bundle
from deixis.models.refhcm.tokens.vocabulary import TextCodec
from deixis.models.refhcm.tokens.vqvae import VQVAE, VQConfig

TINY = Config(
    width=32,
    heads=2,
    ffn_width=48,
    encoder_layers=2,
    decoder_layers=2,
    resnet_blocks=(1, 2, 1),
    resnet_width=4,
    image_size=64,
)
TINY_VQ = VQConfig(
    channels=(32, 32, 64),
    blocks=1,
    attention_levels=(2,),
    stem_channels=32,
    latent_channels=8,
    code_width=8,
    map_size=(32, 24),
)


@pytest.fixture(scope="session")
def text():
    return TextCodec.from_hub()


@pytest.fixture(scope="session")
def new_bundle(text):
    """Makes a tiny random model, in which no gain is 1 and no bias or table is near 0."""
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        network, vqvae = Network(TINY).eval(), VQVAE(TINY_VQ).eval()
        for tensor in (*network.parameters(), vqvae.quantize.embedding.weight):
            tensor += 0.2 * torch.randn_like(tensor)
        for tensor in network.buffers():
            if tensor.is_floating_point():
                tensor += 0.3 * torch.rand_like(tensor)

    def make(**changes):
        own = copy.deepcopy(network)
        own.config = replace(TINY, **changes)
        return Bundle(own, copy.deepcopy(vqvae), text)

    return make


@pytest.fixture(scope="session")
def pictures():
    blocks = np.random.default_rng(0).integers(0, 256, (2, 6, 8, 3), np.uint8)
    return [Image.fromarray(blocks[0]).resize((200, 150)), Image.fromarray(blocks[1]).resize((90, 240))]
