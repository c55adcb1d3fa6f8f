"""Which of a clip's spoken words go with a gesture."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from deixis.language.lexicon import DEMONSTRATIVES
from deixis.language.phrases import parse

_PAUSE = 0.7  # seconds of silence that end a sentence, whatever the punctuation
_REACH = 2.0  # seconds between words and their gesture; a whole reference takes 2.8 on average in YouRefIt


class Word(NamedTuple):
    text: str
    start: float
    end: float


@dataclass
class _Clause:
    words: list[Word]
    opens_sentence: bool

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)

    @property
    def demonstrates(self) -> bool:
        return any(_demonstrates(word) for word in self.words)


class Transcript:
    """Timed words, cut into clauses with at most one "this" or "that" in each."""

    def __init__(self, words: Iterable[Word]) -> None:
        self._clauses: list[_Clause] = []
        for word in words:
            last = self._clauses[-1].words[-1] if self._clauses else None
            if last is None or last.text.endswith((".", "?", "!")) or word.start - last.end > _PAUSE:
                self._clauses.append(_Clause([], opens_sentence=True))
            elif _demonstrates(word) and self._clauses[-1].demonstrates:  # "put this cup on | that shelf"
                self._clauses.append(_Clause([], opens_sentence=False))
            self._clauses[-1].words.append(word)
        self._starts = [clause.words[0].start for clause in self._clauses]
        self._ends = [clause.words[-1].end for clause in self._clauses]

    def during(self, start: float, end: float) -> str | None:
        """The words spoken with a gesture that is held from `start` to `end`; None if there are none."""
        nearby = range(bisect_left(self._ends, start - _REACH), bisect_right(self._starts, end + _REACH))
        if not nearby:
            return None

        def fit(place: int) -> tuple[bool, float]:
            clause = self._clauses[place]
            refers = clause.demonstrates or parse(clause.text).parse.description is not None
            return refers, min(end, self._ends[place]) - max(start, self._starts[place])

        first = last = max(nearby, key=fit)
        # One sentence with one gesture stays whole: "this cup next to that laptop".
        while not self._clauses[first].opens_sentence and self._starts[first - 1] >= start - _PAUSE:
            first -= 1
        while (
            last + 1 in nearby and not self._clauses[last + 1].opens_sentence and self._starts[last + 1] < end
        ):
            last += 1
        return " ".join(clause.text for clause in self._clauses[first : last + 1])


def _demonstrates(word: Word) -> bool:
    return word.text.lower().strip(".,?!") in DEMONSTRATIVES
