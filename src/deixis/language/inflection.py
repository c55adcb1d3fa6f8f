"""English word forms."""

import re

from deixis.language.phrases import is_common_word

_PAIRS = frozenset(
    ("scissors", "pliers", "tongs", "glasses", "sunglasses", "goggles", "binoculars", "headphones",
     "earphones", "pants", "trousers", "jeans", "shorts", "stairs", "clothes")
)  # fmt: skip
"""One thing with a plural name."""
_IRREGULAR = {"people": "person", "men": "man", "women": "woman", "children": "child", "mice": "mouse"}
_ENDINGS = (("ves", "f"), ("ves", "fe"), ("s", ""), ("ies", "y"), ("es", ""))  # the first real word wins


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


def with_article(noun: str) -> str:
    """As in "a cup" or "an orange coat", going by the spelling."""
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


def in_colour(garment: str, colour: str) -> str:
    """From "a coat" and "orange", "an orange coat"."""
    noun = garment.removeprefix("a ")
    return f"{colour} {noun}" if noun == garment else with_article(f"{colour} {noun}")
