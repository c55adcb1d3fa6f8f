"""Text from outside, made safe to print."""


def printable(text: str) -> str:
    """On one line, and without the control characters that a terminal would obey."""
    return " ".join("".join(character if character.isprintable() else " " for character in text).split())
