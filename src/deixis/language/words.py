"""Typed text as plain words: lower case, without contractions, and with slips of the finger mended."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA
from text_to_num import find_numbers

from deixis.language import lexicon
from deixis.language.inflection import lemmas

_SPELLINGS = (
    (r"\b(?:can ?not|can'?t|won't)\b", "can not"),
    (r"\b(is|are|was|were|does|do|did|has|have)n'?t\b", r"\1 not"),
    (r"\b(who|what|where|that|there|here|it|he|she)'s\b", r"\1 is"),
    (r"\bw/o(?:ut)?\b", "without"),
    (r"\bw/", "with "),
    (r"\bno\. ?(?=\d)|# ?(?=\d)", "number "),
    (r"&", " and "),
    (r"\bt[- ]?shirt", "tshirt"),
    (r"\b(left|right|top|bottom|front|back)[- ]most\b", r"\1most"),
    (r"\b(grown)[- ](up)", r"\1\2"),
    (r"'(?:s|d|m|re|ll|ve)\b|'", ""),
)
_TOKEN = re.compile(r"\d+(?:st|nd|rd|th)\b|\d+|[^\W\d_]+|[,;]")
_CLASSES = (
    *(lexicon.COLOUR_WORDS, lexicon.GARMENT_WORDS, lexicon.PERSON_NOUNS, lexicon.COLLECTIVES, lexicon.PLACES),
    *(lexicon.DEGREES, lexicon.ORDINALS, lexicon.RELATIONS, lexicon.DESCRIBERS, lexicon.FUNCTION_WORDS),
    ("except", "standing", "sitting", "number", "women", "children"),
)
_VOCABULARY = sorted({word for wordings in _CLASSES for wording in wordings for word in wording.split()})
"""The words that the grammar relies on."""
_SMALL_WORDS = {
    *lexicon.NUMBERS, *lexicon.DETERMINERS, *lexicon.PRONOUNS, *lexicon.NAMELESS, "about", "across", "after",
    "against", "along", "amongst", "around", "atop", "both", "during", "each", "either", "every", "into",
    "neither", "onto", "other", "over", "than", "then", "though", "through", "toward", "towards", "until",
    "upon", "what", "when", "where", "while", "whom", "within",
}  # fmt: skip
"""The lexicon of word forms has no need of these, and so lacks many."""
_SHORTEST_MENDED = 4


def split(text: str) -> list[str]:
    """The words and commas."""
    plain = without_accents(text).lower()
    for pattern, spelling in _SPELLINGS:
        plain = re.sub(pattern, spelling, plain)
    return [token.replace(";", ",") for token in _TOKEN.findall(plain)]


def with_digits(words: list[str]) -> str:
    """The words as one text, with any number past twelve in digits: "twenty first" is "21st"."""
    words = words.copy()
    for found in reversed(find_numbers(list(map(_Word, words)), "en", 0)):
        if found.value > len(lexicon.ORDINALS):
            words[found.start : found.end] = [found.text]
    return " ".join(words)


class _Word(NamedTuple):
    """A token as the library takes one: neither set apart from the one before, nor barred from a number."""

    word: str

    def text(self) -> str:
        return self.word

    def nt_separated(self, previous: object) -> bool:
        return False

    def not_a_number_part(self) -> bool:
        return False


def without_accents(text: str) -> str:
    return "".join(each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each))


def is_english(word: str) -> bool:
    return word in _VOCABULARY or word in _SMALL_WORDS or bool(lemmas(word))


@lru_cache(10_000)
def mended(word: str) -> str:
    """A word that English lacks, if one slip from a word that the grammar relies on, is that word.

    Any other is left alone: the networks know many more words than any list does.
    """
    if (
        len(word) < _SHORTEST_MENDED
        or not word.isalpha()
        or is_english(word)
        or is_english(word.removesuffix("s"))
    ):
        return word
    near = process.extract(word, _VOCABULARY, scorer=OSA.distance, score_cutoff=1)
    # A letter that is dropped or out of order is a likelier slip than one that is wrong.
    likeliest = max(near, key=lambda each: (set(word) <= set(each[0]), len(each[0])), default=(word,))
    return likeliest[0] if len(word) > _SHORTEST_MENDED or set(word) <= set(likeliest[0]) else word
