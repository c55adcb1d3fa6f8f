"""English word forms, from LemmInflect's lexicon and its model for words that the lexicon lacks."""

from functools import lru_cache

from deixis.language import lexicon


@lru_cache(10_000)
def lemmas(word: str) -> dict[str, tuple[str, ...]]:
    """By part of speech: NOUN, VERB, ADJ and so on. Empty for a word that the lexicon lacks."""
    from lemminflect import getAllLemmas  # which takes a fifth of a second to read its tables

    return dict(getAllLemmas(word))


@lru_cache(10_000)
def singular(noun: str) -> str:
    """A word that is not a plural comes back as it is."""
    if noun in lexicon.COLLECTIVES:
        return lexicon.COLLECTIVES[noun]
    if (
        noun in lexicon.PAIRS
        or noun in ("us", "his", "this")
        or not noun.endswith(("s", "men", "ren", "ice", "eet", "eeth"))
    ):
        return noun
    if noun.endswith("s") and (noun[:-1] in lexicon.GARMENT_WORDS or noun[:-1] in lexicon.PERSON_NOUNS):
        return noun[:-1]
    from lemminflect import getLemma

    return str(getLemma(noun, "NOUN")[0]) if "NOUN" in lemmas(noun) or not lemmas(noun) else noun


def is_participle(word: str) -> bool:
    """As "reading" is, and "ring" is not."""
    return word.endswith("ing") and word not in lemmas(word).get("VERB", (word,))


def is_noun(word: str) -> bool:
    """Or could be, for all that the lexicon knows."""
    return "NOUN" in lemmas(word) or not lemmas(word)


def with_article(noun: str) -> str:
    """As in "a cup" or "an orange coat", going by the spelling."""
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


def in_colour(garment: str, colour: str) -> str:
    """From "a coat" and "orange", "an orange coat"."""
    noun = garment.removeprefix("a ")
    return f"{colour} {noun}" if noun == garment else with_article(f"{colour} {noun}")


def ordinal(number: int) -> str:
    if number <= len(lexicon.ORDINALS):
        return lexicon.ORDINALS[number - 1]
    suffix = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{suffix}"
