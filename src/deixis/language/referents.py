"""The pieces of one noun phrase, sorted into its description, its conditions and its number."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from lark import Token

from deixis.language import lexicon as known
from deixis.language.inflection import is_noun, is_participle, singular
from deixis.language.tree import (
    Condition,
    Description,
    Modifier,
    Not,
    Place,
    Ranking,
    Referent,
    Related,
    Row,
    Writing,
)

_EMPTY = frozenset(("other", "same", "very", "only", "just", "the"))


@dataclass(frozen=True)
class Clause:
    tokens: tuple[Token, ...]

    @property
    def modifier(self) -> Modifier:
        opener = [token for token in self.tokens if token.type == "OPENER"]
        return Modifier(" ".join(opener), " ".join(self.tokens[len(opener) :]))


@dataclass(frozen=True)
class Segment:
    """What lies between two commas."""

    items: list[Token | Clause | Condition]


def referent_of(segments: Sequence[Segment]) -> Referent:
    draft = _Draft()
    for segment in segments:
        for item in segment.items:
            draft.add(item)
        draft.end_run()
    return draft.finish()


def negated(what: Token | Clause | Segment) -> Iterator[Condition]:
    """What follows a "not". Each of a list is ruled out: "not in red or blue"."""
    if isinstance(what, Clause):
        opener = tuple(token for token in what.tokens if token.type == "OPENER")
        runs = groupby(what.tokens[len(opener) :], lambda token: token.type == "JOIN")
        for run in [tuple(run) for is_join, run in runs if not is_join] or [()]:
            yield referent_of([Segment([Clause(opener + run)])]).description
        return
    referent = referent_of([what if isinstance(what, Segment) else Segment([what])])
    if isinstance(what, Token) and referent.conditions:
        yield from referent.conditions
    elif (
        referent.ranking
        or referent.determiner in known.DEMONSTRATIVES | {"the"}
        or referent.description.places
    ):
        yield referent  # someone in particular
    else:
        yield referent.description


@dataclass
class _Draft:
    head: list[str] = field(default_factory=list)
    run: list[str] = field(default_factory=list)
    """Words that no preposition has opened. The first such run is the head."""
    words: list[str] = field(default_factory=list)
    modifiers: list[Modifier] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)
    conditions: list[Condition] = field(default_factory=list)
    degree: str | None = None
    degree_words: list[str] = field(default_factory=list)
    rank: int | None = None
    several: bool = False
    count: int | None = None
    partitive: bool = False
    determiner: str | None = None

    def add(self, item: Token | Clause | Condition) -> None:
        if isinstance(item, Token) and item.type in ("WORD", "JOIN"):
            self.run += item.split()
            self.words += item.split()
            return
        if (
            isinstance(item, Token)
            and item.type in ("DETERMINER", "DEGREE", "ORDINAL", "NUMBER")
            and not self.head
        ):
            self._note(item)  # these may come among the head's words
            return
        self.end_run()
        if isinstance(item, Token):
            self._note(item)
        elif self.degree in ("nearest", "farthest") and (landmark := _measured_from(item)):
            if landmark.description.noun not in ("us", "me", "you", "camera", "viewer"):
                self.conditions.append(Related(self.degree, (landmark,)))
                self.degree = None
        elif isinstance(item, Clause):
            if item.modifier.rest or item.modifier.opener not in known.PREPOSITIONS.keys() | known.DESCRIBERS:
                self.modifiers.append(item.modifier)
                self.words += str(item.modifier).split()
        elif isinstance(item, Related) and item.landmarks[0].is_pronoun and self._ends_with("with"):
            self.words += item.relation.split()  # "with a dog next to her" says only what she has with her
        else:
            self.conditions.append(item)

    def end_run(self) -> None:
        if self.head or self.modifiers:
            self.modifiers += [Modifier("", " ".join(self.run))] if self.run else []
        else:
            self.head = self.run
        self.run = []

    def _ends_with(self, opener: str) -> bool:
        return bool(self.modifiers) and self.modifiers[-1].opener == opener

    def _note(self, token: Token) -> None:
        words = token.split()
        sides = [known.PLACES[word] for word in words if word in known.PLACES]
        match token.type:
            case "WRITING":
                self.conditions.append(Writing(token.strip('"')))
            case "ROW":
                self.conditions.append(
                    Row(-1 if {"back", "top", "last", "rear"} & set(words) else _number(words[-2]) - 1)
                )
            case "PLACE" | "EXTREME":
                whose = next((known.OWNERS[word] for word in words if word in known.OWNERS), None)
                self.places += [Place(side, whose) for side in sides]
                self.words += words
                if token.type == "EXTREME" and len(sides) == 1 and not self.degree:
                    self.degree = known.EXTREMES[sides[0]]
            case "DEGREE":
                self.degree = known.DEGREES.get(words[0], "middlemost")
                self.degree_words.append(words[0])
            case "ORDINAL":
                self.rank = (
                    _number(words[0])
                    if words[-1] != "last"
                    else -2
                    if words[0] == "next"
                    else -_number(words[0])
                )
                self.degree_words.append(str(token))
            case "ALL":
                self.several, self.count = True, 2 if words[0] == "both" else self.count
            case "NUMBER" if not self.partitive:
                self.count = known.COLLECTIVE_COUNTS.get(words[0]) or _number(words[0])
            case "PARTITIVE":  # "the tallest of the three", "one of the men"; but "the head of the boy"
                self.partitive = not self.several and not set(self.head) - known.NAMELESS
                self.head = [] if self.partitive else [*self.head, "of"]
                self.run, self.head = self.head, []
            case "DETERMINER":
                self.determiner = self.determiner or str(token)
                self.words.append(str(token))
                self.several |= token in ("these", "those") and not self.partitive

    def finish(self) -> Referent:
        head = [word for word in self.head if word not in _EMPTY]
        place, noun, plural = _noun_of(head)
        trailing = " ".join(head[place + 1 :])
        modifiers = [Modifier("", trailing)] * bool(trailing) + self.modifiers
        qualifiers = [word for word in head[:place] if word not in known.NAMELESS]
        said = head[place] if place < len(head) else None
        if said in known.NAMELESS and qualifiers:  # "not the red cup, the blue one"
            corrected = (each.condition for each in self.conditions if isinstance(each, Not))
            noun = next((each.description.noun for each in corrected if isinstance(each, Referent)), None)
        words = [noun if noun and word == said else word for word in self.words]
        count = self.count or known.COLLECTIVE_COUNTS.get(said or "")
        several = (count or 0) > 1 or (count is None and not self.partitive and (self.several or plural))
        several &= noun not in known.BODY_PARTS and noun not in known.BELONGINGS  # "both arms raised"
        description = Description(noun, tuple(qualifiers), tuple(modifiers), tuple(self.places), tuple(words))
        referent = Referent(
            description,
            tuple(self.conditions),
            None,
            several,
            count if several else None,
            self.determiner,
            said if said not in known.NAMELESS else None,
        )
        return self._ranked(referent)

    def _ranked(self, referent: Referent) -> Referent:
        """An ordinal counts along its degree, or else from its place, or else from the left."""
        if self.degree is None and self.rank is None:
            return referent
        places, rank = referent.description.places, self.rank or 1
        order = self.degree or (known.EXTREMES[places[-1].side] if places else "leftmost")
        if self.degree is None and rank < 0 and places and "from" not in self.words:
            rank = -rank  # "the last one on the right" is the first from there
        return replace(referent, ranking=Ranking(order, rank, " ".join(self.degree_words)))


def _measured_from(item: Clause | Condition) -> Referent | None:
    """The dog, in "the closest man to the dog"."""
    if isinstance(item, Clause) and item.modifier.opener in ("to", "from") and item.modifier.rest:
        return referent_of([Segment(list(item.tokens[1:]))])
    return item.landmarks[0] if isinstance(item, Related) and item.relation == "with" else None


def _noun_of(head: Sequence[str]) -> tuple[int, str | None, bool]:
    """The noun's place among the head's words, its singular, and whether it asks for several."""
    people = [word in known.PRONOUNS or singular(word) in known.PERSON_NOUNS for word in head]
    for place, word in enumerate(head):
        following = head[place + 1] if place + 1 < len(head) else None
        # "The team captain" and "the female players" end in their noun; "man red shirt" does not.
        qualifies = following and (people[place + 1] or word in (*known.COLLECTIVES, "male", "female"))
        if people[place] and not (qualifies and following not in known.ATTRIBUTES | known.BELONGINGS):
            noun = known.PRONOUNS.get(word) or singular(word)
            # A plural before a belonging is a possessive that lost its apostrophe: "girls head".
            plural = word in ("them", "they") or (
                singular(word) != word and following not in known.BELONGINGS
            )
            return place, None if noun == "one" else noun, plural
    end = head.index("of") if "of" in head[1:] else len(head)
    last = head[end - 1] if head else ""
    if last in known.NAMELESS:
        return end - 1, None, last.endswith("s")
    is_adjective = last in known.ATTRIBUTES - known.ALSO_NOUNS - {"blonde"} or (
        is_participle(last) and len(head) > 1
    )
    if not last or is_adjective or not is_noun(last):
        return len(head), None, False
    return end - 1, singular(last), singular(last) != last and last not in known.BELONGINGS


def _number(word: str) -> int:
    """1 for a word that is no number."""
    if word in known.ORDINALS:
        return known.ORDINALS.index(word) + 1
    digits = re.match(r"\d{1,6}", word)
    return max(1, int(digits[0]) if digits else known.NUMBERS.get(word, 1))
