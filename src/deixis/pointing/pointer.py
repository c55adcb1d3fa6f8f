"""What is pointed at in one picture, or over the held frames of one gesture."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from deixis.geometry import Box, Floats, nms, pairwise_inside, pairwise_iou
from deixis.grounding.grounder import Grounder
from deixis.grounding.layout import facing_camera
from deixis.grounding.resolving import about_a_thing
from deixis.grounding.things import PRESENT
from deixis.language import tree
from deixis.language.lexicon import PERSON_NOUNS
from deixis.language.phrases import Phrase
from deixis.language.pointing import thing_in
from deixis.perception import LIKELY, Body, Candidates, Detections, Perception
from deixis.perception.detections import whole_in
from deixis.pointing.candidates import find_candidates
from deixis.pointing.choosing import choose, gesture_odds, is_own
from deixis.pointing.gesture.arms import POINTING
from deixis.pointing.gesture.reading import gestures_in
from deixis.pointing.words import Said, weigh_words
from deixis.results import Gesture, Pointed

_SURE = 0.5
_CLOSER = 0.45  # a closer window's side, as a share of the picture's longer one
_MOST_WINDOWS = 2
_ON_SOMEONE = 0.1  # how much less often a thing on a person is meant than the person


def point(perception: Perception, grounder: Grounder, phrase: Phrase, best: bool) -> Pointed:
    """What is pointed at in a still picture. Where several people point, each one's target is a match."""
    found = gestures_in(perception)

    def resolve(gestures: Sequence[Gesture]) -> Pointed:
        return Act(perception, grounder, found.people, [[gesture] for gesture in gestures], phrase).resolve(
            best
        )

    pointers = {
        each.person: each
        for each in sorted(found.gestures, key=lambda each: each.score)
        if each.score >= POINTING
    }
    if len(pointers) < 2 or best:
        return resolve(found.gestures)
    each_ones = sorted(
        (resolve([gesture]) for gesture in pointers.values()),
        key=lambda own: -own.matches[0].score if own.matches else 0,
    )
    gestures = [
        replace(own.gesture, target=own.matches[0].box if own.matches else None)
        for own in each_ones
        if own.gesture
    ]
    targets = [own.matches[0] for own in each_ones if own.matches]
    distinct = nms([each.box for each in targets], [each.score for each in targets], 0.5)
    return Pointed(
        tuple(targets[row] for row in distinct), gestures[0], each_ones[0].heat, tuple(gestures[1:])
    )


def means_person(phrase: Phrase) -> bool:
    return thing_in(phrase.tree).description.noun in PERSON_NOUNS


def understood_of_a_thing(phrase: Phrase) -> str:
    if isinstance(phrase.tree, tree.Unreadable):
        return phrase.understood
    referent = replace(about_a_thing(phrase.tree)[0], several=thing_in(phrase.tree).several)
    return (
        re.sub(r"\bperson\b", "thing", str(referent)) if referent.description.noun is None else str(referent)
    )


def proposals(perception: Perception, gesture: Gesture | None) -> Floats:
    """(n, 4) boxes of things of any kind, likeliest first, without the one who makes the gesture."""
    boxes = find_candidates(perception, perception.regions(), tree.Referent()).corners
    return boxes if gesture is None else boxes[~is_own(gesture, boxes)]


@dataclass(frozen=True)
class Act:
    """One act of pointing."""

    perception: Perception
    """The picture in which the answer is wanted."""
    grounder: Grounder
    """For when the phrase means a person."""
    people: Sequence[Body]
    arms: Sequence[Sequence[Gesture]]
    """Each arm's gesture in that picture, then in any other held frames."""
    phrase: Phrase
    others: Sequence[Perception] = ()
    """Other held frames, whose detections are averaged in."""

    def resolve(self, best: bool) -> Pointed:
        """Choose among the things seen, and look closer along the ray while the choice is doubtful."""
        if isinstance(self.phrase.tree, tree.Unreadable) and not best:
            return Pointed()
        windows: list[Box] = []
        referent = self._weigh(windows, best)
        if referent.gesture is not None and not means_person(self.phrase):
            for window in windows_along(referent.gesture, self.perception.picture.size):
                if _settled(referent, self.perception, looked_closer=bool(windows)):
                    break
                windows.append(window)
                referent = self._weigh(windows, best)
        return referent

    def _candidates(self, windows: Sequence[Box]) -> tuple[Candidates, Said]:
        perception, thing = self.perception, thing_in(self.phrase.tree)
        if means_person(self.phrase):
            people = _people_who_fit(perception, self.grounder, self.phrase)
            return people, Said(people.scores)
        regions = Detections.join(
            [perception.regions(), *(_closer(perception, window) for window in windows)]
        )
        things = find_candidates(perception, regions, thing)
        if not len(things):
            return things, Said(things.scores)
        if not self.phrase.parse.description:
            things = _with_whole_people(things, perception)
        if self.others:
            things = _averaged(things, [find_candidates(each, each.regions(), thing) for each in self.others])
        facing = _facing(self.people, [arm[0] for arm in self.arms])
        return things, weigh_words(perception, regions, things, self.phrase.tree, facing)

    def _weigh(self, windows: Sequence[Box], best: bool) -> Pointed:
        candidates, said = self._candidates(windows)
        if not len(candidates):
            return Pointed()
        gestures, parse, size = [arm[0] for arm in self.arms], self.phrase.parse, self.perception.picture.size
        # Frames of one hold share their errors, so their logarithms are averaged, not added.
        each_odds = [
            np.exp(np.log([gesture_odds(each, candidates.corners, size) for each in arm]).mean(0))
            for arm in self.arms
        ]
        return choose(candidates, said, gestures, each_odds, parse, size, best)


