"""The grounding head: from the words and the evidence to who is meant, and whether anyone is.

Its two branches add up. The layout branch knows where people are and how they stand, and learns from
many phrases without photos. The appearance branch weighs, word by word, what the detector and the
body network saw on each person; it has few examples, so it is small and is handed strong features.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from deixis.attributes.colours import COLOURS, HAIR, SHADES, VOTES
from deixis.attributes.wardrobe import GROUP, GROUPS
from deixis.grounding.evidence import EMBEDDING_WIDTH, GROUNDING_FEATURES
from deixis.grounding.layout import LAYOUT_FEATURES, PLACE_FEATURES, SIZE_FEATURE

_TONES = {
    "dark": ("black", "charcoal", "navy", "dark brown", "maroon"),
    "light": ("white", "silver", "cream", "pale blue", "tan"),
    "blond": HAIR["blond"],
}
COLOUR_TERMS = (None, *COLOURS, *_TONES)
GARMENT_TERMS = (None, *GROUPS)
"""What the `colours`, `garments` and `coloured` inputs index; 0 is a word that is neither."""

_WIDTH, _RANK = 128, 32
_ALWAYS_COMPARED = [GROUP[name] for name in ("top", "bottom", "hat", "hair")]
_NEVER = -1e4


class Logits(NamedTuple):
    """For a batch of phrases."""

    rank: Tensor
    """(batch, people): a softmax gives who is meant, if exactly one is."""
    fit: Tensor
    """(batch, people): this candidate is a person who fits the words, whoever else does."""
    someone: Tensor
    """(batch,): the words fit anybody at all."""


class GroundingHead(nn.Module):
    """Inputs are padded along people and words; `chooser.head_inputs` says what each is."""

    temperature: Tensor
    someone_scale: Tensor
    fit_scale: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.words = _WordReader()
        self.layout = _LayoutBranch()
        self.appearance = _AppearanceBranch()
        self.rank = nn.Linear(_WIDTH, 1)
        self.layout_weight = nn.Parameter(torch.tensor(0.8))
        self.fit = _mlp(_WIDTH + 5, 64, 1)
        self.someone = _mlp(_WIDTH + 7, 64, 1)
        # Set by calibration, after training: one divisor, and two pairs of slope and offset.
        self.register_buffer("temperature", torch.tensor(1.0))
        self.register_buffer("someone_scale", torch.tensor([1.0, 0.0]))
        self.register_buffer("fit_scale", torch.tensor([1.0, 0.0]))

    def rank_by_layout(self, inputs: Mapping[str, Tensor]) -> Tensor:
        """(batch, people) logits from `words`, `layout` and their masks alone."""
        _, summary = self.words(inputs["words"], inputs["is_word"])
        logits: Tensor = self.layout(inputs["layout"], inputs["is_person"], summary)
        return logits.masked_fill(~inputs["is_person"], _NEVER)

    def forward(self, inputs: Mapping[str, Tensor]) -> Logits:
        is_person = inputs["is_person"]
        words, summary = self.words(inputs["words"], inputs["is_word"])
        placed = self.layout(inputs["layout"], is_person, summary).masked_fill(~is_person, _NEVER)
        looks = self.appearance(inputs, words)
        rank = (self.layout_weight * placed + self.rank(looks)[..., 0]).masked_fill(~is_person, _NEVER)

        score = inputs["score"].logit(1e-3) / 3
        several = inputs["several"][:, None].expand_as(score)
        share = rank.detach().log_softmax(1).clamp(min=-8) / 4
        placing = (placed - placed.amax(1, keepdim=True)).clamp(min=-8) / 4
        # With several meant, one person's fit must not depend on how many others fit too.
        cues = torch.stack([score, several, share * (1 - several), placing * several, placing], 2)
        fit = self.fit(torch.cat([looks, cues], 2))[..., 0].masked_fill(~is_person, _NEVER)

        each = torch.cat([looks, cues, fit[..., None].detach().clamp(-6, 6) / 3], 2)
        pooled = (rank.detach().softmax(1)[..., None] * each).sum(1)
        someone = self.someone(torch.cat([pooled, score.amax(1, keepdim=True)], 1))[:, 0]
        return Logits(
            rank / self.temperature,
            fit * self.fit_scale[0] + self.fit_scale[1],
            someone * self.someone_scale[0] + self.someone_scale[1],
        )


def pad_inputs(rows: Sequence[Mapping[str, Tensor]]) -> dict[str, Tensor]:
    """Stack several phrases' inputs, padding every axis with zeros."""
    batch = {}
    for name, first in rows[0].items():
        shape = np.max([row[name].shape for row in rows], 0) if first.ndim else ()
        batch[name] = first.new_zeros(len(rows), *shape)
        for padded, row in zip(batch[name].numpy()[:, None], rows, strict=True):
            padded[(0, *map(slice, row[name].shape))] = row[name].numpy()
    return batch


class _WordReader(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(EMBEDDING_WIDTH, _WIDTH), nn.LayerNorm(_WIDTH), nn.Dropout(0.1))
        self.context = nn.ModuleList(
            nn.Conv1d(_WIDTH, _WIDTH, 3, padding=gap, dilation=gap) for gap in (1, 2)
        )
        self.order = nn.Linear(3, _WIDTH)
        self.heed = nn.Linear(_WIDTH, 4)

    def forward(self, vectors: Tensor, is_word: Tensor) -> tuple[Tensor, Tensor]:
        """Each word in its context (batch, words, width), and the whole phrase (batch, width)."""
        before = torch.arange(is_word.shape[1], device=vectors.device).expand_as(is_word)
        after = (is_word.sum(1, keepdim=True) - 1 - before).clamp(min=0)
        order = torch.stack([0.6**before, 0.6**after, before / (before + after + 1)], 2)
        words = (self.embed(vectors * 8) + self.order(order)) * is_word[..., None]
        for convolution in self.context:
            words = (words + F.gelu(convolution(words.transpose(1, 2))).transpose(1, 2)) * is_word[..., None]
        heed = self.heed(words).masked_fill(~is_word[..., None], _NEVER).softmax(1)
        return words, (heed[..., None] * words.unflatten(2, (4, -1))).sum(1).flatten(1)


