"""What one person is seen to wear: the size, certainty and colours of each group of parts."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from deixis.anatomy import PARTS
from deixis.geometry import Floats
from deixis.models.compact.body import Reading
from deixis.models.compact.colours import SHADES, name_colour, shades_of
from deixis.models.compact.crops import Window

GROUPS = {
    "top": ("upper_clothes", "dress", "coat"),
    "bottom": ("pants", "skirt"),
    **{
        part: (part,)
        for part in ("hat", "hair", "glove", "sunglasses", "upper_clothes", "dress", "coat", "socks", "pants",
                     "scarf", "skirt", "face", "torso_skin")
    },
    "shoes": ("left_shoe", "right_shoe"),
    "arms": ("left_arm", "right_arm"),
    "legs": ("left_leg", "right_leg"),
}  # fmt: skip
GROUP = {name: index for index, name in enumerate(GROUPS)}

_MEMBERS = np.array([[part in members for part in PARTS] for members in GROUPS.values()], np.float32)


@dataclass(frozen=True, eq=False)
class Wardrobe:
    """Each array has one row for each of `GROUPS`."""

    share: Floats
    """Of the person's pixels."""
    certainty: Floats
    """The mean probability of the group over its own pixels; 0 if it has none."""
    shades: Floats
    """(groups, shades): each row sums to 1, or to 0 if the group has no pixels."""

    @classmethod
    def of(cls, reading: Reading) -> Self:
        _, rows, columns = reading.chances.shape
        chances = reading.chances.numpy()
        theirs = (chances[0] < 0.5) & Window.around(reading.box).covered_by(reading.box, (columns, rows))
        chances = chances[:, theirs]
        labels = chances[1:].argmax(0) + 1
        # Summed by label first. A product over all the pixels would wake NumPy's BLAS threads, which then
        # spin for long enough to slow all of torch's work that follows.
        sums = np.stack([np.bincount(labels, chance, len(PARTS)) for chance in chances])
        sizes = _MEMBERS @ np.bincount(labels, minlength=len(PARTS))
        pairs = labels * len(SHADES) + shades_of(reading.colours[theirs])
        counts = np.bincount(pairs, minlength=len(PARTS) * len(SHADES)).reshape(len(PARTS), -1)
        return cls(
            share=sizes / max(len(labels), 1),
            certainty=(_MEMBERS * (_MEMBERS @ sums)).sum(1) / sizes.clip(min=1),
            shades=_MEMBERS @ counts / sizes.clip(min=1)[:, None],
        )

    def colour(self, group: str) -> tuple[str, float]:
        """The group's colour name, and the share of the votes that it got."""
        return name_colour(self.shades[GROUP[group]])
