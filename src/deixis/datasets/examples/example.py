"""One person in one picture, with whatever is known of them: the unit of all four of RefHCM's tasks."""

import io
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Generic, Protocol, TypeVar

import numpy as np
from PIL import Image

from deixis.errors import InputError
from deixis.geometry import Box, Floats
from deixis.io.files import located
from deixis.media.images import decode_image, read_image
from deixis.results import Match, Parts, Pose
from deixis.tasks import TASKS, Task

Row = TypeVar("Row")

_LEAST_INSIDE = 0.7  # of a box; labels often overshoot the picture a little


@dataclass(frozen=True)
class Embedded:
    """A picture's file, stored inside a row of a table."""

    content: bytes

    def __repr__(self) -> str:
        return "the row's picture"


@dataclass(frozen=True, eq=False)
class Example:
    id: str
    image: Path | Embedded
    box: Box
    text: str | None = None
    """A phrase that means this person."""
    keypoints: Floats | None = None
    """(17, 3): x, y, and 0 for unlabelled, 1 for hidden or 2 for visible."""
    area: float | None = None
    """Of the person's outline, where the source gives it."""
    parts: Parts | None = None
    captions: tuple[str, ...] = ()
    group: str | None = None
    """What it is also scored under: the data set that it is from, or its ReasonRef dimension."""
    model_labelled: tuple[str, ...] = ()
    """The fields that a model supplied."""
    line: str | None = None
    """The file and line that it was read from."""

    @property
    def place(self) -> str:
        return self.line or f"example {self.id} of {self.image}"

    def located(self) -> AbstractContextManager[None]:
        """Report a fault inside the block as this example's."""
        return located(self.place)

    def check_fits(self, size: tuple[int, int]) -> None:
        """Raise if the labels are not those of a picture of this width and height."""
        if self.box.clipped(*size).area < _LEAST_INSIDE * self.box.area:
            raise InputError(
                f"{self.place}: the box {self.box} overruns the {size[0]} x {size[1]} picture; "
                "give its corners as X1,Y1,X2,Y2"
            )
        if self.parts and self.parts.size != size:
            raise InputError(f"{self.place}: the part map is {self.parts.size}, and the picture {size}")

    def as_match(self) -> Match:
        """The labels as an answer would give them, to be drawn."""
        pose = (
            None
            if self.keypoints is None
            else Pose(np.column_stack([self.keypoints[:, :2], self.keypoints[:, 2] > 0]))
        )
        return Match(self.box, 1, pose, self.parts, self.text or next(iter(self.captions), None))

    @property
    def tasks(self) -> tuple[Task, ...]:
        named = self.text is not None
        known = (named, named and self.keypoints is not None, named and self.parts, self.captions)
        return tuple(task for task, has in zip(TASKS, known, strict=True) if has)


def read_picture(image: Path | Embedded) -> Image.Image:
    if isinstance(image, Path):
        return read_image(image)
    # The authors' boxes are in the pixels as stored, whatever the file's orientation tag says.
    return decode_image(io.BytesIO(image.content), repr(image), upright=False)


class Examples(Protocol):
    """Like a list, but an example may be read, or labelled, only when it is asked for."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Example: ...

    def __iter__(self) -> Iterator[Example]: ...


TaskSets = Mapping[Task, Examples]
"""The examples for each task that has any."""


@dataclass(frozen=True)
class Lazy(Generic[Row]):
    rows: Sequence[Row]
    read: Callable[[Row], Example]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Example:
        return self.read(self.rows[index])

    def __iter__(self) -> Iterator[Example]:
        return map(self.read, self.rows)


class Chained:
    def __init__(self, sets: Sequence[Examples]) -> None:
        self._sets = sets
        self._starts = [0, *accumulate(map(len, sets))]

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: int) -> Example:
        which = bisect_right(self._starts, index) - 1
        return self._sets[which][index - self._starts[which]]

    def __iter__(self) -> Iterator[Example]:
        return (example for examples in self._sets for example in examples)


def by_task(examples: Sequence[Example]) -> TaskSets:
    sets = {task: [example for example in examples if task in example.tasks] for task in TASKS}
    return {task: own for task, own in sets.items() if own}


def joined(sources: Sequence[TaskSets]) -> TaskSets:
    sets = {task: Chained([source[task] for source in sources if task in source]) for task in TASKS}
    return {task: own for task, own in sets.items() if len(own)}
