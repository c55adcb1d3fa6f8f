import pytest

from deixis import InputError
from deixis.language.checking import check_phrase
from deixis.language.phrases import parse, rests_on_unreadable


@pytest.mark.parametrize(
    ("text", "several", "count", "everyone"),
    [
        ("the woman in red", False, None, False),
        ("the players in white", True, None, False),
        ("all of the skiers", True, None, False),
        ("the female players", True, None, False),
        ("every man", True, None, False),
        ("the two people on the left", True, 2, False),
        ("Everyone!", True, None, True),
        ("all the people in the picture", True, None, True),
        ("the man next to the kids", False, None, False),  # the plural is not the subject
        ("the girl's head", False, None, False),
        ("girls head", False, None, False),
        ("black trousers", False, None, False),
    ],
)
def test_how_many_are_meant(text, several, count, everyone):
    phrase = parse(text)
    assert (phrase.several, phrase.count, phrase.means_everyone) == (several, count, everyone)


@pytest.mark.parametrize(
    "text",
    ["number 23", "#7", "the player wearing number ten", "the guy with 23 on his back", "John",
     "taylor swift", "messi", "the man named Bill", "the shirt that says Anthony", "asdfgh"],
)  # fmt: skip
def test_numbers_names_and_writing_cannot_be_read(text):
    assert rests_on_unreadable(text)


@pytest.mark.parametrize(
    "text",
    ["player 7 in red", "John on the left", "the young man", "the baker", "2nd from left", "the 2 people",
     "Woman In Red", "man with an umbrela", "the person", "number 9 in the back", "the goalkeeper"],
)  # fmt: skip
def test_one_readable_clue_is_enough(text):
    assert not rests_on_unreadable(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (" ?! ", "empty"),
        ("穿红衣服的女人", "Chinese"),
        ("the женщина", "Cyrillic"),
        ("word " * 10_000, "limit of 1000"),
        ("caf\udce9", "not valid Unicode"),
        (None, "text, not NoneType"),
    ],
)
def test_a_phrase_that_cannot_be_used(text, message):
    with pytest.raises(InputError, match=message):
        check_phrase(text)


def test_typography_changes_nothing():
    fancy = (
        "The \N{FULLWIDTH LATIN SMALL LETTER M}an\N{RIGHT SINGLE QUOTATION MARK}s T-shirt,"
        "\N{NO-BREAK SPACE}café"
    )
    assert parse(check_phrase(fancy)) == parse("the man's tshirt cafe")
