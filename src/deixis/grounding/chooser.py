"""From a description's words and a picture's evidence to the grounding head's logits."""

from collections.abc import Sequence
from enum import IntEnum, auto
from functools import partial

import torch
from torch import Tensor

from deixis.grounding.evidence import GROUNDING_FEATURES, EmbeddingDetector, Evidence
from deixis.grounding.head import COLOUR_TERMS, GARMENT_TERMS, GroundingHead, Logits, pad_inputs
from deixis.language import lexicon
from deixis.perception import Perception


class Effort(IntEnum):
    """What an opinion rests on. Each adds a network's time to the one before."""

    BOXES = auto()
    BODIES = auto()
    REGIONS = auto()


class Chooser:
    """The grounding head's first opinion on a description, from what was seen of everyone at once."""

    def __init__(
        self, head: GroundingHead, detector: EmbeddingDetector, *, needs_regions: bool = False
    ) -> None:
        """`needs_regions` is for a head that never learned to do without them."""
        self._head, self._detector, self.needs_regions = head.eval(), detector, needs_regions

    @torch.no_grad()
    def opinion(self, perception: Perception, words: Sequence[str], effort: Effort) -> Logits:
        """A batch of two: as a phrase for one person, and as one for several."""
        uses = {"with_bodies": effort > Effort.BOXES, "with_regions": self.uses_regions(effort)}
        evidence = perception.cached(
            (Evidence, id(self._detector), *uses.values()),
            partial(Evidence.of, perception, self._detector, **uses),
        )
        inputs = head_inputs(evidence, words, several=False)
        logits: Logits = self._head(pad_inputs([inputs, inputs | {"several": torch.tensor(1.0)}]))
        return logits

    def uses_regions(self, effort: Effort) -> bool:
        return self.needs_regions or effort is Effort.REGIONS


def query_texts(words: Sequence[str], detector: EmbeddingDetector) -> tuple[list[str], list[str], list[str]]:
    """What the detector is asked: each word, each word with the one before, and the phrase in chunks."""
    pairs = [
        word if {before, word} & lexicon.FUNCTION_WORDS else f"{before} {word}"
        for before, word in zip(["the", *words], words, strict=False)
    ]
    return list(words), pairs, detector.chunks(words)


def head_inputs(evidence: Evidence, words: Sequence[str], *, several: bool) -> dict[str, Tensor]:
    """The head's inputs for one phrase. Axes are people, words, wardrobe groups and shades."""
    words, count = words or ["person"], len(evidence.people)
    grounding = torch.zeros(count, len(words), 2 * GROUNDING_FEATURES)
    whole = torch.zeros(count, GROUNDING_FEATURES)
    if evidence.regions is not None:
        texts = query_texts(words, evidence.detector)
        vectors = evidence.detector.embed_texts([text for some in texts for text in some])
        by_word, by_pair, by_chunk = evidence.regions.ground(vectors).split(list(map(len, texts)), 1)
        visible = torch.tensor([word not in lexicon.FUNCTION_WORDS for word in words])
        grounding, whole = torch.cat([by_word, by_pair], 2) * visible[:, None], by_chunk.mean(1)
    return evidence.per_person | {
        "is_word": torch.ones(len(words), dtype=torch.bool),
        "words": evidence.detector.embed_texts(words),
        "colours": torch.tensor([COLOUR_TERMS.index(lexicon.COLOUR_WORDS.get(word)) for word in words]),
        "garments": torch.tensor([GARMENT_TERMS.index(lexicon.GARMENT_WORDS.get(word)) for word in words]),
        "coloured": torch.tensor([GARMENT_TERMS.index(group) for group in _coloured_groups(words)]),
        "several": torch.tensor(float(several)),
        "grounding": grounding,
        "whole": whole,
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
