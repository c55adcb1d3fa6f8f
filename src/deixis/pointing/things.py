"""What the detector says of a named thing, or of any thing."""

import numpy as np

from deixis.geometry import Floats
from deixis.language.inflection import with_article
from deixis.perception import Detections, Perception

# The detector has no score for "any object", so the best of many everyday ones stands in for it.
_THINGS = (
    "object, container, device, tool, toy, food, fruit, animal, person, vehicle, bottle, cup, bowl, "
    "plate, jar, can, pot, box, bag, basket, bin, book, paper, pen, phone, laptop, monitor, keyboard, "
    "computer mouse, remote control, speaker, clock, lamp, fan, picture, sign, mirror, plant, vase, ball, "
    "block, cushion, towel, shoe, hat, chair, sofa, bed, table, shelf, cabinet, fridge, appliance, door, "
    "window, switch"
)


def log_odds_of(text: str | None, seen: Perception, regions: Detections) -> Floats:
    """(regions,): that each is `text` or, for None, any thing at all."""
    texts = [with_article(thing) for thing in _THINGS.split(", ")] if text is None else [text]
    return np.asarray(seen.score(regions, texts).max(1))
