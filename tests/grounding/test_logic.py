"""The tree's nodes, on made-up scenes whose truth is exact."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deixis.anatomy import SHOULDERS
from deixis.grounding.arrangement import Arrangement
from deixis.grounding.evaluate import Belief, chosen, evaluate
from deixis.grounding.ranks import places_in_line
from deixis.grounding.resolving import about_people
from deixis.language import lexicon
from deixis.language.phrases import parse
from deixis.perception import Candidates, People


class Facing(People):
    """All face the camera."""

    def joints(self):
        joints = np.zeros((len(self), 17, 3))
        joints[:, SHOULDERS, 0], joints[:, SHOULDERS, 2] = self.corners[:, [2, 0]], 1
        return joints


class MadeUp:
    """Each person is a box and the words that are true of them."""

    def __init__(self, *people, dog=None):
        boxes = np.array([box for box, _ in people], float)
        self.rows = Arrangement(Facing(boxes, np.full(len(boxes), 0.98)), (1000, 500))
        self.facts, self.dog = [set(words.split()) | {"person"} for _, words in people], dog

    def judge(self, description, *, everyone):
        wanted = set(description.text.split()) - lexicon.FUNCTION_WORDS
        fit = np.array([0.97 if wanted <= facts else 0.02 for facts in self.facts])
        for place in description.places:
            fit *= np.where((self.rows.x < 500) == (place.side == "left"), 1, 0.02)
        return Belief(fit, fit / fit.sum(), fit.max())

    def reads(self, writing):
        bears = np.array([0.95 * (writing.text in facts) for facts in self.facts])
        return bears, np.array([any(map(str.isdigit, facts)) for facts in self.facts]) * (1 - bears)

    def of_thing(self, landmark):
        things = MadeUp((self.dog, "dog"))
        things.rows = Arrangement(Candidates(np.array([self.dog], float), np.ones(1)), (1000, 500))
        return things


class Doubtful:
    """Anyone may or may not be a person, and may or may not fit any description."""

    def __init__(self, seed):
        self._random, self._beliefs = np.random.default_rng(seed), {}
        heights, presence = self._random.uniform(60, 400, 8), self._random.random(8) ** 0.5
        boxes = np.array([standing(120 * place, height) for place, height in enumerate(heights, 1)])
        self.rows = Arrangement(Facing(boxes, presence), (1000, 500))

    def judge(self, description, *, everyone):
        fit = self.rows.presence if description.is_bare else self._random.random(8) ** 3
        return self._beliefs.setdefault(description, Belief(fit, fit / fit.sum(), fit.max()))


def standing(x, height=300, feet=450):
    return x - height / 6, feet - height, x + height / 6, feet


LINE = MadeUp(
    (standing(100), "man red hat 7"),
    (standing(220), "woman purple"),
    (standing(340, 360), "man blue 23"),
    (standing(560), "woman red hat"),
    (standing(680, 240), "boy blue"),
    (standing(800), "woman green"),
    (standing(280, 40, 200), "man grey"),  # far away
    dog=(850, 380, 950, 450),
)


def who(world, text):
    tree, _ = about_people(
        parse(text).tree, lambda said: "thing" if said.noun in ("dog", "cat") else "person"
    )
    return sorted(chosen(evaluate(tree, world), tree, world.rows, best=False))


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("the boy", [4]),
        ("the baby", []),
        ("the women", [1, 3, 5]),
        ("the person in red", [0, 3]),  # they fit alike
        ("the man in red", [0]),
        ("the women without a hat", [1, 5]),
        ("the person in red without a hat", []),
        ("the person in blue who is not a boy", [2]),
        ("the woman who is not in red or green", [1]),
        ("everyone except the women", [0, 2, 4, 6]),
        ("the women except the one in purple", [3, 5]),
        ("the women except the baby", [1, 3, 5]),
        ("the boy and the woman in purple", [1, 4]),
        ("the boy and the baby", [4]),
        ("the third person from the left", [2]),  # the one far away is not counted
        ("the fifth person from the left", [4]),
        ("the second woman from the right", [3]),
        ("the fourth woman from the left", []),
        ("the last woman from the left", [5]),
        ("the second to last person", [4]),
        ("the leftmost person without a hat", [1]),
        ("the woman on the right who is not in green", [3]),
        ("the two people on the right", [4, 5]),
        ("the two leftmost women", [1, 3]),
        ("the middlemost woman", [3]),
        ("the tallest person", [2]),
        ("the shortest person in blue", [4]),
        ("the smallest person", [6]),
        ("the person to the right of the woman in purple", [2]),
        ("the woman to the right of the woman in purple", [3]),
        ("the people to the right of the woman in red", [4, 5]),
        ("the person to the right of the woman in green", []),
        ("the man next to the baby", []),
        ("the man next to the woman in red", [2]),
        ("the women next to the boy", [3, 5]),
        ("the woman who is not next to the boy", [1]),
        ("the person left of the woman next to the man in red", [0]),
        ("the person between the man in red and the man in blue", [1]),
        ("the person between the woman in red and the woman in green", [4]),
        ("the woman farthest from the boy", [1]),
        ("the man in grey behind the woman in purple", [6]),
        ("the person taller than the woman in green", [2]),
        ("the boy and the woman on his left", [4, 5]),  # he faces us
        ("the person closest to the dog", [5]),
        ("the person to the left of the dog", [5]),
        ("the person closest to the cat", []),
        ("number 23", [2]),
        ("number 8", []),
        ("the woman next to number 7", [1]),
    ],
)
def test_who_is_meant(text, meant):
    assert who(LINE, text) == meant


SEEDS = st.integers(0, 10_000)
PLURALS = (
    "the women", "the people in red", "everyone without a hat", "three men", "the two people on the left",
    "everyone except the referee", "the men and the woman in red", "the people next to the boy",
)  # fmt: skip


@given(SEEDS, st.sampled_from(PLURALS))
def test_a_narrower_plural_is_a_subset_of_everyone(seed, text):
    world = Doubtful(seed)
    assert set(who(world, text)) <= set(who(world, "everyone"))


@given(SEEDS)
def test_an_exception_leaves_out_whoever_it_would_find_or_says_that_it_left_out_nobody(seed):
    world, text = Doubtful(seed), "everyone except the referee"
    everyone, rest, referee = (set(who(world, each)) for each in ("everyone", text, "the referee"))
    assert rest.isdisjoint(referee)
    assert (rest < everyone) == bool(referee)
    assert bool(evaluate(parse(text).tree, world).idle) == (rest == everyone)


def test_rows():
    front = [(standing(x, 200, 480), "person") for x in (200, 400, 600)]
    back = [(standing(x, 190, 360), "person") for x in (300, 500)]
    team = MadeUp(*front, *back)
    assert who(team, "everyone in the front row") == [0, 1, 2]
    assert who(team, "the people in the back row") == [3, 4]
    assert who(team, "the second person from the left in the back row") == [4]
    assert who(team, "the people in the third row") == []


@given(st.lists(st.floats(0, 1), min_size=1, max_size=6))
def test_places_in_line_are_those_of_every_possible_line_up(members):
    count = len(members)
    boxes, expected = np.array([standing(200 * place) for place in range(count)]), np.zeros((count, count))
    for present in product((0, 1), repeat=count):
        probability = np.prod(np.where(present, members, np.subtract(1, members)))
        for place in range(count):
            expected[sum(present[:place]), place] += probability
    assert places_in_line(-np.arange(count), boxes, np.array(members), count) == pytest.approx(
        expected, abs=1e-6
    )


def test_a_chain_of_pronouns_costs_one_judgement_for_each_clause(monkeypatch):
    phrase, judge, asked = parse(" and ".join(["the man on his left, on his right"] * 26)), LINE.judge, []
    monkeypatch.setattr(LINE, "judge", lambda *given, **how: asked.append(given) or judge(*given, **how))
    evaluate(phrase.tree, LINE)
    assert (len(asked) <= 28, len(phrase.understood) < 2000) == (True, True)
