"""What people use today, in stock `transformers` and float32. Each takes a picture's path and a phrase."""

import numpy as np
import torch
import transformers as hf

from deixis.backends.owlvit.detector import OWL_VIT
from deixis.media.images import read_image


def stock_owl_vit(device="cpu"):
    """Boxes alone."""
    pictures, words, model = (
        kind.from_pretrained(OWL_VIT.name, revision=OWL_VIT.revision)
        for kind in (hf.AutoImageProcessor, hf.AutoTokenizer, hf.OwlViTForObjectDetection)
    )
    model.to(device)

    @torch.inference_mode()
    def best_box(image, phrase):
        text = words([phrase], padding="max_length", truncation=True, max_length=16, return_tensors="pt")
        found = model(**text.to(device), **pictures(read_image(image), return_tensors="pt").to(device))
        return found.pred_boxes[0, found.logits.argmax()].cpu()

    return best_box


def chain(device="cpu"):
    """Grounding DINO-T, ViTPose-S and SegFormer-B2, with **random weights**, which serve only for timing."""
    boxes = hf.GroundingDinoForObjectDetection(hf.GroundingDinoConfig()).eval()
    backbone = hf.VitPoseBackboneConfig(hidden_size=384, num_attention_heads=12, out_indices=[12])
    joints = hf.VitPoseForPoseEstimation(hf.VitPoseConfig(backbone_config=backbone, num_labels=17)).eval()
    b2 = hf.SegformerConfig(
        depths=[3, 4, 6, 3], hidden_sizes=[64, 128, 320, 512], decoder_hidden_size=768, num_labels=18
    )
    parts = hf.SegformerForSemanticSegmentation(b2).eval()
    for network in (boxes, joints, parts):
        network.to(device)

    def pixels(picture, *size):
        return torch.from_numpy(np.array(picture.resize(size))).to(device).permute(2, 0, 1)[None] / 255

    @torch.inference_mode()
    def whole(image, phrase):
        picture = read_image(image)
        scale = min(800 / min(picture.size), 1333 / max(picture.size))
        words = torch.tensor([[101, *[2158] * len(phrase.split()), 1012, 102]])  # BERT's, a token a word
        found = boxes(
            pixels(picture, *(round(scale * side) for side in picture.size)), input_ids=words.to(device)
        )
        return found, joints(pixels(picture, 192, 256)), parts(pixels(picture, 512, 512)).logits.cpu()

    return whole
