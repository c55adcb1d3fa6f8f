import pytest

from deixis import InputError
from deixis.language.checking import CHINESE_AND_JAPANESE, LATIN, check_phrase, check_script
from deixis.language.phrases import parse


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (" ?! ", "empty"),
        ("word " * 10_000, "limit of 1000"),
        ("caf\udce9", "not valid Unicode"),
        (None, "text, not NoneType"),
    ],
)
def test_a_phrase_that_cannot_be_used(text, message):
    with pytest.raises(InputError, match=message):
        check_phrase(text)


def test_a_script_that_a_model_cannot_read_is_named():
    check_script("穿红衣服的女人、カメラ", LATIN | CHINESE_AND_JAPANESE)
    with pytest.raises(InputError, match="Chinese"):
        check_script("穿红衣服的女人", LATIN)
    with pytest.raises(InputError, match="Cyrillic"):
        check_script("the женщина", LATIN | CHINESE_AND_JAPANESE)


def test_typography_changes_nothing():
    fancy = (
        "The \N{FULLWIDTH LATIN SMALL LETTER M}an\N{RIGHT SINGLE QUOTATION MARK}s T-shirt,"
        "\N{NO-BREAK SPACE}café"
    )
    assert parse(check_phrase(fancy)).tree == parse("the man's tshirt, cafe").tree
