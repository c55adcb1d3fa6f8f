"""The skeleton picture that ControlNet's OpenPose models were trained on."""

import math
from collections import defaultdict
from itertools import pairwise

import numpy as np
from PIL import Image, ImageDraw

from deixis.export.needs import poses_of
from deixis.export.openpose import eighteen_joints
from deixis.geometry import Floats
from deixis.results import Answer

COLOURS = (
    (255, 0, 0), (255, 85, 0), (255, 170, 0), (255, 255, 0), (170, 255, 0), (85, 255, 0),
    (0, 255, 0), (0, 255, 85), (0, 255, 170), (0, 255, 255), (0, 170, 255), (0, 85, 255),
    (0, 0, 255), (85, 0, 255), (170, 0, 255), (255, 0, 255), (255, 0, 170), (255, 0, 85),
)  # fmt: skip
"""Joint i and limb i both take colour i."""
LIMBS = (
    (1, 2), (1, 5), (2, 3), (3, 4), (5, 6), (6, 7), (1, 8), (8, 9), (9, 10),
    (1, 11), (11, 12), (12, 13), (1, 0), (0, 14), (14, 16), (0, 15), (15, 17),
)  # fmt: skip

_RADIUS = 4  # pixels, of a joint and across a limb
_DISC = [
    (x, y)
    for x in range(-_RADIUS, _RADIUS + 1)
    for y in range(-_RADIUS, _RADIUS + 1)
    if math.hypot(x, y) <= _RADIUS
]
_TURN = np.radians(np.arange(361))


def draw_controlnet(answer: Answer, *, xinsir: bool = False) -> Image.Image:
    """On black, at the picture's size. `xinsir` thickens the limbs as that SDXL model expects."""
    canvas = Image.new("RGB", (answer.width, answer.height))
    pen, longest = ImageDraw.Draw(canvas), max(canvas.size)
    thickness = _RADIUS * (min(2 + longest // 1000, 7) if xinsir and longest >= 500 else 1)
    for pose in reversed(poses_of(answer)):
        joints = eighteen_joints(pose)
        for limb, colour in zip(LIMBS, COLOURS, strict=False):
            ends = joints[list(limb)]
            if ends[:, 2].all():
                dimmed = tuple(int(0.6 * channel) for channel in colour)
                for row, (left, right) in _spans(_ellipse(ends[:, :2], thickness)).items():
                    pen.line((left, row, right, row), dimmed)
        for (x, y, seen), colour in zip(joints.astype(int).tolist(), COLOURS, strict=True):
            if seen:
                pen.point([(x + across, y + down) for across, down in _DISC], colour)
    return canvas


def _ellipse(ends: Floats, thickness: int) -> list[list[int]]:
    """Its corners. The centre, half-length and angle in degrees are cut to whole numbers, as theirs are."""
    across, down = ends[0] - ends[1]
    angle = math.radians(int(math.degrees(math.atan2(down, across))))
    upright = np.column_stack([int(math.hypot(across, down) / 2) * np.cos(_TURN), thickness * np.sin(_TURN)])
    turned = upright @ [(math.cos(angle), math.sin(angle)), (-math.sin(angle), math.cos(angle))]
    return list(np.rint(turned + ends.mean(0).astype(int)).astype(int).tolist())


def _spans(corners: list[list[int]]) -> dict[int, tuple[int, int]]:
    """Each row's first and last pixel. Pillow's own polygon differs from OpenCV's all along its edge."""
    columns = defaultdict(list)
    for (x, y), (end_x, end_y) in map(sorted, pairwise(corners)):
        across, down, sign = end_x - x, abs(end_y - y), 1 if end_y > y else -1
        steps = max(across, down, 1)
        for step in range(steps + 1):  # its outline goes from the left, and rounds halves back
            columns[y + sign * math.ceil(step * down / steps - 0.5)].append(
                x + math.ceil(step * across / steps - 0.5)
            )
        for step in range(down):  # its filling rounds them up
            columns[y + sign * step].append(x + math.floor(step * across / down + 0.5))
    return {row: (min(own), max(own)) for row, own in columns.items()}
