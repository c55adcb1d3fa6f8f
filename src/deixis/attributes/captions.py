"""Attributes in words: a sentence about a person, and short phrases that might single them out."""

from collections.abc import Mapping, Sequence

from deixis.attributes.facts import UNKNOWN_COLOUR
from deixis.geometry import Box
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
_PLACES = {"left": "on the left", "middle": "in the middle", "right": "on the right"}
_POSTURES = {"standing": "standing", "sitting": "sitting", "lying": "lying down"}
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")


def caption_of(attributes: Mapping[str, str]) -> str:
    """For example: A person with long dark hair wearing a red coat, standing on the left."""
    who = "A person"
    if "hair" in attributes:
        who += f" with {attributes['hair']} hair"
    clothes = _clothes(attributes)
    if clothes:
        who += f" wearing {_listed(clothes)}"
    where = f"{_POSTURES.get(attributes.get('posture', ''), '')} {_PLACES[attributes['position']]}".strip()
    holding = f", holding {attributes['holding']}" if "holding" in attributes else ""
    return f"{who}{',' if clothes or 'hair' in attributes else ''} {where}{holding}."


def candidate_phrases(attributes: Mapping[str, str], box: Box, others: Sequence[Box]) -> list[str]:
    """True things to call a person, the plainest first. The chooser then says which fit nobody else."""
    across = [other.centre[0] for other in others]
    place = "left" if box.centre[0] < min(across) else "right" if box.centre[0] > max(across) else None
    where = _PLACES[place or attributes["position"]]
    marks = [f"in {garment}" for garment in _clothes(attributes)[:2]]
    if "holding" in attributes:
        marks.append(f"holding {attributes['holding']}")
    phrases = [f"the person {mark}" for mark in marks]
    phrases.insert(1, f"the person {where}")
    return phrases + [f"the person {mark} {where}" for mark in marks[:2]]


def counted_phrase(box: Box, others: Sequence[Box]) -> str:
    """A phrase that is always true of one person alone: their place in line, from the nearer side."""
    before = sum(other.centre < box.centre for other in others)
    side, rank = ("left", before + 1) if before <= len(others) / 2 else ("right", len(others) - before + 1)
    if rank == 1:
        return f"the person furthest to the {side}"
    suffix = "th" if rank % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(rank % 10, "th")
    return (
        f"the {_ORDINALS[rank - 1] if rank <= len(_ORDINALS) else f'{rank}{suffix}'} person from the {side}"
    )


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
