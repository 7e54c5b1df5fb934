"""When a group rides: a chain over the time of the week, from each trip's start to the next one's.

The gap after a trip is that of a training trip which started at about the same time of the week, so dwell
times, hours and weekdays agree with each other. The whole weeks in a gap are stretched, so that a trajectory
lasts about as long as a training trajectory of its size.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numba import njit

from waygraph.analysis.trajectories import MAX_DWELL_SECONDS
from waygraph.generators.decks import Decks, deal
from waygraph.generators.rides import Rides
from waygraph.model.arrays import Bools, Floats, Ints, sum_by
from waygraph.model.errors import InputError

HOUR, DAY = 3600, MAX_DWELL_SECONDS
WEEK = 7 * DAY
_BLUR = 600
_DONORS_PER_SLOT = 100
_SIMILAR_SIZES = 20


class Plan(NamedTuple):
    """For each trip, its start on the local clock and the gap before it, as in `Rides`."""

    clock: Ints
    gap: Ints


@dataclass(frozen=True, eq=False)
class Timetable:
    """The training data's steps from one trip to the next, and how its trajectories open."""

    zone: str
    decks: Decks
    deck_of: Ints
    """For each slot of the week, the deck of steps after which the vehicle was moved, was not, or either."""
    steps: Ints
    """Rows of a trip's start and duration, the gap after it less its whole weeks, and those weeks."""
    sizes: Ints
    """The trips in each training trajectory, in rising order, with its start and whole weeks in the next two."""
    openings: Ints
    weeks: Floats
    period: Ints
    """The first and last start."""

    @classmethod
    def fit(cls, rides: Rides) -> Self:
        """Sort the steps into decks by time of the week."""
        trips, after = rides.trips, np.flatnonzero(~rides.first)
        gap, clock = rides.gap[after], rides.clock[after - 1]
        weeks = np.maximum(gap - DAY, 0) // WEEK
        # The duration takes up any change of the clocks, so that the next start keeps its hour.
        steps = np.column_stack([clock, rides.clock[after] - gap - clock, gap - weeks * WEEK, weeks])
        slots = 168 * int(np.clip(len(after) // (168 * _DONORS_PER_SLOT), 1, 6))
        slot, stayed = clock % WEEK * slots // WEEK, rides.origin[after] == trips.station[after - 1]
        keys = np.concatenate([stayed * slots + slot, 2 * slots + slot])
        decks = Decks.of(keys, 3 * slots, np.tile(trips.weight[after], 2), np.tile(np.arange(len(after)), 2))
        sizes = np.diff(trips.offsets())
        spans = sum_by(np.cumsum(rides.first)[after] - 1, weeks.astype(np.float64), len(sizes))
        order = np.argsort(sizes, kind="stable")
        return cls(
            rides.source.zone, decks, _nearest_decks(decks, slots), steps, sizes[order],
            rides.clock[rides.first][order], spans[order], np.array([rides.clock.min(), rides.clock.max()]),
        )  # fmt: skip

    def plan(self, offsets: Ints, rng: np.random.Generator, stayed: Bools | None = None) -> Plan:
        """Times for trajectories of these sizes. `stayed` says which trips start where the last one ended."""
        sizes = np.diff(offsets)
        if sizes.max() > 1 and not len(self.steps):
            raise InputError("The training data has no two trips of one bike, so no dwell time to learn.")
        low, high = (np.searchsorted(self.sizes, sizes, side) for side in ("left", "right"))
        margin = np.maximum(_SIMILAR_SIZES - (high - low) + 1, 0) // 2
        similar = rng.integers(np.maximum(low - margin, 0), np.minimum(high + margin, len(self.sizes)))
        expected = (sizes - 1) * (self.steps[:, 3].mean() if len(self.steps) else 0)
        stretch = self.weeks[similar] / np.maximum(expected, 1e-9)
        opening = self.openings[similar] + rng.integers(-_BLUR, _BLUR, len(sizes))
        kind = np.full(offsets[-1], 2) if stayed is None else stayed.astype(np.int64)
        found = _plan(
            self.decks.opened(), self.deck_of, self.steps, offsets, kind, opening, stretch, self.period, rng
        )
        return Plan(*found)

    def starts(self, plan: Plan, seconds: Ints) -> Ints:
        """Each trip's start in milliseconds since 1970 UTC, once its duration is known."""
        local = pd.DatetimeIndex(plan.clock.astype("datetime64[s]"))
        times = local.tz_localize(self.zone, np.zeros(len(local), np.bool_), nonexistent="shift_forward")
        return _keep_gaps(times.to_numpy("datetime64[s]").view(np.int64).copy(), plan.gap, seconds) * 1000


def _nearest_decks(decks: Decks, slots: int) -> Ints:
    """An empty deck is stood in for by the slot's whole deck, and that by the nearest in the week."""
    filled = (np.diff(decks.offsets) > 0).reshape(3, slots)
    if not filled.any():
        return np.zeros((3, slots), np.int64)
    used = np.flatnonzero(filled[2])
    apart = np.abs(np.arange(slots)[:, None] - used)
    nearest = used[np.minimum(apart, slots - apart).argmin(axis=1)]
    return np.where(filled, np.arange(3 * slots).reshape(3, slots), 2 * slots + nearest)


@njit(cache=True, nogil=True)
def _plan(
    decks: tuple[Ints, Ints, Ints], deck_of: Ints, steps: Ints, offsets: Ints, kind: Ints, opening: Ints,
    stretch: Floats, period: Ints, rng: np.random.Generator,
) -> tuple[Ints, Ints]:  # fmt: skip
    clock, gaps = np.empty(len(kind), np.int64), np.full(len(kind), -1)
    for trajectory in range(len(offsets) - 1):
        clock[offsets[trajectory]] = now = opening[trajectory]
        for trip in range(offsets[trajectory] + 1, offsets[trajectory + 1]):
            step = deal(decks, deck_of[kind[trip], now % WEEK * deck_of.shape[1] // WEEK], rng)
            start, seconds, gap, weeks = steps[step, 0], steps[step, 1], steps[step, 2], steps[step, 3]
            if gap >= HOUR:  # after a pause, the next start has the donor's hour and not ours
                now += (start - now + WEEK // 2) % WEEK - WEEK // 2 + int((2 * rng.random() - 1) * _BLUR)
            now += seconds + gap
            now += WEEK * max(
                min(int(weeks * stretch[trajectory] + rng.random()), (period[1] - now) // WEEK), 0
            )
            clock[trip], gaps[trip] = now, gap
        late = min((now - period[1]) // WEEK + 1, (opening[trajectory] - period[0]) // WEEK)
        clock[offsets[trajectory] : offsets[trajectory + 1]] -= WEEK * max(late, 0)
    return clock, gaps


@njit(cache=True, nogil=True)
def _keep_gaps(starts: Ints, gaps: Ints, seconds: Ints) -> Ints:
    """A short gap keeps its length. After a longer one a trip keeps its start, if the gap stays of its kind."""
    for trip in range(len(starts)):
        if gaps[trip] >= 0:
            free = starts[trip - 1] + seconds[trip - 1]
            gap = starts[trip] - free
            if gaps[trip] < HOUR or gap < 0 or (gap < DAY) != (gaps[trip] < DAY):
                starts[trip] = free + gaps[trip]
    return starts
