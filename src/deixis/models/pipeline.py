"""A model whose components can each be replaced: find people, choose among them, describe the chosen."""

from collections.abc import Sequence

from PIL import Image

from deixis.attributes.captions import caption_of
from deixis.attributes.facts import attributes_of
from deixis.geometry import Box
from deixis.grounding.grounder import Choice, Grounder
from deixis.grounding.referring import referring_phrase
from deixis.language.phrases import parse
from deixis.models.interface import Details, Model, Scene
from deixis.perception import (
    LIKELY,
    Body,
    BodyModel,
    Detector,
    Networks,
    Perception,
    PersonDetector,
    Segmenter,
)
from deixis.pointing.video.watching import Phrases, Watcher
from deixis.results import Match, Parse, Referent
from deixis.tracking.observer import Observer


# Pointing and tracking are imported when first used: SciPy would add half a second to every start.
class Pipeline(Model):
    def __init__(self, name: str, networks: Networks, grounder: Grounder) -> None:
        self.name, self.networks, self.grounder = name, networks, grounder

    def with_components(
        self,
        name: str,
        *,
        people: PersonDetector | None = None,
        detector: Detector | None = None,
        body: BodyModel | None = None,
        segmenter: Segmenter | None = None,
        grounder: Grounder | None = None,
    ) -> "Pipeline":
        """Another model, which shares this one's components except those given. Its answers carry `name`."""
        own = self.networks
        networks = Networks(
            detector or own.detector, people or own.people, body or own.body, segmenter or own.segmenter
        )
        return Pipeline(name, networks, grounder or self.grounder)

    def _look(self, picture: Image.Image, path: str | None) -> Scene:
        return _Scene(self, picture, path)

    def _observer(self) -> Observer:
        from deixis.tracking.perceiving import PerceivingObserver

        return PerceivingObserver(self.networks, self.grounder)

    def _watcher(self, phrases: Phrases, best: bool) -> Watcher:
        from deixis.pointing.video.watcher import PointingWatcher

        return PointingWatcher(self.networks, phrases, best)


class _Scene(Scene):
    """Each costly step runs when a question first needs it: the pose in a given box needs no detector."""

    def __init__(self, model: Pipeline, picture: Image.Image, path: str | None) -> None:
        super().__init__(model.name, picture, path)
        self._seen, self._grounder = Perception(model.networks, picture), model.grounder

    def _find(self, phrase: str, details: Details, best: bool) -> Sequence[Match]:
        return self._matches(self._grounder.ground(self._seen, parse(phrase), best=best), details)

    def _describe(self, box: Box, details: Details) -> Match:
        return self._matches([Choice(box, 1.0)], details)[0]

    def _describe_everyone(self, details: Details) -> Sequence[Match]:
        return self._matches([Choice(*each) for each in self._seen.people.above(LIKELY).items()], details)

    def _point(self, phrase: str | None, parse: Parse, best: bool) -> Referent:
        from deixis.pointing.pointer import point

        return point(self._seen, parse, best)

    def _matches(self, choices: Sequence[Choice], details: Details) -> list[Match]:
        if details == Details():
            return [Match(*choice) for choice in choices]
        bodies = self._seen.bodies([choice.box for choice in choices])
        return [
            self._match(body, choice.score, details) for body, choice in zip(bodies, choices, strict=True)
        ]

    def _match(self, body: Body, score: float, details: Details) -> Match:
        attributes = attributes_of(self._seen, body) if details.caption else None
        return Match(
            body.box,
            score,
            pose=body.pose if details.pose else None,
            parts=self._seen.parts(body) if details.parts else None,
            caption=caption_of(attributes) if attributes else None,
            attributes=attributes,
            phrase=referring_phrase(self._seen, self._grounder, body.box, attributes) if attributes else None,
        )
