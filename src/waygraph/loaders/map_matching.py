"""Map matching: sequences of coordinates to continuous paths on a network."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numba
import numpy as np

from waygraph.loaders.matching_roads import Records, RoadIndex, index_roads, to_plane
from waygraph.loaders.matching_traces import PIECE, match_trace
from waygraph.loaders.matching_viterbi import workspace
from waygraph.model.arrays import Bools, Floats, Ints, offsets_of, owners
from waygraph.model.errors import InputError
from waygraph.model.modes import CAR
from waygraph.model.network import Network
from waygraph.model.progress import progress

MAX_FIXES = 1_000_000
"""The most fixes in one trace: eleven days at one a second, without a stop."""
TOP_SPEED = 70.0
"""Metres a second that nothing on a road exceeds."""

_FIXES_A_TASK = 5_000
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


def match_traces(
    network: Network,
    lon: Floats,
    lat: Floats,
    offsets: Ints,
    *,
    seconds: Floats | None = None,
    modes: int = CAR,
    threads: int | None = None,
    index: RoadIndex | None = None,
) -> Matches:
    """Match trace `t`, the fixes `offsets[t]` up to `offsets[t + 1]`, to the roads that are open to `modes`.

    `seconds` are the fixes' times, NaN where unknown; they only serve to spot impossible jumps.
    Fixes without coordinates are skipped. `threads` defaults to every core, and does not change the result.
    An `index` from `index_roads` takes the place of `modes`, and spares building it for each call.
    """
    sizes = np.diff(offsets)
    if sizes.max(initial=0) > MAX_FIXES:
        raise InputError(
            f"A trace has {sizes.max():,} fixes, and the most is {MAX_FIXES:,}. Cut it into trips."
        )
    roads, local = index or index_roads(network, modes), threading.local()
    usable = np.isfinite(lon) & np.isfinite(lat)
    x, y = to_plane(network, np.where(usable, lon, 0), np.where(usable, lat, 0))
    if seconds is not None:
        usable &= ~_jumps(x, y, seconds, offsets)

    def match(traces: Ints) -> list[tuple[Ints, Records]]:
        if not hasattr(local, "work"):
            local.work = workspace(roads)
        fixes = map(slice, offsets[traces].tolist(), offsets[traces + 1].tolist())
        return [match_trace(roads, local.work, x[part], y[part], usable[part]) for part in fixes]

    tasks = np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(offsets[:-1] // _FIXES_A_TASK)) + 1)
    results: list[tuple[Ints, Records]] = []
    pool = ThreadPoolExecutor(threads or numba.get_num_threads())
    try:
        with progress("Matching", len(lon)) as advance:
            for traces, found in zip(tasks, pool.map(match, tasks), strict=True):
                results += found
                advance(int(sizes[traces].sum()))
    finally:
        pool.shutdown(cancel_futures=True)

    pieces = np.frombuffer(b"".join(pieces.tobytes() for _, pieces in results), PIECE)
    trace = owners(offsets_of([len(pieces) for _, pieces in results]))
    return Matches(
        nodes=np.concatenate([np.empty(0, np.int32), *(nodes for nodes, _ in results)]),
        offsets=offsets_of(pieces["visits"]),
        trace=trace,
        first_fix=offsets[trace] + pieces["first_fix"],
        last_fix=offsets[trace] + pieces["last_fix"],
        matched=pieces["matched"].astype(np.int64),
        matched_share=pieces["matched"] / sizes[trace],
        distance=pieces["distance"].copy(),
    )


def _jumps(x: Floats, y: Floats, seconds: Floats, offsets: Ints) -> Bools:
    """The fixes that are out of reach of each neighbour that they have. Clocks may be a second off."""
    too_fast = np.ones(len(x) + 1, np.bool_)
    steps = np.abs(np.diff(seconds))
    too_fast[1:-1] = (steps > 0) & (np.hypot(np.diff(x), np.diff(y)) > _JITTER + TOP_SPEED * (steps + 1))
    too_fast[offsets] = True
    return too_fast[:-1] & too_fast[1:]
