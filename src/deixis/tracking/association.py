"""Who is who, by place and looks together. In doubt, a track gets nobody rather than a bystander."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import combinations

import numpy as np

from deixis.geometry import Box, Floats
from deixis.perception import LIKELY
from deixis.tracking.appearance import by_colours
from deixis.tracking.observer import Observation
from deixis.tracking.track import Track

# Similarities: enough for someone who was there a frame ago; for someone who is where they should be; and
# for someone who could be anywhere.
MIN_SIMILARITY_UNBROKEN, MIN_SIMILARITY_FOLLOWED, MIN_SIMILARITY_RETURNING = 0.55, 0.7, 0.84
FAR = 2.0
"""A gating distance beyond which place is no evidence."""

_CLEARLY, _TEAMMATES = 0.04, 0.12  # differences in similarity that tell two people apart
_APPEARANCE_WEIGHT = 12  # turns a want of similarity into the units of `Motion.gating_distance`
_MARGIN = 0.5  # in those units: how much better the chosen matching must be than any other
_UNMATCHED = FAR + _APPEARANCE_WEIGHT * (1 - MIN_SIMILARITY_FOLLOWED)
_MOMENT = 0.4  # seconds in which nobody else can have taken someone's place
# By seconds unseen. On PETS 2009, one look at a stranger reaches 0.84 in 9% of tries, and 0.93 in 0.5%.
_NEEDED = {_MOMENT: MIN_SIMILARITY_FOLLOWED, 2.0: MIN_SIMILARITY_RETURNING, 6.0: 0.93}
_INTERLUDE, _SAME_COLOURS = 2.0, 0.65  # seconds and similarity, for knowing someone by elimination
_PRESENT = 0.3  # the least score that someone is in a followed box
_ONE_BODY = 0.08  # the mean distance between two poses of one person, in body sizes


def associate(
    tracks: Sequence[Track], people: Sequence[Observation], time: float, size: tuple[int, int]
) -> dict[Track, Observation | None]:
    """A search's people, given to the tracks. None is for one who is there, but not clearly which."""
    placed = [track for track in tracks if track.motion]
    owners = {each: _owners(each, placed, time) for each in people}
    accounted_for = {track for theirs in owners.values() for track in theirs}
    merged = {each for each in people if _are_several(owners[each])}
    people = [each for each in people if each not in merged]

    def cost(track: Track, person: Observation) -> float:
        if any(map(track.is_not, owners[person])):
            return math.inf
        return _cost(track, person, accounted_for, time, size)

    costs = np.reshape([cost(track, each) for track in placed for each in people], (len(placed), len(people)))
    total, pairs = _cheapest(costs)
    found: dict[Track, Observation | None] = {}
    for row, column in pairs.items():
        track, person = placed[row], people[column]
        without = costs.copy()
        without[row, column] = math.inf
        is_clear = track.id is None or _cheapest(without)[0] - total >= _MARGIN
        found[track] = person if is_clear or track.has_number_of(person) else None
    found = {track: None for each in merged for track in owners[each]} | found
    for track in tracks:
        if track.id and not found.get(track) and not track.in_sight:
            # Someone who has a track of their own may still be them, unless the two were once seen apart.
            taken = [
                observation
                for other, observation in found.items()
                if observation
                and (other.id or (other in track.others and not _bears_number(track, observation)))
            ]
            if again := _recognised(track, [each for each in people if each not in taken], time):
                found = {
                    other: observation for other, observation in found.items() if observation is not again
                } | {track: again}
    return found | _by_elimination(
        [each for each in placed if each not in found],
        [each for each in people if each not in found.values()],
        accounted_for,
        time,
        size,
    )


def has_strayed(track: Track, people: Sequence[Observation], time: float) -> bool:
    """Whether it has got onto a teammate, while its own number is to be read on someone else."""
    if not (track.id and track.checks and track.motion and people):
        return False
    expected = track.motion.expected(time)
    there = max(people, key=lambda each: expected.iou(each.box))
    return (
        _has_look_alike(track, there, track.others)
        and track.has_number_of(there) is False
        and any(_bears_number(track, each) for each in people)
    )


