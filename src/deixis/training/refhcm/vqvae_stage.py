"""The first stage: the parsing merger and dispenser (equation 11)."""

from collections.abc import Iterable

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from deixis.anatomy import MIRRORED_PARTS, PARTS
from deixis.datasets.examples.example import Examples
from deixis.geometry import Box
from deixis.models.refhcm.tokens.parsing import Labels, framed_map
from deixis.models.refhcm.tokens.vqvae import VQVAE, VQConfig, one_hot
from deixis.results.drawing import coloured_labels, side_by_side
from deixis.training.loop import Batch, Batches, Objective
from deixis.training.refhcm.optimisers import hurried_optimisers, paper_optimisers
from deixis.training.refhcm.presets import Pace

_SHOWN = 8
_BALANCE, _FEW_PIXELS = 0.4, 100  # a class's pixels weigh (their number + the second) ** -the first


def mirrored_map(labels: Labels) -> Labels:
    return np.array(MIRRORED_PARTS, np.uint8)[labels[:, ::-1]]


class MapBatches(Batches):
    def __init__(self, examples: Examples, config: VQConfig, size: int, *, hurried: bool) -> None:
        self._examples, self._config, self._size, self._hurried = examples, config, size, hurried

    def draw(self, rng: np.random.Generator) -> Batch:
        return {"labels": torch.from_numpy(np.stack([self._map(rng) for _ in range(self._size)]))}

    def _map(self, rng: np.random.Generator) -> Labels:
        drawn = [
            self._examples[int(index)] for index in rng.integers(len(self._examples), size=1 + self._hurried)
        ]
        # Of two maps, the one with more parts is the likelier to have a rare one.
        example = max(drawn, key=lambda each: len(each.parts.names) if each.parts else 0)
        assert example.parts is not None
        box = example.box
        if self._hurried:  # a few thousand maps would be learned by heart
            box = Box(*(box + rng.normal(0, 0.05, 4).clip(-0.2, 0.2) * ([box.width, box.height] * 2)))
        labels = framed_map(self._config, example.parts, box)
        return mirrored_map(labels) if rng.random() < 0.5 else labels


class MapObjective(Objective):
    """The paper's loss is binary cross-entropy, under which a rare part stays unlearned for a long time.

    In a hurry, the classes compete in a softmax, Dice weighs each one alike, and no code may fall idle.
    """

    def __init__(self, vqvae: VQVAE, pace: Pace, batches: MapBatches, *, hurried: bool) -> None:
        super().__init__()
        self.vqvae = vqvae
        self._pace, self._batches, self._hurried = pace, batches, hurried

    def optimisers(self) -> list[torch.optim.Optimizer]:
        if self._hurried:
            return hurried_optimisers(self, self._pace.rate)
        return paper_optimisers(self, self._pace.rate, weight_decay=0)

    def lr_factor(self, progress: float) -> float:
        return self._pace.share_of_rate(progress) if self._hurried else 1.0

    def blocks(self) -> Iterable[nn.Module]:
        return (*self.vqvae.encoder.down, *self.vqvae.decoder.up)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        labels = batch["labels"]
        latent = self.vqvae.latent(labels).float()
        logits, quantising = self.vqvae.reconstruct(latent)
        if not self._hurried:
            pixels = F.binary_cross_entropy_with_logits(logits.float(), one_hot(labels).float())
            return {"pixels": pixels, "quantising": quantising}
        log_chances = logits.float().log_softmax(1)
        sizes = torch.bincount(labels.flatten(), minlength=len(PARTS))
        return {
            "pixels": F.nll_loss(log_chances, labels.long(), (sizes + _FEW_PIXELS) ** -_BALANCE),
            "dice": _dice(log_chances.exp(), labels.long(), sizes),
            "quantising": 0.2 * quantising,
            "idle_codes": 0.1 * self._idleness(latent),
        }

    def samples(self) -> dict[str, Image.Image]:
        labels = self._batches.draw(np.random.default_rng(0))["labels"][:_SHOWN]
        rebuilt = self.vqvae(labels.to(self.vqvae.quant_conv.weight.device))[0].argmax(1).byte().cpu()
        pairs = [coloured_labels(pair) for pair in torch.cat([labels, rebuilt], 1).numpy()]
        return {"maps above, rebuilt below": side_by_side(pairs, len(pairs))}

    def _idleness(self, latent: Tensor) -> Tensor:
        """0 if the batch uses all codes alike. It draws an idle code towards the data."""
        points, codes = (
            latent.movedim(1, -1).reshape(-1, 1, latent.shape[1]),
            self.vqvae.quantize.embedding.weight,
        )
        use = (-2 * (points - codes).square().sum(2)).softmax(1).mean(0)
        return -(use * len(codes) + 1e-4).log().mean()


def _dice(chances: Tensor, labels: Tensor, true: Tensor) -> Tensor:
    """Over the batch, for the classes in it. `true` is each one's number of pixels."""
    right = chances.new_zeros(len(true)).index_add(
        0, labels.flatten(), chances.gather(1, labels[:, None]).flatten()
    )
    return (1 - 2 * right / (chances.sum((0, 2, 3)) + true))[true > 0].mean()
