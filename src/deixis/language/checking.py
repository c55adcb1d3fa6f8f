"""Phrases from outside, checked before any model reads them."""

import unicodedata
from collections.abc import Set

from deixis.errors import InputError

MAX_PHRASE_LENGTH = 1000
"""In characters."""

LATIN = frozenset(("LATIN", "MODIFIER"))
CHINESE_AND_JAPANESE = frozenset(("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "KATAKANA-HIRAGANA"))

# Accents and quotation marks that keyboards and editors give for an apostrophe.
_APOSTROPHES = str.maketrans(
    dict.fromkeys("`\u00b4\u02b9\u02bb\u02bc\u02c8\u2018\u2019\u201b\u2032\ua78c\uff40", "'")
)


class ScriptError(InputError):
    """The model does not know the phrase's letters."""


def normalised(text: str) -> str:
    """Text that looks the same reads the same: NFKC, one apostrophe, and nothing that is invisible."""
    plain = unicodedata.normalize("NFKC", text.translate(_APOSTROPHES))  # which would split an accent in two
    return "".join(each for each in plain if unicodedata.category(each) != "Cf")


def check_phrase(text: str) -> str:
    """Return `text` in its plain form, or raise if no model could read it."""
    if not isinstance(text, str):
        raise InputError(f"a phrase is text, not {type(text).__name__}")
    if len(text) > MAX_PHRASE_LENGTH:
        raise InputError(f"the phrase has {len(text)} characters, over the limit of {MAX_PHRASE_LENGTH}")
    phrase = normalised(text)
    if any(unicodedata.category(character) == "Cs" for character in phrase):
        raise InputError("the phrase is not valid Unicode text; check the terminal's or the file's encoding")
    if not any(character.isalnum() for character in phrase):
        raise InputError('the phrase is empty; describe the person, as in "the woman in red on the left"')
    return phrase


def check_script(phrase: str | None, readable: Set[str]) -> None:
    """`readable` has Unicode's names for the scripts that a model knows."""
    for letter in filter(str.isalpha, phrase or ""):
        script = unicodedata.name(letter, "UNKNOWN").split()[0]
        if script not in readable:
            name = "Chinese (CJK)" if script == "CJK" else script.title()
            raise ScriptError(
                f"the phrase is in {name} script, which the model cannot read; write it in English"
            )


def optional_phrase(text: str | None) -> str | None:
    """Pointing needs no words, so a blank phrase is no phrase."""
    return None if text is None or (isinstance(text, str) and not text.strip()) else check_phrase(text)
