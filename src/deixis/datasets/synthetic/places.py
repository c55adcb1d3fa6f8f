"""Phrases about where people stand: made by rule for those whom nobody has named, and seen in a mirror."""

import re
from collections.abc import Iterator, Sequence

from deixis.geometry import Box

_NOTICED = 0.2  # of the largest person's area; a speaker overlooks anyone smaller
_APART = 0.25  # of a person's width: two who stand closer than this have no clear order
_DOMINANT = 2  # times the area of the next largest

_SIDED = ("{side} person", "the person on the {side}", "{side}", "far {side} one", "person on {side}")
_MIDDLE = ("middle person", "the person in the middle", "center", "the one in the center")
_SECOND = ("second from {side}", "the second person from the {side}")
_NEAREST = ("the person in front", "closest person", "front")
_ALONE = ("the person", "person")

_SIDE = re.compile(
    r"(?<!the )(?<!on )(?<!far )\bright (there|here|now|next|behind|above|under|in front)\b"  # not a side
    r"|\b(left|right)(?=(most|hand|side)?\b)",
    re.IGNORECASE,
)


def place_phrases(people: Sequence[Box]) -> Iterator[tuple[int, str]]:
    """Each person's index with a phrase that fits them alone. Some people get several, and some none."""
    largest = max((box.area for box in people), default=0)
    noticed = [index for index, box in enumerate(people) if box.area >= _NOTICED * largest]
    line = sorted(noticed, key=lambda index: people[index].centre)

    def is_clear(place: int) -> bool:
        own = people[line[place]]
        others = (people[index] for index in line if index != line[place])
        return all(abs(other.centre[0] - own.centre[0]) > _APART * own.width for other in others)

    def worded(index: int, wordings: Sequence[str], side: str = "") -> tuple[int, str]:
        return index, wordings[int(sum(people[index])) % len(wordings)].format(side=side)

    if len(line) == 1:
        yield worded(line[0], _ALONE if len(people) == 1 else _NEAREST)
    if len(line) < 2:
        return
    places: list[tuple[int, Sequence[str], str]] = [(0, _SIDED, "left"), (-1, _SIDED, "right")]
    if len(line) in (3, 5):
        places.append((len(line) // 2, _MIDDLE, ""))
    if len(line) > 3:
        places += [(1, _SECOND, "left"), (-2, _SECOND, "right")]
    yield from (worded(line[place], wordings, side) for place, wordings, side in places if is_clear(place))
    *_, second, first = sorted(line, key=lambda index: people[index].area)
    if people[first].area >= _DOMINANT * people[second].area:
        yield worded(first, _NEAREST)


def mirror_text(text: str) -> str:
    """Swap left and right, but not in "bright" or "right there"."""
    return _SIDE.sub(lambda found: {"left": "right", "right": "left"}.get(found[0].lower(), found[0]), text)
