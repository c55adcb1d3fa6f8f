"""What a phrase says, as a small tree. Its leaves are for the networks, and its logic is not.

Each node prints as the short text that an answer gives as `understood`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from deixis.language import lexicon
from deixis.language.inflection import ordinal


class Modifier(NamedTuple):
    """Words after the noun, such as ("with", "a red hat") or ("sitting on", "the bench")."""

    opener: str
    rest: str

    def __str__(self) -> str:
        return f"{self.opener} {self.rest}".strip()


class Place(NamedTuple):
    side: str
    """One of the values of `lexicon.PLACES`."""
    whose: str | None = None
    """`lexicon.SPEAKER` for "my left", and `lexicon.VIEWER` for "your left"."""


@dataclass(frozen=True)
class Description:
    """What one person or thing is like, and where in the picture. It holds no logic."""

    noun: str | None = None
    """In the singular. None if there is none, as in "the one in red"."""
    qualifiers: tuple[str, ...] = ()
    """The words before the noun."""
    modifiers: tuple[Modifier, ...] = ()
    places: tuple[Place, ...] = ()
    words: tuple[str, ...] = ()
    """All of those in the order in which they were said, in English."""
    original: str | None = None
    """If it was said in another language, the words that are not about its place."""

    @property
    def head(self) -> str:
        return " ".join([*self.qualifiers, *filter(None, [self.noun])])

    @property
    def is_bare(self) -> bool:
        """Whether it says nothing of how they look, as "the person on the left" does not."""
        says_nothing = not (self.qualifiers or self.modifiers or self.original)
        return says_nothing and self.noun in (
            None,
            "person",
            "human",
            "individual",
            "someone",
            "somebody",
            "whoever",
        )

    @property
    def text(self) -> str:
        """Without its places."""
        return self.original or " ".join([self.head, *map(str, self.modifiers)]).strip() or "person"

    def with_modifier(self, modifier: Modifier) -> Description:
        return replace(
            self, modifiers=(*self.modifiers, modifier), words=(*self.words, *str(modifier).split())
        )

    def without_places(self) -> Description:
        words = (
            [word for word in self.words if word not in lexicon.PLACES]
            if self.original
            else self.text.split()
        )
        return replace(self, places=(), words=tuple(words))

    def __str__(self) -> str:
        return " ".join([self.text, *(f"[place: {place.side}]" for place in self.places)])


@dataclass(frozen=True)
class Writing:
    """A number or words that can be read on them."""

    text: str

    def __str__(self) -> str:
        return f"{'number' if self.text.isdigit() else 'writing'}: {self.text}"


@dataclass(frozen=True)
class Row:
    index: int
    """From 0 at the front; -1 is the back."""

    def __str__(self) -> str:
        return f"row: {({0: 'front', -1: 'back'}).get(self.index) or ordinal(self.index + 1)}"


@dataclass(frozen=True)
class Related:
    relation: str
    """A value of `lexicon.RELATIONS`; `left`, `right`, `between` or `with`; or a degree such as `taller`."""
    landmarks: tuple[Referent, ...]
    own_side: bool = False
    """Whether left and right are the landmark's own, as in "on her left"."""

    def __str__(self) -> str:
        name = f"{'own ' * self.own_side}{self.relation}{' of' * (self.relation in ('left', 'right'))}"
        return f"{name}: {' and '.join(map(str, self.landmarks))}"


@dataclass(frozen=True)
class Not:
    condition: Condition

    def __str__(self) -> str:
        return f"not: {self.condition}"


@dataclass(frozen=True)
class Ranking:
    """Picks from those who fit the rest: "the tallest", "the second from the left"."""

    order: str
    """A value of `lexicon.DEGREES`."""
    rank: int = 1
    """From 1; -1 is the last."""
    said: str = ""
    """Its own words, such as "second largest"."""

    def __str__(self) -> str:
        place = "last" if self.rank == -1 else f"{ordinal(abs(self.rank))}{' last' * (self.rank < 0)}"
        return self.order if self.rank == 1 else f"{place} {self.order}"


@dataclass(frozen=True)
class Referent:
    """A noun phrase."""

    description: Description = Description()
    conditions: tuple[Condition, ...] = ()
    ranking: Ranking | None = None
    several: bool = False
    count: int | None = None
    """How many, if it says."""
    determiner: str | None = None
    noun_as_said: str | None = None
    """Such as "cups" or "him"."""
    refers_back: bool = False
    """Whether it is whoever the part of the union before this one means. The rest is then only for show."""
    is_thing: bool = False
    """For a landmark. The grammar does not know things from people, so resolving sets it."""

    @property
    def is_pronoun(self) -> bool:
        return self.noun_as_said in lexicon.PRONOUNS

    @property
    def is_plain(self) -> bool:
        return not self.conditions and self.ranking is None

    @property
    def means_everyone(self) -> bool:
        says_nothing = self.is_plain and self.description.is_bare and not self.description.places
        return self.several and not self.count and says_nothing

    def __str__(self) -> str:
        number = (f"{self.count} x " if self.count else "every ") * self.several
        said = self.description
        number += "person " * bool(said.modifiers and not said.head)
        notes = (f"[{each}]" for each in (*self.conditions, self.ranking) if each)
        return " ".join([f"{number}{self.description}", *notes])


@dataclass(frozen=True)
class Union:
    parts: tuple[Referent, ...]

    def __str__(self) -> str:
        return " + ".join(map(str, self.parts))


@dataclass(frozen=True)
class Except:
    whole: Referent | Union | Except
    excluded: Referent | Union

    def __str__(self) -> str:
        return f"{self.whole} [except: {self.excluded}]"


@dataclass(frozen=True)
class Unreadable:
    """Logic that cannot be read. Guessing at it would as likely give the opposite of what is meant."""

    why: str

    def __str__(self) -> str:
        return f"unreadable: {self.why}"


Condition = Description | Writing | Row | Related | Not | Referent
Tree = Referent | Union | Except | Unreadable


def how_many(tree: Tree) -> int | None:
    """The most people that it can mean; None for any number."""
    match tree:
        case Referent(several=True):
            return tree.count
        case Union(parts):
            counts = [count for part in parts if (count := how_many(part))]
            return sum(counts) if len(counts) == len(parts) else None
        case Except(whole):
            return how_many(whole)
    return 1


def map_referents(
    tree: Referent | Union | Except, change: Callable[[Referent], Referent]
) -> Referent | Union | Except:
    """The same tree with each referent changed, at any depth."""

    def referent(node: Referent) -> Referent:
        return change(replace(node, conditions=tuple(map(condition, node.conditions))))

    def condition(node: Condition) -> Condition:
        match node:
            case Referent():
                return referent(node)
            case Not(inner):
                return Not(condition(inner))
            case Related():
                return replace(node, landmarks=tuple(map(referent, node.landmarks)))
            case Description() if not (changed := change(Referent(node))).is_plain:
                return changed
        return node

    def group(node: Referent | Union) -> Referent | Union:
        return referent(node) if isinstance(node, Referent) else Union(tuple(map(referent, node.parts)))

    return (
        Except(map_referents(tree.whole, change), group(tree.excluded))
        if isinstance(tree, Except)
        else group(tree)
    )
