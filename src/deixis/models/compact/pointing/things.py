"""What the detector says of a named thing, or of any thing."""

import re

import numpy as np

from deixis.geometry import Floats
from deixis.models.compact.detector import Regions
from deixis.models.compact.queries import Queries

# The detector has no score for "any object", so the best of many everyday ones stands in for it.
_THINGS = (
    "object, container, device, tool, toy, food, fruit, animal, person, vehicle, bottle, cup, bowl, "
    "plate, jar, can, pot, box, bag, basket, bin, book, paper, pen, phone, laptop, monitor, keyboard, "
    "computer mouse, remote control, speaker, clock, lamp, fan, picture, sign, mirror, plant, vase, ball, "
    "block, cushion, towel, shoe, hat, chair, sofa, bed, table, shelf, cabinet, fridge, appliance, door, "
    "window, switch"
)


def chances_of(text: str | None, regions: Regions, queries: Queries) -> Floats:
    """(regions,): the detector's probability that each is `text` or, for None, any thing at all."""
    texts = [named(thing) for thing in _THINGS.split(", ")] if text is None else [text]
    return np.asarray(regions.logits(queries(texts)).amax(1).double().sigmoid().numpy())


def is_plural(thing: str) -> bool:
    noun = re.split(r" (?:of|with|without|in|wearing|holding|made) ", thing)[0]
    return noun.endswith(("s", "people", "children", "men")) and not noun.endswith(("ss", "us", "is"))


def named(thing: str) -> str:
    """The form of query that the detector was trained on."""
    return thing if is_plural(thing) else f"{'an' if thing[0] in 'aeiou' else 'a'} {thing}"
