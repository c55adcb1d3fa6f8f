"""Labelled pointing data: YouRefIt's layout, our manifests for stills and video, and RefCOCO's phrases."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from deixis.datasets.readers.yourefit import read_yourefit
from deixis.errors import InputError
from deixis.geometry import Box, Floats
from deixis.io.files import located, read_json_lines
from deixis.results import Parse

MANIFEST_VERSION = 1

STILLS, NOT_POINTING, CLIPS = "stills.jsonl", "not_pointing.jsonl", "clips.jsonl"


@dataclass(frozen=True)
class Still:
    id: str
    image: Path
    text: str | None
    box: Box | None
    """None where nobody points."""
    groups: tuple[str, ...] = ()
    """Subsets to report apart, such as `ambiguous`."""


@dataclass(frozen=True)
class LabelledSegment:
    """One act of reference in a video. Frames count from the file's first; ranges include both ends."""

    id: str
    video: Path
    text: str | None
    frames: tuple[int, int] | None
    """None for the whole file."""
    canonical: tuple[tuple[int, int], ...]
    boxes: Mapping[int, Box]
    parse: Parse | None = None

    def covers(self, frame: int) -> bool:
        return self.frames is None or self.frames[0] <= frame <= self.frames[1]

    def box_at(self, frame: int) -> Box | None:
        """The target in a canonical frame, interpolated between labelled ones; None in any other frame."""
        if not any(first <= frame <= last for first, last in self.canonical):
            return None
        keys = sorted(self.boxes)
        edges = zip(*(self.boxes[key] for key in keys), strict=True)
        return Box(*(float(np.interp(frame, keys, edge)) for edge in edges))


@dataclass(frozen=True)
class PointingData:
    stills: tuple[Still, ...] = ()
    segments: tuple[LabelledSegment, ...] = ()
    is_yourefit: bool = False


@dataclass(frozen=True, eq=False)
class Shot:
    """One frame in memory, ready to learn from."""

    picture: Image.Image
    box: Box | None
    """None unless the frame is canonical."""
    poses: Floats
    """(people, 17, 3)."""


@dataclass(frozen=True)
class LabelledAct:
    """One act of reference in memory: a still, or a clip at five frames a second."""

    text: str
    shots: tuple[Shot, ...]


def read_pointing(root: Path, split: str) -> PointingData:
    """Read whichever layout `root` has. A folder of manifests with no subfolder for `split` is used whole."""
    for folder in (root, root / "yourefit"):
        if (folder / "pickle").is_dir():
            return PointingData(
                tuple(Still(*fields) for fields in read_yourefit(folder, split)), is_yourefit=True
            )
    for path in (root / "people" / f"refs_{split}.jsonl{ending}" for ending in ("", ".gz")):
        if path.is_file():
            return PointingData(_read_stills(path, "image"))
    folder = root / split if (root / split).is_dir() else root
    stills = [folder / name for name in (STILLS, NOT_POINTING) if (folder / name).is_file()]
    data = PointingData(
        tuple(still for path in stills for still in _read_stills(path, "file")),
        _read_segments(folder / CLIPS) if (folder / CLIPS).is_file() else (),
    )
    if not data.stills and not data.segments:
        raise InputError(
            f"{root} has no pointing data for the split {split!r}: it needs {STILLS} or {CLIPS}, "
            f"YouRefIt's pickle/ folder, or people/refs_{split}.jsonl"
        )
    return data


def _read_stills(path: Path, file_field: str) -> tuple[Still, ...]:
    stills = []
    for number, line in read_json_lines(path):
        with located(f"{path}, line {number}"):
            _check_version(line)
            box = None if path.name == NOT_POINTING else Box.of(Box.from_xywh(line["bbox"]))
            groups = ("ambiguous" if line.get("ambiguous") else None, line.get("view"))
            name = str(line.get("id", line[file_field]))
            image = path.parent / line[file_field]
            stills.append(Still(name, image, _text(line), box, tuple(map(str, filter(None, groups)))))
    return tuple(stills)


def _read_segments(path: Path) -> tuple[LabelledSegment, ...]:
    segments = []
    for number, line in read_json_lines(path):
        with located(f"{path}, line {number}"):
            _check_version(line)
            frames = _frame_range(line["segment"]) if line.get("segment") else None
            canonical = tuple(_frame_range(pair) for pair in line["canonical"])
            boxes = {int(at): Box.of(Box.from_xywh(box)) for at, box in dict(line.get("boxes", {})).items()}
            if canonical and not boxes:
                raise InputError(
                    "it has canonical frames but no boxes; give the target's box in at least one"
                )
            if frames and any(first < frames[0] or last > frames[1] for first, last in canonical):
                raise InputError(f"its canonical frames lie outside its segment {list(frames)}")
            parse = Parse.from_dict(dict(line["parse"])) if line.get("parse") else None
            name = str(line.get("id", line["file"]))
            segments.append(
                LabelledSegment(
                    name, path.parent / line["file"], _text(line), frames, canonical, boxes, parse
                )
            )
    return tuple(segments)


def _frame_range(pair: Any) -> tuple[int, int]:
    if len(pair) != 2 or not all(isinstance(frame, int) for frame in pair) or not 0 <= pair[0] <= pair[1]:
        raise InputError(f"a range of frames is [first, last] in whole numbers from 0, not {pair!r:.40}")
    return pair[0], pair[1]


def _text(line: Mapping[str, Any]) -> str | None:
    return str(line["text"]) if line.get("text") else None


def _check_version(line: Mapping[str, Any]) -> None:
    if line.get("version", MANIFEST_VERSION) != MANIFEST_VERSION:
        raise InputError(
            f"it has version {line['version']!r}, and this deixis reads {MANIFEST_VERSION}; upgrade"
        )
