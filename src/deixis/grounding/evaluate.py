"""A resolved tree, evaluated over probabilities, for people and for things. A `World` gives its leaves."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from deixis.geometry import Floats, sigmoid
from deixis.grounding.arrangement import Arrangement
from deixis.grounding.ranks import at_place, places_in_line
from deixis.language import lexicon
from deixis.language.tree import (
    Condition,
    Description,
    Except,
    Modifier,
    Not,
    Ranking,
    Referent,
    Related,
    Row,
    Union,
    Writing,
)
from deixis.perception import LIKELY

PLAUSIBLE = 0.35
"""The probability that the words fit somebody, from which they are taken to. It is under a half because
speakers mostly name someone who is there, and the judge learned from many who did not."""

_TINY = 1e-6
_MEMBER, _COUNTED = 0.4, 0.2  # the least fit for a plural; and to make up a number that the phrase gives
_ALIKE_FIT, _ALIKE_SIZE = 0.9, 0.7  # shares of the likeliest person's, from which another ties with them
_JUDGED = {"oldest": "old", "youngest": "young", "darkest": "dark", "lightest": "light"}
"""Orders that boxes do not tell, each with the word that the networks are asked about."""
_UNREAD = 0.55
"""That someone whose number cannot be made out is the one, if the phrase has other clues to go by."""


@dataclass(frozen=True, eq=False)
class Belief:
    """Each array has one value for each row of a world."""

    fit: Floats
    """That the words are true of them, whoever else they are true of."""
    share: Floats
    """That they are the one, if exactly one is meant. It sums to 1."""
    someone: float
    """That the words fit anybody."""
    several: bool = False
    count: int | None = None
    idle: tuple[Referent | Union, ...] = ()
    """The exceptions that left nobody out."""

    @property
    def meant(self) -> Floats:
        """That each is among those meant. A speaker who names someone is taken to have seen them."""
        if self.several:
            return self.fit
        return np.asarray(_normalised(self.share**2) * min(1.0, self.someone / PLAUSIBLE))


class World(Protocol):
    rows: Arrangement

    def judge(self, description: Description, *, everyone: bool) -> Belief:
        """`everyone` says that each row's fit matters, and not only the best one's."""

    def reads(self, writing: Writing) -> tuple[Floats, Floats]:
        """That each bears this writing; and that they bear some other in its place."""

    def of_thing(self, landmark: Referent) -> "World":
        """The world whose rows are the things that it could mean."""


def evaluate(tree: Referent | Union | Except, world: World, earlier: Belief | None = None) -> Belief:
    """`earlier` is for the part of a union that comes before this one."""
    match tree:
        case Referent(refers_back=True) if earlier:
            return earlier
        case Union(parts):
            return _union([(earlier := evaluate(part, world, earlier)) for part in parts])
        case Except(whole, excluded):
            return _without(evaluate(whole, world), whole, excluded, world)
    return _referent(tree, world, earlier)


def chosen(
    belief: Belief, tree: Referent | Union | Except, rows: Arrangement, *, best: bool
) -> dict[int, float]:
    """The rows that are given as the answer, best first, with their scores.

    Several are only ever chosen among those whom "everyone" gives.
    """
    fit, counts = belief.fit, rows.presence >= LIKELY
    if belief.several:
        order = np.argsort(-fit * (rows.salience if belief.count else 1), kind="stable")
        least = _COUNTED if belief.count and fit.max() >= _MEMBER else _MEMBER
        given = order[:1] if best else order[(counts & (fit >= least))[order]][: belief.count]
        return {row: float(fit[row]) for row in sorted(given.tolist(), key=lambda row: -fit[row])}
    first = int(belief.share.argmax())
    if belief.someone < PLAUSIBLE and not best:
        return {}
    tied = (
        counts
        & (fit >= max(LIKELY, _ALIKE_FIT * fit[first]))
        & (rows.scale >= _ALIKE_SIZE * rows.scale[first])
    )
    if not best and _may_tie(tree) and tied[first] and tied.sum() > 1:
        return {row: float(fit[row]) for row in np.argsort(-fit, kind="stable").tolist() if tied[row]}
    return {first: belief.someone * float(belief.share[first])}


def _may_tie(tree: Referent | Union | Except) -> bool:
    return (
        isinstance(tree, Referent)
        and not (tree.ranking or tree.description.places)
        and not any(isinstance(each, Related) for each in tree.conditions)
    )


def _without(
    belief: Belief, whole: Referent | Union | Except, excluded: Referent | Union, world: World
) -> Belief:
    """Each exception that is plausible at all leaves out whoever it would find, or else its likeliest."""
    members = np.zeros(len(belief.fit), bool)
    members[list(chosen(belief, whole, world.rows, best=False))] = True
    stays, idle, own = np.ones(len(members)), list(belief.idle), None
    for part in excluded.parts if isinstance(excluded, Union) else (excluded,):
        own = evaluate(part, world, own)
        rows = list(chosen(own, part, world.rows, best=False))
        if own.someone >= PLAUSIBLE and not (world.rows.presence[rows] >= LIKELY).any():
            rows.append(int((own.share * (world.rows.presence >= LIKELY)).argmax()))
        stays[rows] = 0
        idle += [] if members[rows].any() else [part]
    if belief.count:  # nobody else takes the place of one who is left out
        stays *= members
    return replace(_given(belief, stays), idle=tuple(idle))


def _union(parts: list[Belief]) -> Belief:
    fit = 1 - np.prod([1 - _counted(part).meant for part in parts], 0)
    return Belief(fit, _normalised(fit), max(part.someone for part in parts), several=True)


def _counted(belief: Belief) -> Belief:
    """With no more than its count."""
    kept = np.argsort(np.argsort(-belief.fit, kind="stable")) < (belief.count or len(belief.fit))
    return replace(belief, fit=belief.fit * kept)


def _referent(referent: Referent, world: World, earlier: Belief | None) -> Belief:
    description, ranking = referent.description, referent.ranking
    if ranking and ranking.order in _JUDGED:
        leaf = world.judge(
            description.with_modifier(Modifier("who is", _JUDGED[ranking.order])), everyone=True
        )
        belief, ranking = replace(world.judge(description, everyone=True), share=leaf.share), None
    else:
        belief = world.judge(description, everyone=referent.several or not referent.is_plain)
    if referent.conditions:  # the logic then says more of who is meant than their standing out does
        belief = replace(belief, share=_normalised(np.sqrt(belief.share * (belief.fit + _TINY))))
    belief = replace(belief, several=referent.several, count=referent.count)
    for condition in referent.conditions:
        belief = _given(belief, *_condition(condition, referent, belief, world, earlier))
    return _ranked(belief, ranking, world.rows) if ranking else belief


def _given(belief: Belief, holds: Floats, apt: Floats | float = 1.0) -> Belief:
    """Of those who fit, the ones of whom something else holds too.

    Doubts about one person go together, so the whole is as sure as its weakest part, and no less.
    """
    return replace(
        belief,
        fit=belief.fit * holds,
        share=_normalised(belief.share * (holds * apt + _TINY)),
        someone=min(belief.someone, float((_members(belief) * holds).max())),
    )


def _members(belief: Belief) -> Floats:
    """That each is of the kind named, given that somebody is."""
    likeliest = belief.share == belief.share.max()
    return np.asarray(np.maximum(sigmoid(2 * _logit(belief.fit / max(belief.fit.max(), _TINY))), likeliest))


def _condition(
    condition: Condition, subject: Referent, so_far: Belief, world: World, earlier: Belief | None
) -> tuple[Floats, Floats | float]:
    """That it holds of each person, and how apt it is."""
    rows = world.rows
    match condition:
        case Description():
            return (world.judge(condition, everyone=True).fit / rows.presence.clip(min=_TINY)).clip(
                max=1
            ), 1.0
        case Referent():
            return evaluate(condition, world).meant, 1.0
        case Not(inner):
            return 1 - _condition(inner, Referent(), so_far, world, earlier)[0], 1.0
        case Writing():
            bears, bears_other = world.reads(condition)
            has_other_clues = bool(
                subject.description.modifiers or subject.description.places or subject.ranking
            )
            return np.maximum(
                bears, _UNREAD * (1 - bears_other) * (1 - bears.max()) * has_other_clues
            ), bears + 0.01
        case Row(index):
            return _row(rows, index), 1.0
        case Related("between", landmarks):
            return _between(rows, [_landmark(each, world, earlier) for each in landmarks])
        case Related():
            return _related(
                condition,
                rows,
                _members(so_far) * rows.salience,
                *_landmark(condition.landmarks[0], world, earlier),
            )


def _landmark(referent: Referent, world: World, earlier: Belief | None) -> tuple[Arrangement, Floats]:
    """Where it may be, and the probability of each."""
    own = world.of_thing(referent) if referent.is_thing else world
    return own.rows, _counted(evaluate(referent, own, earlier)).meant


def _related(
    related: Related, rows: Arrangement, members: Floats, landmarks: Arrangement, weights: Floats
) -> tuple[Floats, Floats | float]:
    name = related.relation
    present, weights = min(1.0, weights.sum()), _normalised(weights)
    if name in ("nearest", "farthest"):
        others = 1 - weights if landmarks is rows else np.ones(len(members))
        distances = (rows.distances(landmarks) * weights).sum(1) * (1 if name == "farthest" else -1)
        return present * others * at_place(distances, rows.boxes, members * others, 1), 1.0
    if name in lexicon.DEGREES:  # "taller than"
        ours, theirs = (each.measure(lexicon.DEGREES[name]) for each in (rows, landmarks))
        if ours is None or theirs is None:
            return present * (1 - weights if landmarks is rows else np.ones(len(members))), 1.0
        return present * (sigmoid((ours[:, None] - theirs) / 0.02 - 2) * weights).sum(1), 1.0
    holds, apt = rows.relation(name, landmarks)
    if related.own_side:
        mirrored = rows.relation("right" if name == "left" else "left", landmarks)[0]
        holds = holds * (1 - landmarks.facing) + mirrored * landmarks.facing
    return present * (holds * weights).sum(1), (holds * apt * weights).sum(1) / (holds * weights).sum(1).clip(
        min=_TINY
    )


def _between(rows: Arrangement, ends: list[tuple[Arrangement, Floats]]) -> tuple[Floats, Floats]:
    """One of the landmarks is on each side. There may be one phrase for both: "between the two men"."""

    def side(name: str, landmarks: Arrangement, weights: Floats) -> Floats:
        holds, apt = rows.relation(name, landmarks)
        return np.stack([(holds * weights).sum(1), (holds * apt * weights).sum(1)]).clip(max=1)

    first, last = ends[0], ends[-1]
    holds, apt = np.maximum(
        side("left", *first) * side("right", *last), side("right", *first) * side("left", *last)
    )
    return holds, np.sqrt(apt / holds.clip(min=_TINY))


def _row(rows: Arrangement, index: int) -> Floats:
    """Rows are told by the heights of heads, since a group's feet are seldom all in view."""
    depth = -rows.boxes[:, 1] / np.average(rows.scale, weights=rows.salience + _TINY) - 2 * rows.nearness
    line = np.sort(depth[rows.salience >= rows.salience.max() / 2])
    gaps = np.diff(line)
    cuts = ((line[1:] + line[:-1]) / 2)[gaps >= max(0.15, 0.6 * gaps.max(initial=0))]
    edges = [-np.inf, *cuts, np.inf]
    row = index % (len(edges) - 1) if index < 0 else index
    if row > len(cuts):
        return np.zeros(len(depth))
    return sigmoid((depth - edges[row]) / 0.03) * sigmoid((edges[row + 1] - depth) / 0.03)


