"""What a search may say next: grammars that admit only well-formed answers, and the authors' settings."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import torch
from torch import Tensor

from deixis.models.refhcm.tokens.coordinates import BOX_LENGTH
from deixis.models.refhcm.tokens.vocabulary import BINS, BOS, CODES, EOS, PAD, PIECES, UNK, VOCABULARY, Tokens
from deixis.models.refhcm.tokens.vqvae import VQConfig


class Rules(ABC):
    """Throughout, `tokens` is the sequence so far, without BOS."""

    rows: Sequence[int]
    """The tokens that can ever be chosen, ascending. No other row of the output matrix is computed."""
    patient = True
    """Whether to go on, once enough hypotheses have finished, while an unfinished one scores better."""

    @abstractmethod
    def log_probabilities(self, logits: Tensor, tokens: Tokens) -> Tensor:
        """Logits over `rows` to the scores of the next token; minus infinity where it is barred."""

    def forced(self, tokens: Tokens) -> Tokens:
        """What must come next, with no choice in it."""
        return ()

    def complete(self, tokens: Tokens) -> bool:
        return tokens[-1] == EOS


class Grammar(Rules):
    """Probabilities are renormalised over the tokens that may come next."""

    @abstractmethod
    def allowed(self, tokens: Tokens) -> Sequence[int]:
        """The tokens that may come next; none once the sequence is complete."""

    def log_probabilities(self, logits: Tensor, tokens: Tokens) -> Tensor:
        allowed = self.allowed(tokens)
        columns: slice | list[int]
        if isinstance(allowed, range):
            first = self.rows.index(allowed.start)
            columns = slice(first, first + len(allowed))
        else:
            columns = [self.rows.index(token) for token in allowed]
        scores = torch.full_like(logits, -torch.inf)
        scores[columns] = logits[columns].log_softmax(0)
        return scores

    def forced(self, tokens: Tokens) -> Tokens:
        run: Tokens = ()
        while len(allowed := self.allowed(tokens + run)) == 1:
            run += (allowed[0],)
        return run

    def complete(self, tokens: Tokens) -> bool:
        return not self.allowed(tokens)


class FourBins(Grammar):
    """In any order: how the authors generate the box that comes before QPG's queries."""

    rows = BINS

    def allowed(self, tokens: Tokens) -> Sequence[int]:
        return BINS if len(tokens) < BOX_LENGTH else ()


class BoxGrammar(Grammar):
    """Four bins with x1 < x2 and y1 < y2. It stops there, whatever the prompt asked for."""

    rows = BINS

    def allowed(self, tokens: Tokens) -> Sequence[int]:
        if len(tokens) < 2:
            return BINS[:-1]
        return range(tokens[-2] + 1, BINS.stop) if len(tokens) < BOX_LENGTH else ()


class KeypointGrammar(Grammar):
    """After a given box: any of the joints, in COCO's order, each as its name, x and y; then EOS."""

    def __init__(self, joint_names: Sequence[Tokens]) -> None:
        self._names = list(joint_names)
        self._window = 2 * max(map(len, joint_names)) + 2  # a name, its two bins, and the next name
        self.rows = (*sorted({EOS}.union(*joint_names)), *BINS)

    def allowed(self, tokens: Tokens) -> Sequence[int]:
        if tokens[-1] == EOS:
            return ()
        recent = tokens[BOX_LENGTH:][-self._window :]
        runs = [tuple(run) for _, run in groupby(recent, key=BINS.__contains__)]  # names and bins by turns
        spelt = runs.pop() if runs and runs[-1][0] not in BINS else ()
        if spelt in self._names or (runs and len(runs[-1]) == 1 and not spelt):
            return BINS
        later = self._names[self._names.index(runs[-2]) + 1 :] if runs else self._names
        pieces = {name[len(spelt)] for name in later if name[: len(spelt)] == spelt}
        return sorted(pieces if spelt else pieces | {EOS})


class CodeGrammar(Grammar):
    """After a given box: one entry of the codebook for each cell of the VQ-VAE's grid."""

    def __init__(self, config: VQConfig) -> None:
        self.rows = CODES[: config.codebook_size]
        self._length = BOX_LENGTH + config.code_count

    def allowed(self, tokens: Tokens) -> Sequence[int]:
        return self.rows if len(tokens) < self._length else ()


@dataclass(frozen=True)
class CaptionRules(Rules):
    """Text alone, with no run of three tokens said twice, which keeps the search out of loops."""

    shortest: int = 1
    longest: int = 200
    rows = range(PIECES.stop)

    def log_probabilities(self, logits: Tensor, tokens: Tokens) -> Tensor:
        return _limited(logits.log_softmax(0), tokens, [BOS, PAD, UNK, *_repeats(tokens, 3)], self)


@dataclass(frozen=True)
class ReferenceRules(Rules):
    """The authors' search, which bounds little but the length and so admits malformed answers."""

    shortest: int
    longest: int
    """Both leave out BOS and EOS."""
    blocked_ngram: int = 0
    only: range | None = None
    """If given, the only tokens that are scored besides the four special ones."""
    patient = False

    def __post_init__(self) -> None:
        rows = VOCABULARY if self.only is None else (BOS, PAD, EOS, UNK, *self.only)
        object.__setattr__(self, "rows", rows)

    def log_probabilities(self, logits: Tensor, tokens: Tokens) -> Tensor:
        repeats = _repeats((BOS, *tokens), self.blocked_ngram) if self.blocked_ngram else []
        return _limited(logits.log_softmax(0), tokens, [PAD, *repeats], self)


def _limited(
    scores: Tensor, tokens: Tokens, barred: list[int], rules: CaptionRules | ReferenceRules
) -> Tensor:
    """Bar tokens and bound the length, without renormalising. Special tokens are their own columns."""
    if len(tokens) < rules.shortest:
        scores[EOS] = -torch.inf
    if len(tokens) >= rules.longest:
        scores[:EOS] = scores[EOS + 1 :] = -torch.inf
    scores[[rules.rows.index(token) for token in barred if token in rules.rows]] = -torch.inf
    return scores


def _repeats(tokens: Tokens, n: int) -> list[int]:
    """The tokens that would complete an n-gram that `tokens` already holds."""
    ending = tokens[len(tokens) - n + 1 :]
    return [tokens[i + n - 1] for i in range(len(tokens) - n + 1) if tokens[i : i + n - 1] == ending]
