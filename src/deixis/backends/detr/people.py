"""DETR and its head behind the `Spotter` protocol."""

import math

import numpy as np
import torch

from deixis.backends.detr.detector import PIXELS, Detr
from deixis.backends.detr.head import FinderHead
from deixis.geometry import Box
from deixis.perception import Candidates, Perception
from deixis.perception.search import Sighting


class DetrSpotter:
    side = math.sqrt(PIXELS)

    def __init__(self, detr: Detr, head: FinderHead) -> None:
        self._detr, self._head, self.modules = detr, head.eval(), detr.modules

    @torch.no_grad()
    def spot(self, perception: Perception, window: Box, *, turned: bool) -> Sighting:
        inputs = self._detr(perception.picture, window, turned=turned)
        verdicts = self._head({name: value[None] for name, value in inputs.items()})
        scores, inverted, any_inverted = (each[0].sigmoid().double().numpy() for each in verdicts)
        shares = inputs["boxes"].double().numpy()
        shares = 1 - np.roll(shares, 2, 1) if turned else shares
        corners = window[:2] * 2 + shares * ((window.width, window.height) * 2)
        return Sighting(
            Candidates(np.minimum(corners, window[2:] * 2), scores), inverted, float(any_inverted)
        )
