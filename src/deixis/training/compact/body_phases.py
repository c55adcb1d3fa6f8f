"""The body network's phases: small, cheap crops and then large ones, twice over; and last a polish."""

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
    preconditioned: bool = False
    """Whether SOAP trains the matrices, in place of Adam."""
    similarity_weight: float = 0.0
    """Of a loss on COCO's OKS, which asks more of an eye than of a hip, and most of a near miss."""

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
# By now the network is no better on its training photos than on others: what it lacks is fit, not data.
POLISH = replace(
    FINE_AGAIN,
    name="body-polish",
    sizes={GLANCE: 0.35, MEDIUM: 0.35, DETAILED: 0.3},
    peak_rate=8e-4,
    preconditioned=True,
    similarity_weight=2.0,
)
