"""Our own DETR, OWL-ViT, SigLIP and DINOv2 against those of `transformers`, on the real weights."""

import re

import numpy as np
import pytest
import torch
from transformers import (
    AutoImageProcessor,
    AutoTokenizer,
    DetrConfig,
    DetrForObjectDetection,
    Dinov2Model,
    OwlViTForObjectDetection,
    ResNetConfig,
    SiglipModel,
)

from deixis import Box
from deixis.backends.detr.detector import DETR, Detr, normalised
from deixis.backends.dino_body.backbone import DINO, Backbone, pretrained_backbone
from deixis.backends.dino_body.network import BodyNetwork
from deixis.backends.owlvit.detector import OWL_VIT, OwlVit
from deixis.backends.siglip import SIGLIP, Siglip
from deixis.geometry import pairwise_iou
from deixis.media.images import read_image
from deixis.models.compact import SHIPPED
from deixis.models.compact.weights import CompactWeights
from deixis.runtime.weights import loaded, read_weights
from deixis.samples import TWO_PEOPLE

pytestmark = [pytest.mark.filterwarnings("ignore:.*torchvision"), pytest.mark.slow]


@torch.no_grad()
def test_the_person_finder_and_what_int8_keeps_of_it():
    picture, window, cpu = read_image(TWO_PEOPLE), Box(0, 0, 960, 480), torch.device("cpu")
    values, detr = normalised(picture, window), Detr(cpu, torch.float32)
    # The published configuration names timm's ResNet, which needs torchvision. This is the same network.
    config = DetrConfig(backbone_config=ResNetConfig(out_features=["stage4"]), num_labels=91)
    reference, (ours,) = DetrForObjectDetection(config).eval(), detr._look([values])
    reference.load_state_dict(in_transformers_names(read_weights(DETR.fetch("model.safetensors"))))
    expected = reference(values[None])
    centre, size = expected.pred_boxes[0].chunk(2, 1)
    corners = torch.cat([centre - size / 2, centre + size / 2], 1).clamp(0, 1)
    torch.testing.assert_close(ours.logits[-1], expected.logits[0], atol=0.02, rtol=0)
    torch.testing.assert_close(ours.boxes[-1], corners, atol=1e-3, rtol=0)

    quick = Detr(cpu, torch.float32, ranges=CompactWeights.read().finder["ranges"].float())
    exact, rounded = (each(picture, window)["boxes"][:2] for each in (detr, quick))
    assert pairwise_iou(exact, rounded).max(1).min() > 0.9


def in_transformers_names(published):
    renames = {
        r"backbone.conv_encoder.model.conv1": "backbone.model.embedder.embedder.convolution",
        r"backbone.conv_encoder.model.bn1": "backbone.model.embedder.embedder.normalization",
        r"conv_encoder.model.layer(\d)": lambda found: f"model.encoder.stages.{int(found[1]) - 1}.layers",
        r"conv(\d)": lambda found: f"layer.{int(found[1]) - 1}.convolution",
        r"bn(\d)": lambda found: f"layer.{int(found[1]) - 1}.normalization",
        r"downsample.0": "shortcut.convolution",
        r"downsample.1": "shortcut.normalization",
        r"out_proj": "o_proj",
        r"fc(\d)": r"mlp.fc\1",
    }
    for pattern, name in renames.items():
        published = {re.sub(pattern, name, key): value for key, value in published.items()}
    return published


@torch.no_grad()
def test_the_detector():
    picture, texts = read_image(TWO_PEOPLE).resize((768, 768)), ["a person", "The woman's café hat, no. 23"]
    detector = OwlVit(torch.device("cpu"), torch.float32)
    regions = detector.detect(picture, Box(0, 0, 768, 768))

    source = {"pretrained_model_name_or_path": OWL_VIT.name, "revision": OWL_VIT.revision}
    words = AutoTokenizer.from_pretrained(**source)(
        texts, padding="max_length", max_length=16, return_tensors="pt"
    )
    pixels = AutoImageProcessor.from_pretrained(**source)(np.array(picture), return_tensors="pt")
    expected = OwlViTForObjectDetection.from_pretrained(**source)(**words, **pixels)
    centre, size = expected.pred_boxes[0].chunk(2, 1)
    corners = torch.cat([centre - size / 2, centre + size / 2], 1).clamp(0, 1) * 768
    torch.testing.assert_close(
        detector.logits(regions, detector.embed_texts(texts)), expected.logits[0], atol=0.02, rtol=0
    )
    torch.testing.assert_close(torch.from_numpy(regions.boxes), corners, atol=0.1, rtol=0)


@torch.no_grad()
def test_the_encoder_and_what_int8_keeps_of_it(compact):
    texts, picture = (
        ["A photo of a woman.", "der Mann mit der Kamera", "穿红衣服的人 <eos>"],
        read_image(TWO_PEOPLE),
    )
    source = {"pretrained_model_name_or_path": SIGLIP.name, "revision": SIGLIP.revision}
    words = AutoTokenizer.from_pretrained(**source)(
        [text.lower() for text in texts],
        padding="max_length",
        max_length=64,
        return_tensors="pt",
        split_special_tokens=True,
    )
    square = picture.resize((160, 160))
    pixels = torch.from_numpy(np.array(square)).permute(2, 0, 1)[None] / 127.5 - 1
    expected = SiglipModel.from_pretrained(**source)(
        words["input_ids"], pixels, interpolate_pos_encoding=True
    )
    for encoder, least in (
        (Siglip(torch.device("cpu"), torch.float32), 0.9999),
        (compact.networks.encoder, 0.98),
    ):
        assert (encoder.embed_texts(texts) * expected.text_embeds.numpy()).sum(1).min() > least
        assert (encoder.embed_pictures([square]) * expected.image_embeds.numpy()).sum() > least


@torch.no_grad()
def test_the_untrained_backbone_is_dinov2():
    values = torch.randn(1, 4, 168, 126, generator=torch.Generator().manual_seed(0))
    reference = Dinov2Model.from_pretrained(DINO.name, revision=DINO.revision)
    tokens = loaded(Backbone(), pretrained_backbone()).eval()(values)[-1]
    torch.testing.assert_close(reference.layernorm(tokens), reference(values[:, :3])[0], atol=2e-3, rtol=0)


@torch.no_grad()
def test_folding_the_gains_in_changes_nothing():
    network = loaded(BodyNetwork(), CompactWeights.read().body).eval()
    crops = 255 * torch.rand(1, 4, 168, 126, generator=torch.Generator().manual_seed(0))
    before = network(crops)
    network.freeze(torch.device("cpu"), torch.float32)
    torch.testing.assert_close(network(crops), before, atol=5e-3, rtol=0)


def test_the_shipped_weights_fit_in_35_mb():
    assert 0 < sum(path.stat().st_size for path in SHIPPED.iterdir()) < 35_000_000
