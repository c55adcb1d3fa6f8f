"""Progress bars, on standard error so that standard output holds only answers."""

from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

Item = TypeVar("Item")


def progress_bar(*, hidden: bool = False) -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        disable=hidden,
        redirect_stdout=False,
        refresh_per_second=2,
    )


def tracked(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    with progress_bar(hidden=isinstance(items, Sized) and not len(items)) as bar:
        yield from bar.track(items, total, description=description)
