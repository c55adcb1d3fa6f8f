"""A garment's kind is decided once for the whole person. Cell by cell, a coat would be patched with dress."""

from dataclasses import replace
from itertools import product

import numpy as np

from deixis.anatomy import GARMENTS, PART
from deixis.perception.bodies import PartMap

# What it costs to claim each garment, in nats for each clothed cell: it must explain the cells that much
# better than the others can. A dress over a top is rare, and one with a skirt is not an outfit.
_COSTS = {
    "upper_clothes": 0.05,
    "dress": 0.2,
    "coat": 0.05,
    "pants": 0.05,
    "skirt": 0.2,
    "scarf": 0.02,
    "socks": 0.01,
}
_PAIR_COSTS = {("dress", "upper_clothes"): 0.1, ("dress", "skirt"): np.inf}

_LABELS = [PART[garment] for garment in GARMENTS]
_OUTFITS = np.array(list(product((False, True), repeat=len(GARMENTS)))[1:])
_OUTFIT_COSTS = _OUTFITS @ [_COSTS[garment] for garment in GARMENTS] + sum(
    np.where(_OUTFITS[:, [GARMENTS.index(garment) for garment in pair]].all(1), cost, 0)
    for pair, cost in _PAIR_COSTS.items()
)
_TINY = 1e-9


def outfit_of(parts: PartMap) -> set[str]:
    """Of all the sets of `GARMENTS` that a person could wear, the one that best explains their cells."""
    cells = parts.probabilities[:, ::2, ::2]
    clothed = (1 - cells[0]) * cells[_LABELS].sum(0)
    kinds, weights = cells[_LABELS][:, clothed > 0.3] + _TINY, clothed[clothed > 0.3]
    # Not as matrix products, which would wake NumPy's threads to spin against torch's.
    explained = np.log(np.einsum("og,gc->oc", _OUTFITS.astype(np.float32), kinds / kinds.sum(0)))
    fits = (explained * weights).sum(1) / max(weights.sum(), _TINY)
    return {
        garment
        for garment, worn in zip(GARMENTS, _OUTFITS[(fits - _OUTFIT_COSTS).argmax()], strict=True)
        if worn
    }


def in_one_outfit(parts: PartMap) -> PartMap:
    """Cloth stays cloth: the share of each garment that is not worn goes to those that are."""
    outfit, probabilities = outfit_of(parts), parts.probabilities.copy()
    kinds = probabilities[_LABELS]
    worn = (kinds + _TINY) * np.array([garment in outfit for garment in GARMENTS])[:, None, None]
    probabilities[_LABELS] = worn / worn.sum(0) * kinds.sum(0)
    return replace(parts, probabilities=probabilities)
