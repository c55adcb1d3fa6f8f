"""Seeded cartoons of a figure who points at one of several look-alikes, so that neither cue is enough.

Three lines fan out from the figure's shoulder, and each holds one object of each of two kinds. The
phrase names a kind and the arm picks a line. So words alone can be right a third of the time, and the
gesture alone half of the time.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from PIL import Image, ImageDraw

from deixis.anatomy import JOINT, JOINTS
from deixis.datasets.readers.pointing import LabelledAct, Shot
from deixis.geometry import Box

SIDE = 128

COLOURS = {
    "red": (220, 40, 40),
    "green": (40, 170, 60),
    "blue": (50, 90, 230),
    "yellow": (240, 210, 40),
    "purple": (160, 60, 200),
}
SHAPES = ("ball", "box", "cone")

_KINDS = [(colour, shape) for colour in COLOURS for shape in SHAPES]
_WORDINGS = ("the {} {}", "that {} {}", "this {} {}")
_LINES, _ARM, _HANGING = 3, 28, math.radians(88)
_UNSEEN = 0.025  # the share of YouRefIt's frames in which OpenPose found nobody


@dataclass(frozen=True)
class _Thing:
    kind: tuple[str, str]
    box: Box
    line: int


@dataclass(frozen=True)
class _Scene:
    """Points are complex numbers, x + iy. The figure is on the left until the picture is mirrored."""

    shoulder: complex
    angles: Sequence[float]
    things: Sequence[_Thing]
    wall: tuple[int, ...]
    skin: tuple[int, ...]
    mirrored: bool
    figure: bool
    pose_seen: bool

    def shot(self, angle: float, target: _Thing | None) -> Shot:
        picture = Image.new("RGB", (SIDE, SIDE), self.wall)
        pen = ImageDraw.Draw(picture)
        for thing in self.things:
            _draw_thing(pen, thing)
        poses = np.zeros((0, len(JOINTS), 3))
        if self.figure:
            joints = _joints(self.shoulder, angle)
            _draw_figure(pen, joints, self.skin)
            if self.pose_seen:
                poses = np.zeros((1, len(JOINTS), 3))
                for name, point in joints.items():
                    poses[0, JOINT[name]] = SIDE - point.real if self.mirrored else point.real, point.imag, 1
        box = target.box if target else None
        if self.mirrored:
            picture = picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
            box = box and Box(SIDE - box.x2, box.y1, SIDE - box.x1, box.y2)
        return Shot(picture, box, poses)


def make_still(rng: np.random.Generator, *, figure: bool = True) -> LabelledAct:
    """One canonical frame. With no `figure` it is the same scene, as a perfect inpainter would leave it."""
    scene, target, text = _make_scene(rng, figure)
    return LabelledAct(
        text, (scene.shot(scene.angles[target.line] + rng.normal(0, math.radians(2)), target),)
    )


def make_clip(rng: np.random.Generator, frames: int = 12, *, figure: bool = True) -> LabelledAct:
    """The arm rests, sweeps up past the other lines, holds, and sweeps down. Only the hold is canonical."""
    scene, target, text = _make_scene(rng, figure)
    rising, holding, falling = (int(rng.integers(3, 6)) for _ in range(3))
    held_from = rng.integers(2, max(3, frames - holding))
    keys = np.cumsum([held_from - rising, rising, holding - 1, falling])
    aim = scene.angles[target.line] + rng.normal(0, math.radians(2))
    angles = np.interp(range(frames), keys, (_HANGING, aim, aim, _HANGING))
    return LabelledAct(
        text,
        tuple(
            scene.shot(angle, target if keys[1] <= frame <= keys[2] else None)
            for frame, angle in enumerate(angles)
        ),
    )


def _make_scene(rng: np.random.Generator, figure: bool) -> tuple[_Scene, _Thing, str]:
    kinds = [_KINDS[index] for index in rng.choice(len(_KINDS), 2, replace=False)]
    while True:
        shoulder = complex(rng.uniform(14, 28), rng.uniform(48, 80))
        angles = np.radians(rng.uniform(-48, -18) + np.cumsum([0, *rng.uniform(26, 40, _LINES - 1)])).tolist()
        things = [
            thing for line, angle in enumerate(angles) for thing in _along(shoulder, angle, line, kinds, rng)
        ]
        if len(things) == 2 * _LINES and not any(_touch(a.box, b.box) for a, b in combinations(things, 2)):
            break
    wall, skin = (tuple(rng.integers(low, high, 3).tolist()) for low, high in ((185, 235), (10, 70)))
    scene = _Scene(shoulder, angles, things, wall, skin, rng.random() < 0.5, figure, rng.random() > _UNSEEN)
    target = things[rng.integers(len(things))]  # after the layout, which therefore gives nothing away
    return scene, target, _WORDINGS[rng.integers(len(_WORDINGS))].format(*target.kind)


def _along(
    shoulder: complex, angle: float, line: int, kinds: Sequence[tuple[str, str]], rng: np.random.Generator
) -> list[_Thing]:
    """A near and a far object on one line; none if the picture has no room for them."""
    cos, sin = math.cos(angle), math.sin(angle)
    room = min(
        (SIDE - 10 - shoulder.real) / cos,
        (SIDE / 2 - 10 + math.copysign(1, sin) * (SIDE / 2 - shoulder.imag)) / max(abs(sin), 1e-6),
    )
    nearest, gap = _ARM + 18, 22
    if room < nearest + gap:
        return []
    near = rng.uniform(nearest, room - gap)
    things = []
    for distance, kind in zip((near, rng.uniform(near + gap, room)), rng.permutation(2), strict=True):
        x, y, half = shoulder.real + distance * cos, shoulder.imag + distance * sin, int(rng.integers(7, 11))
        box = Box(round(x) - half, round(y) - half, round(x) + half, round(y) + half)
        things.append(_Thing(kinds[kind], box, line))
    return things


def _touch(first: Box, second: Box) -> bool:
    return first.x1 < second.x2 and second.x1 < first.x2 and first.y1 < second.y2 and second.y1 < first.y2


def _joints(shoulder: complex, angle: float) -> dict[str, complex]:
    reach = _ARM * complex(math.cos(angle), math.sin(angle))
    offsets = {
        "nose": -4 - 9j,
        "left_shoulder": 0,
        "left_elbow": reach / 2,
        "left_wrist": reach,
        "right_shoulder": -8,
        "right_elbow": -10 + 11j,
        "right_wrist": -11 + 22j,
        "left_hip": -2 + 22j,
        "right_hip": -6 + 22j,
        "left_ankle": 44j,
        "right_ankle": -8 + 44j,
        "left_knee": -1 + 33j,
        "right_knee": -7 + 33j,
    }
    return {name: shoulder + offset for name, offset in offsets.items()}


def _draw_figure(pen: ImageDraw.ImageDraw, joints: dict[str, complex], colour: tuple[int, ...]) -> None:
    at = {name: (point.real, point.imag) for name, point in joints.items()}
    pen.circle(at["nose"], 6, colour)
    pen.polygon([at[name] for name in ("left_shoulder", "left_hip", "right_hip", "right_shoulder")], colour)
    for side in ("left", "right"):
        pen.line((at[f"{side}_shoulder"], at[f"{side}_wrist"]), colour, 4)
        pen.line((at[f"{side}_hip"], at[f"{side}_ankle"]), colour, 4)


def _draw_thing(pen: ImageDraw.ImageDraw, thing: _Thing) -> None:
    (colour, shape), (left, top, right, bottom) = thing.kind, thing.box
    right, bottom = right - 1, bottom - 1  # Pillow includes the last pixel
    if shape == "cone":
        pen.polygon([(left, bottom), ((left + right) / 2, top), (right, bottom)], COLOURS[colour])
    else:
        (pen.ellipse if shape == "ball" else pen.rectangle)((left, top, right, bottom), COLOURS[colour])
