"""Descriptions whose truth is known for some of a photo's people.

People write only what is true of someone. What is true of nobody is made by rule, from what is rare.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from deixis.datasets.readers.coco import Photo
from deixis.datasets.readers.phrases import NaturalPhrase
from deixis.geometry import Box, pairwise_iou
from deixis.language import lexicon
from deixis.language.phrases import parse
from deixis.language.tree import Description, Not, Referent
from deixis.training.compact.judge.words import words

_SUBJECTS = ("the person", "the one", "the person", "someone")
_COMMON = (
    "sitting",
    "standing",
    "walking",
    "smiling",
    "laughing",
    "seen from behind",
    "bending over",
    "eating",
)
"""Too likely to be true of someone for a rule to deny them."""
_RARELY_WORN = ("a cowboy hat", "a tuxedo", "a wedding dress", "a wetsuit", "a bikini", "pyjamas",
                "a life jacket", "a raincoat", "camouflage", "a mask", "headphones",
                "a floral dress")  # fmt: skip


@dataclass(frozen=True)
class JudgedPhrase:
    description: Description
    fits: Sequence[Box]
    does_not: Sequence[Box] | None
    """None is everyone else."""
    weight: float = 1.0
    """Less, where a rule may be wrong."""
    is_exhaustive: bool = True
    """False for a phrase that was meant to pick one person out, and may be as true of another."""


def plain(text: str) -> Description | None:
    """The phrase's description, if it is no more than that."""
    tree = parse(text).tree
    return tree.description if isinstance(tree, Referent) and tree.is_plain and not tree.count else None


def natural_claims(phrase: NaturalPhrase, photo: Photo) -> Iterator[JudgedPhrase]:
    """A phrase with no logic; or one that only rules something out, which is then true of the others."""
    largest = max((person.box.area for person in photo.people), default=0)
    others = [
        each.box for each in photo.people if each.box not in phrase.boxes and each.box.area > largest / 8
    ]
    if description := plain(phrase.text):
        yield JudgedPhrase(description, phrase.boxes, None if len(phrase.boxes) < 2 else others, weight=2)
        return
    match parse(phrase.text).tree:
        case Referent(description, (Not(Description() as ruled_out),), None) if phrase.boxes:
            is_anyone = lexicon.PERSON_NOUNS.get(description.noun or "person") == frozenset(lexicon.KINDS)
            yield JudgedPhrase(ruled_out, others * (is_anyone or len(others) == 1), phrase.boxes, weight=2)
        case Referent(description, (), None, count=int()) if not description.places:
            yield JudgedPhrase(description, phrase.boxes, others, weight=2)


def spoken_claims(spoken: Sequence[tuple[str, Box]]) -> Iterator[JudgedPhrase]:
    """Each human phrase without logic; and each person's noun alone, which may fit others too."""
    nouns: dict[Box, set[str]] = {}
    for text, box in spoken:
        if description := plain(text):
            yield JudgedPhrase(description, [box], None, is_exhaustive=False)
            if description.noun in lexicon.PERSON_NOUNS:
                nouns.setdefault(box, set()).add(description.noun)
    kinds = {
        box: frozenset.intersection(*(lexicon.PERSON_NOUNS[noun] for noun in own))
        for box, own in nouns.items()
    }
    for noun in ("man", "woman", "boy", "girl", "child", "baby", "adult"):
        wanted = lexicon.PERSON_NOUNS[noun]
        fits = [box for box, own in kinds.items() if own and (own <= wanted or noun in nouns[box])]
        fails = [box for box, own in kinds.items() if own and not own & wanted]
        if fits or fails:
            yield JudgedPhrase(Description(noun, words=("the", noun)), fits, fails, weight=0.5)


def denials(
    spoken: Sequence[tuple[str, Box]], photo: Photo, rng: np.random.Generator
) -> Iterator[JudgedPhrase]:
    """A rare role, action, garment or held thing that no phrase or label of the photo mentions."""
    known = words()
    mentioned = " ".join(
        [*(text.lower() for text, _ in spoken), *(each.category for each in photo.instances)]
    )
    nouns = [said.noun for text, _ in spoken if (said := plain(text)) and said.noun in lexicon.PERSON_NOUNS]
    subjects = [*_SUBJECTS, *(f"the {noun}" for noun in nouns)]
    for form, choices in (
        ("the {1}", known["roles"]),
        ("{0} {1}", [action for action in known["actions"] if action not in _COMMON]),
        ("{0} holding {1}", known["held"]),
        ("{0} in {1}", _RARELY_WORN),
    ):
        what = str(rng.choice(choices))
        description = plain(form.format(rng.choice(subjects), what))
        if description and what.split()[-1][:5] not in mentioned:
            yield JudgedPhrase(description, [], None, weight=0.7)


def truth_of(claim: JudgedPhrase, boxes: Sequence[Box]) -> np.ndarray:
    """For each candidate: 1 if the claim is true of them, 0 if it is not, and -1 if that is unknown."""
    fitting = pairwise_iou(boxes, claim.fits).max(1, initial=0)
    failing = (
        1 - 1.25 * fitting
        if claim.does_not is None
        else pairwise_iou(boxes, claim.does_not).max(1, initial=0)
    )
    return np.where((fitting >= 0.5) & (fitting >= failing), 1, np.where(failing >= 0.5, 0, -1))
