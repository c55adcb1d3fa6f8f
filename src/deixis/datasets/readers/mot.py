"""MOTChallenge's text: frame, id, left, top, width and height, with frames and pixels counted from 1.

In ground truth, a 0 in the seventh column marks a box that is not scored. From MOT16 on there are nine
columns, and the eighth is a class.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from deixis.errors import InputError
from deixis.geometry import Box
from deixis.io.files import located, read_lines
from deixis.media.video import is_video

Tracks = dict[int, dict[int, Box]]
"""For each frame's number, from 0, each id's box."""

_PEDESTRIAN = 1
_DISTRACTORS = (2, 7, 8, 12)  # someone on a vehicle, someone static, a likeness, and a reflection


class Truth(NamedTuple):
    people: Tracks
    distractors: Tracks
    """It is neither right nor wrong to give these."""
    unscored: Tracks


def read_mot(path: Path) -> Tracks:
    """A tracker's results."""
    frames: Tracks = defaultdict(dict)
    for frame, person, box, _ in _rows(path):
        frames[frame][person] = box
    return dict(frames)


def read_truth(path: Path) -> Truth:
    truth = Truth({}, {}, {})
    for frame, person, box, rest in _rows(path):
        kind = rest[1] if len(rest) == 3 and rest[1] > 0 else _PEDESTRIAN
        is_scored = kind == _PEDESTRIAN and rest[:1] != [0]
        tracks = truth.people if is_scored else truth.distractors if kind in _DISTRACTORS else truth.unscored
        tracks.setdefault(frame, {})[person] = box
    return truth


def _rows(path: Path) -> Iterator[tuple[int, int, Box, list[float]]]:
    met = set()
    for number, line in read_lines(path):
        with located(f"{path}, line {number}"):
            frame, person, left, top, width, height, *rest = map(float, line.rstrip(", \r\n").split(","))
            if (frame, person) in met:
                raise InputError(f"the id {person:g} has two boxes in one frame")
            met.add((frame, person))
            row = int(frame) - 1, int(person), Box.of(Box.from_xywh((left - 1, top - 1, width, height))), rest
        yield row


def sequences_in(folder: Path) -> dict[Path, Truth]:
    """Each video that has its true tracks beside it, in a `.txt`. A data folder has them in `video/`."""
    files = sorted((folder / "video" if (folder / "video").is_dir() else folder).glob("[!.]*"))
    videos = [file for file in files if is_video(file) and file.with_suffix(".txt").is_file()]
    if not videos:
        raise InputError(f"{folder} has no video with MOTChallenge's text beside it")
    return {video: read_truth(video.with_suffix(".txt")) for video in videos}
