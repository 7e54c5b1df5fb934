"""Run the parts of a job on a Dask cluster. Workers only compute: they never see Neo4j or its password."""

import pickle
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from waygraph.model.errors import InputError, WaygraphError
from waygraph.model.threads import Mapper, Result, on_threads

if TYPE_CHECKING:
    from distributed import Client, Future

CONNECT_SECONDS = 5.0
WORKER_SECONDS = 10.0  # for a first worker to come, or for the last one to come back
_PARTS_A_THREAD = 2


class ClusterError(WaygraphError):
    """The Dask cluster cannot be reached, or cannot do the work."""


@contextmanager
def workers(scheduler: str | None) -> Iterator[Mapper]:
    """The workers of the Dask scheduler at this address, or with None this machine's threads."""
    if scheduler is None:
        yield on_threads
        return
    try:
        import dask.config
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs Dask. Install it with: pip install "waygraph[cluster]"') from None
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        try:
            client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ClusterError(
                f"No Dask scheduler answers at {scheduler!r}. Give the address that `dask scheduler` prints, "
                "such as tcp://127.0.0.1:8786."
            ) from error
        with client:
            cluster = _Cluster(client, scheduler)
            cluster.check_versions()
            yield cluster


@dataclass(frozen=True)
class _Cluster:
    client: "Client"
    address: str

    def __call__(self, work: Callable[..., Result], items: Iterable[Any], *shared: Any) -> Iterator[Result]:
        # A task, unlike scattered data, is run again if the worker that holds its result dies.
        job = self.client.submit(pickle.loads, pickle.dumps((work, shared)), pure=False)
        pending: deque[tuple[str, Future[Result]]] = deque()
        for item in items:
            threads = self._threads()
            busy = Counter(worker for worker, future in pending if not future.done())
            # Left to itself, Dask would put every part on the one worker that already holds the job.
            worker = min(threads, key=lambda name: busy[name] / threads[name])
            future = self.client.submit(
                _run, job, pickle.dumps(item), workers=[worker], allow_other_workers=True, pure=False
            )
            pending.append((worker, future))
            while len(pending) >= _PARTS_A_THREAD * sum(threads.values()):
                yield self._result(pending.popleft()[1])
        while pending:
            yield self._result(pending.popleft()[1])

    def check_versions(self) -> None:
        """Refuse a cluster whose results could differ from this machine's."""
        ours = version("waygraph")
        self._threads()
        for worker, theirs in self.client.run(version, "waygraph", on_error="return").items():
            if theirs != ours:
                has = f"waygraph {theirs}" if isinstance(theirs, str) else "no waygraph"
                raise ClusterError(f"The worker {worker} has {has}. Install waygraph {ours} on every worker.")

    def _threads(self) -> dict[str, int]:
        """The number of threads of each worker that is there now."""
        with suppress(TimeoutError):
            self.client.wait_for_workers(1, timeout=WORKER_SECONDS)
        threads: dict[str, int] = self.client.nthreads()
        if not threads:
            raise ClusterError(
                f"The Dask scheduler has no workers. Start some with: dask worker {self.address}"
            )
        return threads

    def _result(self, future: "Future[Result]") -> Result:
        while not future.done():
            with suppress(TimeoutError):
                return future.result(timeout=1)
            self._threads()
        return future.result()


def _run(job: tuple[Callable[..., Result], tuple[Any, ...]], item: bytes) -> Result:
    work, shared = job
    return work(*shared, pickle.loads(item))
