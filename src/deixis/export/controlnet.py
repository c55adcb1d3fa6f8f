"""The skeleton picture that ControlNet's OpenPose models were trained on."""

import math

import numpy as np
from PIL import Image

from deixis.export.needs import poses_of
from deixis.export.openpose import eighteen_joints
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


def draw_controlnet(answer: Answer, *, xinsir: bool = False) -> Image.Image:
    """On black, at the picture's size. `xinsir` thickens the limbs as that SDXL model expects."""
    import cv2  # here, since it takes a tenth of a second

    canvas, longest = np.zeros((answer.height, answer.width, 3), np.uint8), max(answer.width, answer.height)
    thickness = _RADIUS * (min(2 + longest // 1000, 7) if xinsir and longest >= 500 else 1)
    for pose in reversed(poses_of(answer)):
        joints = eighteen_joints(pose)
        for limb, colour in zip(LIMBS, COLOURS, strict=False):
            ends = joints[list(limb)]
            if ends[:, 2].all():
                # The centre, half-length and angle are cut to whole numbers, as in DWPose's drawing.
                (across, down), centre = ends[0, :2] - ends[1, :2], ends[:, :2].mean(0).astype(int).tolist()
                axes, angle = (
                    (int(math.hypot(across, down) / 2), thickness),
                    math.degrees(math.atan2(down, across)),
                )
                outline = np.array(cv2.ellipse2Poly(centre, axes, int(angle), 0, 360, 1))
                cv2.fillConvexPoly(canvas, outline, [int(0.6 * channel) for channel in colour])
        for (x, y, visible), colour in zip(joints.astype(int).tolist(), COLOURS, strict=True):
            if visible:
                cv2.circle(canvas, (x, y), _RADIUS, colour, cv2.FILLED)
    return Image.fromarray(canvas)
