"""An answer drawn on its picture."""

import textwrap
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from deixis.anatomy import BONES, JOINTS, PARTS
from deixis.results import Answer, Parts, Pose

Colour = tuple[int, int, int]

PART_COLOURS: dict[str, Colour] = {
    "background": (0, 0, 0),
    "hat": (200, 30, 60),
    "hair": (150, 60, 220),
    "glove": (0, 130, 110),
    "sunglasses": (20, 40, 160),
    "upper_clothes": (40, 140, 255),
    "dress": (255, 60, 170),
    "coat": (0, 210, 190),
    "socks": (250, 250, 250),
    "pants": (70, 190, 60),
    "torso_skin": (255, 130, 110),
    "scarf": (150, 100, 20),
    "skirt": (190, 160, 255),
    "face": (255, 220, 90),
    "left_arm": (255, 140, 0),
    "right_arm": (130, 230, 255),
    "left_leg": (255, 180, 130),
    "right_leg": (190, 255, 120),
    "left_shoe": (230, 60, 0),
    "right_shoe": (80, 80, 255),
}
_BOX: Colour = (255, 230, 0)
_SIDES: dict[str, Colour] = {"left": (255, 120, 0), "right": (0, 200, 255)}
_MIDDLE: Colour = (255, 255, 255)
_INK: Colour = (20, 20, 20)
_PART_OPACITY = 130  # of 255
_MOST_CAPTIONS = 6  # more would bury the picture


def draw_answer(answer: Answer, picture: Image.Image) -> Image.Image:
    """Draw parts, boxes and seen joints on a copy of `picture`, and any captions in a strip below it."""
    canvas = picture.copy()
    stroke = max(1, round(max(canvas.size) / 320))
    font = ImageFont.load_default(max(11, 7 * stroke))
    for match in reversed(answer.matches):
        if match.parts:
            _tint(canvas, match.parts)
    pen = ImageDraw.Draw(canvas)
    numbers = [f"{rank}: " if len(answer.matches) > 1 else "" for rank in range(1, len(answer.matches) + 1)]
    for number, match in reversed(list(zip(numbers, answer.matches, strict=True))):
        pen.rectangle(match.box, outline=_BOX, width=stroke)
        if match.pose:
            _skeleton(pen, match.pose, stroke)
        corner = (match.box.x1 + stroke, match.box.y1 + stroke)
        label = f"{number}{match.score:.2f}"
        _, _, right, bottom = pen.textbbox(corner, label, font)
        pen.rectangle((match.box.x1, match.box.y1, right + stroke, bottom + stroke), fill=_BOX)
        pen.text(corner, label, _INK, font)
    captions = [number + m.caption for number, m in zip(numbers, answer.matches, strict=True) if m.caption]
    return _with_strip(canvas, captions[:_MOST_CAPTIONS], font, 4 * stroke) if captions else canvas


def _tint(canvas: Image.Image, parts: Parts) -> None:
    if parts.patch.size:
        colours = Image.fromarray(parts.patch)
        colours.putpalette([channel for name in PARTS for channel in PART_COLOURS[name]])
        opacity = Image.fromarray((parts.patch > 0) * np.uint8(_PART_OPACITY))
        canvas.paste(colours.convert("RGB"), parts.origin, opacity)


def _skeleton(pen: ImageDraw.ImageDraw, pose: Pose, stroke: int) -> None:
    colours = [_SIDES.get(name.split("_")[0], _MIDDLE) for name in JOINTS]
    points = [(x, y) for x, y in pose.xy.tolist()]
    for start, end in BONES:
        if pose.seen[start] and pose.seen[end]:
            colour = colours[start] if colours[start] == colours[end] else _MIDDLE
            pen.line((points[start], points[end]), colour, stroke + 1)
    for joint in np.flatnonzero(pose.seen):
        pen.circle(points[joint], 1.2 * stroke + 1, colours[joint], _INK)


def _with_strip(
    canvas: Image.Image,
    captions: Sequence[str],
    font: ImageFont.FreeTypeFont | ImageFont.ImageFont,
    margin: int,
) -> Image.Image:
    letters = max(8, int((canvas.width - 2 * margin) / font.getlength("n")))
    text = "\n".join(textwrap.fill(caption, letters) for caption in captions)
    bottom = ImageDraw.Draw(canvas).multiline_textbbox((0, 0), text, font)[3]
    framed = Image.new("RGB", (canvas.width, canvas.height + int(bottom) + 2 * margin), _INK)
    framed.paste(canvas)
    ImageDraw.Draw(framed).multiline_text((margin, canvas.height + margin), text, _MIDDLE, font)
    return framed
