"""Fit how a top's colour is named, to the colours that people's phrases give."""

from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from deixis.attributes.colours import COLOURS
from deixis.attributes.describer import TEXTS, Describer
from deixis.attributes.wardrobe import GROUP, Wardrobe
from deixis.datasets.folder import DataFolder
from deixis.geometry import Box
from deixis.language import lexicon
from deixis.language.phrases import parse
from deixis.language.tree import Referent
from deixis.media.images import read_image
from deixis.perception import Networks, Perception, Quality
from deixis.progress import tracked
from deixis.runtime.weights import Weights

_FEWEST, _MOST = 100, 400  # people; there are only 16 numbers to fit


def train_describer(data: DataFolder, networks: Networks, start: Weights) -> Weights:
    """With too few phrases about colours, `start` is given back as it is."""
    named = list(named_colours(data).items())[:_MOST]
    if len(named) < _FEWEST:
        return start
    weights = {name: torch.from_numpy(networks.encoder.embed_texts(texts)) for name, texts in TEXTS.items()}
    describer, cues, truth = Describer(weights), [], []
    for (image, box), colours in tracked(named, "naming colours"):
        perception = Perception(networks, read_image(image))
        shades = Wardrobe.of(perception.picture, perception.bodies([box], Quality.COARSE)[0]).shades[
            GROUP["top"]
        ]
        cues.append(describer.colour_cues(perception.embed_people([box])[0], shades))
        truth.append([colours.count(colour) / len(colours) for colour in COLOURS])
    return weights | _fitted(torch.tensor(np.array(cues)).float(), torch.tensor(truth))


def named_colours(data: DataFolder) -> dict[tuple[Path, Box], list[str]]:
    """For each person, the colour of their top in each phrase that gives one."""
    named = defaultdict(list)
    for reference in data.references():
        tree = parse(reference.text).tree
        if reference.box and isinstance(tree, Referent):
            words = tree.description.words
            for word, following in pairwise(words):
                colour = lexicon.COLOUR_WORDS.get(word)
                if colour in COLOURS and lexicon.GARMENT_WORDS.get(following) in ("top", "coat", "dress"):
                    named[reference.image, reference.box].append(colour)
    return named


def _fitted(cues: Tensor, truth: Tensor) -> Weights:
    weights, biases = (
        torch.zeros(cues.shape[2], requires_grad=True),
        torch.zeros(len(COLOURS), requires_grad=True),
    )
    optimiser = torch.optim.LBFGS([weights, biases], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        total = F.cross_entropy(cues @ weights + biases, truth) + 2e-3 * biases.square().sum()
        total.backward()
        return total

    optimiser.step(loss)
    return {"colour_weights": weights.detach(), "colour_biases": biases.detach()}
