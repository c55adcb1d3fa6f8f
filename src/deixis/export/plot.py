"""Angles shown: over time as a plot, or on a video's frames."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from deixis.errors import InputError
from deixis.export.angles import AT_JOINTS, SEGMENTS, angle_names, signed_angles
from deixis.export.needs import frame_of, poses_of
from deixis.export.sinks import Add
from deixis.results import Answer, Pose
from deixis.results.drawing import side_colour, stroke_and_font
from deixis.results.labels import Labels

_USUAL = "knee, hip, elbow, shoulder"
_MOST_PEOPLE = 6  # columns; those who are seen longest

Series = dict[int, list[tuple[int, float, list[float]]]]
"""For each id: the number, time and angles of each frame that shows them."""


def check_plot_name(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"cannot tell a plot's format from the name {path}; end it in .png, .svg or .pdf")


@contextmanager
def angle_plot(path: Path, names: Sequence[str]) -> Iterator[Add]:
    """A column for each person, and a row for each angle, with left and right together."""
    names, series = names or angle_names(_USUAL), defaultdict[int, list[tuple[int, float, list[float]]]](list)

    def add(answer: Answer, _: str) -> None:
        frame = frame_of(answer)
        for match, angles in zip(answer.matches, map(signed_angles, poses_of(answer)), strict=True):
            values = [math.nan if (angle := angles[name]) is None else angle for name in names]
            series[match.id or 1].append((frame.frame, frame.time, values))

    yield add
    _plot(series, names, path)


def _plot(series: Series, names: Sequence[str], path: Path) -> None:
    from matplotlib.figure import Figure  # which takes a third of a second

    people = sorted(sorted(series, key=lambda person: -len(series[person]))[:_MOST_PEOPLE])
    kinds = list(dict.fromkeys(name.removeprefix("left_").removeprefix("right_") for name in names))
    figure = Figure((3.5 + 4 * max(len(people), 1), 0.8 + 1.9 * len(kinds)), layout="constrained")
    grid = figure.subplots(len(kinds), max(len(people), 1), sharex="col", sharey="row", squeeze=False)
    for person, column in zip(people, grid.T, strict=False):
        frames, times, values = map(np.array, zip(*series[person], strict=True))
        for name, own in zip(names, values.T, strict=True):
            side, _, kind = name.partition("_") if name.startswith(("left_", "right_")) else ("", "", name)
            # A line is broken where frames are missing, and where a direction passes from 180 to -180.
            breaks = 1 + np.flatnonzero((np.diff(frames) > 1) | (np.abs(np.diff(own)) > 180))
            colour = np.divide(side_colour(name), 280) if side else "black"
            line = np.insert(times, breaks, math.nan), np.insert(own, breaks, math.nan)
            column[kinds.index(kind)].plot(*line, ".-", markersize=2, color=colour, label=side or None)
        column[0].set_title(f"Person {person}")
    for kind, row in zip(kinds, grid, strict=True):
        row[0].set_ylabel(f"{kind.replace('_', ' ')} (°)")
        if row[-1].get_legend_handles_labels()[0]:
            row[-1].legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        for axes in row:
            axes.grid(alpha=0.3)
    figure.supxlabel("time (s)" if people else "Nobody was followed")
    if len(series) > len(people):
        figure.suptitle(f"The {len(people)} who are seen longest, of {len(series)}")
    figure.savefig(path, dpi=130)


def draw_with_angles(answer: Answer, names: Sequence[str]) -> Image.Image:
    """The usual drawing, with each angle that is known beside the person, and a line to where it is."""
    canvas = answer.draw()
    pen, (stroke, font) = ImageDraw.Draw(canvas), stroke_and_font(canvas)
    labels = Labels(pen, canvas.size, font, stroke, answer.matches)
    for match, pose in zip(answer.matches, poses_of(answer) if names else (), strict=False):
        angles = signed_angles(pose)
        for name in names:
            if (angle := angles[name]) is not None:
                x, y = _place_of(name, pose)
                text = name.removesuffix("_flexion").replace("left_", "L ").replace("right_", "R ")
                label = labels.add(f"{text} {angle:.0f}°", match.box, side_colour(name), level_with=(x, y))
                end = min(max(x, label.x1), label.x2), label.centre[1]
                pen.line((x, y, *end), side_colour(name), max(1, stroke // 2))
    return canvas


def _place_of(name: str, pose: Pose) -> tuple[float, float]:
    joint = name.removesuffix("_flexion")
    ends = [joint] if joint in AT_JOINTS else SEGMENTS[name]
    joints = [each for end in ends for each in ([end] if "_" in end else [f"left_{end}", f"right_{end}"])]
    x, y = np.mean([pose[each][:2] for each in joints], 0).tolist()
    return x, y