def _ranked(belief: Belief, ranking: Ranking, rows: Arrangement) -> Belief:
    # Those in the background are passed over, unless the order itself leads there.
    counts_all = ranking.order in ("smallest", "farthest", "highest")
    members = _members(belief) * (rows.certainty if counts_all else rows.salience)
    members /= max(members.max(), _TINY)
    values, blur = rows.measure(ranking.order), 0.02
    if values is None:  # the middle: as many on each side, and failing that the nearer to the group's centre
        sides = (np.sign(rows.x[:, None] - rows.x) * members).sum(1)
        offsets = np.abs(rows.x - np.average(rows.x, weights=members + _TINY)) / rows.size[0]
        values, blur = -np.abs(sides) - offsets, 0.05
    if not belief.several:
        placed = members * at_place(values, rows.boxes, members, ranking.rank, blur)
    elif belief.count:
        placed = members * places_in_line(
            values * np.sign(ranking.rank), rows.boxes, members, belief.count, blur
        ).sum(0)
    else:  # "the taller men"
        placed = members * sigmoid((values - np.average(values, weights=members + _TINY)) / blur)
    someone = min(belief.someone, float(placed.sum()))
    return replace(
        belief, fit=belief.someone * placed, share=_normalised(placed + _TINY * belief.share), someone=someone
    )


def _normalised(weights: Floats) -> Floats:
    total = weights.sum()
    return np.asarray(weights / total if total > 0 else np.full(len(weights), 1 / max(len(weights), 1)))


def _logit(probabilities: Floats) -> Floats:
    clipped = probabilities.clip(_TINY, 1 - _TINY)
    return np.asarray(np.log(clipped / (1 - clipped)))