def confirmed(
    followed: Mapping[Track, Observation],
    known: Mapping[Track, Observation],
    everyone: Sequence[Track],
    time: float,
) -> dict[Track, Observation]:
    """Of those who were looked for where they should be, the ones who are there. `known` are settled."""
    placed = {**known, **followed}
    expected = {
        track: track.motion.expected(time) for track in everyone if track.motion and track not in placed
    }

    def is_them(track: Track, observation: Observation) -> bool:
        assert track.motion is not None
        own, owners = (
            track.gallery.similarity(observation.appearance),
            _owners(observation, {track, *everyone}, time),
        )
        if observation.score < _PRESENT or (
            track.misses and own < MIN_SIMILARITY_UNBROKEN
        ):  # or it could drift onto a tree
            return False
        if owners == [track]:
            return track.similarity(observation.appearance) >= MIN_SIMILARITY_UNBROKEN
        if track not in owners and (track.has_trail or any(map(track.is_not, owners))):
            return False
        near = [other for other, box in expected.items() if box.iou(observation.box) > 0.3]
        rivals = [other for other in near if other in track.others]
        rivals += [
            other
            for other, theirs in placed.items()
            if track.is_not(other) and _is_one_body(observation, theirs)
        ]
        return (
            track.motion.gating_distance(observation.box, time) < FAR
            and track.similarity(observation.appearance)
            >= (MIN_SIMILARITY_FOLLOWED if near else MIN_SIMILARITY_UNBROKEN)
            and all(own >= other.gallery.similarity(observation.appearance) + _CLEARLY for other in rivals)
        )

    return {track: observation for track, observation in followed.items() if is_them(track, observation)}


def _owners(person: Observation, tracks: Iterable[Track], time: float) -> list[Track]:
    return [track for track in tracks if track.trails_to(person, time)]


def _are_several(tracks: Sequence[Track]) -> bool:
    """If their trails lead to one body, it is two who overlap, and have been taken for one."""
    return any(first.is_not(second) for first, second in combinations(tracks, 2))


def _cost(
    track: Track, person: Observation, accounted_for: Set[Track], time: float, size: tuple[int, int]
) -> float:
    assert track.motion is not None
    distance = track.motion.gating_distance(person.box, time)
    if track.trails_to(person, time):
        distance = min(distance, FAR / 2)  # their box may have shrunk to a part of them
    if distance >= FAR:
        return math.inf
    similarity, is_recent = track.similarity(person.appearance), abs(time - track.seen_at) < _MOMENT
    if similarity < (MIN_SIMILARITY_UNBROKEN if track.in_sight and is_recent else MIN_SIMILARITY_FOLLOWED):
        return math.inf
    if track.id and not track.in_sight and not _may_resume(track, person, accounted_for, time, size):
        return math.inf
    # Their latest look lets a match in, but does not rank it: it may have slid onto a neighbour.
    return distance + _APPEARANCE_WEIGHT * (
        1 - max(track.gallery.similarity(person.appearance), MIN_SIMILARITY_FOLLOWED)
    )


def _may_resume(
    track: Track, person: Observation, accounted_for: Set[Track], time: float, size: tuple[int, int]
) -> bool:
    """Whether a lost track may go on with someone who is near where it was heading."""
    assert track.motion is not None
    if person.score < LIKELY:  # as in ByteTrack: it is too often a piece of whoever hides them
        return False
    similarity, is_recent = track.gallery.similarity(person.appearance), abs(time - track.seen_at) < _MOMENT
    has_left = not is_recent and not 0 < track.motion.expected(time).centre[0] < size[0]
    is_doubtful = similarity < max(_needed(track, time), MIN_SIMILARITY_RETURNING if has_left else 0)
    if _has_look_alike(track, person, track.others):
        rivals = set(track.others) - accounted_for
        is_doubtful |= has_left or any(
            other.gallery.similarity(person.appearance) > similarity + _CLEARLY for other in rivals
        )
    return _bears_number(track, person) if is_doubtful else track.has_number_of(person) is not False


