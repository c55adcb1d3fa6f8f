"""Acts of reference as batches of the network's inputs."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np
import torch

from deixis.datasets.readers.pointing import LabelledAct, Shot
from deixis.datasets.synthetic.pointing_scenes import make_clip, make_still
from deixis.geometry import Box
from deixis.models.yourefit.modeling.inputs import View
from deixis.models.yourefit.modeling.text import Phrasebook
from deixis.training.loop import Batch, Batches
from deixis.training.yourefit.augmentation import Change


class Acts(ABC):
    augmented = True

    @abstractmethod
    def draw(self, rng: np.random.Generator, frames: int) -> LabelledAct:
        """One canonical frame if `frames` is 1, and otherwise at most that many in a row."""


@dataclass(frozen=True)
class SyntheticActs(Acts):
    figure: bool
    augmented = False  # every scene is new

    def draw(self, rng: np.random.Generator, frames: int) -> LabelledAct:
        return (
            make_still(rng, figure=self.figure) if frames == 1 else make_clip(rng, frames, figure=self.figure)
        )


@dataclass(frozen=True)
class ActBatches(Batches):
    """Every tensor starts with (acts, frames), except the acts' `ids`."""

    acts: Acts
    phrasebook: Phrasebook | None
    side: int
    size: int
    frames: int = 1

    def draw(self, rng: np.random.Generator) -> Batch:
        examples = [self._example(self.acts.draw(rng, self.frames), rng) for _ in range(self.size)]
        return {name: torch.stack([example[name] for example in examples]) for name in examples[0]}

    def _example(self, act: LabelledAct, rng: np.random.Generator) -> Batch:
        view = View(act.shots[0].picture.size, self.side)
        if self.acts.augmented:
            change = Change.draw(self.side, rng)
            warped = replace(view, warp=change.warp)
            if all(self._mostly_inside(warped.box_to_square(shot.box)) for shot in act.shots if shot.box):
                shots = tuple(Shot(change.recolour(shot.picture), shot.box, shot.poses) for shot in act.shots)
                act, view = LabelledAct(change.reword(act.text), shots), warped
        shots = act.shots + act.shots[-1:] * (self.frames - len(act.shots))
        boxes = [
            view.box_to_square(shot.box or Box(0, 0, 1, 1)).clipped(self.side, self.side) for shot in shots
        ]
        example = {
            "pixels": torch.from_numpy(np.stack([view.pixels(shot.picture) for shot in shots])),
            "affinity": torch.from_numpy(np.stack([view.affinity(shot.poses) for shot in shots])),
            "boxes": torch.tensor(boxes),
            "canonical": torch.tensor([shot.box is not None for shot in shots]),
            "filmed": torch.arange(self.frames) < len(act.shots),  # the rest only fill the batch
        }
        return example | ({"ids": self.phrasebook.ids(act.text)} if self.phrasebook else {})

    def _mostly_inside(self, box: Box) -> bool:
        return box.clipped(self.side, self.side).area > box.area / 2
