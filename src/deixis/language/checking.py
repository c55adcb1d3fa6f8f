"""Phrases from outside, checked before any model reads them."""

import unicodedata

from deixis.errors import InputError

MAX_PHRASE_LENGTH = 1000
"""In characters."""


def check_phrase(text: str) -> str:
    """Return `text` in Unicode's plain form (NFKC), or raise if no model could read it."""
    if not isinstance(text, str):
        raise InputError(f"a phrase is text, not {type(text).__name__}")
    if len(text) > MAX_PHRASE_LENGTH:
        raise InputError(f"the phrase has {len(text)} characters, over the limit of {MAX_PHRASE_LENGTH}")
    phrase = unicodedata.normalize("NFKC", text)
    if any(unicodedata.category(character) == "Cs" for character in phrase):
        raise InputError("the phrase is not valid Unicode text; check the terminal's or the file's encoding")
    if not any(character.isalnum() for character in phrase):
        raise InputError('the phrase is empty; describe the person, as in "the woman in red on the left"')
    for letter in filter(str.isalpha, phrase):
        script = unicodedata.name(letter, "UNKNOWN").split()[0]
        if script not in ("LATIN", "MODIFIER"):
            name = "Chinese (CJK)" if script == "CJK" else script.title()
            raise InputError(
                f"the phrase is in {name} script, which the model cannot read; write it in English"
            )
    return phrase


def optional_phrase(text: str | None) -> str | None:
    """Pointing needs no words, so a blank phrase is no phrase."""
    return None if text is None or (isinstance(text, str) and not text.strip()) else check_phrase(text)
