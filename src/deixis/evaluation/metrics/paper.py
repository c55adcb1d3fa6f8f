"""The RefHCM paper's four metrics as its authors compute them, under names that say what they are.

| The paper's name | Here | What it is |
|---|---|---|
| AP@50 | `box_hit` | the share of boxes with IoU of 0.5 or more |
| OKS AP | `keypoint_similarity` | the share of poses with OKS of 0.5 or more, scaled by the box's area |
| mIoU | `mean_iou` | over one confusion matrix of 512 x 512 canvases, background included |
| CIDEr | `cider_d` | CIDEr-D on words split at white space, with case kept |

The paper prints each one times 100.
"""

import math
import string
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from deixis.anatomy import JOINT_SIGMAS, JOINTS, PARTS
from deixis.errors import InputError
from deixis.geometry import Box, pairwise_intersection
from deixis.io.files import located
from deixis.io.pickles import read_plain_pickle

CANVAS = 512

Ngram = tuple[str, ...]

_ORDERS = range(1, 5)
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def box_hit(predicted: Box, truth: Box) -> bool:
    shared = float(pairwise_intersection(predicted, truth)[0, 0])
    # In float32, as the authors have it, the guard against 0 does not turn an IoU of 0.5 into a miss.
    union = float(np.float32(predicted.area + truth.area - shared + 1e-6))
    return shared > 0 and bool(np.float32(shared / union) >= 0.5)


def pose_hit(similarity: float) -> bool:
    return similarity >= 0.5


def keypoint_similarity(predicted: ArrayLike, truth: ArrayLike, box: Box) -> float:
    """OKS of (17, 2) pixels, where (0, 0) is a joint that is missing or unlabelled. `box` is the true one."""
    points, true = (np.asarray(xy, np.float64).reshape(len(JOINTS), 2) for xy in (predicted, truth))
    counted = true.any(axis=1)
    if not counted.any():  # as in COCO, any point near the box is then right
        near = box.grown(3)
        true, counted = points.clip(near[:2], near[2:]), ~counted
    spread = 8 * np.square(JOINT_SIGMAS) * (box.area + np.spacing(1))
    return float(np.exp(-np.square(points - true).sum(axis=1) / spread)[counted].mean())


def on_canvas(labels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """A (height, width) map stretched to 512 x 512, as the authors stretch the truth."""
    rows, columns = (
        np.floor(np.arange(CANVAS) * (side - 1) / (CANVAS - 1) + 0.5).astype(int) for side in labels.shape
    )
    return np.asarray(labels[rows[:, None], columns])


def confusion(predicted: NDArray[np.uint8], truth: NDArray[np.uint8]) -> NDArray[np.int64]:
    """(20, 20) counts of canvas pixels, truth by prediction, to be summed over a data set."""
    if max(predicted.max(), truth.max()) >= len(PARTS):
        raise InputError(f"a part map has labels from 0 to {len(PARTS) - 1}")
    pairs = on_canvas(truth).astype(np.int64) * len(PARTS) + on_canvas(predicted)
    return np.bincount(pairs.ravel(), minlength=len(PARTS) ** 2).reshape(len(PARTS), len(PARTS))


def mean_iou(counts: NDArray[np.int64]) -> float:
    """Over the classes that occur in the truth or the prediction."""
    shared = counts.diagonal()
    union = counts.sum(axis=0) + counts.sum(axis=1) - shared
    return _mean((shared[union > 0] / union[union > 0]).tolist())


def mean_precision(counts: NDArray[np.int64]) -> float:
    """Over the classes that are predicted. The authors log this as "mean accuracy"."""
    predicted = counts.sum(axis=0)
    return _mean((counts.diagonal()[predicted > 0] / predicted[predicted > 0]).tolist())


def pixel_accuracy(counts: NDArray[np.int64]) -> float:
    return float(counts.trace() / max(counts.sum(), 1))


def without_punctuation(caption: str) -> str:
    return caption.translate(_NO_PUNCTUATION).strip()


@dataclass(frozen=True)
class DocumentFrequencies:
    """In how many samples' references each n-gram occurs, out of `documents`."""

    counts: Mapping[Ngram, float]
    documents: float

    @classmethod
    def of(cls, references: Sequence[Sequence[str]]) -> Self:
        each = (
            {ngram for text in texts for n in _ORDERS for ngram in _ngrams(text, n)} for texts in references
        )
        return cls(Counter(ngram for ngrams in each for ngram in ngrams), len(references))

    @classmethod
    def read(cls, path: Path) -> Self:
        """From the authors' `capcihp-words.p`."""
        table = read_plain_pickle(path)
        with located(str(path)):
            return cls(dict(table["document_frequency"]), float(table["ref_len"]))

    def weights(self, text: str, n: int) -> dict[Ngram, float]:
        return {
            ngram: count * math.log(self.documents / max(1, self.counts.get(ngram, 0)))
            for ngram, count in _ngrams(text, n).items()
        }


def cider_d(
    captions: Sequence[str],
    references: Sequence[Sequence[str]],
    frequencies: DocumentFrequencies | None = None,
) -> list[float]:
    """Each caption's score against its references; the metric is their mean.

    The frequencies default to those of the references. The authors' come from a table made from their
    training captions, so their figure differs somewhat.
    """
    frequencies = frequencies or DocumentFrequencies.of(references)
    return [
        10 * _mean([_similarity(caption, text, n, frequencies) for text in texts for n in _ORDERS])
        for caption, texts in zip(captions, references, strict=True)
    ]


def _similarity(caption: str, reference: str, n: int, frequencies: DocumentFrequencies) -> float:
    said, true = frequencies.weights(caption, n), frequencies.weights(reference, n)
    overlap = sum(min(weight, true[ngram]) * true[ngram] for ngram, weight in said.items() if ngram in true)
    norms = math.hypot(*said.values()) * math.hypot(*true.values())
    longer_by = _ngrams(caption, 2).total() - _ngrams(reference, 2).total()
    return overlap / norms * math.exp(-(longer_by**2) / 72) if norms else 0.0


def _ngrams(text: str, n: int) -> Counter[Ngram]:
    words = without_punctuation(text).split()
    return Counter(tuple(words[start : start + n]) for start in range(len(words) - n + 1))


def _mean(values: Sequence[float]) -> float:
    if not values:
        raise InputError("there is nothing to score")
    return sum(values) / len(values)
