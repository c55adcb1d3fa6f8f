"""A phrase's words, whether it asks for one person or several, and whether it can be read at all."""

import gzip
import re
import unicodedata
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache
from itertools import takewhile
from pathlib import Path

from deixis.language import lexicon

WORD_LIST = Path(__file__).with_name("words.txt.gz")
"""Common English words, one a line. Those that are more often names are capitalised."""

_ARTICLES = frozenset(("a", "an", "the", "his", "her", "their"))
_DOER = re.compile(r".{2,}(er|or|ist|ian|ant|ent)s$")  # skiers, spectators, cyclists, pedestrians


@dataclass(frozen=True)
class Phrase:
    text: str = field(compare=False)
    words: tuple[str, ...]
    """In lower case, with the people asked for in the singular."""
    several: bool = False
    count: int | None = None
    """How many, if it says."""

    @property
    def means_everyone(self) -> bool:
        neutral = lexicon.FUNCTION_WORDS | lexicon.QUANTIFIERS | lexicon.COUNTS.keys()
        return self.several and set(self.words) - (neutral - {"not", "no"}) <= {"person", "human", "one"}


def parse(text: str) -> Phrase:
    words = [word.lower() for word in _split(text)] or ["person"]
    start = next((place for place, word in enumerate(words) if word not in lexicon.FUNCTION_WORDS), 0)
    subject = range(start, start + len(list(takewhile(_continues_subject, words[start:]))))
    if words[start] in lexicon.QUANTIFIERS | lexicon.COUNTS.keys() and words[start + 1 : start + 2] == ["of"]:
        subject = range(start, min(start + 4, len(words)))  # "all of the players"

    head = None
    for place in subject:
        word, following = words[place], words[place + 1 : place + 2]
        if word in lexicon.PERSON_NOUNS:
            if words[place - 1 : place] in (["every"], ["each"]) or word in ("anyone", "anybody"):
                head = place
            elif following and _singular(following[0]):
                continue  # "the female players"
            break
        if _singular(word):
            # A plural before a thing is a possessive that lost its apostrophe: "girls head".
            owns = following and following[0] in lexicon.BELONGINGS
            head = None if owns else place
            break
    if head is None:
        return Phrase(text, tuple(words))
    words[head] = _singular(words[head]) or words[head]
    count = next((lexicon.COUNTS[word] for word in words[:head] if word in lexicon.COUNTS), None)
    return Phrase(text, tuple(words), several=True, count=count)


def rests_on_unreadable(text: str) -> bool:
    """Whether nothing but a number, a name, writing or an unknown word tells the person apart."""
    written = _split(text)
    words = [word.lower() for word in written]
    count = parse(text).count
    unreadable: set[int] = set()
    for place, word in enumerate(words):
        before = words[place - 1] if place else ""
        if word.isdigit() or word in lexicon.NUMBER_WORDS:
            cannot = lexicon.COUNTS.get(word, 0) != count and "oclock" not in words
        elif word in lexicon.WRITING_MARKERS or before in lexicon.WRITING_MARKERS:
            cannot = word not in lexicon.LINKS
        else:
            cannot = _is_name(
                written[place], before, follows_name=place - 1 in unreadable and before.isalpha()
            )
        if cannot:
            unreadable.add(place)
    # "On his back" says where a number is, but "in the back" says where the person is.
    empty = lexicon.FUNCTION_WORDS | lexicon.PERSON_NOUNS | lexicon.PLURALS.keys() | lexicon.WRITING_BEARERS
    telling = [
        word
        for place, word in enumerate(words)
        if place not in unreadable
        and (word not in empty or (word in ("back", "front") and "in" in words[max(0, place - 2) : place]))
    ]
    return not words or (bool(unreadable) and not telling)


def is_common_word(word: str) -> bool:
    return word in _dictionary()[0]


def _split(text: str) -> list[str]:
    plain = unicodedata.normalize("NFKD", text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))
    plain = "".join(character for character in plain if not unicodedata.combining(character))
    plain = re.sub(r"(?i)\bt[- ]shirt", "tshirt", re.sub(r"(?i)'s\b", "", plain))
    return re.findall(r"\d+(?:st|nd|rd|th)\b|\d+|[^\W\d_]+", plain.replace("'", ""))


def _continues_subject(word: str) -> bool:
    return word == "and" or word not in lexicon.LINKS


def _singular(word: str) -> str | None:
    """The singular, if `word` is a word for several people."""
    if word in lexicon.PLURALS:
        return lexicon.PLURALS[word]
    is_doer = _DOER.match(word) and word not in lexicon.BELONGINGS
    return word[:-1] if is_doer else None


def _is_name(written: str, before: str, *, follows_name: bool) -> bool:
    word = written.lower()
    if word in lexicon.FUNCTION_WORDS or word in lexicon.PERSON_NOUNS or word[0].isdigit():
        return False
    common, namelike = _dictionary()
    if word in namelike:
        return before not in _ARTICLES or written.istitle()
    if word in common:
        return follows_name and written.istitle()
    return written.istitle() or not _is_misspelling(word)


def _is_misspelling(word: str) -> bool:
    similar = (known for known in _dictionary()[0] if known[0] == word[0] and abs(len(known) - len(word)) < 2)
    return len(word) >= 7 and bool(get_close_matches(word, similar, 1, 0.9))


@cache
def _dictionary() -> tuple[frozenset[str], frozenset[str]]:
    """Common words, and words that are also names."""
    words = gzip.decompress(WORD_LIST.read_bytes()).decode().split()
    return frozenset(filter(str.islower, words)), frozenset(word.lower() for word in words if word.istitle())
