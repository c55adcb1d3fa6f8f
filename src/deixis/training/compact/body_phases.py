"""The body network's phases: it learns on small, cheap crops and is finished on large ones, twice over."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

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
    least_worth: float = 0.2
    """How often someone with no labelled joint is drawn; all 17 joints add 1."""

    def crop_size(self, rng: np.random.Generator) -> Size:
        return list(self.sizes)[rng.choice(len(self.sizes), p=list(self.sizes.values()))]


ROUGH = Phase("body", {GLANCE: 0.4, MEDIUM: 0.6}, 2e-3, decay=0.8, rarity_power=0.5, balanced=False)
FINE = Phase(
    "body-fine", {GLANCE: 0.15, MEDIUM: 0.1, DETAILED: 0.75}, 4e-4, decay=1, rarity_power=0.75, balanced=True
)
# Most of the worst poses are of small or half-hidden people, so the second round draws those more often.
ROUGH_AGAIN = replace(
    FINE, name="body-again", sizes=ROUGH.sizes, peak_rate=1.2e-3, decay=0.56, least_worth=0.6
)
FINE_AGAIN = replace(FINE, name="body-again-fine", least_worth=0.6)
