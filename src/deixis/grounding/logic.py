"""A phrase's tree, evaluated over probabilities. Only the leaves need a network: a `World` gives those."""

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

PLAUSIBLE = 0.35
"""The probability that the words fit somebody, from which they are taken to. It is under a half because
speakers mostly name someone who is there, and the judge learned from many who did not."""

_TINY = 1e-6
_ALONG_THE_PICTURE = ("left", "right", "between", "nearest", "farthest")
"""Relations to a thing that need its box. The networks judge the others, such as "behind the counter"."""
_UNREAD = 0.55
"""That someone whose number cannot be made out is the one, if the phrase has other clues to go by."""


@dataclass(frozen=True, eq=False)
class Belief:
    """Each array has one value for each person."""

    fit: Floats
    """That they are a person of whom the words are true, whoever else is."""
    share: Floats
    """That they are the one, if exactly one is meant. It sums to 1."""
    someone: float
    """That the words fit anybody."""
    several: bool = False
    count: int | None = None

    @property
    def meant(self) -> Floats:
        """That each is among those meant. A speaker who names someone is taken to have seen them."""
        if self.several:
            return self.fit
        return np.asarray(_normalised(self.share**2) * min(1.0, self.someone / PLAUSIBLE))


class World(Protocol):
    people: Arrangement

    def judge(self, description: Description, *, everyone: bool) -> Belief:
        """`everyone` says that each person's fit matters, and not only the best one's."""

    def reads(self, writing: Writing) -> tuple[Floats, Floats]:
        """That each person bears this writing; and that they bear some other in its place."""

    def things(self, description: Description) -> Arrangement | None:
        """Where the things so described are; None if the words are about a person."""


def evaluate(tree: Referent | Union | Except, world: World, earlier: Belief | None = None) -> Belief:
    """`earlier` is for the part of a union that comes before this one."""
    match tree:
        case Referent(refers_back=True) if earlier:
            return earlier
        case Union(parts):
            return _union([(earlier := evaluate(part, world, earlier)) for part in parts])
        case Except(whole, excluded):
            return _given(evaluate(whole, world), 1 - evaluate(excluded, world).meant)
    return _referent(tree, world, earlier)


def _union(parts: list[Belief]) -> Belief:
    fit = 1 - np.prod([1 - _counted(part).meant for part in parts], 0)
    return Belief(fit, _normalised(fit), max(part.someone for part in parts), several=True)


def _counted(belief: Belief) -> Belief:
    """With no more than its count."""
    kept = np.argsort(np.argsort(-belief.fit, kind="stable")) < (belief.count or len(belief.fit))
    return replace(belief, fit=belief.fit * kept)


