"""All that the chooser knows of a picture. It is worked out once, and serves every phrase."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self

import numpy as np
import torch
from torch import Tensor

from deixis.anatomy import JOINTS
from deixis.attributes.wardrobe import Wardrobe
from deixis.geometry import Box, Floats, areas, pairwise_inside, pairwise_iou
from deixis.grounding.layout import layout_features, mirrored_layout_features
from deixis.perception import Candidates, Detections, Detector, Perception, Quality
from deixis.perception.people import WORTH_READING

GROUNDING_FEATURES = 9
EMBEDDING_WIDTH = 512
"""Of the detector's words and regions."""


class EmbeddingDetector(Detector, Protocol):
    """A detector whose regions and texts are vectors in one space. A head is trained on one such."""

    def embed_texts(self, texts: Sequence[str]) -> Tensor: ...

    def embed_regions(self, detections: Detections) -> Tensor: ...

    def logits(self, detections: Detections, texts: Tensor) -> Tensor:
        """(regions, texts), for embedded texts."""

    def chunks(self, words: Sequence[str]) -> list[str]:
        """The words in runs that are each short enough to embed."""


@dataclass(frozen=True, eq=False)
class Regions:
    """The detector's, with how each is tied to each person."""

    detector: EmbeddingDetector
    people: Candidates
    every: Detections

    @cached_property
    def own(self) -> Detections:
        """The region that is most nearly each person's box, so that any person detector will do."""
        return self.every[pairwise_iou(self.people.corners, self.every.boxes).argmax(1)]

    @cached_property
    def _ties(self) -> Tensor:
        return _ties(self.people.boxes, self.every.boxes)

    def ground(self, texts: Tensor) -> Tensor:
        """(people, texts, GROUNDING_FEATURES): how well each text is seen at, on and by each person."""
        logits = self.detector.logits(self.every, texts)
        tied = torch.stack([(self._ties + column).amax(2) for column in logits.T], 2)
        local = torch.cat([self.detector.logits(self.own, texts)[None], tied]).clamp(min=-10)
        doubts = torch.from_numpy(self.people.scores).float().clamp(min=0.05).log()
        best = (local + doubts[:, None]).amax(1, keepdim=True)
        anywhere = logits.amax(0).expand(1, *local.shape[1:])
        features = torch.cat([local / 2 + 2.5, (local - best).clamp(-5, 2) / 1.5, anywhere / 2 + 2])
        return features.permute(1, 2, 0)


@dataclass(frozen=True, eq=False)
class Evidence:
    detector: EmbeddingDetector
    size: tuple[int, int]
    people: Candidates
    joints: Floats
    """As `People.joints`."""
    wardrobes: Sequence[Wardrobe]
    regions: Regions | None
    mirrored: bool = False
    """For training: give the layout as a mirror would show it."""

    @classmethod
    def of(
        cls,
        perception: Perception,
        detector: EmbeddingDetector,
        *,
        with_bodies: bool = True,
        with_regions: bool = True,
    ) -> Self:
        people = perception.people
        table = Candidates(people.corners, people.scores)  # without its source, whose cache will hold this
        bodies = people.above(WORTH_READING).bodies(Quality.COARSE) if with_bodies else []
        wardrobes = [Wardrobe.of(perception.picture, body) for body in bodies]  # the likeliest come first
        return cls(
            detector,
            perception.picture.size,
            table,
            people.joints() if with_bodies else np.zeros((len(people), len(JOINTS), 3)),
            wardrobes + [Wardrobe.unknown()] * (len(people) - len(bodies)),
            Regions(detector, table, perception.regions(detector)) if with_regions else None,
        )

    @cached_property
    def per_person(self) -> dict[str, Tensor]:
        """The head's inputs that do not depend on the phrase. All but `lacks` have a first axis of people."""
        layout, people = mirrored_layout_features if self.mirrored else layout_features, self.people
        return {
            "is_person": torch.ones(len(people), dtype=torch.bool),
            "score": torch.from_numpy(people.scores).float(),
            "embeddings": self.detector.embed_regions(self.regions.own)
            if self.regions
            else torch.zeros(len(people), EMBEDDING_WIDTH),
            "layout": torch.from_numpy(layout(people.corners, people.scores, self.joints, self.size)),
            "lacks": torch.tensor([self.regions is None, not self.joints.any()]).float(),
        } | {
            name: torch.from_numpy(np.stack([getattr(each, name) for each in self.wardrobes])).float()
            for name in ("share", "confidence", "shades")
        }


def _ties(people: Sequence[Box], boxes: Floats) -> Tensor:
    """(3, people, regions) penalties on a region's logit: 0 if it is the person, is on them, is by them."""
    inside = pairwise_inside(boxes, people).T
    smaller = areas(boxes) < 0.7 * areas(people)[:, None]
    # A hat inside two boxes is more likely the smaller person's.
    claim = inside / np.sqrt(areas(people))[:, None] * smaller
    on = inside * smaller * np.sqrt(claim / claim.max(0).clip(min=1e-9))
    reach = [box.grown(1.3) for box in people]
    by = np.maximum(pairwise_inside(boxes, reach).T, pairwise_inside(people, boxes))
    strengths = np.stack([pairwise_iou(people, boxes) / 0.75, on / 0.9, by / 0.4]).clip(1e-4, 1)
    return torch.from_numpy(np.log(strengths) * np.array([6, 4, 1.5])[:, None, None]).float()
