"""Colour names for pixels and garments.

Pixels fall into shades, which are finer than names, because what a shade is called depends on the light:
a white shirt in shadow has the pixels of a light grey one.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from deixis.geometry import Floats

COLOURS = (
    "black",
    "grey",
    "white",
    "red",
    "orange",
    "yellow",
    "green",
    "blue",
    "purple",
    "pink",
    "brown",
    "beige",
)

_VOTES = {
    "black": {"black": 1.0},
    "charcoal": {"black": 0.7, "grey": 0.3},
    "grey": {"grey": 0.9, "white": 0.1},
    "silver": {"white": 0.65, "grey": 0.35},
    "white": {"white": 1.0},
    "maroon": {"red": 0.8, "brown": 0.2},
    "red": {"red": 1.0},
    "orange": {"orange": 1.0},
    "yellow": {"yellow": 1.0},
    "olive": {"green": 0.7, "brown": 0.15, "yellow": 0.15},
    "green": {"green": 1.0},
    "teal": {"blue": 0.5, "green": 0.5},
    "pale blue": {"blue": 0.65, "white": 0.35},
    "blue": {"blue": 1.0},
    "slate": {"blue": 0.55, "grey": 0.45},
    "navy": {"blue": 0.6, "black": 0.4},
    "purple": {"purple": 1.0},
    "pink": {"pink": 1.0},
    "dark brown": {"brown": 0.6, "black": 0.4},
    "brown": {"brown": 1.0},
    "tan": {"beige": 0.6, "brown": 0.2, "grey": 0.2},
    "cream": {"white": 0.6, "beige": 0.4},
}
SHADES = tuple(_VOTES)
VOTES = np.array([[votes.get(colour, 0.0) for colour in COLOURS] for votes in _VOTES.values()])
"""(shades, colours): how people divide between names for each shade."""

HAIR = {
    "dark": ("black", "charcoal", "dark brown", "navy"),
    "brown": ("brown", "maroon"),
    "blond": ("tan", "cream", "yellow"),
}
"""The shades of each colour of hair."""

# Folds and shadows add dull pixels to any garment, and people name the colour that stands out. The weights
# are rounded from a fit to phrases such as "red shirt" in the training data.
_SALIENCE = {"black": 0.55, "grey": 0.75, "brown": 0.7, "beige": 0.6, "white": 1.9}
_WEIGHTS = np.array([_SALIENCE.get(colour, 1.3) for colour in COLOURS])
_LEVELS = 64


def shades_of(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """(..., 3) RGB to (...) indices into `SHADES`."""
    red, green, blue = np.moveaxis(pixels // (256 // _LEVELS), -1, 0)
    return np.asarray(_table()[red, green, blue])


def name_colour(shares: Floats) -> tuple[str, float]:
    """The name for a garment with these shares of each shade, and the share of the votes that it got."""
    votes = colour_votes(shares)
    return COLOURS[votes.argmax()], float(votes.max())


def colour_votes(shares: Floats) -> Floats:
    """(colours,) shares of the votes, from (shades,) shares of the pixels."""
    votes = shares @ VOTES * _WEIGHTS
    return np.asarray(votes / max(votes.sum(), 1e-9))


@cache
def _table() -> NDArray[np.uint8]:
    levels = ((np.arange(_LEVELS) + 0.5) * 256 / _LEVELS).astype(np.uint8)
    cube = np.stack(np.meshgrid(levels, levels, levels, indexing="ij"), -1).reshape(-1, _LEVELS, 3)
    hue, saturation, value = np.moveaxis(np.asarray(Image.fromarray(cube).convert("HSV")) / 255, -1, 0)
    hue = hue * 360
    chroma = saturation * value

    def between(low: float, high: float) -> NDArray[np.bool_]:
        return np.asarray((hue - low) % 360 < (high - low) % 360)

    neutral = (saturation < 0.13) | (chroma < 0.07)
    reddish, warm, bluish = between(335, 14), between(14, 68), between(190, 255)
    rules = [  # the first that holds decides
        ("black", (value < 0.13) | ((value < 0.21) & (chroma < 0.09))),
        ("charcoal", neutral & (value < 0.33)),
        ("grey", neutral & (value < 0.58)),
        ("silver", neutral & (value < 0.76)),
        ("white", neutral),
        ("dark brown", between(335, 50) & (value < 0.33) & ~(reddish & (saturation > 0.5))),
        ("maroon", reddish & (value < 0.45) & (saturation > 0.35)),
        ("red", reddish & (saturation > 0.55)),
        ("pink", between(315, 8) & (value > 0.55)),
        ("brown", reddish & (value < 0.55)),
        ("orange", between(8, 38) & (saturation > 0.58) & (value > 0.62)),
        ("yellow", between(38, 68) & (saturation > 0.4) & (value > 0.55)),
        ("olive", between(48, 80) & (value < 0.55)),
        ("cream", (warm | reddish) & (saturation < 0.25) & (value > 0.68)),
        ("tan", (warm | reddish) & ((value > 0.55) | (saturation < 0.25))),
        ("brown", warm),
        ("green", between(68, 168)),
        ("teal", between(168, 190)),
        ("navy", bluish & (value < 0.3)),
        ("pale blue", bluish & (saturation < 0.28) & (value > 0.6)),
        ("slate", bluish & (saturation < 0.3)),
        ("blue", bluish),
    ]
    table = np.select(
        [holds for _, holds in rules], [SHADES.index(name) for name, _ in rules], SHADES.index("purple")
    )
    return table.astype(np.uint8).reshape(_LEVELS, _LEVELS, _LEVELS)
