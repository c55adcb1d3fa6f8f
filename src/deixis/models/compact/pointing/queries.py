"""The detector's queries for pointing. Each text is embedded once."""

from functools import cached_property, lru_cache

import numpy as np
import torch
from torch import Tensor

from deixis.geometry import Floats
from deixis.models.compact.detector import Detector, Regions

# The detector has no score for "any object", so the best of many everyday ones stands in for it.
_THINGS = (
    "object, container, device, tool, toy, food, fruit, animal, person, vehicle, bottle, cup, bowl, "
    "plate, jar, can, pot, box, bag, basket, bin, book, paper, pen, phone, laptop, monitor, keyboard, "
    "computer mouse, remote control, speaker, clock, lamp, fan, picture, sign, mirror, plant, vase, ball, "
    "block, cushion, towel, shoe, hat, chair, sofa, bed, table, shelf, cabinet, fridge, appliance, door, "
    "window, switch"
)


class Queries:
    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._embed = lru_cache(256)(lambda text: detector.embed([text]))

    def chances(self, regions: Regions, text: str | None) -> Floats:
        """(regions,): the detector's probability that each is `text` or, for None, any thing at all."""
        queries = self._things if text is None else self._embed(text)
        return np.asarray(regions.logits(queries).amax(1).to(torch.float64).sigmoid().numpy())

    @cached_property
    def _things(self) -> Tensor:
        return self._detector.embed([named(thing) for thing in _THINGS.split(", ")])


def named(thing: str) -> str:
    """The form of query that the detector was trained on."""
    return f"{'an' if thing[0] in 'aeiou' else 'a'} {thing}"
