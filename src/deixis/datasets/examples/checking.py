"""Read every example of a set, count what it holds, and name each fault."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from deixis.datasets.examples.example import Example, read_picture
from deixis.datasets.examples.files import ExampleFile
from deixis.datasets.examples.rows import Rows
from deixis.datasets.examples.sources import example_files, open_examples
from deixis.datasets.folder import is_data_folder
from deixis.errors import InputError
from deixis.progress import tracked
from deixis.results.drawing import draw_thumbnail

_SHEET = 20  # examples


@dataclass
class Findings:
    name: str
    examples: int = 0
    faults: list[str] = field(default_factory=list)
    thumbnails: list[Image.Image] = field(default_factory=list)
    _pictures: set[int] = field(default_factory=set)
    _people: set[int] = field(default_factory=set)
    _counts: dict[str, Counter[str]] = field(default_factory=dict)
    _values: dict[str, list[float]] = field(default_factory=dict)

    def add(self, example: Example, size: tuple[int, int]) -> None:
        picture = hash(example.image)
        self._pictures.add(picture)
        self._people.add(hash((picture, example.box)))
        counted = {
            "tasks": example.tasks,
            "groups": [example.group] if example.group else [],
            "model-labelled": example.model_labelled,
            "parts": example.parts.names if example.parts else (),
        }
        measured = {
            "words a phrase": [len(example.text.split())] if example.text else [],
            "words a caption": [len(caption.split()) for caption in example.captions],
            "labelled joints": [] if example.keypoints is None else [(example.keypoints[:, 2] > 0).sum()],
            "box, % of the picture": [100 * example.box.area / (size[0] * size[1])],
        }
        for name, keys in counted.items():
            self._counts.setdefault(name, Counter()).update(keys)
        for name, values in measured.items():
            self._values.setdefault(name, []).extend(values)

    def statistics(self) -> dict[str, Any]:
        spreads = {
            name: dict(
                zip(
                    ("least", "median", "most"),
                    np.percentile(values, (0, 50, 100)).round(1).tolist(),
                    strict=True,
                )
            )
            for name, values in self._values.items()
            if values
        }
        counts = {name: dict(counter.most_common()) for name, counter in self._counts.items() if counter}
        sizes = {"examples": self.examples, "pictures": len(self._pictures), "people": len(self._people)}
        return sizes | counts | spreads


def check(path: Path, split: str) -> Iterator[Findings]:
    """One for each file. A data folder's part maps and captions are not made just to be checked."""
    for source in [path] if path.is_file() or is_data_folder(path) else example_files(path, split):
        if source.suffix == ".jsonl":
            file = ExampleFile(Rows(source))
            yield _check(str(source), len(file), file.__getitem__)
        elif examples := next(iter(open_examples(source, split).values()), None):
            yield _check(str(source), len(examples), examples.__getitem__)
        else:
            raise InputError(f"{source} has no {split} examples")


def _check(name: str, count: int, read: Callable[[int], Example]) -> Findings:
    findings = Findings(name, count)
    shown = set(np.linspace(0, count - 1, _SHEET).astype(int).tolist())
    latest: tuple[object, Image.Image] | None = None
    for index in tracked(range(count), "checking"):
        try:
            example = read(index)
            if latest is None or latest[0] != example.image:
                with example.located():
                    latest = example.image, read_picture(example.image)
            example.check_fits(latest[1].size)
            if not example.tasks:
                raise InputError(f"{example.place}: it has neither a phrase nor a caption")
        except InputError as error:
            findings.faults.append(str(error))
            continue
        findings.add(example, latest[1].size)
        if index in shown:
            findings.thumbnails.append(draw_thumbnail(latest[1], [example.as_match()]))
    return findings
