"""A description as the texts that the encoder is asked about."""

from deixis.language import lexicon
from deixis.language.inflection import with_article
from deixis.language.tree import Description, Modifier

ANYONE = "a photo of a person."


def prompt(words: str) -> str:
    """For a noun phrase with no article."""
    return f"a photo of {with_article(words)}."


def head_prompt(description: Description) -> str:
    return description.original or prompt(description.head)


def prompts_for(description: Description) -> list[str]:
    """The whole description and, if it says several things, each of them. None if its noun alone is known."""
    if description.original:
        return [description.original]
    noun, qualifiers, modifiers = description.noun, description.qualifiers, list(description.modifiers)
    if noun in lexicon.BELONGINGS or (noun is None and qualifiers and qualifiers[-1] in lexicon.COLOUR_WORDS):
        # People leave out the obvious: "red shirt", "the blue one".
        opener = "with" if noun in lexicon.BODY_PARTS else "wearing"
        noun, qualifiers, modifiers = None, (), [Modifier(opener, description.head), *modifiers]
    head = " ".join([*qualifiers, noun or "person"])
    parts = [head] * (head not in lexicon.PLAIN_NOUNS) + [f"person {modifier}" for modifier in modifiers]
    whole = " ".join([head, *map(str, modifiers)])
    return [
        prompt(text)
        for text in ([whole, *parts] if len(parts) > 1 or (parts and whole != parts[0]) else parts)
    ]
