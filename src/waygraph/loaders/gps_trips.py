"""Cut recordings into trips at stops and gaps."""

import numpy as np
from numba import njit

from waygraph.loaders.gps_traces import Traces
from waygraph.loaders.matching_model import span
from waygraph.model.arrays import Floats, Ints
from waygraph.model.ledger import Ledger

STOP_METRES = 60.0
"""A traveller who stays this near one place is not moving."""
_ARRIVED_METRES = 15.0
_STRAY_FIXES = 3
_USUAL_INTERVALS = 3


def cut_trips(traces: Traces, x: Floats, y: Floats, stop_seconds: float, ledger: Ledger) -> Traces:
    """The trips of traces whose fixes lie at `x`, `y` in metres. A trace that is one long stop keeps two fixes.

    A trip ends where, for `stop_seconds`,

    1. there is no fix, and that is also more than three of the trace's usual intervals; or
    2. the fixes stay within `STOP_METRES` of their mean, but for up to three in a row.
    """
    trips: list[tuple[int, int, int]] = []
    for trace, (first, end) in enumerate(zip(traces.offsets[:-1], traces.offsets[1:], strict=True)):
        steps = np.diff(traces.seconds[first:end])
        usual = np.quantile(steps[steps > 0], 0.5, method="lower") if (steps > 0).any() else 0
        gap = max(stop_seconds, _USUAL_INTERVALS * usual)
        found = _moves(x[first:end], y[first:end], traces.seconds[first:end], stop_seconds, gap) + first
        trips += [(trace, start, stop) for start, stop in found.tolist() or [(first, min(first + 2, end))]]
    rows, starts, ends = np.array(trips, np.int64).reshape(-1, 3).T
    ledger.note("cuts at stops and gaps", len(rows) - len(traces))
    ledger.note("fixes at stops, between trips", len(x) - (ends - starts).sum())
    return traces.cut(starts, ends, traces.table.iloc[rows])


@njit(cache=True)
def _moves(x: Floats, y: Floats, seconds: Floats, stop: float, gap: float) -> Ints:
    """The start and the end of each trip. Beside a stop or a gap, a trip has to get somewhere to count."""
    trips, count, start, fix = np.empty((len(x), 2), np.int64), 0, 0, 0
    while fix < len(x):
        last, middle_x, middle_y = _stay(x, y, seconds, fix, gap)
        if seconds[last] - seconds[fix] >= stop:
            arrived, left = fix, last
            while arrived < last and span(x[arrived] - middle_x, y[arrived] - middle_y) > _ARRIVED_METRES:
                arrived += 1
            while left > arrived + 1 and span(x[left] - middle_x, y[left] - middle_y) > _ARRIVED_METRES:
                left -= 1
            end, following, fix = arrived + 1, max(left, arrived + 1), last
        elif fix + 1 == len(x) or seconds[fix + 1] - seconds[fix] >= gap:
            end = following = fix = fix + 1
        else:
            fix += 1
            continue
        if end - start == len(x) or _goes_far(x[start:end], y[start:end]):
            trips[count, 0], trips[count, 1], count = start, end, count + 1
        start, fix = following, max(fix, following)
    return trips[:count]


@njit(cache=True)
def _stay(x: Floats, y: Floats, seconds: Floats, first: int, gap: float) -> tuple[int, float, float]:
    """The last fix of the stay that begins at `first`, and its middle."""
    last, count, middle_x, middle_y = first, 1, x[first], y[first]
    for fix in range(first + 1, len(x)):
        if fix - last > _STRAY_FIXES + 1 or not 0 <= seconds[fix] - seconds[fix - 1] < gap:
            break
        if span(x[fix] - middle_x, y[fix] - middle_y) <= STOP_METRES:
            last, count = fix, count + 1
            middle_x, middle_y = (
                middle_x + (x[fix] - middle_x) / count,
                middle_y + (y[fix] - middle_y) / count,
            )
    return last, middle_x, middle_y


@njit(cache=True)
def _goes_far(x: Floats, y: Floats) -> bool:
    for fix in range(len(x)):  # noqa: SIM110 (Numba compiles no generator expression)
        if span(x[fix] - x[0], y[fix] - y[0]) > 2 * STOP_METRES:
            return True
    return False