def _referent(referent: Referent, world: World, earlier: Belief | None) -> Belief:
    referent = _with_place_as_ranking(_with_things_described(referent, world))
    description, ranking = referent.description, referent.ranking
    if ranking and world.people.measure(ranking.order) is None and ranking.order != "middlemost":
        # "The oldest" is for the networks to judge.
        word = {"oldest": "old", "youngest": "young", "darkest": "dark", "lightest": "light"}[ranking.order]
        leaf = world.judge(description.with_modifier(Modifier("who is", word)), everyone=True)
        belief, ranking = replace(world.judge(description, everyone=True), share=leaf.share), None
    else:
        belief = world.judge(description, everyone=referent.several or not referent.is_plain)
    if referent.conditions:  # the logic then says more of who is meant than their standing out does
        belief = replace(belief, share=_normalised(np.sqrt(belief.share * (belief.fit + _TINY))))
    belief = replace(belief, several=referent.several, count=referent.count)
    for condition in referent.conditions:
        belief = _given(belief, *_condition(condition, referent, belief, world, earlier))
    return _ranked(belief, ranking, world.people) if ranking else belief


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
    people = world.people
    match condition:
        case Description():
            return (world.judge(condition, everyone=True).fit / people.presence.clip(min=_TINY)).clip(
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
            return _row(people, index), 1.0
        case Related("between", landmarks):
            return _between(people, [_landmark(each, world, earlier) for each in landmarks])
        case Related():
            return _related(
                condition,
                people,
                _members(so_far) * people.salience,
                *_landmark(condition.landmarks[0], world, earlier),
            )


def _landmark(referent: Referent, world: World, earlier: Belief | None) -> tuple[Arrangement, Floats]:
    """Where it may be, and the probability of each."""
    if (things := world.things(referent.description)) is not None:
        return things, things.presence
    return world.people, _counted(evaluate(referent, world, earlier)).meant


def _related(
    related: Related, people: Arrangement, members: Floats, landmarks: Arrangement, weights: Floats
) -> tuple[Floats, Floats | float]:
    name = related.relation
    present, weights = min(1.0, weights.sum()), _normalised(weights)
    if name in ("nearest", "farthest"):
        others = 1 - weights if landmarks is people else np.ones(len(members))
        distances = (people.distances(landmarks) * weights).sum(1) * (1 if name == "farthest" else -1)
        return present * others * at_place(distances, people.boxes, members * others, 1), 1.0
    if name in lexicon.DEGREES:  # "taller than"
        ours, theirs = (each.measure(lexicon.DEGREES[name]) for each in (people, landmarks))
        if ours is None or theirs is None:
            return present * (1 - weights if landmarks is people else np.ones(len(members))), 1.0
        return present * (sigmoid((ours[:, None] - theirs) / 0.02 - 2) * weights).sum(1), 1.0
    holds, apt = people.relation(name, landmarks)
    if related.own_side:
        mirrored = people.relation("right" if name == "left" else "left", landmarks)[0]
        holds = holds * (1 - landmarks.facing) + mirrored * landmarks.facing
    return present * (holds * weights).sum(1), (holds * apt * weights).sum(1) / (holds * weights).sum(1).clip(
        min=_TINY
    )


def _between(people: Arrangement, ends: list[tuple[Arrangement, Floats]]) -> tuple[Floats, Floats]:
    """One of the landmarks is on each side. There may be one phrase for both: "between the two men"."""

    def side(name: str, landmarks: Arrangement, weights: Floats) -> Floats:
        holds, apt = people.relation(name, landmarks)
        return np.stack([(holds * weights).sum(1), (holds * apt * weights).sum(1)]).clip(max=1)

    first, last = ends[0], ends[-1]
    holds, apt = np.maximum(
        side("left", *first) * side("right", *last), side("right", *first) * side("left", *last)
    )
    return holds, np.sqrt(apt / holds.clip(min=_TINY))


def _row(people: Arrangement, index: int) -> Floats:
    """Rows are told by the heights of heads, since a group's feet are seldom all in view."""
    depth = (
        -people.boxes[:, 1] / np.average(people.scale, weights=people.salience + _TINY) - 2 * people.nearness
    )
    line = np.sort(depth[people.salience >= people.salience.max() / 2])
    gaps = np.diff(line)
    cuts = ((line[1:] + line[:-1]) / 2)[gaps >= max(0.15, 0.6 * gaps.max(initial=0))]
    edges = [-np.inf, *cuts, np.inf]
    row = index % (len(edges) - 1) if index < 0 else index
    if row > len(cuts):
        return np.zeros(len(depth))
    return sigmoid((depth - edges[row]) / 0.03) * sigmoid((edges[row + 1] - depth) / 0.03)


def _ranked(belief: Belief, ranking: Ranking, people: Arrangement) -> Belief:
    # Those in the background are passed over, unless the order itself leads there.
    counts_all = ranking.order in ("smallest", "farthest", "highest")
    members = _members(belief) * (people.certainty if counts_all else people.salience)
    members /= max(members.max(), _TINY)
    values, blur = people.measure(ranking.order), 0.02
    if values is None:  # the middle: as many on each side, and failing that the nearer to the group's centre
        sides = (np.sign(people.x[:, None] - people.x) * members).sum(1)
        offsets = np.abs(people.x - np.average(people.x, weights=members + _TINY)) / people.size[0]
        values, blur = -np.abs(sides) - offsets, 0.05
    if not belief.several:
        placed = members * at_place(values, people.boxes, members, ranking.rank, blur)
    elif belief.count:
        placed = members * places_in_line(
            values * np.sign(ranking.rank), people.boxes, members, belief.count, blur
        ).sum(0)
    else:  # "the taller men"
        placed = members * sigmoid((values - np.average(values, weights=members + _TINY)) / blur)
    someone = min(belief.someone, float(placed.sum()))
    return replace(
        belief, fit=belief.someone * placed, share=_normalised(placed + _TINY * belief.share), someone=someone
    )


def _with_things_described(referent: Referent, world: World) -> Referent:
    """What follows a thing is said of the person: "the man behind the counter without a hat"."""
    description, conditions = referent.description, []
    for condition in referent.conditions:
        related = condition.condition if isinstance(condition, Not) else condition
        if not isinstance(related, Related) or world.things(related.landmarks[0].description) is None:
            conditions.append(condition)
            continue
        thing = related.landmarks[0]
        conditions += thing.conditions
        said = Modifier(related.relation, f"the {thing.description.text}")
        if related.relation in _ALONG_THE_PICTURE:
            conditions.append(condition)
        elif condition is related:
            description = description.with_modifier(said)
        else:
            conditions.append(Not(Description().with_modifier(said)))
    return replace(referent, description=description, conditions=tuple(conditions))


def _with_place_as_ranking(referent: Referent) -> Referent:
    """ "The two on the left" and "the left one without a hat" count among those who fit the rest."""
    description, ranking = referent.description, referent.ranking
    orders = [lexicon.EXTREMES[place.side] for place in description.places]
    counts = referent.count or (
        not referent.several and any(not isinstance(each, Writing) for each in referent.conditions)
    )
    if ranking is None and counts and len(orders) == 1:
        ranking = Ranking(orders[0])
    if ranking and ranking.order in ("nearest", "farthest") and orders in (["leftmost"], ["rightmost"]):
        ranking = replace(ranking, order=orders[0])  # "the furthest on the left"
    if ranking and orders == [ranking.order]:
        description = description.without_places()
    return replace(referent, description=description, ranking=ranking)


def _normalised(weights: Floats) -> Floats:
    total = weights.sum()
    return np.asarray(weights / total if total > 0 else np.full(len(weights), 1 / max(len(weights), 1)))


def _logit(probabilities: Floats) -> Floats:
    clipped = probabilities.clip(_TINY, 1 - _TINY)
    return np.asarray(np.log(clipped / (1 - clipped)))
