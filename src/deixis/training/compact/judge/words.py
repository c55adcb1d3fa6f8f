"""The words that the judge learns from, and the embeddings that it keeps of them."""

import tomllib
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from deixis.attributes.colours import COLOURS
from deixis.geometry import Floats
from deixis.grounding.judge import HEADS, NUMBERS, Judge
from deixis.grounding.prompts import ANYONE, prompt
from deixis.language import lexicon
from deixis.language.inflection import in_colour
from deixis.perception.appearance import LOGIT_SCALE

Embed = Callable[[Sequence[str]], Floats]


@cache
def words() -> dict[str, list[str]]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def stock_texts() -> list[str]:
    known = words()
    coloured = [
        in_colour(garment, colour)
        for garment in ("a shirt", "a jacket", "a dress", "pants", "a hat")
        for colour in COLOURS
    ]
    descriptions = [
        *lexicon.KINDS,
        *known["roles"],
        *(f"person {action}" for action in known["actions"]),
        *(f"person holding {thing}" for thing in known["held"]),
        *(f"person wearing {garment}" for garment in (*known["worn"], *coloured, *COLOURS)),
        *(f"person with {feature}" for feature in known["looks"]),
    ]
    return [ANYONE, *map(prompt, descriptions)]


def learn_words(judge: Judge, embed: Embed) -> None:
    """Fill in all of the judge that depends on texts alone."""
    numbers = [*(f"player wearing number {number}" for number in range(NUMBERS)), "person"]
    judge.stock.copy_(torch.from_numpy(embed(stock_texts())))
    judge.numbers.copy_(torch.from_numpy(embed([prompt(number) for number in numbers])))
    judge.stances.copy_(torch.from_numpy(embed([prompt(f"person {each}") for each in lexicon.STANCES])))

    known = words()
    nouns = {
        "person": [*known["roles"], *known["people"], *lexicon.PERSON_NOUNS],
        "thing": known["things"],
        "name": known["names"],
    }
    # A noun in another language comes as it was typed.
    texts = [
        noun if not noun.isascii() or noun.split()[0] in ("der", "die", "le", "la", "el") else prompt(noun)
        for head in HEADS
        for noun in nouns[head]
    ]
    labels = torch.tensor([index for index, head in enumerate(HEADS) for _ in nouns[head]])
    allowed = F.one_hot(labels, len(HEADS)).bool()
    fit_linear(
        judge.heads, torch.from_numpy(embed(texts)), allowed, torch.zeros_like(judge.heads.weight), 2e-5
    )


def learn_kinds(judge: Judge, embed: Embed, people: Tensor, nouns: Sequence[str]) -> None:
    """From the encoder's own idea of each kind, towards the nouns that speakers used for these people."""
    allowed = torch.tensor([[kind in lexicon.PERSON_NOUNS[noun] for kind in lexicon.KINDS] for noun in nouns])
    prior = LOGIT_SCALE * torch.from_numpy(embed([prompt(kind) for kind in lexicon.KINDS]))
    fit_linear(judge.kinds, people, allowed, prior, 1e-3)


def fit_linear(layer: nn.Linear, features: Tensor, allowed: Tensor, prior: Tensor, decay: float) -> None:
    """Logistic regression, with a set of `allowed` classes for each example, and decay towards `prior`."""
    mean = features.mean(0)
    change, bias = torch.zeros_like(prior, requires_grad=True), (prior @ mean).requires_grad_()
    optimiser = torch.optim.LBFGS([change, bias], max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        logits = F.linear(features - mean, prior + change, bias).log_softmax(1)
        total = decay * change.square().sum() - logits.masked_fill(~allowed, -1e4).logsumexp(1).mean()
        total.backward()
        return total

    optimiser.step(loss)
    layer.load_state_dict({"weight": prior + change, "bias": bias - (prior + change) @ mean})
