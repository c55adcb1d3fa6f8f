"""BLEU-4 and ROUGE-L as COCO's caption benchmark defines them.

Words are lower-cased and split at spaces and punctuation, in place of that benchmark's Java tokenizer.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import reduce
from operator import or_

import numpy as np

from deixis.geometry import Floats

_ORDERS = 4
_RECALL_WEIGHT = 1.2


def words_of(text: str) -> list[str]:
    return re.findall(r"\w+(?:[-']\w+)*", text.lower())


def bleu_counts(caption: str, references: Sequence[str]) -> Floats:
    """(3, 4), to be summed over a data set: matched n-grams, n-grams, and the closest reference's length."""
    said, true = words_of(caption), [words_of(text) for text in references]
    counts = np.zeros((3, _ORDERS))
    for n in range(_ORDERS):
        own = _ngrams(said, n + 1)
        counts[:2, n] = (own & reduce(or_, (_ngrams(words, n + 1) for words in true))).total(), own.total()
    counts[2] = min(map(len, true), key=lambda length: (abs(length - len(said)), length))
    return counts


def bleu(counts: Floats) -> float:
    matched, said, true_length = counts
    if not matched.all():
        return 0.0
    return float(np.exp(np.log(matched / said).mean() + min(0, 1 - true_length[0] / said[0])))


def rouge_l(caption: str, references: Sequence[str]) -> float:
    said, true = words_of(caption), [words_of(text) for text in references]
    common = [_longest_common(said, words) for words in true]
    if not any(common):
        return 0.0
    precision = max(common) / len(said)
    recall = max(length / max(len(words), 1) for length, words in zip(common, true, strict=True))
    return (1 + _RECALL_WEIGHT**2) * precision * recall / (recall + _RECALL_WEIGHT**2 * precision)


def _ngrams(words: Sequence[str], n: int) -> Counter[tuple[str, ...]]:
    return Counter(tuple(words[start : start + n]) for start in range(len(words) - n + 1))


def _longest_common(first: Sequence[str], second: Sequence[str]) -> int:
    lengths = [0] * (len(second) + 1)
    for word in first:
        above = lengths.copy()
        for place, other in enumerate(second):
            lengths[place + 1] = above[place] + 1 if word == other else max(above[place + 1], lengths[place])
    return lengths[-1]
