"""From a phrase and a picture's evidence to the people who are meant."""

from collections.abc import Sequence

import torch
from torch import Tensor

from deixis.grounding.evidence import EmbeddingDetector, Evidence
from deixis.grounding.grounder import Choice
from deixis.grounding.head import COLOUR_TERMS, GARMENT_TERMS, GroundingHead, pad_inputs
from deixis.language import lexicon
from deixis.language.phrases import Phrase, rests_on_unreadable
from deixis.perception import LIKELY, Perception

_RIVAL = 0.3  # of the best candidate's share: a phrase for one person that fits others this well is a tie


class Chooser:
    """A `Grounder` that runs the trained head."""

    def __init__(self, head: GroundingHead, detector: EmbeddingDetector) -> None:
        self._head, self._detector = head.eval(), detector

    def ground(self, seen: Perception, phrase: Phrase, *, best: bool = False) -> list[Choice]:
        everyone = [Choice(*each) for each in seen.people.above(0 if best else LIKELY).items()]
        if not everyone or (not best and rests_on_unreadable(phrase.text)):
            return []
        if phrase.means_everyone:
            return everyone[: 1 if best else phrase.count]
        return self._choose(seen.cached(self, lambda: Evidence.of(seen, self._detector)), phrase, best)

    @torch.no_grad()
    def _choose(self, evidence: Evidence, phrase: Phrase, best: bool) -> list[Choice]:
        """A phrase for one person gives the likeliest if it fits anyone, and all who fit alike."""
        logits = self._head(pad_inputs([head_inputs(evidence, phrase)]))
        scores = logits.fit[0].sigmoid()
        meant = scores >= LIKELY
        if not phrase.several:
            shares, someone = logits.rank[0].softmax(0), logits.someone[0].sigmoid()
            first = torch.arange(len(shares)) == shares.argmax()
            meant &= shares >= _RIVAL * shares.max()
            is_tie = meant[first].item() and meant.sum() > 1
            if best or not is_tie:
                scores, meant = someone * shares, first
            meant &= someone >= LIKELY
        order = scores.argsort(descending=True, stable=True)
        chosen = order[:1] if best else order[meant[order]][: phrase.count]
        return [Choice(evidence.people.boxes[person], float(scores[person])) for person in chosen]


def query_texts(phrase: Phrase, detector: EmbeddingDetector) -> tuple[list[str], list[str], list[str]]:
    """What the detector is asked: each word, each word with the one before, and the phrase in chunks."""
    words = list(phrase.words)
    pairs = [
        word if {before, word} & lexicon.FUNCTION_WORDS else f"{before} {word}"
        for before, word in zip(["the", *words], words, strict=False)
    ]
    return words, pairs, detector.chunks(words)


def head_inputs(evidence: Evidence, phrase: Phrase) -> dict[str, Tensor]:
    """The head's inputs for one phrase. Axes are people, words, wardrobe groups and shades."""
    words, pairs, chunks = query_texts(phrase, evidence.detector)
    vectors = evidence.detector.embed_texts(words + pairs + chunks)
    by_word, by_pair, by_chunk = evidence.ground(vectors).split([len(words), len(pairs), len(chunks)], 1)
    visible = torch.tensor([word not in lexicon.FUNCTION_WORDS for word in words])
    return evidence.per_person | {
        "is_word": torch.ones(len(words), dtype=torch.bool),
        "words": vectors[: len(words)].clone(),
        "colours": torch.tensor([COLOUR_TERMS.index(lexicon.COLOUR_WORDS.get(word)) for word in words]),
        "garments": torch.tensor([GARMENT_TERMS.index(lexicon.GARMENT_WORDS.get(word)) for word in words]),
        "coloured": torch.tensor([GARMENT_TERMS.index(group) for group in _coloured_groups(words)]),
        "several": torch.tensor(float(phrase.several)),
        "grounding": torch.cat([by_word, by_pair], 2) * visible[:, None],
        "whole": by_chunk.mean(1),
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
