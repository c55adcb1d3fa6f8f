"""Figures with 95% intervals. Photos are resampled, since questions about one photo go wrong together."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from deixis.geometry import Floats

RESAMPLES = 1000


@dataclass(frozen=True)
class Figure:
    """A percentage."""

    name: str
    value: float
    low: float
    high: float
    cases: int
    photos: int


def resampled(
    name: str,
    statistic: Callable[[NDArray[np.intp]], float],
    photos: int,
    cases: int,
    resamples: int = RESAMPLES,
) -> Figure:
    """`statistic` takes the indices of some photos, with repeats, and gives a share from 0 to 1."""
    draws = np.random.default_rng(0).integers(photos, size=(resamples, photos))
    low, high = np.percentile([statistic(draw) for draw in draws], (2.5, 97.5))
    return Figure(
        name, 100 * statistic(np.arange(photos)), 100 * float(low), 100 * float(high), cases, photos
    )


def from_counts(
    name: str, cases: Iterable[tuple[Hashable, ArrayLike]], statistic: Callable[[Floats], float]
) -> list[Figure]:
    """A figure that depends only on the sum of each case's counts; none if there are no cases."""
    by_photo = defaultdict(list)
    for photo, counts in cases:
        by_photo[photo].append(np.asarray(counts, float))
    if not by_photo:
        return []
    sums = np.stack([np.sum(counts, 0) for counts in by_photo.values()])
    return [
        resampled(
            name, lambda draw: statistic(sums[draw].sum(0)), len(sums), sum(map(len, by_photo.values()))
        )
    ]


def mean(name: str, cases: Iterable[tuple[Hashable, float]]) -> list[Figure]:
    return from_counts(name, ((photo, (value, 1)) for photo, value in cases), lambda sums: sums[0] / sums[1])
