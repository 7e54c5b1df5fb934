"""Map matching: sequences of coordinates to continuous paths on a network."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, pairwise
from typing import NamedTuple, TypeVar

import numba
import numpy as np

from waygraph.loaders.matching_roads import index_roads, to_plane
from waygraph.loaders.matching_traces import PIECE, match_trace
from waygraph.loaders.matching_viterbi import workspace
from waygraph.model.arrays import Bools, Floats, Ints, offsets_of, owners
from waygraph.model.errors import InputError
from waygraph.model.modes import CAR
from waygraph.model.network import Network
from waygraph.model.progress import progress
from waygraph.model.threads import Mapper, on_threads

Tag = TypeVar("Tag")
MAX_FIXES = 1_000_000
"""The most fixes in one trace: eleven days at one a second, without a stop."""
TOP_SPEED = 70.0
"""Metres a second that nothing on a road exceeds."""

_FIXES_A_TASK = 5_000
_FIXES_A_REMOTE_TASK = 50_000
_JITTER = 50.0


@dataclass(frozen=True, eq=False)
class Matches:
    """Path `p` visits `nodes[offsets[p]:offsets[p + 1]]`, which are positions in the network's `ids`.

    Each step is an edge open to the mode. Paths are in the order of their traces, and a trace has none,
    one, or several if it was split. The other arrays have one value a path.
    """

    nodes: Ints
    offsets: Ints
    trace: Ints
    first_fix: Ints
    last_fix: Ints
    """The path runs from one of these positions in the input to the other."""
    matched: Ints
    """How many of those fixes lie near the path. The others are outliers."""
    matched_share: Floats
    """`matched` over all fixes of the trace."""
    distance: Floats
    """The mean metres from the matched fixes to the path."""

    def __len__(self) -> int:
        return len(self.trace)


class Fixes(NamedTuple):
    """Trace `t` is the fixes `offsets[t]` up to `offsets[t + 1]`, on the roads that are open to `modes`.

    `seconds` are the fixes' times, NaN where unknown; they only serve to spot impossible jumps.
    Fixes without coordinates are skipped.
    """

    lon: Floats
    lat: Floats
    offsets: Ints
    seconds: Floats | None
    modes: int


def match_traces(
    network: Network,
    lon: Floats,
    lat: Floats,
    offsets: Ints,
    *,
    seconds: Floats | None = None,
    modes: int = CAR,
    threads: int | None = None,
) -> Matches:
    """Match one batch of `Fixes`. `threads` defaults to every core, and does not change the result."""
    batches = [(None, Fixes(lon, lat, offsets, seconds, modes))]
    ((_, matches),) = match_batches(network, batches, threads=threads)
    return matches


def match_batches(
    network: Network,
    batches: Iterable[tuple[Tag, Fixes]],
    mapper: Mapper = on_threads,
    *,
    threads: int | None = None,
) -> Iterator[tuple[Tag, Matches]]:
    """The matches of each batch, with its tag. Batches are taken only as the workers get to them."""
    size = _FIXES_A_REMOTE_TASK
    if mapper is on_threads:  # matching takes little memory, so it gets every core
        size, mapper = _FIXES_A_TASK, partial(on_threads, threads=threads or numba.get_num_threads())
    begun: deque[tuple[Tag, Ints, list[_Task]]] = deque()

    def all_tasks() -> Iterator[_Task]:
        for tag, fixes in batches:
            begun.append((tag, fixes.offsets, _tasks(network, fixes, size)))
            yield from begun[-1][2]

    results = mapper(_Matcher(network), all_tasks())
    for first in results:
        (tag, offsets, tasks), found = begun.popleft(), []
        with progress("Matching", int(offsets[-1])) as advance:
            for task, result in zip(tasks, chain([first], results), strict=False):
                found.append(result)
                advance(len(task.x))
        yield tag, _matches(found, offsets)


class _Task(NamedTuple):
    """Some traces in the network's plane."""

    modes: int
    offsets: Ints
    x: Floats
    y: Floats
    usable: Bools


class _Found(NamedTuple):
    """The nodes and pieces of a task's traces, end to end, and how many pieces each trace has."""

    nodes: Ints
    pieces: bytes
    counts: list[int]


class _Matcher:
    """Indexes the roads of each mode once in each process, and keeps a workspace for each thread."""

    def __init__(self, network: Network) -> None:
        self._network, self._index = network, cache(partial(index_roads, network))
        self._lock, self._local = threading.Lock(), threading.local()

    def __reduce__(self) -> tuple[type["_Matcher"], tuple[Network]]:
        return _Matcher, (self._network,)

    def __call__(self, task: _Task) -> _Found:
        with self._lock:
            roads = self._index(task.modes)
        if getattr(self._local, "roads", None) is not roads:
            self._local.roads, self._local.work = roads, workspace(roads)
        found = [
            match_trace(roads, self._local.work, task.x[start:end], task.y[start:end], task.usable[start:end])
            for start, end in pairwise(task.offsets.tolist())
        ]
        return _Found(
            np.concatenate([np.empty(0, np.int32), *(nodes for nodes, _ in found)]),
            b"".join(pieces.tobytes() for _, pieces in found),
            [len(pieces) for _, pieces in found],
        )


def _tasks(network: Network, fixes: Fixes, size: int) -> list[_Task]:
    """At least one task, each of whole traces and about `size` fixes."""
    lon, lat, offsets, seconds, modes = fixes
    if (longest := np.diff(offsets).max(initial=0)) > MAX_FIXES:
        raise InputError(f"A trace has {longest:,} fixes, and the most is {MAX_FIXES:,}. Cut it into trips.")
    usable = np.isfinite(lon) & np.isfinite(lat)
    x, y = to_plane(network, np.where(usable, lon, 0), np.where(usable, lat, 0))
    if seconds is not None:
        usable &= ~_jumps(x, y, seconds, offsets)
    tasks = []
    for first, end in pairwise([0, *np.flatnonzero(np.diff(offsets[:-1] // size)) + 1, len(offsets) - 1]):
        own = slice(offsets[first], offsets[end])
        tasks.append(_Task(modes, offsets[first : end + 1] - own.start, x[own], y[own], usable[own]))
    return tasks


def _matches(found: list[_Found], offsets: Ints) -> Matches:
    pieces = np.frombuffer(b"".join(task.pieces for task in found), PIECE)
    trace = owners(offsets_of([count for task in found for count in task.counts]))
    return Matches(
        nodes=np.concatenate([task.nodes for task in found]),
        offsets=offsets_of(pieces["visits"]),
        trace=trace,
        first_fix=offsets[trace] + pieces["first_fix"],
        last_fix=offsets[trace] + pieces["last_fix"],
        matched=pieces["matched"].astype(np.int64),
        matched_share=pieces["matched"] / np.diff(offsets)[trace],
        distance=pieces["distance"].copy(),
    )


def _jumps(x: Floats, y: Floats, seconds: Floats, offsets: Ints) -> Bools:
    """The fixes that are out of reach of each neighbour that they have. Clocks may be a second off."""
    too_fast = np.ones(len(x) + 1, np.bool_)
    steps = np.abs(np.diff(seconds))
    too_fast[1:-1] = (steps > 0) & (np.hypot(np.diff(x), np.diff(y)) > _JITTER + TOP_SPEED * (steps + 1))
    too_fast[offsets] = True
    return too_fast[:-1] & too_fast[1:]
