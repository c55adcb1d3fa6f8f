"""The chooser's examples: phrases on the detector's own candidates, and phrases on layouts without photos."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from deixis.datasets.folder import DataFolder, is_held_out
from deixis.datasets.readers.coco import Photo
from deixis.datasets.readers.phrases import Layout
from deixis.datasets.synthetic.places import mirror_text
from deixis.geometry import Box, pairwise_iou
from deixis.grounding.chooser import head_inputs, query_texts
from deixis.grounding.evidence import EmbeddingDetector, Evidence
from deixis.grounding.layout import layout_features, mirrored_layout_features
from deixis.language.phrases import parse
from deixis.language.tree import Referent
from deixis.language.words import split
from deixis.media.images import read_image
from deixis.perception import Networks, Perception
from deixis.progress import tracked
from deixis.training.compact.chooser.outfits import ColouredOutfit
from deixis.training.compact.chooser.rule_phrases import RulePhrase, RulePhrases

HELD_OUT_PERCENT = 25
"""Of the photos. The judge learns on these, where the chooser is no surer than it will be in use."""
UNKNOWN = -1

_OTHER_PHOTOS = 400  # without human phrases; each costs a pass of the detector, and more adds little
_OUTFIT_PICTURES = 300


@dataclass(frozen=True)
class ChooserExample:
    inputs: dict[str, Tensor]
    """The network's, and the truth: `fits` (people,) and `someone` (), each 1, 0 or `UNKNOWN`."""
    text: str
    kind: str
    held_out: bool


@dataclass(frozen=True)
class LayoutExample:
    words: list[str]
    layout: Tensor
    person: int


def photos_to_learn_from(data: DataFolder) -> list[Photo]:
    """Every photo with a phrase for a person, and a share of the others."""
    spoken_of = {reference.image for reference in data.references()}
    photos = data.photos()
    others = [photo for photo in photos if photo.path not in spoken_of]
    return [photo for photo in photos if photo.path in spoken_of] + others[:_OTHER_PHOTOS]


class ExampleMaker:
    def __init__(self, networks: Networks, detector: EmbeddingDetector, seed: int) -> None:
        self._networks, self._detector, self._seed = networks, detector, seed

    def make(self, data: DataFolder) -> list[ChooserExample]:
        rng = np.random.default_rng(self._seed)
        spoken: dict[Path, list[tuple[str, Box]]] = defaultdict(list)
        for reference in data.references():
            if reference.box:
                spoken[reference.image].append((reference.text, reference.box))
        photos = photos_to_learn_from(data)
        texts = [
            text for path in spoken if not is_held_out(path, HELD_OUT_PERCENT) for text, _ in spoken[path]
        ]
        rules = RulePhrases(photos, texts, rng)
        labelled = {photo.path: photo for photo in photos}
        for_the_judge = {phrase.image for phrase in data.natural()}

        examples: list[ChooserExample] = []
        for path in tracked(list(dict.fromkeys([*spoken, *labelled])), "reading photos"):
            picture, held_out = read_image(path), is_held_out(path, HELD_OUT_PERCENT) or path in for_the_judge
            evidence = self._gather(picture)
            examples += self._examples(evidence, _spoken_claims(spoken[path]), held_out)
            if path in labelled:
                examples += self._examples(
                    evidence, rules.for_photo(labelled[path], evidence, spoken[path]), held_out
                )
            mirrored = _spoken_claims([(mirror_text(text), box) for text, box in spoken[path]])
            examples += self._examples(replace(evidence, mirrored=True), mirrored, held_out)
        for picture, outfits, held_out in self._line_ups(data):
            evidence = self._gather(picture)
            # Passers-by in these photos are unlabelled, so a phrase is wrong if no labelled person fits it.
            examples += self._examples(
                evidence, rules.for_outfits(outfits), held_out, [each.box for each in outfits]
            )
        return examples

    def _gather(self, picture: Image.Image) -> Evidence:
        return Evidence.of(Perception(self._networks, picture, thorough=False), self._detector)

    def _examples(
        self,
        evidence: Evidence,
        claims: Iterable[RulePhrase],
        held_out: bool,
        cast: Sequence[Box] | None = None,
    ) -> Iterator[ChooserExample]:
        phrases = [(claim, words_of(claim.text)) for claim in claims]
        if phrases:  # one batch for the text tower is far quicker than one a phrase
            self._detector.embed_texts(
                [
                    text
                    for _, (words, _) in phrases
                    for texts in query_texts(words, self._detector)
                    for text in texts
                ]
            )
        for claim, (words, several) in phrases:
            fits, someone = truth_of(claim, evidence, cast)
            if someone != UNKNOWN or (fits != UNKNOWN).any():
                truth = {"fits": torch.from_numpy(fits).float(), "someone": torch.tensor(float(someone))}
                yield ChooserExample(
                    head_inputs(evidence, words, several=several) | truth, claim.text, claim.kind, held_out
                )

    def _line_ups(self, data: DataFolder) -> Iterator[tuple[Image.Image, list[ColouredOutfit], bool]]:
        """Clothing photos alone or up to three side by side, so that a phrase can fit several."""
        classes, everyone = data.clothing_classes(), data.clothing()
        rows = []
        for held_out in (False, True):
            waiting = [photo for photo in everyone if is_held_out(photo.image, HELD_OUT_PERCENT) == held_out]
            share = round(_OUTFIT_PICTURES * len(waiting) / max(len(everyone), 1))
            for turn in range(share):
                count = (1, 2, 1, 3, 3)[turn % 5]
                rows += [(waiting[:count], held_out)] if waiting else []
                waiting = waiting[count:]
        for photos, held_out in tracked(rows, "reading outfits"):
            pictures = [read_image(photo.image) for photo in photos]
            canvas = Image.new(
                "RGB", (sum(each.width for each in pictures), max(each.height for each in pictures))
            )
            outfits, left = [], 0
            for photo, picture in zip(photos, pictures, strict=True):
                canvas.paste(picture, (left, 0))
                if outfit := ColouredOutfit.read(photo, picture, classes):
                    box = outfit.box._replace(x1=outfit.box.x1 + left, x2=outfit.box.x2 + left)
                    outfits.append(replace(outfit, box=box))
                left += picture.width
            yield canvas, outfits, held_out


