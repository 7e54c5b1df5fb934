"""Run kernels that release the interpreter's lock on several cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Protocol, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
PARTS_A_THREAD = 2  # one in hand and one to follow
_MAX_THREADS = 4  # each holds its own working arrays


class Mapper(Protocol):
    """Where the parts of a job run: on this machine's threads, or on a cluster."""

    def __call__(self, work: Callable[..., Result], items: Iterable[Any], *shared: Any) -> Iterator[Result]:
        """`work(*shared, item)` for each item, in order, with only a few under way or waiting to be taken.

        All must be picklable, though closures will do, and `work` may run twice for an item. `work` and
        `shared` go to each worker once.
        """


def on_threads(
    work: Callable[..., Result], items: Iterable[Any], *shared: Any, threads: int | None = None
) -> Iterator[Result]:
    """The `Mapper` of this machine."""
    threads = threads or min(os.cpu_count() or 1, _MAX_THREADS)
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, *shared, item))
            if len(pending) >= PARTS_A_THREAD * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def map_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`work` for each item, in order."""
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
        return list(pool.map(work, items))
