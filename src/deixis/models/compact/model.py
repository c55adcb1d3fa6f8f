"""The default model, put together: survey the picture, choose among its people, then describe the chosen."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from deixis.geometry import Box, pairwise_iou
from deixis.models.compact.attributes import attributes_of
from deixis.models.compact.body import Body, Reading
from deixis.models.compact.captions import candidate_phrases, caption_of, counted_phrase
from deixis.models.compact.chooser import LIKELY, Choice, Chooser
from deixis.models.compact.chooser_network import ChooserNetwork
from deixis.models.compact.detector import Detector
from deixis.models.compact.evidence import Evidence
from deixis.models.compact.heads import SHIPPED, Heads
from deixis.models.compact.people import PersonFinder, Survey, Surveyor
from deixis.models.compact.phrases import parse, rests_on_unreadable
from deixis.models.compact.queries import Queries
from deixis.models.interface import Details, Model, Scene
from deixis.pointing.results import Parse, Referent
from deixis.pointing.watching import Phrases, Watcher
from deixis.results import Match
from deixis.runtime.hardware import choose_device, fastest_dtype
from deixis.runtime.packing import has_int8
from deixis.runtime.weights import load_learned
from deixis.tracking.eyes import Eyes

if TYPE_CHECKING:
    from deixis.models.compact.pointing.pointer import Pointer, Sight

_UNMISTAKABLE = 0.75  # the chooser's score at which a phrase is taken to single someone out


def load(source: str | Path, device: str | None) -> "Compact":
    """`source` is the name `compact`, or a training run's folder."""
    if isinstance(source, str):
        return Compact("compact", Heads.read(SHIPPED), device)
    return Compact(f"compact:{source}", Heads.read(source), device)


class Compact(Model):
    def __init__(self, name: str, heads: Heads, device: str | None) -> None:
        self.name = name
        place = choose_device(device)
        finder, network = PersonFinder(), ChooserNetwork()
        load_learned(finder, heads.finder)
        load_learned(network, heads.chooser)
        detector = Detector(place, fastest_dtype(place), int8=has_int8(place))
        self.queries = Queries(detector)
        self.surveyor = Surveyor(detector, finder)
        self.body = Body(heads.body, place, fastest_dtype(place), int8=has_int8(place))
        self.chooser = Chooser(network, self.queries)
        self._detector = detector

    # Pointing and tracking are imported when first used: SciPy would add half a second to every start.
    @cached_property
    def pointer(self) -> "Pointer":
        from deixis.models.compact.pointing.pointer import Pointer

        return Pointer(self._detector, self.surveyor, self.body, self.queries)

    def _look(self, picture: Image.Image, path: str | None) -> Scene:
        return CompactScene(self, picture, path)

    def _eyes(self) -> Eyes:
        from deixis.models.compact.eyes import CompactEyes

        return CompactEyes(self)

    def _watcher(self, phrases: Phrases, best: bool) -> Watcher:
        from deixis.models.compact.pointing.watcher import CompactWatcher

        return CompactWatcher(self.pointer, phrases, best)


class CompactScene(Scene):
    """Each costly step runs when a question first needs it: the pose in a given box needs no detector."""

    def __init__(self, model: Compact, picture: Image.Image, path: str | None) -> None:
        super().__init__(model.name, picture, path)
        self._model = model

    @cached_property
    def _survey(self) -> Survey:
        return self._model.surveyor.survey(self.picture)

    @cached_property
    def glances(self) -> dict[Box, Reading]:
        """At everyone who could be chosen."""
        return {each.box: each for each in self._model.body.glance(self.picture, self._survey.boxes)}

    @cached_property
    def _evidence(self) -> Evidence:
        return Evidence.of(self._survey, [self.glances[box] for box in self._survey.boxes])

    @cached_property
    def _sight(self) -> "Sight":
        return self._model.pointer.see(self.picture, self._survey)

    def _find(self, phrase: str, details: Details, best: bool) -> Sequence[Match]:
        if not best and (rests_on_unreadable(phrase) or not self._everyone()):
            return []
        parsed = parse(phrase)
        if parsed.means_everyone:
            choices = self._everyone(best)[: parsed.count]
        else:
            choices = self._model.chooser.choose(self._evidence, parsed, best=best)
        return [self._match(self._survey.boxes[person], chance, details) for person, chance in choices]

    def _describe(self, box: Box, details: Details) -> Match:
        return self._match(box, 1.0, details)

    def _describe_everyone(self, details: Details) -> Sequence[Match]:
        return [
            self._match(self._survey.boxes[person], chance, details) for person, chance in self._everyone()
        ]

    def _point(self, phrase: str | None, parse: Parse, best: bool) -> Referent:
        return self._model.pointer.point(self._sight, parse, best)

    def _everyone(self, best: bool = False) -> list[Choice]:
        choices = [Choice(*each) for each in enumerate(self._survey.chances.tolist())]
        return choices[:1] if best else [choice for choice in choices if choice.chance >= LIKELY]

    def _match(self, box: Box, score: float, details: Details) -> Match:
        if details == Details():
            return Match(box, score)
        (reading,) = self._model.body.read(self.picture, [box])
        attributes = (
            attributes_of(reading, self._survey.regions, self._model.queries) if details.caption else None
        )
        return Match(
            box,
            score,
            pose=reading.pose if details.pose else None,
            parts=reading.parts() if details.parts else None,
            caption=caption_of(attributes) if attributes else None,
            attributes=attributes,
            phrase=self._single_out(box, attributes) if attributes else None,
        )

    def _single_out(self, box: Box, attributes: Mapping[str, str]) -> str:
        """Speak as a listener would need: the first phrase that our own chooser takes to mean this person."""
        is_them = pairwise_iou(box, self._survey.boxes)[0] >= 0.5
        others = [self._survey.boxes[person] for person, _ in self._everyone() if not is_them[person]]
        if not others:
            return "the person"
        for phrase in candidate_phrases(attributes, box, others):
            choices = self._model.chooser.choose(self._evidence, parse(phrase))
            if len(choices) == 1 and is_them[choices[0].person] and choices[0].chance >= _UNMISTAKABLE:
                return phrase
        return counted_phrase(box, others)
