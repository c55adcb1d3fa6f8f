import pytest

from deixis import Parse
from deixis.language.phrases import parse
from deixis.language.pointing import query_for, thing_in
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
    assert parse(text).parse == expected


@pytest.mark.parametrize(
    ("thing", "query"),
    [("cup", "a cup"), ("orange cups", "an orange cup"), ("boxes of matches", "a box of matches"),
     ("shelves", "a shelf"), ("gloves", "a glove"), ("cookies", "a cookie"), ("batteries", "a battery"),
     ("people", "a person"), ("wine glass", "a wine glass"), ("red scissors", "red scissors"),
     ("the cup that is not red", "a cup"), ("not the red cup, the blue one", "a blue cup"),
     ("the cup not on the table", "a cup")],
)  # fmt: skip
def test_the_detector_is_asked_for_one_thing(thing, query):
    assert query_for(thing_in(parse(thing).tree).description) == query
