"""Ultralytics' pose labels: a text file for each picture, with a row for each person.

Its loader finds a picture's labels by turning the last `images` in its path into `labels`, and its suffix
into `.txt`.
"""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from deixis.anatomy import JOINTS, MIRRORED_JOINTS
from deixis.errors import InputError
from deixis.export.duplicates import Duplicates
from deixis.export.needs import poses_of
from deixis.export.sinks import Add, Sink
from deixis.io.outputs import Output
from deixis.results import Answer

_UNREAD = (".gif", ".hif", ".jfif", ".jpe")  # pictures to us, which that loader passes over


def to_yolo(answer: Answer) -> str:
    """Class, the box's centre and size, then x, y and visibility, as fractions. Unseen joints are 0 0 0."""
    size, rows = (answer.width, answer.height), []
    for match, pose in zip(answer.matches, poses_of(answer), strict=True):
        box, xy = (match.owner or match.box).clipped(*size), pose.xy / size
        shown = pose.seen & ((xy >= 0) & (xy <= 1)).all(1)
        joints = np.where(shown[:, None], np.column_stack([xy, np.full(len(xy), 2)]), 0)
        values = [0, *np.divide((*box.centre, box.width, box.height), size * 2), *joints.flat]
        rows.append(" ".join(f"{value:.6f}".rstrip("0").rstrip(".") for value in values) + "\n")
    return "".join(rows)


def label_folder(output: Output) -> Sink:
    """All the answers about one picture share its file."""
    return Sink(output, _described_folder(output), partial(_labels, folder=output.path))


@contextmanager
def _described_folder(output: Output) -> Iterator[Path]:
    with output.folder(".txt", is_sequence=False) as scratch:
        yield scratch
    if output.path.name == "labels":
        with suppress(FileExistsError), output.path.with_name("data.yaml").open("x") as stream:
            stream.write(_data_yaml(output.path))


@contextmanager
def _labels(scratch: Path, folder: Path) -> Iterator[Add]:
    rows: dict[Path, str] = defaultdict(str)
    duplicates = Duplicates()

    def add(answer: Answer, name: str) -> None:
        picture = _whole(Path(answer.image or f"{name}.png"))
        new = [each for each in answer.matches if duplicates.earlier(picture, each.owner or each.box) is None]
        rows[picture] += to_yolo(replace(answer, matches=tuple(new)))

    yield add
    for picture, name in label_names(list(rows), folder).items():
        (scratch / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / name).write_text(rows[picture], newline="\n")


def label_names(pictures: Sequence[Path], folder: Path) -> dict[Path, Path]:
    """Each picture's file, within the folder of labels."""
    whole = list(dict.fromkeys(map(_whole, pictures)))
    if not whole:
        return {}
    parts = list(_whole(folder).parts)
    if "labels" in parts:
        parts[len(parts) - 1 - parts[::-1].index("labels")] = "images"
    root = Path(*parts)
    if not all(picture.is_relative_to(root) for picture in whole):
        root = Path(os.path.commonpath([picture.parent for picture in whole]))
    owners: dict[Path, Path] = {}
    for picture in whole:
        if picture.suffix.lower() in _UNREAD:
            raise InputError(f"YOLO cannot train on {picture}; convert it to PNG or JPEG, or leave it out")
        if (other := owners.setdefault(picture.relative_to(root).with_suffix(".txt"), picture)) != picture:
            raise InputError(f"YOLO would give {other} and {picture.name} one file of labels; rename one")
    return {picture: name for name, picture in owners.items()}


def _whole(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 - links stay as they are, since the loader sees them so


def _data_yaml(labels: Path) -> str:
    is_split = all((labels / split).is_dir() for split in ("train", "val"))
    train, val = ("images/train", "images/val") if is_split else ("images", "images")
    return f"""\
# Model-labelled. The pictures are in images/ and the labels in labels/, beside this file.
train: {train}
val: {val}
names:
  0: person
kpt_shape: [{len(JOINTS)}, 3]
flip_idx: {list(MIRRORED_JOINTS)}
"""
