"""A tracker's observations, from any networks and grounder."""

from functools import partial

import numpy as np
from PIL import Image

from deixis.geometry import Box
from deixis.grounding.grounder import Grounder
from deixis.language.phrases import parse
from deixis.perception import LIKELY, Body, Networks, Perception, Quality
from deixis.tracking.appearance import REGIONS, Appearance
from deixis.tracking.following import follow
from deixis.tracking.observer import Observation

_SOMEONE = 0.25  # a person's score; lower than for an answer, since appearance and motion must agree as well
_MOST_PEOPLE = 24


class PerceivingObserver:
    def __init__(self, networks: Networks, grounder: Grounder) -> None:
        self._networks, self._grounder = networks, grounder

    def choose(self, picture: Image.Image, phrase: str) -> tuple[list[Observation], list[Observation]]:
        seen = Perception(self._networks, picture)
        fitting = dict(self._grounder.ground(seen, parse(phrase)).choices)
        if not fitting:
            return [], []
        others = {box: score for box, score in seen.people.above(LIKELY).items() if box not in fitting}
        people = _observations(seen, fitting | others)
        return people[: len(fitting)], people[len(fitting) :]

    def search(self, picture: Image.Image, view: Box | None) -> list[Observation]:
        seen = Perception(self._networks, picture, view=view, thorough=view is None)
        return _observations(seen, seen.people.above(_SOMEONE))

    def follow(self, picture: Image.Image, box: Box) -> Observation:
        seen = Perception(self._networks, picture)
        ((body, filled),) = follow(seen, [box])
        surest = float(np.sort(body.pose.confidence)[-4:].mean())
        return _observation(seen, body, filled or box, surest if filled else 0.0)


def _observations(seen: Perception, scores: dict[Box, float]) -> list[Observation]:
    bodies = seen.bodies(list(scores)[:_MOST_PEOPLE], Quality.COARSE)
    return [_observation(seen, body, body.box, scores[body.box]) for body in bodies]


def _observation(seen: Perception, body: Body, box: Box, score: float) -> Observation:
    pixels = body.parts.colours(seen.picture)[::2, ::2]
    weights = np.stack([body.parts.probability_of(*parts)[::2, ::2] for parts in REGIONS.values()])
    theirs = weights.sum(0) > 0.5
    appearance = Appearance.of(pixels[theirs], weights[:, theirs] ** 2)
    return Observation(box, score, appearance, body.pose, partial(seen.parts, body))
