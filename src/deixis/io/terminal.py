"""Small jobs on text that several layers need."""


def printable(text: str) -> str:
    """On one line, and without the control characters that a terminal would obey."""
    return " ".join("".join(character if character.isprintable() else " " for character in text).split())


def with_article(noun: str) -> str:
    """As in "a cup" or "an orange coat", going by the spelling."""
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"
