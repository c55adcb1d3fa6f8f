"""MOTChallenge's text, for its scorers: a row for each person in each frame."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from deixis.export.needs import frame_of
from deixis.export.sinks import Add
from deixis.results import Answer


@contextmanager
def mot_rows(stream: IO[str]) -> Iterator[Add]:
    """Frame, id, left, top, width, height, score and three unused columns. Frames and pixels count from 1."""

    def add(answer: Answer, _: str) -> None:
        for match in answer.matches:
            box = ",".join(f"{value:.2f}" for value in match.box.moved((1, 1)).xywh)
            print(
                f"{frame_of(answer).frame + 1},{match.id or 1},{box},{match.score:.4f},-1,-1,-1", file=stream
            )

    yield add
