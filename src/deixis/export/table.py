"""Boxes, joints, angles and their speeds as CSV, with a row for each person in each picture or frame."""

import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from deixis.anatomy import JOINTS
from deixis.export.angles import AT_JOINTS, SIGNED, Goniometer, Measured, joint_angles
from deixis.export.sinks import Add
from deixis.results import Answer, FrameAnswer, Match

_HEADER = (
    *("image", "text", "frame", "time", "person", "score", "x1", "y1", "x2", "y2"),
    *(f"{joint}_{value}" for joint in JOINTS for value in ("x", "y", "confidence")),
    *(f"{joint}_angle" for joint in AT_JOINTS),
    "id",
    *SIGNED,
    *(f"{angle}_speed" for angle in SIGNED),
)


@contextmanager
def csv_table(stream: IO[str]) -> Iterator[Add]:
    """A picture with no match still has a row, so that a gap in time shows."""
    stream.write("\ufeff")  # by which Excel knows UTF-8
    table, goniometer = csv.writer(stream), Goniometer()
    table.writerow(_HEADER)

    def add(answer: Answer | None, _: str) -> None:
        for measured in goniometer.push(answer):
            table.writerows(row + [None] * (len(_HEADER) - len(row)) for row in _rows(measured))

    yield add
    add(None, "")


def _rows(measured: Measured) -> Iterator[list[object]]:
    answer = measured.answer
    when = (answer.frame, round(answer.time, 4)) if isinstance(answer, FrameAnswer) else (None, None)
    lead: list[object] = [_as_text(answer.image), _as_text(answer.text), *when]
    if not answer.matches:
        yield lead
    for rank, (match, *measures) in enumerate(
        zip(answer.matches, measured.angles, measured.speeds, strict=True), 1
    ):
        signed = [value and round(value, 1) for each in measures for value in map(each.get, SIGNED)]
        yield [*lead, match.id or rank, *_cells(match), *([match.id, *signed] if match.pose else [])]


def _cells(match: Match) -> Iterator[float | None]:
    yield round(match.score, 4)
    yield from (round(edge, 2) for edge in match.box)
    if match.pose:
        for (x, y, confidence), visible in zip(match.pose.keypoints.tolist(), match.pose.seen, strict=True):
            yield from (round(x, 2), round(y, 2)) if visible else (None, None)
            yield round(confidence, 3)
        yield from (angle and round(angle, 1) for angle in joint_angles(match.pose).values())


def _as_text(text: str | None) -> str:
    """With an apostrophe before whatever a spreadsheet would run, even one that splits at semicolons."""
    return re.sub(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])", r"\1'", text or "")
