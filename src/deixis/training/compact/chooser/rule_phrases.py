"""Phrases made by rule from labels.

People write only phrases that fit exactly one person. These supply the ones that fit several or nobody,
beside look-alike ones that fit one, lest the wording give the answer away.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from deixis.attributes.colours import COLOURS, VOTES
from deixis.attributes.wardrobe import GROUP, GROUPS
from deixis.datasets.readers.coco import Photo
from deixis.datasets.synthetic.outfits import GARMENT_NAMES
from deixis.geometry import Box, pairwise_inside
from deixis.grounding.evidence import Evidence
from deixis.language import lexicon
from deixis.language.inflection import in_colour
from deixis.language.words import split
from deixis.training.compact.chooser.outfits import ColouredOutfit

Item = TypeVar("Item")

_ONE = ("the person", "person", "the person", "the one", "a person", "someone")
_SEVERAL = ("the people", "people", "everyone", "all the people", "the players", "those", "everybody")
_WEARING = ("in", "wearing", "with", "in", "wearing", "who is wearing")
_HAVING = (
    "with the",
    "holding",
    "holding a",
    "with a",
    "with",
    "on the",
    "next to the",
    "near the",
    "riding a",
)
_ALSO_CALLED = {
    "baseball bat": ("bat",),
    "tennis racket": ("racket",),
    "sports ball": ("ball",),
    "cell phone": ("phone",),
    "bicycle": ("bike",),
    "motorcycle": ("motorbike",),
    "dining table": ("table",),
    "baseball glove": ("mitt",),
    "potted plant": ("plant",),
    "wine glass": ("wineglass",),
    "couch": ("sofa",),
}
_NOUNS = {
    "woman": ("woman", "lady", "girl", "female"),
    "man": ("man", "guy", "boy", "dude", "male"),
}


@dataclass(frozen=True)
class RulePhrase:
    """A phrase, and the people known to fit it or not. Anyone else may or may not fit."""

    text: str
    fits: Sequence[Box]
    does_not: Sequence[Box]
    kind: str
    """Where it came from, for balancing batches and reporting."""


class RulePhrases:
    def __init__(
        self, photos: Sequence[Photo], human_phrases: Sequence[str], rng: np.random.Generator
    ) -> None:
        self._rng, self._human = rng, human_phrases
        # Missing things are drawn as often as they are present elsewhere, so a thing's name is no clue.
        self._things = [thing for photo in photos for thing in _things_by_people(photo)]
        self._naming = {
            thing: [
                text for text in human_phrases if any(f" {name} " in f" {text} " for name in _names(thing))
            ]
            for thing in set(self._things)
        }

    def for_photo(
        self, photo: Photo, evidence: Evidence, spoken: Sequence[tuple[str, Box]]
    ) -> Iterator[RulePhrase]:
        """`spoken` is the photo's human phrases, each with the box that it means."""
        people = [person.box for person in photo.people]
        if any(each.crowd and each.category == "person" for each in photo.instances):
            return
        if not people:
            for _ in range(3 * bool(self._human)):
                yield RulePhrase(self._pick(self._human), [], [], "nobody")
            yield RulePhrase(f"{self._pick(_SEVERAL)} in {self._pick(COLOURS)}", [], [], "nobody")
            return
        nouns = [(noun, box) for text, box in spoken for noun in _NOUNS if _subject(text) in _NOUNS[noun]]
        yield from self._by_thing(photo, people)
        yield from self._by_colour(evidence)
        yield from self._by_place(photo, people)
        yield from self._by_noun(nouns)
        yield RulePhrase(self._pick(("the person", "a person", "person", "someone")), people, [], "generic")

    def for_outfits(self, outfits: Sequence[ColouredOutfit]) -> Iterator[RulePhrase]:
        for outfit in outfits:
            wrong_colours = outfit.colours_not_worn()
            for worn in outfit.garments:
                yield self._wearing(outfits, self._pick((worn.name, GARMENT_NAMES[worn.part][0])), worn.part)
                if worn.colour:
                    yield self._wearing(outfits, worn.name, worn.part, worn.colour)
                if wrong_colours:
                    yield self._wearing(outfits, worn.name, worn.part, self._pick(wrong_colours))
            colours = [worn.colour for worn in outfit.garments]
            for turn, part in enumerate(self._rng.permutation(outfit.lacks)[:4].tolist()):
                colour = self._pick(colours) if colours and not turn else None  # right, on the wrong garment
                yield self._wearing(outfits, self._pick(GARMENT_NAMES[part]), part, colour)

    def _wearing(
        self, outfits: Sequence[ColouredOutfit], name: str, part: str, colour: str | None = None
    ) -> RulePhrase:
        fits, fails = [], []
        bare_colour = colour if part in GROUPS["top"] and self._rng.random() < 0.25 else None
        for outfit in outfits:
            alike = [each for each in outfit.garments if each.part == part]
            named = [each for each in alike if name in (each.name, *GARMENT_NAMES[part][:2])]
            if any(colour in (None, each.colour) for each in named):
                fits.append(outfit.box)
            elif (colour in outfit.colours_not_worn()) or (part in outfit.lacks and not bare_colour):
                fails.append(outfit.box)
        what = bare_colour or (in_colour(name, colour) if colour else name)
        several = self._rng.random() < (0.7 if len(fits) > 1 else 0.15)
        text = f"{self._pick(_SEVERAL if several else _ONE)} {self._pick(_WEARING)} {what}"
        if not several and self._rng.random() < 0.15:
            text = what.removeprefix("a ").removeprefix("an ")
        return RulePhrase(text, fits, fails, "outfit")

    def _by_thing(self, photo: Photo, people: list[Box]) -> Iterator[RulePhrase]:
        def phrase(thing: str) -> str:
            # "Man" and "woman" may be wrong for the person; they are here so that the noun is no clue.
            subject = self._pick((*_ONE, "man", "the man", "woman", "guy"))
            return f"{subject} {self._pick(_HAVING)} {self._pick(_names(thing))}"

        present = _things_by_people(photo)
        for thing in self._rng.permutation(list(present))[:3].tolist():
            touch = present[thing]
            yield RulePhrase(
                phrase(thing), _where(people, touch >= 0.8 * touch.max()), _where(people, touch == 0), "thing"
            )
        listed = {each.category for each in photo.instances}
        for _ in range(2 * bool(self._things)):
            if (thing := self._pick(self._things)) not in listed:
                human = self._naming[thing] if self._rng.random() < 0.3 else []
                yield RulePhrase(self._pick(human) if human else phrase(thing), [], people, "thing")

    def _by_colour(self, evidence: Evidence) -> Iterator[RulePhrase]:
        """These are model-labelled: the colours are those under the body network's own part map."""
        sure = np.flatnonzero(np.array(evidence.people.scores) > 0.4).tolist()
        if not sure:
            return
        boxes = [evidence.people.boxes[index] for index in sure]
        top, bottom = (
            np.stack([evidence.wardrobes[index].shades[GROUP[group]] @ VOTES for index in sure])
            for group in ("top", "bottom")
        )
        worn = [colour for colour, share in zip(COLOURS, top.max(0), strict=True) if share > 0.5]
        for colour in ([self._pick(worn)] if worn else []) + [self._pick(COLOURS)]:
            column = COLOURS.index(colour)
            fits = _where(boxes, top[:, column] > 0.45)
            fails = _where(boxes, np.maximum(top, bottom)[:, column] < 0.1)
            garment = self._pick(("", "", " shirts", " tops"))
            yield RulePhrase(
                f"{self._pick(_SEVERAL)} {self._pick(_WEARING[:2])} {colour}{garment}", fits, fails, "colour"
            )
            if len(fails) == len(boxes) and top[:, column].max() < 0.03:
                subject = self._pick((*_ONE, "man", "the man", "woman", "the woman", "guy", "girl"))
                place = self._pick(("", "", "", " on the left", " on the right", " in the middle"))
                what = self._pick((colour, f"{colour} shirt", in_colour("a jacket", colour)))
                yield RulePhrase(f"{subject} in {what}{place}", [], fails, "colour")

    def _by_place(self, photo: Photo, people: list[Box]) -> Iterator[RulePhrase]:
        if len(people) < 3:
            return
        across = np.array([box.centre[0] / photo.width for box in people])
        size = np.sqrt([box.area for box in people])
        size /= size.max()
        side = self._pick(("left", "right"))
        inward = across if side == "left" else 1 - across
        order = np.argsort(np.argsort(np.where(size > 0.4, inward, np.inf)))
        count = int(self._rng.integers(2, 4))
        rules = [
            (f"{self._pick(_SEVERAL)} on the {side}", inward < 0.42, inward > 0.52),
            (f"{self._pick(_SEVERAL)} in the {self._pick(('background', 'back'))}", size < 0.4, size > 0.65),
            (f"{self._pick(_SEVERAL)} in {self._pick(('front', 'the foreground'))}", size > 0.7, size < 0.45),
        ]
        if (size > 0.4).sum() > count:
            rules.append(
                (f"the {('two', 'three')[count - 2]} people on the {side}", order < count, order >= count)
            )
        for index in self._rng.permutation(len(rules))[:2]:
            text, fits, fails = rules[index]
            yield RulePhrase(text, _where(people, fits), _where(people, fails), "place")

    def _by_noun(self, nouns: Sequence[tuple[str, Box]]) -> Iterator[RulePhrase]:
        """Phrases such as "the women", from the words that the photo's human phrases use for each person."""
        called = {noun: {box for used, box in nouns if used == noun} for noun in _NOUNS}
        for noun, other, plural in (("woman", "man", "women"), ("man", "woman", "men")):
            fits, fails = sorted(called[noun] - called[other]), sorted(called[other] - called[noun])
            if fits or fails:
                yield RulePhrase(f"{self._pick(('the ', '', 'all the '))}{plural}", fits, fails, "noun")
                yield RulePhrase(f"{self._pick(('the', 'a'))} {noun}", fits, fails, "noun")

    def _pick(self, options: Sequence[Item]) -> Item:
        return options[int(self._rng.integers(len(options)))]


def _where(boxes: Sequence[Box], chosen: np.ndarray) -> list[Box]:
    return [boxes[row] for row in np.flatnonzero(chosen).tolist()]


def _names(thing: str) -> tuple[str, ...]:
    return thing, *_ALSO_CALLED.get(thing, ())


def _subject(text: str) -> str | None:
    return next((word for word in split(text)[:3] if word in lexicon.PERSON_NOUNS), None)


def _things_by_people(photo: Photo) -> dict[str, np.ndarray]:
    """For each kind of thing that someone touches, how much each person overlaps one."""
    people = [person.box for person in photo.people]
    touching: dict[str, np.ndarray] = {}
    for thing in photo.instances:
        if people and thing.category != "person" and not thing.crowd and thing.box.area > 150:
            overlap = np.maximum(
                pairwise_inside(thing.box, people)[0], pairwise_inside(people, thing.box)[:, 0]
            )
            touching[thing.category] = np.maximum(touching.get(thing.category, 0), overlap)
    return {thing: overlap for thing, overlap in touching.items() if overlap.max() > 0.15}
