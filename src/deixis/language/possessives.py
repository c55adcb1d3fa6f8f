"""Phrases that mean something which a person has: "her red skirt", "the tall man's bag"."""

import re
from typing import NamedTuple

from deixis.language import lexicon
from deixis.language.checking import normalised
from deixis.language.phrases import parse
from deixis.language.tree import Referent
from deixis.language.words import split

_PRONOUNS = {"her": "the woman", "his": "the man", "their": "the person"}
_PRONOUN = re.compile(rf"\s*({'|'.join(_PRONOUNS)})\s+(.+)", re.IGNORECASE)
_GENITIVE = re.compile(r"(.*?\w)(?:'s|(?<=s)')\s+(.+)")


class Possessive(NamedTuple):
    owner: str
    """A phrase for the person."""
    thing: str
    noun: str
    """The thing's, in the singular."""


def possessive_in(text: str) -> Possessive | None:
    """None unless the whole phrase means the thing, as "the man to the woman's left" does not."""
    by_pronoun = _PRONOUN.fullmatch(text := normalised(text))
    if not (found := by_pronoun or _GENITIVE.fullmatch(text)):
        return None
    owner, thing = _PRONOUNS.get(found[1].lower(), found[1]), parse(f"the {found[2]}").tree
    if not isinstance(thing, Referent) or not (noun := thing.description.noun) or not _stands_alone(owner):
        return None
    # People say "the man's arm" of a man of whom little more is in view.
    if noun in lexicon.PERSON_NOUNS or (noun in lexicon.BODY_PARTS - {"face"} and not by_pronoun):
        return None
    words, said = split(found[2]), thing.noun_as_said or noun
    if said not in words:
        return None
    name, rest = " ".join(words[: words.index(said) + 1]), words[words.index(said) + 1 :]
    is_telling = by_pronoun and noun not in lexicon.BODY_PARTS  # a pronoun alone says too little of who
    return Possessive(" ".join([owner, *["with", name] * bool(is_telling), *rest]), name, noun)


def _stands_alone(owner: str) -> bool:
    """Whether it is one person's description, and not one like "the man in a chef"."""
    tree = parse(owner).tree
    if not isinstance(tree, Referent) or not tree.is_plain or tree.description.noun is None:
        return False
    endings = [each.rest.split()[-1:] or [each.opener] for each in tree.description.modifiers[-1:]]
    return all(word in lexicon.COLOUR_WORDS or word in lexicon.GARMENT_WORDS for (word,) in endings)
