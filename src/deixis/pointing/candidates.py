"""How well each region fits a parsed phrase: its target and attributes, relations and comparative."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from PIL import Image, ImageStat
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from deixis.geometry import Box, Floats, nms, pairwise_inside, pairwise_iou
from deixis.language.inflection import is_plural, named
from deixis.language.vocabulary import OWNERS, PEOPLE, PLACES
from deixis.perception import Detections, Perception
from deixis.pointing import relations
from deixis.pointing.things import log_odds_of
from deixis.results import Parse

PRESENT = 0.04
"""The probability below which a thing is taken not to be there."""

_MOST_CANDIDATES = 60
_NESTED = 0.2
_PRONOUNS = {"him": "man", "her": "woman", "someone": "person", "somebody": "person"}


@dataclass(frozen=True, eq=False)
class Candidates:
    """Distinct boxes that could be meant."""

    boxes: Floats
    scores: Floats
    """The probability that each is what the target and attributes describe."""


def means_person(parse: Parse) -> bool:
    return parse.target is not None and parse.target.split()[-1] in PEOPLE


def find_candidates(seen: Perception, regions: Detections, parse: Parse) -> Candidates:
    if parse.description is None:
        scores = log_odds_of(None, seen, regions)
    else:
        scores = log_odds_of(named(_PRONOUNS.get(parse.description, parse.description)), seen, regions)
        if parse.target and parse.attributes:
            # The detector can fix on one word: "red" must not make a red chair into a cup.
            scores = (scores + np.minimum(scores, log_odds_of(named(parse.target), seen, regions))) / 2
    boxes = regions.boxes.astype(np.float64)
    rows = np.flatnonzero((boxes[:, 2:] - boxes[:, :2] >= 1).all(1))
    rows = rows[np.argsort(-scores[rows])[: 5 * _MOST_CANDIDATES]]
    rows = rows[nms(boxes[rows], scores[rows], 0.45)[:_MOST_CANDIDATES]]
    boxes, scores = boxes[rows], expit(scores[rows])
    if parse.target and is_plural(parse.target):
        return _grouped(boxes, scores)
    return Candidates(boxes, scores * _distinctness(boxes))


def _distinctness(boxes: Floats) -> Floats:
    """Marks down a box that is a large part of a likelier one, or holds one: a lamp's shade, or two cups."""
    inside = pairwise_inside(boxes, boxes)
    nested = (np.maximum(inside, inside.T) > 0.8) & (np.minimum(inside, inside.T) > 0.15)
    return np.where(np.tril(nested, -1).any(1), _NESTED, 1.0)


def _grouped(boxes: Floats, scores: Floats) -> Candidates:
    """For a plural: likely things that touch become one box."""
    likely = scores > scores.max(initial=0) / 3
    rest = Candidates(boxes[~likely], scores[~likely])
    boxes, scores = boxes[likely], scores[likely]
    count, labels = connected_components(pairwise_iou([Box(*box).grown(1.1) for box in boxes], boxes) > 0)
    groups = [labels == label for label in range(count)]
    unions = [Box.around(boxes[group]) for group in groups]
    return Candidates(
        np.vstack([np.reshape(unions, (-1, 4)), rest.boxes]),
        np.concatenate([[scores[group].max() for group in groups], rest.scores]),
    )


def fit_phrase(
    candidates: Candidates,
    parse: Parse,
    seen: Perception,
    regions: Detections,
    facing: float,
) -> Floats:
    """(candidates,) factors for the relations and comparative. One about an unseen thing is passed over."""
    boxes, fit = candidates.boxes, np.ones(len(candidates.boxes))
    # Everything at least half as likely as the best is surely of the kind, and a rival in comparisons.
    rivals = np.clip(3 * candidates.scores / candidates.scores.max() - 0.5, 0, 1)

    def anchors(target: str | None) -> Candidates | None:
        if target is None or target in ("me", "you", "us", "camera"):
            return None
        found = find_candidates(seen, regions, Parse(target))
        likely = found.scores >= max(PRESENT, found.scores.max(initial=0) / 3)
        return Candidates(found.boxes[likely], found.scores[likely]) if likely.any() else None

    for each in parse.spatial:
        if each.relation in PLACES.values() and (each.target is None or each.target in OWNERS.values()):
            rank = relations.ordinal(parse.comparative)
            fit *= relations.fit_place(each, boxes, rivals * fit / fit.max(), seen.picture.size, facing, rank)
        elif each.relation == "between":
            found = [anchors(target) for target in (each.target or "").split(" and ")]
            ends = [box for one in found if one for box in one.boxes[: 3 - len(found)]]
            fit *= relations.fit_between(boxes, *ends) if len(ends) == 2 else 1
        elif anchor := anchors(each.target):
            fit *= relations.fit_relation(each.relation, boxes, anchor.boxes, anchor.scores, facing)
    if parse.comparative:
        anchor = anchors(parse.comparative.target)
        fit *= relations.fit_comparative(
            parse.comparative,
            boxes,
            rivals * fit / fit.max(),
            seen.picture.size,
            facing,
            partial(_lightness, seen.picture),
            anchor.boxes[0] if anchor else None,
        )
    return fit


def _lightness(picture: Image.Image, boxes: Floats) -> Floats:
    """From 0 to 1, in the middle of each box."""
    middles = (picture.resize((1, 1), Image.Resampling.BOX, Box(*box).grown(0.6)) for box in boxes.tolist())
    return np.array([ImageStat.Stat(middle.convert("L")).mean[0] / 255 for middle in middles])
