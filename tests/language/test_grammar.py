import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deixis import Parse
from deixis.language import lexicon
from deixis.language.phrases import parse
from deixis.language.tree import Unreadable

READINGS = """
the woman in red on the left | woman in red [place: left]
the person without a hat | person [not: with a hat]
people w/o hats | every person [not: with hats]
man no hat on left | man [place: left] [not: with hat]
the one who isn't wearing glasses and is holding a kite | person holding a kite [not: wearing glasses]
the woman who is not in white or pink | woman [not: in white] [not: in pink]
the man with neither a hat nor a tie | man [not: with a hat] [not: with a tie]
the one who is neither sitting nor standing | person [not: sitting] [not: standing]
someone who is not a boy or a girl | someone [not: boy] [not: girl]
the man not sitting on the bench | man [not: sitting on the bench]
the person who is not on the left | person [not: person [place: left]]
the man not standing next to the woman | man [not: next to: woman]
the man, not the woman | man [not: woman]
the man in a hat but no coat | man in a hat [not: with coat]
Everyone except the man! | every person [except: man]
everybody but the bride and the groom | every person [except: bride + groom]
the man in a hat and a scarf | man in a hat and a scarf
the man in red and the woman next to him | man in red + woman [next to: man in red]
the black and white shirt | black and white shirt
all three men | 3 x man
both of the women | 2 x woman
one of the men | man
the tallest of the three girls | girl [tallest]
whoever is closest to the camera | whoever [nearest]
the people on either side of the bride | every person [next to: bride]
the one in the middle of the front row | person [place: middle] [row: front]
the surgeons | every surgeon
the firemen | every fireman
the waitresses | every waitress
the team captain | team captain
the female players | every female player
every man | every man
all the people in the picture | every person
the man next to the kids | man [next to: every kid]
the girl's head | girl head
girls head | girl head
black trousers | black trousers
the 14th person from the right | person [place: right] [14th rightmost]
2 from left | person [place: left] [second leftmost]
the second to last man | man [second last leftmost]
the second tallest | person [second tallest]
the woman closest to the camera | woman [nearest]
the closest man to the dog | man [nearest: dog]
the boy in the back row | boy [row: back]
the woman to the right of the woman in purple | woman [right of: woman in purple]
the man on the left of the photo | man [place: left]
the boy behind the man next to the bride | boy [behind: man [next to: bride]]
the man next to the woman, wearing a hat | man wearing a hat [next to: woman]
the child between the man and the woman | child [between: man and woman]
the girl taller than the boy | girl [taller: boy]
the man on her left | man [own left of: woman]
the man talking to the woman in red | man talking [with: woman in red]
the woman with a child next to her | woman with a child
the man with his left hand up | man with his left hand up
the woman in a red top | woman in a red top
the man looking left | man looking left
Who is wearing a hat? | person wearing a hat
Who's on the left? | person [place: left]
Could you please highlight the goalkeeper | goalkeeper
THE MAN IN A YELOW SHRIT | man in a yellow shirt
the man wihtout a hat | man [not: with a hat]
the man reading | man reading
the woman in a burqa | woman in a burqa
number 23 | person [number: 23]
#7 on the left | person [place: left] [number: 7]
the player wearing number twenty-three | player [number: 23]
the guy with 23 on his back | guy [number: 23]
the 2 people | 2 x person
the one with USA on her top | person [writing: usa]
the one with stripes on her top | person with stripes on her top
the man whose shirt says "no fear" | man [writing: no fear]
the man named Bill | man [writing: bill]
die Frau rechts | woman [place: right]
l'homme en bleu à gauche | l'homme en bleu [place: left]
las mujeres | every woman
中间的男人 | man [place: middle]
右の女性 | woman [place: right]
"""


@pytest.mark.parametrize(
    ("text", "understood"), [line.split(" | ") for line in READINGS.strip().splitlines()]
)
def test_how_a_phrase_is_read(text, understood):
    assert parse(text).understood == understood


@pytest.mark.parametrize(
    "text",
    ["der Mann ohne Hut", "die Frau links von dem Mann", "alle außer der Frau", "der zweite von links",
     "l'homme sans chapeau", "la femme à gauche de l'homme", "celui qui ne porte pas de chapeau",
     "el hombre sin sombrero", "la mujer a la derecha del hombre", "todos menos la mujer",
     "没戴帽子的人", "女人左边的男人", "除了那个男人", "帽子をかぶっていない人",
     "女性の右の人", "左から二番目の人", "la donna senza cappello", "de vrouw zonder hoed"],
)  # fmt: skip
def test_logic_in_another_language_is_refused_and_not_reversed(text):
    assert isinstance(parse(text).tree, Unreadable)


WORDS = sorted(
    {*lexicon.RELATIONS, *lexicon.PREPOSITIONS, *lexicon.DESCRIBERS, *lexicon.DEGREES, *lexicon.PLACES}
    | {
        *lexicon.DETERMINERS,
        *lexicon.POSTURES,
        *lexicon.LINKS,
        "man",
        "women",
        "cup",
        "one",
        "red",
        "row",
        "him",
    }
    | {
        "except",
        "between",
        "second",
        "last",
        "two",
        "23",
        "number",
        "says",
        "all",
        "or",
        "than",
        ",",
        '"',
        "far",
    }
)
phrases = st.lists(st.sampled_from(WORDS), max_size=10).map(" ".join)


@settings(max_examples=600)
@given(phrases | st.text(max_size=20))
def test_anything_is_read_and_its_parse_survives_json(text):
    phrase = parse(text)
    assert phrase.understood
    assert Parse.from_dict(phrase.parse.to_dict()) == phrase.parse


@given(
    st.sampled_from(["the man", "the tall woman", "the skier on the left", "people", "the boy in a red top"]),
    st.sampled_from(["not wearing", "without", "who isn't holding", "with no", "that does not have"]),
    st.sampled_from(["a hat", "glasses", "a tennis racket", "red"]),
    st.sampled_from([str, str.upper, str.title, "Find {}, please.".format]),
)
def test_a_negation_is_never_lost(subject, negation, thing, typed):
    described, _, ruled_out = parse(typed(f"{subject} {negation} {thing}")).understood.partition("[not: ")
    assert ruled_out.endswith(f"{thing}]")
    assert described.strip() == parse(subject).understood


def test_a_long_phrase_is_read_or_refused_without_recursing():
    assert isinstance(parse("the man" + " next to the man" * 60).tree, Unreadable)
    assert parse("the man" + " in red" * 140).understood.endswith("in red")


@pytest.mark.parametrize("mark", "`\u00b4\u2018\u2019\u02bc\u2032\uff07")
def test_any_apostrophe_negates(mark):
    assert parse(f"the one who isn{mark}t wearing orange").understood == "person [not: wearing orange]"


@given(st.sampled_from("\u00ad\u200b\u200d\u200e\u2060\ufeff"), st.integers(0, 23))
def test_what_cannot_be_seen_changes_nothing(mark, place):
    text = "everyone except the man"
    assert parse(text[:place] + mark + text[place:]) == parse(text)


@pytest.mark.parametrize(
    ("words", "digits"),
    [("the twenty-first", "the 21st"), ("the thirteenth man from the right", "the 13th man from the right"),
     ("the hundred and third one", "the 103rd one"), ("number one hundred five", "number 105"),
     ("the twenty two people on the left", "the 22 people on the left")],
)  # fmt: skip
def test_a_number_in_words_is_that_number(words, digits):
    assert parse(words).understood == parse(digits).understood
