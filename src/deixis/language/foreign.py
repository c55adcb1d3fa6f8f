"""German, French, Spanish, Chinese and Japanese: how someone looks, and left, right and middle.

The words go whole to a multilingual encoder, and a gloss of the commonest goes to the chooser. Logic is only
recognised, so as to be refused. The words are in `foreign.toml`.
"""

import re
import tomllib
from functools import cache
from pathlib import Path

from deixis.language import lexicon
from deixis.language.inflection import singular
from deixis.language.tree import Description, Place, Referent, Tree, Unreadable
from deixis.language.words import is_english, mended, split, without_accents

_SPACED = ("German", "French", "Spanish")
_UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]")
_KANA = re.compile(r"[\u3040-\u30ff]")
_PLAINLY_ENGLISH = lexicon.FUNCTION_WORDS.union(
    lexicon.PERSON_NOUNS, lexicon.PLACES, lexicon.COLOUR_WORDS, lexicon.GARMENT_WORDS
)
_PLURALS = {"men": "man", "women": "woman", "children": "child", "people": "person"}


def parse_foreign(text: str) -> Tree | None:
    """None if the phrase is English."""
    spaced = " ".join(text.lower().strip(".!?\u3002").split())
    plain = re.sub(r"[\W_]", " ", without_accents(spaced))
    language = _language_of(plain)
    if _scanner("Others").search(plain):
        return Unreadable("its language")
    if language is None:
        words = [mended(word) for word in split(text) if word.isalpha() and len(word) > 2]
        is_unknown = sum(not is_english(word) for word in words) >= max(2, len(words) / 2)
        is_foreign = (
            is_unknown and len(plain.split()) > 2 and _PLAINLY_ENGLISH.isdisjoint(map(singular, words))
        )
        return Unreadable("its language") if is_foreign else None
    if _scanner(language, "logic").search(plain) or re.search(r"\d", plain):
        return Unreadable(f"logic and numbers in {language}")

    glosses = [(found.lastgroup or "", found) for found in _scanner(language).finditer(plain)]
    words = [gloss for gloss, _ in glosses]
    if language in _SPACED and set(words) <= {"small"} and len(_scanner(language).sub("", plain).split()) > 2:
        return Unreadable("its language")  # it may only share an article with this one
    nouns = [_PLURALS.get(word, word) for word in words if word in _PLURALS or word in lexicon.PERSON_NOUNS]
    nouns = nouns if language in _SPACED else nouns[::-1]  # in Chinese and Japanese, the head comes last
    noun = next((each for each in nouns if each != "person"), "person" if nouns else None)
    places = [word for word in words if word in lexicon.PLACES]
    worn = [word for kind in (lexicon.COLOUR_WORDS, lexicon.GARMENT_WORDS) for word in words if word in kind]
    # Accents are dropped one character for one, so a span of the plain text is a span of the original.
    dropped = {index for gloss, found in glosses if gloss in lexicon.PLACES for index in range(*found.span())}
    original = "".join(
        each for index, each in enumerate(spaced) if index not in dropped or len(plain) != len(spaced)
    )
    is_glossed = not _scanner(language).sub("", plain).strip() and not worn
    description = Description(
        noun,
        places=tuple(map(Place, places)),
        words=(
            "the",
            noun or "person",
            *["in"] * bool(worn),
            *worn,
            *(word for side in places for word in ("on" if side in ("left", "right") else "in", "the", side)),
        ),
        original=None if is_glossed else " ".join(original.split()),
    )
    return Referent(description, several="several" in words or not _PLURALS.keys().isdisjoint(words))


def _language_of(plain: str) -> str | None:
    def known(language: str, *, unless_english: bool = False) -> int:
        """In characters."""
        found = (each[0] for each in _scanner(language).finditer(plain))
        return sum(
            len(text)
            for text in found
            if not (unless_english and text != "die" and all(map(is_english, text.split())))
        )

    if _UNSPACED.search(plain):
        return "Japanese" if _KANA.search(plain) else max("Chinese", "Japanese", key=known)
    best = max(_SPACED, key=known)
    rest = _scanner(best).sub("", plain).split()
    english = sum(len(word) for word in rest if word in _PLAINLY_ENGLISH)
    return best if known(best, unless_english=True) > max(1, 2 * english) else None


@cache
def _scanner(language: str, *glosses: str) -> re.Pattern[str]:
    """Each match is a group that is named by its gloss. With no `glosses`, it has them all."""
    table = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))[language]
    edge = "" if language in ("Chinese", "Japanese") else r"\b"
    return re.compile("|".join(f"(?P<{gloss}>{edge}(?:{table[gloss]}){edge})" for gloss in glosses or table))
