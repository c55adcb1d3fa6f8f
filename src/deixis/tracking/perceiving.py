"""A tracker's observations, from any networks and grounder."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
from PIL import Image

from deixis.geometry import Box
from deixis.grounding.belongings import things_of
from deixis.grounding.grounder import Grounder
from deixis.language.phrases import parse
from deixis.perception import Body, Networks, Perception, TextReader
from deixis.perception.writing import Crop
from deixis.results import Details, Match
from deixis.tracking.appearance import ColoursAndFeatures
from deixis.tracking.following import follow
from deixis.tracking.observer import Observation, Search

_SOMEONE = 0.25  # a person's score; lower than for an answer, since appearance and motion must agree as well
_MOST_PEOPLE = 100
_LEGIBLE, _READING_SIDE = 96, 320  # pixels along a person


class PerceivingObserver:
    def __init__(self, networks: Networks, grounder: Grounder) -> None:
        self._networks, self._grounder = networks, grounder
        self._appearance = networks.appearance or ColoursAndFeatures()

    def search(self, picture: Image.Image, view: Box | None) -> Search:
        perception = Perception(self._networks, picture, view=view, thorough=view is None)
        found, people = perception.people.above(_SOMEONE)[:_MOST_PEOPLE], []
        for (box, score), person in zip(found.items(), self._followed(perception, found.boxes), strict=True):
            crop = Crop.of(picture, person.body, _READING_SIDE) if box.height >= _LEGIBLE else None
            number = crop and cache(partial(_number_in, crop, self._networks.reader))
            people.append(replace(person, box=box, score=score, number=number))

        def fits(phrase: str) -> list[float]:
            return list(map(float, self._grounder.ground(perception, parse(phrase)).scores_of(found)))

        return Search(people, fits)

    def follow(self, picture: Image.Image, boxes: Sequence[Box]) -> list[Observation]:
        return self._followed(Perception(self._networks, picture), boxes)

    def outlined(self, picture: Image.Image, match: Match, body: Body, details: Details) -> Match:
        perception = Perception(self._networks, picture, thorough=False)
        return replace(
            match,
            parts=perception.parts(body) if details.parts else None,
            things=things_of(perception, body, details.things),
        )

    def _followed(self, perception: Perception, boxes: Sequence[Box]) -> list[Observation]:
        followed = follow(perception, boxes)
        appearances = self._appearance.appearances(perception.picture, [body for body, _ in followed])
        return [
            Observation(
                filled or body.box,
                float(np.sort(body.pose.confidence)[-4:].mean()) if filled else 0.0,
                appearance,
                body,
                filled or body.box,
            )
            for (body, filled), appearance in zip(followed, appearances, strict=True)
        ]


def _number_in(crop: Crop, reader: TextReader) -> str | None:
    numbers = [each for each in crop.writing(reader) if each.text.isdigit() and len(each.text) <= 3]
    return max(numbers, key=lambda each: each.box.height).text if numbers else None
