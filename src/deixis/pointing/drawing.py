"""A pointing answer drawn on its picture."""

import math

import numpy as np
from PIL import Image, ImageDraw

from deixis.drawing import draw_matches
from deixis.pointing.results import PointAnswer

_HEAT, _HEAT_OPACITY = (255, 40, 20), 150  # of 255, at the peak
_RAYS = {"eye": (0, 255, 140), "forearm": (0, 200, 255), "hand": (0, 200, 255)}


def draw_pointing(answer: PointAnswer, picture: Image.Image) -> Image.Image:
    """Draw the heat map, then each ray out to the picture's edge, then the matches."""
    canvas = picture.copy()
    if answer.heat is not None:
        # The square root shows the tails, where many targets lie.
        opacity = Image.fromarray((np.sqrt(answer.heat) * _HEAT_OPACITY).astype(np.uint8))
        canvas.paste(_HEAT, mask=opacity.resize(canvas.size, Image.Resampling.BICUBIC))
    if gesture := answer.gesture:
        pen, stroke = ImageDraw.Draw(canvas), max(1, round(max(canvas.size) / 400))
        for ray in reversed(gesture.rays):
            (x, y), (tip_x, tip_y) = ray.origin, gesture.fingertip
            stretch = math.hypot(*canvas.size) / max(math.dist(ray.origin, gesture.fingertip), 1)
            pen.line((x, y, x + (tip_x - x) * stretch, y + (tip_y - y) * stretch), _RAYS[ray.kind], stroke)
            pen.circle(ray.origin, 2 * stroke, _RAYS[ray.kind], "black")
        pen.circle(gesture.fingertip, 2.5 * stroke, "white", "black")
    return draw_matches(canvas, answer.matches)
