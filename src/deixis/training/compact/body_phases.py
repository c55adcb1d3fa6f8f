"""The body network's two phases: it learns on small, cheap crops, and is then finished on large ones."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from deixis.models.compact.crops import DETAILED, GLANCE, MEDIUM, Size


@dataclass(frozen=True)
class Phase:
    name: str
    sizes: Mapping[Size, float]
    """The share of the batches that have each size of crop."""
    peak_rate: float
    decay: float
    """How far along its cosine the rate falls; at 1 it ends at zero."""
    rarity_power: float
    """How strongly photos with rare garments are favoured."""
    balanced: bool
    """Whether a small garment's pixels count for more."""

    def crop_size(self, rng: np.random.Generator) -> Size:
        return list(self.sizes)[rng.choice(len(self.sizes), p=list(self.sizes.values()))]


ROUGH = Phase("body", {GLANCE: 0.4, MEDIUM: 0.6}, 2e-3, decay=0.8, rarity_power=0.5, balanced=False)
FINE = Phase(
    "body-fine", {GLANCE: 0.15, MEDIUM: 0.1, DETAILED: 0.75}, 4e-4, decay=1, rarity_power=0.75, balanced=True
)
