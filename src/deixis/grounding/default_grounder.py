"""The default grounder: a phrase is resolved, and then evaluated over the networks' opinions."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from deixis.geometry import Floats
from deixis.grounding.chooser import Chooser, Effort
from deixis.grounding.evaluate import chosen, evaluate
from deixis.grounding.grounder import Choice, Grounding
from deixis.grounding.judge import Judge
from deixis.grounding.people_world import PeopleWorld
from deixis.grounding.resolving import about_people
from deixis.language.phrases import Phrase
from deixis.language.tree import Not, Referent, Unreadable
from deixis.perception import LIKELY, Perception

Embed = Callable[[Sequence[str]], Floats]

_MISPARSED = 0.025  # the share that is left to someone whom the logic, or the chooser, rules out


class DefaultGrounder:
    def __init__(self, chooser: Chooser, judge: Judge) -> None:
        self._chooser, self._judge = chooser, judge.eval()

    def names_a_thing(self, phrase: Phrase, embed: Embed) -> bool:
        """With no article, "umbrella" is a terse way to say who has one."""
        tree = phrase.tree
        return (
            isinstance(tree, Referent)
            and bool(tree.determiner or tree.description.original)
            and self._judge.head_of(tree.description, embed) == "thing"
        )

    def understood(self, phrase: Phrase, embed: Embed) -> str:
        if isinstance(phrase.tree, Unreadable):
            return phrase.understood
        return str(about_people(phrase.tree, partial(self._judge.head_of, embed=embed))[0])

    def ground(self, perception: Perception, phrase: Phrase, *, best: bool = False) -> Grounding:
        everyone = Choice.each_of(perception.people.above(0 if best else LIKELY))
        if not everyone:
            return Grounding([], "no_people")
        if isinstance(phrase.tree, Unreadable):
            return Grounding([everyone[0]._replace(score=0.0)] * best, "cannot_tell")
        if not best and self.names_a_thing(phrase, perception.embed_texts):
            return Grounding([], "not_a_person")

        tree, has_name = about_people(phrase.tree, partial(self._judge.head_of, embed=perception.embed_texts))
        world = PeopleWorld(perception, self._chooser, self._judge)
        belief = evaluate(tree, world)
        if isinstance(tree, Referent) and _is_loosely_meant(tree):
            opinion = self._chooser.opinion(perception, phrase.words, max(world.effort, Effort.BODIES))
            whole = opinion.rank[0].softmax(0).numpy()
            share = (belief.share + _MISPARSED * world.rows.certainty) * np.sqrt(whole + _MISPARSED)
            belief = replace(belief, share=share / share.sum())
        scores = chosen(belief, tree, world.rows, best=best)
        return Grounding(
            Choice.each_of(perception.people[list(scores)].rescored(list(scores.values()))),
            "cannot_tell" if has_name else "nobody_fits",
            " ".join([str(tree), *(f"(nobody was left out as: {each})" for each in belief.idle)]),
        )


def _is_loosely_meant(referent: Referent) -> bool:
    """People use "behind" and "next to" loosely, as the chooser has learned. It cannot negate or count."""
    is_counted = referent.description.is_bare and not referent.conditions
    is_negated = any(isinstance(each, Not) for each in referent.conditions)
    return not (referent.several or referent.is_plain or is_counted or is_negated)