class _LayoutBranch(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.person = _mlp(LAYOUT_FEATURES, _WIDTH, _WIDTH)
        self.modulate = nn.Linear(_WIDTH, 2 * _WIDTH)
        self.mix = _mlp(_WIDTH, _WIDTH, _WIDTH)
        self.decide = _mlp(2 * _WIDTH, _WIDTH, 1)
        self.direct = nn.Linear(_WIDTH, PLACE_FEATURES)

    def forward(self, layout: Tensor, is_person: Tensor, summary: Tensor) -> Tensor:
        scale, shift = self.modulate(summary)[:, None].chunk(2, 2)
        people = self.mix(self.person(layout) * (1 + scale) + shift)
        best = people.masked_fill(~is_person[..., None], _NEVER).amax(1, keepdim=True)
        direct = (self.direct(summary)[:, None] * layout[..., :PLACE_FEATURES]).mean(2)
        logits: Tensor = self.decide(torch.cat([people, people - best], 2))[..., 0] + direct
        return logits


class _AppearanceBranch(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        tones = [[shade in shades for shade in SHADES] for shades in _TONES.values()]
        self.shade_votes = nn.Parameter(
            torch.tensor(np.vstack([np.zeros(len(SHADES)), VOTES.T, tones])).float()
        )
        self.word_embeddings = nn.Sequential(nn.Dropout(0.2), nn.Linear(EMBEDDING_WIDTH, _RANK))
        self.person_embeddings = nn.Sequential(nn.Dropout(0.3), nn.Linear(EMBEDDING_WIDTH, _RANK))
        self.worn = nn.Linear(_WIDTH, len(GROUPS))
        self.garment = nn.Embedding(len(GARMENT_TERMS), 64)
        self.clues = nn.Linear(2 * GROUNDING_FEATURES + 2 * (len(_ALWAYS_COMPARED) + 1) + 7, 64)
        self.modulate = nn.Sequential(nn.Dropout(0.3), nn.Linear(_WIDTH, 2 * 64 + 1))
        self.per_word = _mlp(64, 64, 64)
        self.whole = nn.Linear(GROUNDING_FEATURES + 2, 64)
        self.lacking = nn.Parameter(torch.zeros(2, 2 * 64))  # for regions, and for bodies
        self.combine = nn.Sequential(nn.Linear(3 * 64, _WIDTH), nn.GELU(), nn.Dropout(0.1))

    def forward(self, inputs: Mapping[str, Tensor], words: Tensor) -> Tensor:
        """(batch, people, width)"""
        is_word = inputs["is_word"][:, None, :, None]
        sizes, confidence = inputs["share"].sqrt(), inputs["confidence"]
        similarity = torch.einsum(
            "bpr,bwr->bpw",
            self.person_embeddings(inputs["embeddings"] * 4),
            self.word_embeddings(inputs["words"] * 4),
        )
        worn = torch.einsum("bpg,bwg->bpw", sizes, self.worn(words))
        # (batch, people, words, groups): how much of each group has the colour that each word names.
        coloured = torch.einsum("bpgs,bws->bpwg", inputs["shades"], self.shade_votes[inputs["colours"]])
        coloured = torch.cat([coloured[..., _ALWAYS_COMPARED], _named(coloured, inputs["coloured"])], 3)
        best = (coloured * inputs["score"][..., None, None]).amax(1, keepdim=True)
        named = [_named(values[:, :, None], inputs["garments"]) for values in (sizes, confidence, sizes > 0)]
        flags = [(inputs[name] > 0)[:, None].expand_as(similarity) for name in ("colours", "garments")]
        clues = [inputs["grounding"], 3 * coloured, 3 * (coloured - best), *(2 * each for each in named)]
        clues.append(torch.stack([similarity, worn / 2, *flags], 3))

        scale, shift, gate = self.modulate(words)[:, None].split([64, 64, 1], 3)
        for_words, for_whole = (inputs["lacks"] @ self.lacking)[:, None].chunk(2, 2)
        hidden = self.clues(torch.cat(clues, 3)) + (self.garment(inputs["garments"]) / 4 + for_words)[:, None]
        per_word = self.per_word(F.gelu(hidden * (1 + scale / 2) + shift / 2)) * gate.sigmoid() * is_word
        total = per_word.sum(2) / (is_word.sum(2) / 4).clamp(min=1).sqrt()
        strongest = per_word.masked_fill(~is_word, _NEVER).amax(2)
        standing = torch.stack([inputs["score"].logit(1e-3) / 2, inputs["layout"][..., SIZE_FEATURE]], 2)
        whole = self.whole(torch.cat([inputs["whole"], standing], 2)) + for_whole
        combined: Tensor = self.combine(torch.cat([total, strongest, whole], 2))
        return combined


def _named(values: Tensor, terms: Tensor) -> Tensor:
    """(batch, people, words, 1): of (batch, people, 1 or words, groups), the group that each word names."""
    chosen = F.one_hot(terms, len(GARMENT_TERMS))[:, None, :, 1:]
    return (values * chosen).sum(3, keepdim=True).float()


def _mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, outputs))
