"""The paper's augmentation. One draw serves a whole clip, and moves picture, maps and box alike."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image, ImageEnhance

from deixis.datasets.synthetic.places import mirror_text
from deixis.geometry import Floats


@dataclass(frozen=True, eq=False)
class Change:
    mirrored: bool
    brightness: float
    saturation: float
    warp: Floats
    """3 x 3, of the network's square; it includes the mirroring."""

    @classmethod
    def draw(cls, side: int, rng: np.random.Generator) -> Self:
        mirrored = rng.random() < 0.5
        turn, scale = math.radians(rng.uniform(-5, 5)), rng.uniform(0.9, 1.1)
        shear_x, shear_y = np.tan(np.radians(rng.uniform(-2, 2, 2)))
        rotation = np.array([(math.cos(turn), -math.sin(turn)), (math.sin(turn), math.cos(turn))])
        warp = np.eye(3)
        warp[:2, :2] = np.array([(1, shear_x), (shear_y, 1)]) @ rotation * scale * (-1 if mirrored else 1, 1)
        warp[:2, 2] = side * (0.5 + rng.uniform(-0.1, 0.1, 2)) - warp[:2, :2] @ (side / 2, side / 2)
        return cls(mirrored, rng.uniform(0.5, 1.5), rng.uniform(0.5, 1.5), warp)

    def recolour(self, picture: Image.Image) -> Image.Image:
        return ImageEnhance.Color(ImageEnhance.Brightness(picture).enhance(self.brightness)).enhance(
            self.saturation
        )

    def reword(self, text: str) -> str:
        return mirror_text(text) if self.mirrored else text
