"""The judge: a small head that weighs the chooser's opinion and the encoder's, and gives probabilities.

An encoder's similarity means little alone, since some texts suit every picture and some pictures every
text. So each is set against other people, and against the text's own rivals in a stock of descriptions.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from deixis.geometry import Floats
from deixis.grounding.prompts import head_prompt
from deixis.language import lexicon
from deixis.language.tree import Description
from deixis.perception.appearance import LOGIT_SCALE

WIDTH, STOCK, POPULATION, NUMBERS = 768, 296, 384, 100
HEADS = ("person", "thing", "name")
"""What a phrase's noun can be."""
OPINION_FEATURES, FLAGS = 7, 8

_TEXT_FEATURES, _KIND_FEATURES, _STANCE_FEATURES, _HIDDEN = 8, 3, 8, 48
FEATURES = OPINION_FEATURES + FLAGS + 2 * _TEXT_FEATURES + _KIND_FEATURES + _STANCE_FEATURES
_RIVALS = 16
_NEVER = -1e4


class Judgement(NamedTuple):
    """Logits, as in the grounding head's."""

    rank: Tensor
    fit: Tensor
    """That a speaker who means this person would say so. Few would, of someone who fits second best."""
    holds: Tensor
    """That the words are true of this person, given that they are true of somebody."""
    someone: Tensor


class Judge(nn.Module):
    """Its buffers are embeddings that training made, so that no user waits for them."""

    stock: Tensor
    """Descriptions of people. The first is of anyone at all."""
    population: Tensor
    """People of the training photos."""
    numbers: Tensor
    """A player with each number from 0, and last one with none."""
    stances: Tensor
    """A person in each of `lexicon.STANCES`."""

    def __init__(self) -> None:
        super().__init__()
        sizes = {
            "stock": STOCK,
            "population": POPULATION,
            "numbers": NUMBERS + 1,
            "stances": len(lexicon.STANCES),
        }
        for name, size in sizes.items():
            self.register_buffer(name, torch.zeros(size, WIDTH))
        self.kinds = nn.Linear(WIDTH, len(lexicon.KINDS))
        self.heads = nn.Linear(WIDTH, len(HEADS))
        self.lacking = nn.Parameter(
            torch.zeros(2, FEATURES)
        )  # a gain and a shift, where there are no regions
        self.direct = nn.Linear(FEATURES, 2)
        self.hidden = nn.Sequential(nn.Linear(FEATURES, _HIDDEN), nn.GELU(), nn.Dropout(0.2))
        self.out = nn.Linear(_HIDDEN, 2)
        self.holds = nn.Linear(FEATURES, 1)
        self.someone = nn.Linear(FEATURES + _HIDDEN, 1)

    def forward(self, inputs: Mapping[str, Tensor]) -> Judgement:
        """From (batch, people, features) `features`, padded as (batch, people) `is_person` says."""
        gain, shift = inputs["lacks_regions"][:, None, None] * self.lacking[:, None, None]
        features = inputs["features"] * (1 + gain) + shift
        hidden = self.hidden(features)
        rank, fit = (self.direct(features) + self.out(hidden)).unbind(2)
        rank = (rank + 3 * features[..., 0]).masked_fill(
            ~inputs["is_person"], _NEVER
        )  # from the chooser's share
        pooled = (rank.detach().softmax(1)[..., None] * torch.cat([features, hidden], 2)).sum(1)
        holds = fit.detach() / 2 + self.holds(features)[..., 0]
        return Judgement(rank, fit, holds, self.someone(pooled)[:, 0])

    def appearance(self, people: Tensor, texts: Tensor, kinds: Tensor) -> Tensor:
        """(people, features) from (people, 2, width) embeddings.

        Args:
            texts: (texts, width): the whole description and then its parts. There may be none.
            kinds: (kinds,): which of `lexicon.KINDS` its noun may be said of.
        """
        mean = F.normalize(people.mean(1))
        by_text = mean.new_zeros(len(mean), 2 * _TEXT_FEATURES)
        if len(texts):
            each = self._text_features(people, mean, texts)
            by_text = torch.cat([each[:, 0], each[:, min(1, len(texts) - 1) :].amin(1)], 1)
        by_kind = mean.new_zeros(len(mean), _KIND_FEATURES)
        if not kinds.all():
            logits = self.kinds(people.mean(1))
            odds = (logits[:, kinds].logsumexp(1) - logits[:, ~kinds].logsumexp(1)).clamp(-8, 6)
            by_kind = torch.stack([odds, 2 * F.logsigmoid(odds), odds - odds.max()], 1) / 3
        return torch.cat([by_text, by_kind], 1)

    def stance(self, people: Tensor, uprightness: Tensor, named: Tensor) -> Tensor:
        """(people, features): whether they look as the (stances,) mask says, and how their joints agree."""
        if named.sum() != 1:
            return people.new_zeros(len(people), _STANCE_FEATURES)
        logits = LOGIT_SCALE * people.mean(1) @ self.stances.T
        odds = (logits[:, named] - logits[:, ~named].logsumexp(1, keepdim=True)).clamp(-6, 6) / 2
        standing, sitting, lying = named.float()
        bias = (standing - sitting - lying).expand_as(odds)
        return torch.cat([odds, bias, (standing - sitting) * uprightness, -lying * uprightness], 1)

    @torch.no_grad()
    def head_of(self, description: Description, embed: Callable[[Sequence[str]], Floats]) -> str:
        """Which of `HEADS` its noun is."""
        noun = description.noun
        if noun in lexicon.PERSON_NOUNS or noun in lexicon.BELONGINGS or not (noun or description.original):
            return "person"
        return HEADS[self.heads(torch.from_numpy(embed([head_prompt(description)]))).argmax()]

    def numbers_on(self, people: Tensor) -> Tensor:
        """(people, numbers + 1) probabilities, from (people, crops, width) embeddings."""
        return (LOGIT_SCALE * people @ self.numbers.T).softmax(2).mean(1)

    def _text_features(self, people: Tensor, mean: Tensor, texts: Tensor) -> Tensor:
        """(people, texts, features)"""
        logits, stock, usual = (
            LOGIT_SCALE * a @ b.T for a, b in ((mean, texts), (mean, self.stock), (self.population, texts))
        )
        rivals = (texts @ self.stock.T).topk(_RIVALS + 1).indices[:, 1:]  # the nearest may be the text itself
        by_crop = LOGIT_SCALE * people @ texts.T
        features = [
            logits - stock[:, :1],
            logits - stock.logsumexp(1, keepdim=True) + 5,
            logits - stock[:, rivals].logsumexp(2) + 2,
            2 * (logits - usual.mean(0)) / usual.std(0).clamp(min=0.5) - 3,
            logits - usual.quantile(0.97, 0),
            *(by_crop - by_crop.amax(0)).unbind(1),
            logits - logits.mean(0),
        ]
        return torch.stack(features, 2).clamp(-12, 12) / 4
