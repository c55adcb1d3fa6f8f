"""What the words alone say of each thing: the evaluator's belief, from both points of view."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from deixis.geometry import Floats
from deixis.grounding.evaluate import PLAUSIBLE, evaluate
from deixis.grounding.resolving import about_a_thing
from deixis.grounding.things import ThingWorld
from deixis.language.lexicon import SPEAKER, VIEWER
from deixis.language.tree import Referent, Related, Tree, map_referents
from deixis.perception import Candidates, Detections, Perception

_DOUBT = 0.03  # the share of its score that is left to a thing which the logic rules out
_MIRRORED = {"left": "right", "right": "left", "leftmost": "rightmost", "rightmost": "leftmost"}


class Said(NamedTuple):
    weights: Floats
    """For each candidate, on the scale of their scores."""
    holds: bool = True
    """Whether its logic holds of any. If not, only a gesture can choose."""


def weigh_words(
    perception: Perception, regions: Detections, things: Candidates, tree: Tree, facing: float
) -> Said:
    """`facing` is the probability that the speaker faces the camera, so that their left is our right."""
    referent, whose = about_a_thing(tree)
    best = things.scores.max()
    world = ThingWorld(perception, regions, referent.description, things.rescored(things.scores / best))
    # "My left" is the speaker's and "your left" the viewer's. A bare "left" is as often one as the other.
    own_view = facing * {SPEAKER: 1.0, VIEWER: 0.0}.get(whose or "", 0.5)
    views = [
        (evaluate(referent, world), 1 - own_view),
        (evaluate(map_referents(referent, _mirrored), world), own_view),
    ]
    fit = sum(weight * belief.share / belief.share.max() for belief, weight in views)
    holds = referent.is_plain or any(belief.someone >= PLAUSIBLE for belief, weight in views if weight > 0.1)
    return Said(np.maximum(best * fit / np.max(fit), _DOUBT * things.scores), holds)


def _mirrored(referent: Referent) -> Referent:
    def swapped(words: str) -> str:
        return " ".join(_MIRRORED.get(word, word) for word in words.split())

    conditions = (
        replace(each, relation=swapped(each.relation)) if isinstance(each, Related) else each
        for each in referent.conditions
    )
    ranking = referent.ranking and replace(referent.ranking, order=swapped(referent.ranking.order))
    return replace(referent, conditions=tuple(conditions), ranking=ranking)
