"""What someone looks like, as far as it stays the same from one view to another.

Each region of the body has a colour histogram and, where the body model gives features, their mean.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from deixis.anatomy import PART_GROUPS
from deixis.geometry import Floats
from deixis.perception import Appearance, Body
from deixis.perception.crops import crop

REGIONS = {
    "head": ("hair", "hat"),
    "trunk": (*PART_GROUPS["top"], "scarf"),
    "legs": (*PART_GROUPS["bottom"], *PART_GROUPS["legs"]),
}

_WEIGHTS = np.array([0.15, 0.55, 0.3])
_IN_VIEW = 0.08  # the share of a person's pixels at which a region counts in full
# These put the features' distances on the scale of the colours', by their medians on PETS 2009.
_FEATURE_RANGE, _FEATURE_POWER, _NOISE = 0.31, 2.6, 0.01
_BINS = 7  # along each of three axes
_HUE_RANGE = 0.5  # of a colour's contrasts, as a share of its brightness


@dataclass(frozen=True, eq=False)
class Clothes:
    roots: Floats
    """(regions, bins): square roots of histograms, so that a dot product is their Bhattacharyya overlap."""
    shown: Floats
    """(regions,): from 0 to 1, how well each is in view."""
    features: Floats | None = None
    """(regions, width) unit vectors."""

    @classmethod
    def of_body(cls, picture: Image.Image, body: Body) -> Self:
        weights = np.stack([body.parts.probability_of(*parts)[::2, ::2] for parts in REGIONS.values()])
        theirs = weights.sum(0) > 0.5
        colours = cls.of(
            crop(picture, body.parts.bounds, weights.shape[:0:-1])[theirs], weights[:, theirs] ** 2
        )
        if body.features is None:
            return colours
        cells = cv2.resize(
            weights.transpose(1, 2, 0), body.features.shape[:0:-1], interpolation=cv2.INTER_AREA
        )
        means = np.einsum("wyx,yxr->rw", body.features, cells)
        return replace(colours, features=means / np.linalg.norm(means, axis=1, keepdims=True).clip(min=1e-6))

    @classmethod
    def of(cls, pixels: NDArray[np.uint8], weights: Floats) -> Self:
        """From (n, 3) RGB pixels, and the (regions, n) scores that each belongs to each region."""
        red, green, blue = pixels.T.astype(np.float32) / 255
        brightness = (red + green + blue) / 3
        # Dividing by brightness takes out the light. The constant keeps noise in black from being a hue.
        contrasts = np.stack([red - green, (red + green) / 2 - blue]) / (brightness + 0.25)
        places = np.vstack([np.sqrt(brightness), 0.5 + 0.5 * np.tanh(contrasts / _HUE_RANGE)]) * (_BINS - 1)
        low = places.astype(int).clip(max=_BINS - 2)
        counts = np.zeros((len(weights), _BINS**3))
        for corner in np.array(list(product((0, 1), repeat=3)))[
            ..., None
        ]:  # each pixel is shared among 8 bins
            share = (1 - np.abs(places - low - corner)).prod(0)
            bins = np.ravel_multi_index(tuple(low + corner), (_BINS,) * 3)
            counts += [np.bincount(bins, share * own, _BINS**3) for own in weights]
        sizes = counts.sum(1)
        return cls(
            np.sqrt(counts / sizes.clip(min=1e-6)[:, None]),
            (sizes / max(sizes.sum(), 1e-6) / _IN_VIEW).clip(max=1),
        )

    def similarity(self, other: "Clothes") -> float:
        """From 0 to 1, over the regions that both show. One region that differs counts for much."""
        weights = _WEIGHTS * np.minimum(self.shown, other.shown)
        if weights.sum() < _WEIGHTS.min():
            return 0.0
        weights /= weights.sum()
        apart = 1 - np.exp(weights @ np.log((self.roots * other.roots).sum(1).clip(0.05, 1)))
        if self.features is not None and other.features is not None:
            cosine = weights @ (self.features * other.features).sum(1)
            apart = np.sqrt(
                (apart + _NOISE) * (_NOISE + (max(1 - cosine, 0) / _FEATURE_RANGE) ** _FEATURE_POWER)
            )
        return float(np.clip(1 - apart, 0, 1))


class ColoursAndFeatures:
    """The default `AppearanceModel`."""

    def appearances(self, picture: Image.Image, bodies: Sequence[Body]) -> list[Clothes]:
        return [Clothes.of_body(picture, body) for body in bodies]


def by_colours(appearance: Appearance) -> Appearance:
    """Without the features, which change with the pose. Another model's appearance is left as it is."""
    return replace(appearance, features=None) if isinstance(appearance, Clothes) else appearance


class Gallery:
    """A bounded number of views of one person. The first is kept, so that the rest cannot drift from it."""

    def __init__(self, first: Appearance, size: int) -> None:
        self._first = first
        self._later: deque[Appearance] = deque(maxlen=size - 1)

    def similarity(self, appearance: Appearance) -> float:
        return max(known.similarity(appearance) for known in (self._first, *self._later))

    def add(self, appearance: Appearance) -> None:
        if self.similarity(appearance) < 0.97:  # a view that it already has would only push out another
            self._later.append(appearance)