def _needed(track: Track, time: float) -> float:
    """The similarity that takes a lost person back. The longer they are gone, the more strangers try."""
    return float(np.interp(abs(time - track.seen_at), list(_NEEDED), list(_NEEDED.values())))


def _recognised(track: Track, people: Sequence[Observation], time: float) -> Observation | None:
    """The one who can only be them, wherever they are."""
    likeness = {each: track.gallery.similarity(each.appearance) for each in people if each.score >= LIKELY}
    alike = [
        each
        for each in sorted(likeness, key=lambda each: -likeness[each])
        if likeness[each] >= MIN_SIMILARITY_FOLLOWED
    ]
    numbers = {each: track.has_number_of(each) for each in alike}
    if same_number := [each for each in alike if numbers[each]]:
        return same_number[0]
    needed = max(MIN_SIMILARITY_RETURNING, _needed(track, time))
    match [each for each in alike if numbers[each] is None]:
        case [best, *rest] if likeness[best] >= needed and not _has_look_alike(track, best, track.others):
            return best if all(likeness[best] >= likeness[each] + _CLEARLY for each in rest) else None
    return None


def _by_elimination(
    tracks: Sequence[Track],
    people: Sequence[Observation],
    accounted_for: Set[Track],
    time: float,
    size: tuple[int, int],
) -> dict[Track, Observation]:
    """One person vanished in mid-picture, and one has turned up there who cannot have walked in.

    Glare or a somersault changes much of how they look, so their colours alone need to agree.
    """
    pairs = [
        (track, person)
        for track in tracks
        for person in people
        if track.motion
        and (track.id or track.presence >= LIKELY)
        and _is_inside(track.motion.box, size)
        and person.score >= LIKELY
        and track.motion.can_reach(person.box, time)
    ]
    counts = Counter(each for pair in pairs for each in pair)
    return {
        track: person
        for track, person in pairs
        if counts[track] == counts[person] == 1
        and track.id
        and abs(time - track.seen_at) < _INTERLUDE
        and _is_inside(person.box, size)
        and track.gallery.similarity(by_colours(person.appearance)) >= _SAME_COLOURS
        and not _has_look_alike(track, person, set(track.others) - accounted_for)
        and track.has_number_of(person) is not False
    }


def _bears_number(track: Track, person: Observation) -> bool:
    return track.gallery.similarity(person.appearance) >= MIN_SIMILARITY_FOLLOWED and bool(
        track.has_number_of(person)
    )


def _has_look_alike(track: Track, person: Observation, others: Iterable[Track]) -> bool:
    """Whether someone who is known to be another looks as much like this person."""
    own = track.gallery.similarity(person.appearance)

    def margin(other: Track) -> float:
        """Light alone can make one of two teammates look a little more like either."""
        return _TEAMMATES if track.gallery.similarity(other.latest) >= MIN_SIMILARITY_RETURNING else _CLEARLY

    return any(
        other.gallery.similarity(person.appearance) > max(own - margin(other), MIN_SIMILARITY_FOLLOWED)
        for other in others
    )


def _is_inside(box: Box, size: tuple[int, int]) -> bool:
    return box.grown(1.1) == box.grown(1.1).clipped(*size)


def _is_one_body(first: Observation, second: Observation) -> bool:
    apart = np.linalg.norm(first.body.pose.xy - second.body.pose.xy, axis=1)
    return bool(np.median(apart) < _ONE_BODY * max(first.box.width, first.box.height))


def _cheapest(costs: Floats) -> tuple[float, dict[int, int]]:
    """The best matching of rows to columns, and its cost. Any row may be left out, at a price."""
    from scipy.optimize import linear_sum_assignment  # which would double the time to import deixis

    both = np.hstack([costs, np.where(np.eye(len(costs)), _UNMATCHED, math.inf)])
    rows, columns = linear_sum_assignment(both)
    pairs = {
        int(row): int(column) for row, column in zip(rows, columns, strict=True) if column < costs.shape[1]
    }
    return float(both[rows, columns].sum()), pairs