def _people_who_fit(perception: Perception, grounder: Grounder, phrase: Phrase) -> Candidates:
    """All who fit the words, since it is for the gesture to choose among them."""
    said = phrase.tree
    if isinstance(said, tree.Referent) and not said.ranking and not said.description.places:
        phrase = replace(phrase, tree=replace(said, several=True))
    return perception.people.rescored(
        grounder.ground(perception, phrase).scores_of(perception.people).clip(min=PRESENT / 4)
    )


def _with_whole_people(things: Candidates, perception: Perception) -> Candidates:
    """With no words, pointing at someone's shirt means them."""
    people = perception.people.above(LIKELY)
    on_someone = pairwise_inside(things.corners, people.corners).max(1, initial=0)
    return Candidates(
        np.vstack([people.corners, things.corners]),
        np.concatenate([people.scores, things.scores * (1 - (1 - _ON_SOMEONE) * on_someone)]),
    )


def _closer(perception: Perception, window: Box) -> Detections:
    """The regions of a window, without those that its edges cut through."""
    regions = perception.detections(window)
    return regions[whole_in(regions.boxes, window, perception.view)]


def windows_along(gesture: Gesture, size: tuple[int, int]) -> list[Box]:
    """Overlapping squares that follow the ray from the fingertip towards the picture's edge."""
    side = min(_CLOSER * max(size), *size)
    heading = np.subtract(gesture.fingertip, gesture.origin) / max(
        math.dist(gesture.fingertip, gesture.origin), 1
    )
    windows: list[Box] = []
    for step in range(_MOST_WINDOWS):
        centre = gesture.fingertip + heading * side * (0.35 + 0.75 * step)
        left, top = np.clip(centre - side / 2, 0, np.subtract(size, side)).tolist()
        window = Box(left, top, min(left + side, size[0]), min(top + side, size[1]))
        if not windows or window.iou(windows[-1]) < 0.6:
            windows.append(window)
    return windows


def _settled(referent: Pointed, perception: Perception, *, looked_closer: bool) -> bool:
    """Whether the best match is sure, lies where the gesture puts it, and was large enough to see well."""
    if not referent.matches or referent.gesture is None:
        return False
    match, size = referent.matches[0], perception.picture.size
    on_ray = gesture_odds(referent.gesture, np.array([match.box]), size)[0] > 1
    large = match.box.area > perception.smallest**2 * math.prod(size)
    return bool(match.score >= _SURE and on_ray and (large or looked_closer))


def _averaged(candidates: Candidates, others: Sequence[Candidates]) -> Candidates:
    """Each candidate's probability, averaged with that of the same thing in other frames."""
    scores = [candidates.scores]
    for other in others:
        overlap = pairwise_iou(candidates.corners, other.corners)
        nearest = overlap.argmax(1)
        # Each must be the other's nearest, or a lamp's shade would take the lamp's score.
        same = (overlap.max(1) > 0.4) & (overlap.argmax(0)[nearest] == np.arange(len(overlap)))
        # A thing with no counterpart may have been seen only by a closer look, so it is not marked down.
        scores.append(np.where(same, other.scores[nearest], candidates.scores))
    return candidates.rescored(np.mean(scores, 0))


def _facing(people: Sequence[Body], gestures: Sequence[Gesture]) -> float:
    """The probability that the speaker, taken to be whoever points most clearly, faces the camera."""
    speaker = max(gestures, key=lambda gesture: gesture.score, default=None)
    for person in (each for each in people if speaker and each.box == speaker.person):
        joints = np.column_stack([person.pose.xy, person.pose.seen])
        return float(facing_camera(np.array([person.box]), joints[None])[0])
    return 0.0