def layout_examples(layouts: Sequence[Layout]) -> list[LayoutExample]:
    """Each phrase as it is and in a mirror."""
    examples = []
    for layout in layouts:
        if len(layout.boxes) < 2:
            continue
        size, sure = (layout.width, layout.height), np.ones(len(layout.boxes))
        joints = np.dstack([layout.keypoints[..., :2], layout.keypoints[..., 2] == 2])
        plain = torch.from_numpy(layout_features(layout.boxes, sure, joints, size))
        mirrored = torch.from_numpy(mirrored_layout_features(layout.boxes, sure, joints, size))
        for text, person in layout.phrases:
            words = [word for word in split(text) if word != ","] or ["person"]
            examples.append(LayoutExample(words, plain, person))
            examples.append(LayoutExample(mirror_text(" ".join(words)).split(), mirrored, person))
    return examples


def words_of(text: str) -> tuple[Sequence[str], bool]:
    """A phrase as the chooser reads it, and whether it asks for several."""
    tree = parse(text).tree
    if isinstance(tree, Referent) and tree.is_plain and not tree.count and tree.description.words:
        return tree.description.words, tree.several
    return parse(text).words, isinstance(tree, Referent) and tree.several


def _spoken_claims(spoken: Sequence[tuple[str, Box]]) -> list[RulePhrase]:
    return [RulePhrase(text, [box], [], "human") for text, box in spoken]


def truth_of(claim: RulePhrase, evidence: Evidence, cast: Sequence[Box] | None) -> tuple[np.ndarray, int]:
    """Which candidates fit, and whether any does. `cast` is everyone who counts, if not all candidates do."""
    boxes, scores = evidence.people.boxes, np.array(evidence.people.scores)
    fitting, failing = (
        pairwise_iou(boxes, known).max(1, initial=0) for known in (claim.fits, claim.does_not)
    )
    fits = np.full(len(boxes), UNKNOWN)
    if claim.kind in ("human", "nobody", "generic"):  # these speak for everyone
        fits[fitting < 0.4] = 0
    fits[(failing >= 0.5) | ((scores < 0.3) & (fitting < 0.3))] = 0
    fits[(fitting >= 0.5) & (fitting > failing)] = 1
    if claim.fits:
        return fits, 1 if (fits == 1).any() else UNKNOWN
    if cast is not None:
        ruled_out = len(claim.does_not) == len(cast)
    else:
        ruled_out = claim.kind == "thing" or not (fits[scores > 0.4] == UNKNOWN).any()
    return (np.zeros_like(fits), 0) if ruled_out else (fits, UNKNOWN)
