"""A group of trips ready for measuring, and samples of it at another group's size.

Entropy, gyration and dwell all move with the number of trips a vehicle. A small group on a shared fleet
has few trips on each bike for no reason but its size, so groups are only comparable at equal size.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from waygraph.analysis.mobility_metrics import metric_sums
from waygraph.analysis.trajectories import Trajectories, filter_trips
from waygraph.model.arrays import Floats, Ints, take_runs
from waygraph.model.errors import InputError
from waygraph.model.trips import Trips

_LONGER = 1.5


@dataclass(frozen=True, eq=False)
class Cohort:
    """Trips after the filters, with each trajectory's sums for the five metrics."""

    trips: Trips
    trajectories: Trajectories
    left_out: dict[str, int]
    sums: Floats

    @classmethod
    def of(cls, trips: Trips, label: str = "the data") -> Self:
        """Filter and measure trips."""
        with ThreadPoolExecutor(1) as pool:  # the sort takes as long as the filters, and needs none of them
            pool.submit(lambda: trips.trajectory_order)
            keep, left_out = filter_trips(trips)
        if not keep.any():
            reasons = ", ".join(
                f"{count:,} {reason.replace('_', ' ')}" for reason, count in left_out.items() if count
            )
            raise InputError(
                f"No trip of {label} passes the filters ({reasons or 'it is empty'}). Select other trips."
            )
        trajectories = Trajectories.of(trips, keep)
        return cls(trips, trajectories, left_out, metric_sums(trajectories))

    def __len__(self) -> int:
        return len(self.trajectories)

    def has_longer_trajectories(self, other: "Cohort") -> bool:
        """Whether it has clearly more trips a vehicle, as the larger of two groups on one fleet has."""
        return len(self) / len(self.sums) > _LONGER * len(other) / len(other.sums)

    def shares_fleet(self, other: "Cohort") -> bool:
        """Whether most of the other's vehicles are also this group's."""
        mine, theirs = (cohort.vehicle_names() for cohort in (self, other))
        return bool(len(theirs)) and theirs.isin(mine).mean() > 0.5

    def vehicle_names(self) -> "pd.Index[str]":
        """The vehicles that its trips use."""
        used = self.trajectories.vehicle[self.trajectories.offsets()[:-1]]
        if "vehicle" not in self.trips.table:
            return pd.Index([], dtype="str")
        return self.trips.table["vehicle"].cat.categories[used[used >= 0]]

    def thins_by_trip(self, other: "Cohort") -> bool:
        """Whether to reach the other's size by leaving out single trips, and not whole trajectories."""
        return self.shares_fleet(other) or self.has_longer_trajectories(other)

    def thinned(self, size: int, rng: np.random.Generator, *, by_trip: bool) -> Trajectories:
        """A random sample of `size` trips, or of whole trajectories that have about that many."""
        if size >= len(self):
            return self.trajectories
        if by_trip:
            return self.trajectories.take(random_items(len(self), size, rng))
        chosen = random_items(len(self.sums), max(1, round(len(self.sums) * size / len(self))), rng)
        return self.trajectories.take(take_runs(self.trajectories.offsets(), chosen)[0])


def random_items(count: int, size: int, rng: np.random.Generator) -> Ints:
    """`size` of the numbers below `count`, in rising order."""
    return np.sort(rng.choice(count, size, replace=False, shuffle=False))
