"""All that the chooser knows of a picture. It is worked out once, and serves every phrase."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from deixis.geometry import Box, Floats, areas, pairwise_inside, pairwise_iou
from deixis.models.compact.body import Reading
from deixis.models.compact.detector import Regions
from deixis.models.compact.layout import layout_features, mirrored_layout_features
from deixis.models.compact.people import Survey
from deixis.models.compact.wardrobe import Wardrobe

GROUNDING_FEATURES = 9


@dataclass(frozen=True, eq=False)
class Evidence:
    survey: Survey
    size: tuple[int, int]
    joints: Floats
    """(people, 17, 3): x, y, and 1 if the joint is seen."""
    wardrobes: Sequence[Wardrobe]
    ties: Tensor
    """(3, people, regions) penalties on a region's logit: 0 if it is the person, is on them, is by them."""
    mirrored: bool = False
    """For training: give the layout as a mirror would show it."""

    @classmethod
    def of(cls, survey: Survey, glances: Sequence[Reading]) -> Self:
        """`glances` has one for each of the survey's people."""
        joints = np.stack([np.column_stack([each.pose.xy, each.pose.seen]) for each in glances])
        wardrobes = [Wardrobe.of(each) for each in glances]
        return cls(survey, glances[0].picture.size, joints, wardrobes, _ties(survey.boxes, survey.regions))

    @cached_property
    def layout(self) -> Tensor:
        """(people, LAYOUT_FEATURES)"""
        features = mirrored_layout_features if self.mirrored else layout_features
        boxes, chances = self.survey.people.boxes.numpy(), self.survey.chances.numpy()
        return torch.from_numpy(features(boxes, chances, self.joints, self.size))

    @cached_property
    def clothing(self) -> dict[str, Tensor]:
        """Each field of the wardrobes, stacked along a first axis of people."""
        return {
            name: torch.from_numpy(np.stack([getattr(each, name) for each in self.wardrobes])).float()
            for name in ("share", "certainty", "shades")
        }

    def ground(self, queries: Tensor) -> Tensor:
        """(people, queries, GROUNDING_FEATURES): how well each query is seen at, on and by each person."""
        survey = self.survey
        logits = survey.regions.logits(queries)
        tied = torch.stack([(self.ties + column).amax(2) for column in logits.T], 2)
        local = torch.cat([survey.people.logits(queries)[None], tied]).clamp(min=-10)
        best = (local + survey.chances.clamp(min=0.05).log()[:, None]).amax(1, keepdim=True)
        anywhere = logits.amax(0).expand(1, *local.shape[1:])
        return torch.cat([local / 2 + 2.5, (local - best).clamp(-5, 2) / 1.5, anywhere / 2 + 2]).permute(
            1, 2, 0
        )


def _ties(people: Sequence[Box], regions: Regions) -> Tensor:
    boxes = regions.boxes.numpy()
    inside = pairwise_inside(boxes, people).T
    smaller = areas(boxes) < 0.7 * areas(people)[:, None]
    # A hat inside two boxes is more likely the smaller person's.
    claim = inside / np.sqrt(areas(people))[:, None] * smaller
    on = inside * smaller * np.sqrt(claim / claim.max(0).clip(min=1e-9))
    reach = [box.grown(1.3) for box in people]
    by = np.maximum(pairwise_inside(boxes, reach).T, pairwise_inside(people, boxes))
    strengths = np.stack([pairwise_iou(people, boxes) / 0.75, on / 0.9, by / 0.4]).clip(1e-4, 1)
    return torch.from_numpy(np.log(strengths) * np.array([6, 4, 1.5])[:, None, None]).float()
