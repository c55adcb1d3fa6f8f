"""What the detector says of a named thing, or of any thing."""

import re

import numpy as np

from deixis.geometry import Floats
from deixis.io.terminal import with_article
from deixis.models.compact.detector import Regions
from deixis.models.compact.phrases import is_common_word
from deixis.models.compact.queries import Queries

# The detector has no score for "any object", so the best of many everyday ones stands in for it.
_THINGS = (
    "object, container, device, tool, toy, food, fruit, animal, person, vehicle, bottle, cup, bowl, "
    "plate, jar, can, pot, box, bag, basket, bin, book, paper, pen, phone, laptop, monitor, keyboard, "
    "computer mouse, remote control, speaker, clock, lamp, fan, picture, sign, mirror, plant, vase, ball, "
    "block, cushion, towel, shoe, hat, chair, sofa, bed, table, shelf, cabinet, fridge, appliance, door, "
    "window, switch"
)
_PAIRS = frozenset(
    ("scissors", "pliers", "tongs", "glasses", "sunglasses", "goggles", "binoculars", "headphones",
     "earphones", "pants", "trousers", "jeans", "shorts", "stairs", "clothes")
)  # fmt: skip
"""One thing with a plural name."""
_IRREGULAR = {"people": "person", "men": "man", "women": "woman", "children": "child", "mice": "mouse"}
_ENDINGS = (("ves", "f"), ("ves", "fe"), ("s", ""), ("ies", "y"), ("es", ""))  # the first real word wins


def chances_of(text: str | None, regions: Regions, queries: Queries) -> Floats:
    """(regions,): the detector's probability that each is `text` or, for None, any thing at all."""
    texts = [named(thing) for thing in _THINGS.split(", ")] if text is None else [text]
    return np.asarray(regions.logits(queries(texts)).amax(1).double().sigmoid().numpy())


def is_plural(thing: str) -> bool:
    return singular(thing) != thing


def singular(thing: str) -> str:
    """From "boxes of matches", "box of matches"."""
    noun, rest = _split(thing)
    before, space, last = noun.rpartition(" ")
    if last in _PAIRS or last.endswith(("ss", "us", "is")):
        return thing
    stems = (last.removesuffix(ending) + stem for ending, stem in _ENDINGS if last.endswith(ending))
    return before + space + (_IRREGULAR.get(last) or next(filter(is_common_word, stems), last)) + rest


def named(thing: str) -> str:
    """The form of query that the detector was trained on. Asked for "cups", it boxes all of them at once."""
    if _split(thing)[0].rpartition(" ")[2] in _PAIRS:
        return thing
    return with_article(singular(thing))


def _split(thing: str) -> tuple[str, str]:
    """Up to the main noun, and the rest."""
    noun = re.split(r" (?:of|with|without|in|wearing|holding|made) ", thing)[0]
    return noun, thing.removeprefix(noun)
