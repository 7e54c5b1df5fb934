"""Run the parts of a job on a Dask cluster. Workers only compute: they never see Neo4j or its password."""

import operator
import pickle
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from waygraph.model.errors import InputError, WaygraphError
from waygraph.model.threads import PARTS_A_THREAD, Mapper, Result, on_threads

if TYPE_CHECKING:
    from distributed import Client, Future

CONNECT_SECONDS = 5.0
WORKER_SECONDS = 10.0
"""How long to wait for a first worker, or for the last one to come back."""


class ClusterError(WaygraphError):
    """The Dask cluster cannot be reached, or cannot do the work."""


@contextmanager
def workers(scheduler: str | None, files: Iterable[Path] = ()) -> Iterator[Mapper]:
    """The workers of the Dask scheduler at this address, or with None this machine's threads.

    Every worker must have this version of waygraph, and see the `files` where this machine does.
    """
    if scheduler is None:
        yield on_threads
        return
    try:
        import dask.config
        from distributed import Client
    except ImportError:
        raise InputError(
            "--scheduler needs Dask. In a clone of waygraph, run: pip install '.[cluster]'"
        ) from None
    settings = {
        "distributed.admin.large-graph-warning-threshold": "1 TB",
        "distributed.comm.timeouts.connect": f"{CONNECT_SECONDS}s",
    }
    with dask.config.set(settings):
        try:
            if not scheduler.strip():  # Dask would fill in an address of its own
                raise ValueError(scheduler)
            client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ClusterError(
                f"No Dask scheduler answers at {scheduler!r}. Give the address that `dask scheduler` prints, "
                "such as tcp://127.0.0.1:8786."
            ) from error
        with client:
            cluster = _Cluster(client, scheduler, {file.absolute(): file.stat().st_size for file in files})
            cluster.threads()
            yield cluster


class _Cluster:
    """The `Mapper` of a cluster. Its tasks are opaque to the scheduler, which therefore needs no waygraph."""

    def __init__(self, client: "Client", address: str, sizes: Mapping[Path, int]) -> None:
        self._client, self._address, self._sizes = client, address, sizes
        self._checked: set[str] = set()

    def __call__(self, work: Callable[..., Result], items: Iterable[Any], *shared: Any) -> Iterator[Result]:
        from cloudpickle import dumps

        # A task, unlike scattered data, is run again if the workers that hold its result die.
        job = self._submit(pickle.loads, dumps(_Job(dumps(partial(work, *shared)))))
        pending: deque[tuple[str, Future[Result]]] = deque()
        given = Counter[str]()
        for item in items:
            threads = self.threads()
            busy = Counter(worker for worker, future in pending if not future.done())
            # Left to itself, Dask would put every part on the one worker that already holds the job.
            worker = min(threads, key=lambda name: (busy[name] / threads[name], given[name]))
            given[worker] += 1
            future = self._submit(operator.call, job, dumps(item), workers=[worker], allow_other_workers=True)
            pending.append((worker, future))
            while len(pending) >= PARTS_A_THREAD * sum(threads.values()):
                yield self._result(pending.popleft()[1])
        while pending:
            yield self._result(pending.popleft()[1])

    def threads(self) -> dict[str, int]:
        """The number of threads of each worker that is there now. Newcomers are checked."""
        with self._connected():
            threads: dict[str, int] = self._client.nthreads()
            if not threads:
                with suppress(TimeoutError):
                    self._client.wait_for_workers(1, timeout=WORKER_SECONDS)
                threads = self._client.nthreads()
            if not threads:
                raise ClusterError(
                    f"The Dask scheduler has no workers. Start some with: dask worker {self._address}"
                )
            if new := sorted(threads.keys() - self._checked):
                self._check(new)
                self._checked.update(new)
        return threads

    def _check(self, new: list[str]) -> None:
        """Any other answer than these is from a worker that has just died."""
        ours, ask = version("waygraph"), partial(self._client.run, workers=new, on_error="return")
        for worker, theirs in ask(version, "waygraph").items():
            if isinstance(theirs, str | PackageNotFoundError) and theirs != ours:
                has = f"waygraph {theirs}" if isinstance(theirs, str) else "no waygraph"
                raise ClusterError(f"The worker {worker} has {has}. Install waygraph {ours} on every worker.")
        for worker, unseen in ask(_first_unseen, self._sizes).items() if self._sizes else ():
            if isinstance(unseen, Path):
                raise ClusterError(
                    f"The worker {worker} does not see {unseen}, or sees another file there. "
                    "Put the files where every worker finds them under the same path."
                )

    def _submit(self, *call: Any, **placing: Any) -> "Future[Any]":
        with self._connected():
            future: Future[Any] = self._client.submit(*call, pure=False, **placing)
        return future

    def _result(self, future: "Future[Result]") -> Result:
        from distributed import KilledWorker

        failure, patience = None, WORKER_SECONDS
        with self._connected():
            while failure is None:
                try:
                    if (failure := future.exception(timeout=1)) is None:
                        patience *= 2  # the result may be large, or have been lost with its worker
                        return future.result(timeout=patience)
                except TimeoutError:
                    self.threads()
        if isinstance(failure, KilledWorker | MemoryError):
            raise ClusterError(
                "Workers keep failing on one part of the job, most likely for lack of memory. "
                "Start them with fewer --nthreads or a higher --memory-limit."
            ) from failure
        raise failure

    @contextmanager
    def _connected(self) -> Iterator[None]:
        from distributed.client import ClosedClientError

        try:
            yield
        except (OSError, CancelledError, ClosedClientError) as error:
            raise ClusterError(
                f"The Dask scheduler at {self._address} stopped answering. Start it, and run the command again."
            ) from error


class _Job:
    """The work and what its items share. It passes between workers as bytes, never as objects that are in use."""

    def __init__(self, pickled: bytes) -> None:
        self._pickled = pickled

    def __reduce__(self) -> tuple[type["_Job"], tuple[bytes]]:
        return _Job, (self._pickled,)

    @cached_property
    def _work(self) -> Any:
        return pickle.loads(self._pickled)

    def __call__(self, item: bytes) -> Any:
        return self._work(pickle.loads(item))


def _first_unseen(sizes: Mapping[Path, int]) -> Path | None:
    for file, size in sizes.items():
        with suppress(OSError):
            if file.stat().st_size == size:
                continue
        return file
    return None
