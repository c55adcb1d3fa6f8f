"""Referring phrases, one JSON object a line."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from deixis.geometry import Box, Floats
from deixis.io.files import located, read_json_lines


@dataclass(frozen=True)
class Reference:
    image: Path
    text: str
    box: Box | None
    """None where the phrase fits nobody."""
    group: str
    """The data set that it is from or, for a phrase that fits nobody, the reason."""


@dataclass(frozen=True)
class NaturalPhrase:
    """A phrase that may mean any number of people."""

    image: Path
    text: str
    kind: str
    boxes: tuple[Box, ...]


@dataclass(frozen=True, eq=False)
class Layout:
    """A photo's people and phrases, without the photo."""

    width: int
    height: int
    boxes: Floats
    """(people, 4) corners."""
    keypoints: Floats
    """(people, 17, 3), as in COCO."""
    phrases: tuple[tuple[str, int], ...]
    """Each text, with the index of the person whom it means."""


def read_references(path: Path) -> list[Reference]:
    """The phrases for people: `image`, `text`, `bbox` (as in COCO), and maybe `category`, `dataset`."""
    references = []
    for number, line in read_json_lines(path):
        with located(f"{path}, line {number}"):
            if line.get("category", "person") == "person":
                box = Box.of(Box.from_xywh(line["bbox"]))
                references.append(
                    Reference(
                        path.parent / line["image"], str(line["text"]), box, line.get("dataset", "phrases")
                    )
                )
    return references


def read_absent(path: Path) -> list[Reference]:
    """Phrases that fit nobody: `image`, `text` and `why`."""
    references = []
    for number, line in read_json_lines(path):
        with located(f"{path}, line {number}"):
            references.append(Reference(path.parent / line["image"], str(line["text"]), None, line["why"]))
    return references


def read_natural(path: Path, known: Callable[[], Mapping[int, Box]]) -> list[NaturalPhrase]:
    """Lines of `image`, `text`, `kind`, and the people meant: their `boxes`, or `ann_ids` in `known`."""
    phrases = []
    for number, line in read_json_lines(path):
        with located(f"{path}, line {number}"):
            if "boxes" in line:
                boxes = tuple(Box.of(Box.from_xywh(box)) for box in line["boxes"])
            else:
                boxes = tuple(known()[name] for name in line["ann_ids"])
            phrases.append(
                NaturalPhrase(path.parent / line["image"], str(line["text"]), str(line["kind"]), boxes)
            )
    return phrases


def read_layouts(path: Path) -> list[Layout]:
    """The lines that have a phrase for a person."""
    layouts = []
    for number, line in read_json_lines(path):
        with located(f"{path}, line {number}"):
            people = [person for person in line["persons"] if not person.get("iscrowd")]
            index = {person["ann_id"]: place for place, person in enumerate(people)}
            phrases = tuple(
                (ref["text"], index[ref["ann_id"]]) for ref in line["refs"] if ref["ann_id"] in index
            )
            if phrases:
                boxes = np.array([Box.from_xywh(person["bbox"]) for person in people])
                keypoints = np.array([person.get("keypoints") or [0] * 51 for person in people], float)
                layouts.append(
                    Layout(line["width"], line["height"], boxes, keypoints.reshape(-1, 17, 3), phrases)
                )
    return layouts
