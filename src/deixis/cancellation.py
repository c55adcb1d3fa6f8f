"""The one way to stop work that nobody wants any more.

Long work calls `checkpoint` at every frame that it reads and before every pass of a network. Whoever asked
for the work says, with `checking`, what is to be checked there. The checks belong to the context, so they
follow a request into its worker thread and touch no other.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

_CHECKS: ContextVar[tuple[Callable[[], object], ...]] = ContextVar("checks", default=())


class CancelledError(Exception):
    """Nobody is waiting for the result."""


def checkpoint() -> None:
    for check in _CHECKS.get():
        check()


@contextmanager
def checking(check: Callable[[], object]) -> Iterator[None]:
    """Call `check` at each checkpoint in the block. It stops the work by raising."""
    token = _CHECKS.set((*_CHECKS.get(), check))
    try:
        yield
    finally:
        _CHECKS.reset(token)


def cancelled_when(is_unwanted: Callable[[], bool]) -> AbstractContextManager[None]:
    def check() -> None:
        if is_unwanted():
            raise CancelledError

    return checking(check)
