"""From a phrase and a picture's evidence to the people who are meant."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from deixis.models.compact import lexicon
from deixis.models.compact.chooser_network import COLOUR_TERMS, GARMENT_TERMS, ChooserNetwork, pad_inputs
from deixis.models.compact.evidence import Evidence
from deixis.models.compact.phrases import Phrase
from deixis.models.compact.queries import Queries

LIKELY = 0.5
_RIVAL = 0.3  # of the best candidate's share: a phrase for one person that fits others this well is a tie


class Choice(NamedTuple):
    person: int
    """An index into the survey's people."""
    chance: float


class Chooser:
    def __init__(self, network: ChooserNetwork, queries: Queries) -> None:
        self._network, self._queries = network.eval(), queries

    @torch.no_grad()
    def choose(self, evidence: Evidence, phrase: Phrase, *, best: bool = False) -> list[Choice]:
        """Those who are meant, best first; or with `best`, the likeliest alone.

        A phrase for one person gives the likeliest if it fits anyone, and all who fit if they fit alike.
        """
        verdict = self._network(pad_inputs([chooser_inputs(evidence, phrase, self._queries)]))
        chances = verdict.fit[0].sigmoid()
        meant = chances >= LIKELY
        if not phrase.several:
            shares, someone = verdict.rank[0].softmax(0), verdict.someone[0].sigmoid()
            first = torch.arange(len(shares)) == shares.argmax()
            meant &= shares >= _RIVAL * shares.max()
            is_tie = meant[first].item() and meant.sum() > 1
            if best or not is_tie:
                chances, meant = someone * shares, first
            meant &= someone >= LIKELY
        order = chances.argsort(descending=True, stable=True)
        chosen = order[:1] if best else order[meant[order]][: phrase.count]
        return [Choice(int(person), float(chances[person])) for person in chosen]


def query_texts(phrase: Phrase, queries: Queries) -> tuple[list[str], list[str], list[str]]:
    """What the detector is asked: each word, each word with the one before, and the phrase in pieces."""
    words = list(phrase.words)
    pairs = [
        word if {before, word} & lexicon.FUNCTION_WORDS else f"{before} {word}"
        for before, word in zip(["the", *words], words, strict=False)
    ]
    return words, pairs, queries.pieces(words)


def chooser_inputs(evidence: Evidence, phrase: Phrase, queries: Queries) -> dict[str, Tensor]:
    """The network's inputs for one phrase. Axes are people, words, wardrobe groups and shades."""
    words, pairs, pieces = query_texts(phrase, queries)
    vectors = queries(words + pairs + pieces)
    by_word, by_pair, by_piece = evidence.ground(vectors).split([len(words), len(pairs), len(pieces)], 1)
    visible = torch.tensor([word not in lexicon.FUNCTION_WORDS for word in words])
    return evidence.clothing | {
        "is_person": torch.ones(len(evidence.layout), dtype=torch.bool),
        "chance": evidence.survey.chances,
        "looks": evidence.survey.people.looks,
        "layout": evidence.layout,
        "is_word": torch.ones(len(words), dtype=torch.bool),
        "words": vectors[: len(words)].clone(),
        "colours": torch.tensor([COLOUR_TERMS.index(lexicon.COLOUR_WORDS.get(word)) for word in words]),
        "garments": torch.tensor([GARMENT_TERMS.index(lexicon.GARMENT_WORDS.get(word)) for word in words]),
        "coloured": torch.tensor([GARMENT_TERMS.index(group) for group in _coloured_groups(words)]),
        "several": torch.tensor(float(phrase.several)),
        "grounding": torch.cat([by_word, by_pair], 2) * visible[:, None],
        "whole": by_piece.mean(1),
    }


def _coloured_groups(words: Sequence[str]) -> list[str | None]:
    """For each colour word, the wardrobe group that it describes. A bare "in red" is about the top."""
    groups: list[str | None] = []
    for place, word in enumerate(words):
        group = None
        if word in lexicon.COLOUR_WORDS:
            group = "hair" if lexicon.COLOUR_WORDS[word] == "blond" else "top"
            for later in words[place + 1 : place + 4]:
                if later in lexicon.GARMENT_WORDS or (later in lexicon.LINKS and later != "and"):
                    group = lexicon.GARMENT_WORDS.get(later, group)
                    break
        # Coats, dresses and tops are confused with each other far more often than their colours are.
        groups.append(
            {"coat": "top", "dress": "top", "pants": "bottom", "skirt": "bottom"}.get(group or "", group)
        )
    return groups
