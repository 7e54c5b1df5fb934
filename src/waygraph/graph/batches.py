"""Work on the graph in batches, from a few threads."""

import threading
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any, TypeVar

from waygraph.graph.store import Row, Run, Store
from waygraph.model.progress import progress

T = TypeVar("T")
WRITE_BATCH = 5_000
READ_BATCH = 20_000
_RECEIPT = """MERGE (r:WaygraphReceipt {waygraph_batch: $batch})
    ON CREATE SET r.waygraph_key = $key, r.attempt = $attempt RETURN r.attempt AS attempt"""


def in_batches(text: str, count: int, size: int, work: Callable[[slice], T], *, threads: int = 2) -> list[T]:
    """Call `work` on each slice of `size` out of `count` items. After a fault no further batch is begun."""
    batches = [slice(start, min(start + size, count)) for start in range(0, count, size)]
    results: dict[int, T] = {}
    stopped = threading.Event()

    def run(batch: slice) -> int:
        try:
            if not stopped.is_set():
                results[batch.start] = work(batch)
        except BaseException:
            stopped.set()
            raise
        return int(batch.stop - batch.start)

    with progress(text, count) as advance, ThreadPoolExecutor(threads) as pool:
        try:
            for done in as_completed([pool.submit(run, batch) for batch in batches]):
                advance(done.result())
        finally:
            stopped.set()
    return [results[batch.start] for batch in batches]


def write_once(store: Store, query: str, /, *, key: int, **parameters: Any) -> list[Row]:
    """Write one batch of the draft `key`, exactly once.

    When a connection breaks or a cluster changes its leader during a commit, no one knows whether it held. So
    each attempt begins with a receipt, and one that finds the receipt of an earlier attempt takes that result.
    """
    batch, results = uuid.uuid4().hex, dict[str, list[Row]]()

    def work(run: Run) -> list[Row]:
        attempt = uuid.uuid4().hex
        (receipt,) = run(_RECEIPT, batch=batch, key=key, attempt=attempt)
        if receipt["attempt"] == attempt:
            results[attempt] = run(query, key=key, **parameters)
        return results[receipt["attempt"]]

    return store.transaction(work)
