"""From the grammar's tree to the one that is evaluated, and that an answer gives as `understood`.

The grammar does not know people from things or names, so that is settled here, once.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from deixis.language import lexicon
from deixis.language.pointing import as_thing, query_for, relation_in, thing_in
from deixis.language.tree import (
    Condition,
    Description,
    Except,
    Modifier,
    Not,
    Place,
    Ranking,
    Referent,
    Related,
    Tree,
    Union,
    Writing,
    map_referents,
)

Readable = Referent | Union | Except
HeadOf = Callable[[Description], str]
"""Says whether a description's noun is a `person`, a `thing` or a `name`."""

_ALONG_THE_PICTURE = ("left", "right", "between", "nearest", "farthest")
"""Relations to a thing that need its box. The networks judge the others, such as "behind the counter"."""
_NOT_THINGS = ("me", "you", "us", "camera")


def about_people(tree: Readable, head_of: HeadOf) -> tuple[Readable, bool]:
    """With whether it rests on a name."""
    named = map_referents(tree, partial(_with_name_as_writing, head_of=head_of))

    def settled(referent: Referent) -> Referent:
        return _with_place_as_ranking(_with_things_described(referent, head_of))

    return map_referents(_of_people(named, head_of), settled), named != tree


def about_a_thing(tree: Tree) -> tuple[Referent, str | None]:
    """With whose left and right it speaks of, if it says."""
    owners: list[str | None] = [None]

    def settled(referent: Referent) -> Referent:
        referent = as_thing(referent)
        sides = [each for each in referent.conditions if isinstance(each, Related) and each.own_side]
        places = [*referent.description.places, *(Place(each.relation, lexicon.SPEAKER) for each in sides)]
        owners.extend(place.whose for place in places if place.whose)
        order = " and ".join(dict.fromkeys(lexicon.EXTREMES[place.side] for place in places))
        conditions = [each for each in map(placed, referent.conditions) if each and each not in sides]
        ranking = referent.ranking or (Ranking(order) if order else None)
        if ranking and order and ranking.order in (*order.split(), "nearest", "farthest"):
            ranking = replace(ranking, order=order)
        elif order:  # "the largest on the left"
            conditions.append(Referent(ranking=Ranking(order), several=True))
        description = referent.description.without_places()
        return replace(referent, description=description, conditions=tuple(conditions), ranking=ranking)

    def placed(condition: Condition) -> Condition | None:
        """None for one that says nothing of what can be seen, as "next to me" does not."""
        match condition:
            case Not(inner):
                return (own := placed(inner)) and Not(own)
            case Description(noun=None, modifiers=(modifier,)) if related := relation_in(modifier):
                return placed(related)
            case Related(_, landmarks, own_side=False):
                if any(
                    each.description.noun in _NOT_THINGS or not query_for(each.description)
                    for each in landmarks
                ):
                    return None
                return replace(
                    condition, landmarks=tuple(replace(settled(each), is_thing=True) for each in landmarks)
                )
            case Referent():
                return settled(condition)
            case Description() | Related():
                return condition
        return None

    return replace(settled(thing_in(tree)), several=False, count=None), owners[-1]


def _with_name_as_writing(referent: Referent, head_of: HeadOf) -> Referent:
    """Nobody is identified: a name counts only where it can be read."""
    said = referent.description
    if referent.determiner or said.original or head_of(said) != "name":
        return referent
    words = tuple(word for word in said.words if word not in said.head.split())
    rest = Description(modifiers=said.modifiers, places=said.places, words=words)
    name = Writing(" ".join([*said.qualifiers, referent.noun_as_said or ""]).strip())
    return replace(referent, description=rest, conditions=(name, *referent.conditions), several=False)


def _of_people(tree: Readable, head_of: HeadOf) -> Readable:
    """The grammar takes "boy and goat", or "flowers", for several people."""

    def is_person(referent: Referent) -> bool:
        said = referent.description
        is_named = said.noun is not None and said.noun not in lexicon.BELONGINGS
        return head_of(said) == "person" and (is_named or bool(referent.determiner or referent.conditions))

    if isinstance(tree, Union):
        parts = [tree.parts[0]]
        for part in tree.parts[1:]:
            if is_person(part):
                parts.append(part)
            else:
                said = parts[-1].description.with_modifier(Modifier("and", part.description.text))
                parts[-1] = replace(parts[-1], description=said)
        return Union(tuple(parts)) if len(parts) > 1 else parts[0]
    if isinstance(tree, Referent) and tree.several and head_of(tree.description) == "thing":
        return replace(tree, several=False, count=None)
    return tree


def _with_things_described(referent: Referent, head_of: HeadOf) -> Referent:
    """What follows a thing is said of the person: "the man behind the counter without a hat"."""
    description, conditions = referent.description, []
    for condition in referent.conditions:
        related = condition.condition if isinstance(condition, Not) else condition
        if not isinstance(related, Related):
            conditions.append(condition)
            continue
        landmarks = [
            _as_landmark(each) if head_of(each.description) == "thing" else each for each in related.landmarks
        ]
        own: Condition = replace(related, landmarks=tuple(landmarks))
        if landmarks[0].is_thing:
            conditions += related.landmarks[0].conditions
            if related.relation not in _ALONG_THE_PICTURE:
                said = Modifier(related.relation, f"the {related.landmarks[0].description.text}")
                if condition is related:
                    description = description.with_modifier(said)
                    continue
                own = Description().with_modifier(said)
        conditions.append(own if condition is related else Not(own))
    return replace(referent, description=description, conditions=tuple(conditions))


def _as_landmark(thing: Referent) -> Referent:
    said = thing.description
    return replace(thing, description=Description(said.noun, said.qualifiers), conditions=(), is_thing=True)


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
