"""Boxes, joints and joint angles as CSV, with a row for each person in each picture or frame."""

import csv
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from deixis.anatomy import JOINT, JOINTS
from deixis.export.sinks import Add
from deixis.io.files import writing_text
from deixis.results import Answer, FrameAnswer, Match, Pose

ANGLES = {
    f"{side}_{at}": tuple(JOINT[f"{side}_{joint}"] for joint in (before, at, after))
    for side in ("left", "right")
    for before, at, after in (
        ("shoulder", "elbow", "wrist"),
        ("hip", "shoulder", "elbow"),
        ("shoulder", "hip", "knee"),
        ("hip", "knee", "ankle"),
    )
}

_HEADER = (
    *("image", "text", "frame", "time", "person", "score", "x1", "y1", "x2", "y2"),
    *(f"{joint}_{value}" for joint in JOINTS for value in ("x", "y", "confidence")),
    *(f"{joint}_angle" for joint in ANGLES),
)


def joint_angles(pose: Pose) -> dict[str, float | None]:
    """In degrees, as they appear in the picture: 180 is straight. None unless all three joints are seen."""
    angles: dict[str, float | None] = {}
    for name, (before, at, after) in ANGLES.items():
        first, second = (complex(*pose.xy[end] - pose.xy[at]) for end in (before, after))
        is_known = pose.seen[[before, at, after]].all() and first and second
        angles[name] = abs(math.degrees(np.angle(second / first))) if is_known else None
    return angles


@contextmanager
def csv_table(path: Path) -> Iterator[Add]:
    """A picture with no match still has a row, so that a gap in time shows."""
    with writing_text(path) as stream:
        stream.write("\ufeff")  # by which Excel knows UTF-8
        table = csv.writer(stream)
        table.writerow(_HEADER)

        def add(answer: Answer, name: str) -> None:
            when = (answer.frame, round(answer.time, 4)) if isinstance(answer, FrameAnswer) else (None, None)
            for cells in [[rank, *_cells(match)] for rank, match in enumerate(answer.matches, 1)] or [[]]:
                row = [_as_text(answer.image), _as_text(answer.text), *when, *cells]
                table.writerow(row + [None] * (len(_HEADER) - len(row)))

        yield add


def _cells(match: Match) -> Iterator[float | None]:
    yield round(match.score, 4)
    yield from (round(edge, 2) for edge in match.box)
    if match.pose:
        for (x, y, confidence), seen in zip(match.pose.keypoints.tolist(), match.pose.seen, strict=True):
            yield from (round(x, 2), round(y, 2)) if seen else (None, None)
            yield round(confidence, 3)
        yield from (angle and round(angle, 1) for angle in joint_angles(match.pose).values())


def _as_text(text: str | None) -> str:
    """With an apostrophe before whatever a spreadsheet would run, even one that splits at semicolons."""
    return re.sub(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])", r"\1'", text or "")
