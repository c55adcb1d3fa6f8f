"""Attributes in words: a sentence about a person, and the marks that might single them out."""

from collections.abc import Mapping, Sequence

from deixis.attributes.facts import UNKNOWN_COLOUR
from deixis.language.inflection import in_colour

# In the order in which they are said. The model cannot tell sunglasses from other glasses.
_NOUNS = {
    "coat": "a coat",
    "dress": "a dress",
    "upper_clothes": "a top",
    "pants": "pants",
    "skirt": "a skirt",
    "hat": "a hat",
    "scarf": "a scarf",
    "glove": "gloves",
    "sunglasses": "glasses",
    "shoes": "shoes",
}
PLACES = {"left": "on the left", "middle": "in the middle", "right": "on the right"}
_POSTURES = {"standing": "standing", "sitting": "sitting", "lying": "lying down"}


def caption_of(attributes: Mapping[str, str]) -> str:
    """For example: A person with long dark hair wearing a red coat, standing on the left."""
    who = "A person"
    if "hair" in attributes:
        who += f" with {attributes['hair']} hair"
    clothes = _clothes(attributes)
    if clothes:
        who += f" wearing {_listed(clothes)}"
    where = f"{_POSTURES.get(attributes.get('posture', ''), '')} {PLACES[attributes['position']]}".strip()
    holding = f", holding {attributes['holding']}" if "holding" in attributes else ""
    return f"{who}{',' if clothes or 'hair' in attributes else ''} {where}{holding}."


def marks_of(attributes: Mapping[str, str]) -> list[str]:
    """What might tell a person from others, the plainest first: "in a red coat", "holding a kite"."""
    marks = [f"in {garment}" for garment in _clothes(attributes)[:2]]
    return marks + ([f"holding {attributes['holding']}"] if "holding" in attributes else [])


def _clothes(attributes: Mapping[str, str]) -> list[str]:
    clothes = []
    for garment, noun in _NOUNS.items():
        colour = attributes.get(garment)
        if colour and colour != UNKNOWN_COLOUR and garment != "sunglasses":
            clothes.append(in_colour(noun, colour))
        elif colour and garment not in ("upper_clothes", "pants", "shoes"):  # those go without saying
            clothes.append(noun)
    return clothes


def _listed(items: Sequence[str]) -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"
