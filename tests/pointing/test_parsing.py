import pytest
from hypothesis import given
from hypothesis import strategies as st

from deixis import Parse
from deixis.language import vocabulary
from deixis.language.parsing import parse_phrase
from deixis.results import Relation


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        # The paper's own example.
        (
            "The largest red bottle on the table",
            Parse("bottle", ("red",), (Relation("on", "table"),), Relation("largest")),
        ),
        (
            "the white cheese in front of the bread",
            Parse("cheese", ("white",), (Relation("in front of", "bread"),)),
        ),
        ("Could you pass me that cup, please?", Parse("cup")),
        ("turn on the lamp", Parse("lamp")),
        ("this is my phone", Parse("phone")),
        ("can on the desk", Parse("can", (), (Relation("on", "desk"),))),
        ("the second cup from the left", Parse("cup", (), (Relation("left"),), Relation("second"))),
        ("the cup to the left of the laptop", Parse("cup", (), (Relation("left", "laptop"),))),
        ("the light blue mug on my right", Parse("mug", ("light", "blue"), (Relation("right", "speaker"),))),
        ("the box in the top left corner", Parse("box", (), (Relation("top"), Relation("left")))),
        ("that light", Parse("light")),
        ("the orange", Parse("orange")),
        ("the orange glass", Parse("glass", ("orange",))),
        ("a bottle of water", Parse("bottle of water")),
        ("the man in the red shirt", Parse("man", ("in the red shirt",))),
        ("the box that is bigger than the cup", Parse("box", (), (), Relation("bigger", "cup"))),
        ("the chair closest to the door", Parse("chair", (), (), Relation("nearest", "door"))),
        ("the black and white one over there", Parse(None, ("black", "white"))),
        ("the one next to the book", Parse(None, (), (Relation("next to", "book"),))),
        ("that cup right there", Parse("cup")),
        ("the cup right next to the book", Parse("cup", (), (Relation("next to", "book"),))),
        ("put this cup on", Parse("cup")),
        ("that one", Parse()),
        ("what is that?", Parse()),
        ("pick it up", Parse()),
        ("over there", Parse()),
        (None, Parse()),
    ],
)
def test_parse(text, expected):
    assert parse_phrase(text) == expected


_WORDS = sorted({*vocabulary.PREPOSITIONS, *vocabulary.DESCRIBERS, *vocabulary.COMPARATIVES,
                 *vocabulary.PLACES, *vocabulary.DETERMINERS, *vocabulary.POSTURES,
                 "cup", "one", "and", "red"})  # fmt: skip


@given(st.lists(st.sampled_from(_WORDS), max_size=8).map(" ".join))
def test_any_string_of_known_words_parses_and_survives_json(text):
    parse = parse_phrase(text)
    assert Parse.from_dict(parse.to_dict()) == parse
