"""Beam search.

The beams of one prompt form a tree, and share one row of the batch. Each step feeds every beam's new tokens
side by side, and a mask lets each see only its own ancestors. So no cache is ever reordered or copied, the
encoder's keys and values are read once for all beams, and a run of forced tokens costs no step of its own.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import exp, isfinite
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from deixis.errors import ModelError
from deixis.models.refhcm.generation.rules import Rules
from deixis.models.refhcm.modeling.network import Memory, Network, Past
from deixis.models.refhcm.tokens.vocabulary import BINS, BOS, PAD, Tokens

BEAMS = 5
"""The width that the authors evaluate with."""

_FEW_ROWS = 10_000


class TokenChoice(NamedTuple):
    """How sure the model was of one token."""

    probability: float = 1.0
    bins: Tensor | None = None
    """(1000,): the probability that it gave to each bin at that step. None for a forced token."""


@dataclass(frozen=True)
class Hypothesis:
    tokens: Tokens
    """Without BOS; with the forced start, and with EOS if the rules end in one."""
    choices: tuple[TokenChoice, ...]
    """One for each token."""
    log_probability: float = 0.0
    slots: tuple[int, ...] = ()
    """Where BOS and the tokens fed so far stand in the decoder's past."""

    @property
    def score(self) -> float:
        return self.log_probability / len(self.tokens)


@torch.inference_mode()
def beam_search(
    network: Network, memory: Memory, rules: Rules, starts: Sequence[Tokens] | None = None, beams: int = BEAMS
) -> list[list[Hypothesis]]:
    """Each prompt's finished hypotheses, best first. `starts` are tokens that they must begin with."""
    starts = starts or [()] * len(memory.mask)
    searches = [_Search(rules, beams, start) for start in starts]
    feed, project = _Feeder(network, memory), output_rows(network, rules.rows)
    while any(search.live for search in searches):
        for search in searches:
            search.live = feed.place(search.live)
        logits = project(feed.step()).cpu().split([len(search.live) for search in searches])
        for search, own in zip(searches, logits, strict=True):
            if search.live:
                search.advance(own)
    if not all(search.finished for search in searches):
        raise ModelError(
            "the model's output is not a number; its weights are damaged or its training diverged"
        )
    return [sorted(search.finished, key=lambda found: -found.score) for search in searches]


def output_rows(network: Network, rows: Sequence[int]) -> Callable[[Tensor], Tensor]:
    """A function from decoder states to the float32 logits of just these tokens."""
    wanted = slice(rows.start, rows.stop) if isinstance(rows, range) else list(rows)
    if len(rows) >= _FEW_ROWS:
        return lambda states: network.logits(states)[..., wanted].float()
    # In bfloat16, logits are too coarse to tell neighbouring bins apart.
    matrix = network.embed_tokens.weight[wanted].float()
    return lambda states: F.linear(states.float(), matrix)


class _Search:
    """One prompt's beams."""

    def __init__(self, rules: Rules, width: int, start: Tokens) -> None:
        self._rules, self._width = rules, width
        self.live = [Hypothesis(start, (TokenChoice(),) * len(start))]
        self.finished: list[Hypothesis] = []

    def advance(self, logits: Tensor) -> None:
        """Take one step, given each live beam's (beams, rows) logits."""
        rules, parents = self._rules, self.live
        steps = torch.stack(
            [rules.log_probabilities(logits[i], beam.tokens) for i, beam in enumerate(parents)]
        )
        totals = steps + torch.tensor([[parent.log_probability] for parent in parents])
        best = totals.flatten().topk(min(2 * self._width, totals.numel()))
        scores_bins = len(rules.rows) >= len(BINS) and rules.rows[-1] == BINS[-1]
        bins = steps[:, -len(BINS) :].exp() if scores_bins else [None] * len(parents)

        self.live = []
        for rank, (total, index) in enumerate(zip(best.values.tolist(), best.indices.tolist(), strict=True)):
            if not isfinite(total) or len(self.live) == self._width:
                break
            beam, column = divmod(index, len(rules.rows))
            parent = parents[beam]
            tokens = (*parent.tokens, rules.rows[column])
            forced = rules.forced(tokens)
            choice = TokenChoice(exp(total - parent.log_probability), bins[beam])
            choices = (*parent.choices, choice, *[TokenChoice()] * len(forced))
            child = Hypothesis(tokens + forced, choices, total, parent.slots)
            if not rules.complete(child.tokens):
                self.live.append(child)
            elif rank < self._width and (rules.patient or len(self.finished) < self._width):
                self.finished.append(child)
        if self._settled():
            self.live = []

    def _settled(self) -> bool:
        """The authors stop at `width` finished hypotheses, though all may be poor ones that quit early."""
        if len(self.finished) < self._width:
            return False
        best = max(found.score for found in self.finished)
        return not self._rules.patient or all(beam.score <= best for beam in self.live)


class _Feeder:
    """Gathers the tokens that each prompt's beams have not yet fed, and feeds them in one decoder pass."""

    def __init__(self, network: Network, memory: Memory) -> None:
        self._network, self._memory, self._past = network, memory, Past()
        self._used = 0
        self._waiting: list[list[Hypothesis]] = []

    def place(self, beams: list[Hypothesis]) -> list[Hypothesis]:
        """Queue the next prompt's beams, and return them with a slot for each token."""
        placed, free = [], self._used
        for beam in beams:
            count = len(beam.tokens) + 1 - len(beam.slots)
            placed.append(replace(beam, slots=(*beam.slots, *range(free, free + count))))
            free += count
        self._waiting.append(placed)
        return placed

    def step(self) -> Tensor:
        """The (beams, width) states after each queued beam's last token."""
        waiting, self._waiting = self._waiting, []
        first, self._used = self._used, 1 + max(beams[-1].slots[-1] for beams in waiting if beams)
        count = self._used - first
        inputs = np.full((len(waiting), count), PAD)
        positions = np.zeros_like(inputs)
        visible = np.zeros((*inputs.shape, self._used), bool)
        visible[..., 0] = True  # BOS, so that padding too has something to attend to
        ends = []
        for row, beams in enumerate(waiting):
            for beam in beams:
                for position, (slot, token) in enumerate(zip(beam.slots, (BOS, *beam.tokens), strict=True)):
                    if slot >= first:
                        inputs[row, slot - first], positions[row, slot - first] = token, position
                        visible[row, slot - first, beam.slots[: position + 1]] = True
                ends.append(row * count + beam.slots[-1] - first)

        tokens, mask, places = (
            torch.from_numpy(a).to(self._network.device) for a in (inputs, visible, positions)
        )
        return self._network.decode(tokens, self._memory, mask, places, self._past).flatten(0, 1)[ends]
