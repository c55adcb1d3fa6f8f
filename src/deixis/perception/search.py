"""Everyone in a picture, from any network that finds the people in one window.

A pass costs the same whatever it shows, so more are made only where someone may have been missed: on tiles,
where people are tiny or crowded, and upside down, where someone seems to be.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from deixis.geometry import Box, Floats, pairwise_inside, pairwise_iou
from deixis.perception.cache import Perception
from deixis.perception.detections import LIKELY, Candidates, whole_in
from deixis.perception.people import People
from deixis.perception.tiles import stretch_of, tiles_of

_CANDIDATE = 0.05  # the least score at which someone can still be chosen
_MOST_CANDIDATES = 100  # beyond that, only those who are likely to be people are kept
_SAME_PERSON = 0.5  # IoU, between passes; within one, the network has already dropped doubles
_DEPTH = 2  # of tiles within tiles
_TINY, _TINY_COUNT = 0.09, 0.4  # a person's length, as a share of the view's; and how many are worth a tile
_CROWD = 14  # people in one view; COCO labels no more, so networks that learned from it give no more
_SQUEEZED = 4  # a view's length over its breadth, from which a network sees it out of shape
_DETAIL = 2.5  # a view's side over the network's, from which an empty view may hide someone


class Sighting(NamedTuple):
    people: Candidates
    inverted: Floats
    """(people,): the probability that each one's head points down, so that this pass sees them poorly."""
    any_inverted: float
    """That someone's does, whether or not they have a box."""


class Spotter(Protocol):
    side: float
    """Of the square that has as many pixels as the network takes in."""

    def spot(self, perception: Perception, window: Box, *, turned: bool) -> Sighting:
        """With `turned`, the window is looked at upside down. The boxes are in the picture as it is."""


class PeopleSearch:
    """There is always one candidate, however unlikely, so that `best` has someone to give."""

    def __init__(self, spotter: Spotter) -> None:
        self.spotter = spotter

    def find_people(self, perception: Perception) -> People:
        passes = self._passes(perception, perception.view, _DEPTH if perception.thorough else 0)
        corners, scores = (
            np.vstack([each.corners for _, each in passes]),
            np.hstack([each.scores for _, each in passes]),
        )
        origin = np.repeat(np.arange(len(passes)), [len(each) for _, each in passes])
        kept: list[int] = []
        for row in np.argsort(-scores, kind="stable").tolist():
            if kept and scores[row] < (LIKELY if len(kept) >= _MOST_CANDIDATES else _CANDIDATE):
                break
            rivals = [other for other in kept if origin[other] != origin[row]]
            if pairwise_iou(corners[row], corners[rivals]).max(initial=0) <= _SAME_PERSON:
                kept.append(row)
        tiles = dict.fromkeys(window for window, _ in passes if window != perception.view)
        return People.of(corners[kept], scores[kept], list(tiles))

    def _passes(self, perception: Perception, view: Box, depth: int) -> list[tuple[Box, Candidates]]:
        """What one view shows, followed by what closer views of it show."""
        own = self._both_ways_up(perception, view)
        tiles = self._tiles_worth_a_pass(own, view, is_first=depth == _DEPTH) if depth else []
        closer = [
            # A neighbour, or the wider view, has those whom a tile's edge cuts.
            (window, people[whole_in(people.corners, tile, view)])
            for tile in tiles
            for window, people in self._passes(perception, tile, depth - 1)
        ]
        if stretch_of(view) > _SQUEEZED and tiles:  # it then serves only for those whom no tile holds whole
            own = [each[pairwise_inside(each.corners, tiles).max(1) < 0.99] for each in own]
        return [*((view, each) for each in own), *closer]

    def _both_ways_up(self, perception: Perception, view: Box) -> list[Candidates]:
        upright = self.spotter.spot(perception, view, turned=False)
        if not perception.thorough or upright.any_inverted < LIKELY:
            return [upright.people]
        turned = self.spotter.spot(perception, view, turned=True)
        others = turned.people.rescored(turned.people.scores * (1 - turned.inverted))
        is_seen_better = (
            pairwise_inside(upright.people.corners, others.above(LIKELY).corners).max(1, initial=0) > 0.5
        )
        return [
            upright.people.rescored(upright.people.scores * (1 - upright.inverted * is_seen_better)),
            others,
        ]

    def _tiles_worth_a_pass(self, passes: list[Candidates], view: Box, *, is_first: bool) -> list[Box]:
        corners, scores = (
            np.vstack([each.corners for each in passes]),
            np.hstack([each.scores for each in passes]),
        )
        side, tiles = math.sqrt(view.area), tiles_of(view)
        is_tiny = (corners[:, 2:] - corners[:, :2]).max(1) < _TINY * side
        has_detail = side > self.spotter.side
        may_hide_someone = side > _DETAIL * self.spotter.side and not (scores[~is_tiny] >= LIKELY).any()
        if is_first and (stretch_of(view) > _SQUEEZED or may_hide_someone):
            return tiles
        if not (has_detail or is_first):
            return []
        weights = scores if scores.sum() >= _CROWD else scores * is_tiny * has_detail
        counts = np.bincount(pairwise_inside(corners, tiles).argmax(1), weights, len(tiles))
        return [tile for tile, count in zip(tiles, counts, strict=True) if count >= _TINY_COUNT]
