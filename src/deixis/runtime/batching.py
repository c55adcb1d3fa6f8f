"""Passes of a network that are shared among threads, and so among pictures and requests."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from typing import Generic, TypeVar

import torch

from deixis.cancellation import checkpoint

Item = TypeVar("Item")
Result = TypeVar("Result")


def shares_passes(device: torch.device) -> bool:
    """One picture leaves most of a GPU idle. A CPU does better with a picture on each core."""
    return device.type != "cpu"


class Batcher(Generic[Item, Result]):
    """Nobody waits for a batch to fill: whoever finds the network free runs what has gathered meanwhile."""

    def __init__(
        self, run: Callable[[Sequence[Item]], Iterable[Result]], most: int, device: torch.device
    ) -> None:
        """`run` gives one result for each item, and gets `most` of them at a time, at most."""
        self._run, self._most, self._is_shared = run, most, shares_passes(device)
        self._waiting: deque[tuple[Item, Future[Result]]] = deque()
        self._is_busy = False
        self._freed = threading.Condition()

    def __call__(self, items: Sequence[Item]) -> list[Result]:
        if not self._is_shared:
            results: list[Result] = []
            for start in range(0, len(items), self._most):
                checkpoint()
                results.extend(self._run(items[start : start + self._most]))
            return results
        checkpoint()
        futures: list[Future[Result]] = [Future() for _ in items]
        with self._freed:
            self._waiting.extend(zip(items, futures, strict=True))
        for future in futures:
            while batch := self._turn_for(future):
                self._pass(batch)
        return [future.result() for future in futures]

    def _turn_for(self, future: Future[Result]) -> list[tuple[Item, Future[Result]]]:
        """The next batch, which this thread must run; or none, once that result has come."""
        with self._freed:
            self._freed.wait_for(lambda: future.done() or not self._is_busy)
            if future.done():
                return []
            self._is_busy = True
            return [self._waiting.popleft() for _ in range(min(self._most, len(self._waiting)))]

    def _pass(self, batch: Sequence[tuple[Item, Future[Result]]]) -> None:
        try:
            self._settle(batch)
        except BaseException as error:  # an interrupt; the other threads would wait for ever
            for _, future in batch:
                if not future.done():
                    future.set_exception(error)
            raise
        finally:
            with self._freed:
                self._is_busy = False
                self._freed.notify_all()

    def _settle(self, batch: Sequence[tuple[Item, Future[Result]]]) -> None:
        """If a pass fails, its items are run alone, so that a fault reaches only whoever caused it."""
        items, futures = zip(*batch, strict=True)
        try:
            results = list(zip(futures, self._run(items), strict=True))
        except Exception as error:
            if len(batch) == 1:
                futures[0].set_exception(error)
                return
            results = []  # the next passes wait until the fault has let go of this one's memory
        for future, result in results:
            future.set_result(result)
        for alone in () if results else batch:
            self._settle([alone])
