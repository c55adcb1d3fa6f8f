"""Several pictures worked on at once, each in a thread of its own."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")

_AHEAD = 2  # items begun for each worker, so that one slow item does not leave the others idle


def in_workers(job: Callable[[Item], Result], items: Iterable[Item], count: int) -> Iterator[Result]:
    """`map`, in order. Torch's threads are divided among the workers for as long as it lasts."""
    threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(count, "worker", torch.set_num_threads, (max(1, threads // count),))
    begun: deque[Future[Result]] = deque()
    try:
        for item in items:
            begun.append(pool.submit(job, item))
            if len(begun) > _AHEAD * count:
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
