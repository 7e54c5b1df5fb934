"""Work on the graph in batches, from two threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from waygraph.model.progress import progress

T = TypeVar("T")
WRITE_BATCH = 5_000
READ_BATCH = 20_000


def in_batches(text: str, count: int, size: int, work: Callable[[slice], T], *, threads: int = 2) -> list[T]:
    """Call `work` on each slice of `size` out of `count` items. After a fault no further batch is begun."""
    batches = [slice(start, min(start + size, count)) for start in range(0, count, size)]
    results = []
    with progress(text, count) as advance, ThreadPoolExecutor(threads) as pool:
        try:
            for batch, result in zip(batches, pool.map(work, batches), strict=True):
                results.append(result)
                advance(batch.stop - batch.start)
        finally:
            pool.shutdown(cancel_futures=True)
    return results
