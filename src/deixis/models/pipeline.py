"""A model whose components can each be replaced: find people, choose among them, describe the chosen."""

from collections.abc import Sequence, Set
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from PIL import Image

from deixis.attributes.captions import caption_of
from deixis.attributes.describer import Describer
from deixis.attributes.facts import attributes_of
from deixis.geometry import Box
from deixis.grounding.belongings import mask_of_thing, things_of
from deixis.grounding.grounder import Choice, Grounder, KnowsThings
from deixis.grounding.referring import referring_phrase
from deixis.language.checking import CHINESE_AND_JAPANESE, LATIN
from deixis.language.lexicon import BELONGINGS
from deixis.language.phrases import Phrase, parse
from deixis.language.possessives import possessive_in
from deixis.models.interface import Model
from deixis.models.scene import Finding, Scene
from deixis.perception import (
    LIKELY,
    AppearanceModel,
    Body,
    BodyModel,
    Detector,
    Networks,
    Outliner,
    Perception,
    PersonDetector,
    PoseModel,
    Segmenter,
    TextReader,
)
from deixis.perception.masks import mask_of, retouched
from deixis.pointing.video.watching import Phrases, Watcher
from deixis.results import Details, Mask, Match, Point, Pointed

if TYPE_CHECKING:
    from deixis.tracking.observer import Observer


# Pointing and tracking are imported when first used: SciPy would add half a second to every start.
class Pipeline(Model):
    """What `compact` is: a few components, each of which can be replaced."""

    scripts: Set[str] = LATIN | CHINESE_AND_JAPANESE

    def __init__(
        self,
        name: str,
        networks: Networks,
        grounder: Grounder,
        describer: Describer,
        reasoner: Grounder | None = None,
    ) -> None:
        """A `reasoner` answers `find` in the grounder's place. Nothing else uses it."""
        self.name, self.networks, self.grounder = name, networks, grounder
        self.describer, self.reasoner = describer, reasoner
        self.reads_logic = reasoner is None

    def with_components(
        self,
        name: str,
        *,
        people: PersonDetector | None = None,
        detector: Detector | None = None,
        body: BodyModel | None = None,
        pose: PoseModel | None = None,
        appearance: AppearanceModel | None = None,
        segmenter: Segmenter | None = None,
        reader: TextReader | None = None,
        outliner: Outliner | None = None,
        grounder: Grounder | None = None,
        reasoner: Grounder | None = None,
    ) -> "Pipeline":
        """Another model, which shares this one's components except those given. Its answers carry `name`."""
        own = self.networks
        networks = Networks(
            detector or own.detector,
            people or own.people,
            body or own.body,
            segmenter or own.segmenter,
            own.encoder,
            reader or own.reader,
            outliner or own.outliner,
            pose or own.pose,
            appearance or own.appearance,
        )
        return Pipeline(name, networks, grounder or self.grounder, self.describer, reasoner or self.reasoner)

    def names_a_thing(self, text: str) -> bool:
        """Whether a phrase is one for `point`, and not for `find`."""
        grounder = self.grounder
        return (
            isinstance(grounder, KnowsThings)
            and not possessive_in(text)
            and grounder.names_a_thing(parse(text), self.networks.encoder.embed_texts)
        )

    def _understood(self, phrase: Phrase) -> str:
        if isinstance(self.grounder, KnowsThings):
            return self.grounder.understood(phrase, self.networks.encoder.embed_texts)
        return phrase.understood

    def _look(self, picture: Image.Image, path: str | None) -> Scene:
        return _Scene(self, picture, path)

    def _observer(self) -> "Observer":
        from deixis.tracking.perceiving import PerceivingObserver

        return PerceivingObserver(self.networks, self.grounder)

    def _watcher(self, phrases: Phrases, best: bool) -> Watcher:
        from deixis.pointing.video.watcher import PointingWatcher

        return PointingWatcher(self.networks, self.grounder, phrases, best)


class _Scene(Scene):
    """Each costly step runs when a question first needs it: the pose in a given box needs no detector."""

    _finds_things = True

    def __init__(self, model: Pipeline, picture: Image.Image, path: str | None) -> None:
        super().__init__(model, picture, path)
        self._perception, self._model = Perception(model.networks, picture), model

    def _find(self, phrase: Phrase, details: Details, best: bool) -> Finding:
        ground = partial((self._model.reasoner or self._model.grounder).ground, self._perception, best=best)
        if (owned := possessive_in(phrase.text or "")) and self._is_thing(owned.noun):
            owners = ground(owner := parse(owned.owner))
            things = self._belongings(owners.choices, owned.thing, details)
            if things or not best:
                return Finding(
                    things, owners.reason, f"{owned.thing} [of: {owners.understood or owner.understood}]"
                )
        found = ground(phrase)
        return Finding(self._matches(found.choices, details), found.reason, found.understood)

    def _is_thing(self, noun: str) -> bool:
        return noun in BELONGINGS or self._model.names_a_thing(f"the {noun}")

    def _belongings(self, owners: Sequence[Choice], name: str, details: Details) -> list[Match]:
        bodies, found = self._perception.bodies([owner.box for owner in owners]), []
        for body, owner in zip(bodies, self._matches(owners, details), strict=True):
            if box := (mask := mask_of_thing(self._perception, body, name)).box:
                found.append(replace(owner, box=box, mask=mask, owner=owner.box))
        return found

    def _mask_of(self, box: Box) -> Mask:
        return mask_of(self._perception, box)

    def _retouch(self, mask: Mask, point: Point, add: bool) -> Mask:
        return retouched(self._perception, mask, point, add=add)

    def _describe(self, box: Box, details: Details) -> Match:
        return self._matches([Choice(box, 1.0)], details)[0]

    def _describe_everyone(self, details: Details) -> Sequence[Match]:
        return self._matches(Choice.each_of(self._perception.people.above(LIKELY)), details)

    def _point(self, phrase: Phrase, best: bool) -> Pointed:
        from deixis.pointing.pointer import means_person, point, understood_of_a_thing

        understood = (
            self._model._understood(phrase) if means_person(phrase) else understood_of_a_thing(phrase)
        )
        return replace(point(self._perception, self._model.grounder, phrase, best), understood=understood)

    def _matches(self, choices: Sequence[Choice], details: Details) -> list[Match]:
        people, matches = (
            self._perception.people_in([choice.box for choice in choices]),
            [Match(*each) for each in choices],
        )
        if details.pose:
            matches = [replace(match, pose=pose) for match, pose in zip(matches, people.poses(), strict=True)]
        if details.parts:
            matches = [replace(match, parts=own) for match, own in zip(matches, people.parts(), strict=True)]
        if not (details.things or details.caption):
            return matches
        return [self._described(*each, details) for each in zip(matches, people.bodies(), strict=True)]

    def _described(self, match: Match, body: Body, details: Details) -> Match:
        match = replace(match, things=things_of(self._perception, body, details.things))
        if not details.caption:
            return match
        attributes = attributes_of(self._perception, body, self._model.describer)
        phrase = referring_phrase(self._perception, self._model.grounder, body.box, attributes)
        return replace(match, caption=caption_of(attributes), attributes=attributes, phrase=phrase)
