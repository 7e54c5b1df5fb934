"""What the generators of trips share: the trips that they learn from, and the table that they return."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from waygraph.analysis.cohorts import Cohort
from waygraph.analysis.trajectories import Trajectories
from waygraph.generators.interface import choose_templates
from waygraph.model.arrays import Bools, Floats, Ints, offsets_of, owners
from waygraph.model.errors import InputError
from waygraph.model.geometry import chord_metres, unit_vectors
from waygraph.model.trips import Trips, zoned


@dataclass(frozen=True, eq=False)
class Rides:
    """The trips that have both stations and pass the metrics' filters, by vehicle and in time order."""

    source: Trips
    trips: Trajectories
    origin: Ints
    clock: Ints
    """Each start on the local clock, in seconds since 1970."""
    first: Bools
    """Whether a trip opens its trajectory."""

    @classmethod
    def of(cls, data: Trips) -> Self:
        """Refuses data that has no such trip."""
        docked = (data.station("start") >= 0) & (data.station("end") >= 0)
        if not docked.any():
            raise InputError("The model needs trips from one station to another, and these have no stations.")
        data = data if docked.all() else data.take(docked)
        trips = Cohort.of(data, "the training data").trajectories
        clock = zoned(trips.started, data.zone).tz_localize(None).to_numpy("datetime64[s]").view(np.int64)
        first = np.zeros(len(trips), np.bool_)
        first[trips.offsets()[:-1]] = True
        return cls(data, trips, data.station("start")[trips.row], clock, first)

    def __len__(self) -> int:
        return len(self.trips)

    @property
    def start_hours(self) -> Ints:
        """The full hour in which each trip starts, in milliseconds since 1970 UTC."""
        hours: Ints = (self.trips.started // 1000 - self.clock % 3600) * 1000
        return hours

    @property
    def gap(self) -> Ints:
        """The seconds since the vehicle's last trip ended, at least 0; or -1 for a first trip."""
        seconds = np.maximum(self.trips.started - np.roll(self.trips.ended, 1), 0) // 1000
        return np.where(self.first, -1, seconds)


@dataclass(frozen=True, eq=False)
class Template:
    """The shape of a sample: trajectory `t` has the trips `offsets[t]` to `offsets[t + 1]`."""

    offsets: Ints
    has_vehicles: bool

    @classmethod
    def of(cls, like: Trips, count: int | None, rng: np.random.Generator) -> Self:
        """One trajectory for each of `like`, or for `count` of them at random, with as many trips."""
        trips = Cohort.of(like, "the data to imitate").trajectories
        sizes = np.diff(trips.offsets())
        sizes = sizes[choose_templates(sizes, np.ones(len(sizes), np.int64), count, rng)]
        return cls(offsets_of(sizes), bool((trips.vehicle >= 0).any()))

    def filled(
        self, stations: pd.DataFrame, zone: str, origin: Ints, destination: Ints, started: Ints, seconds: Ints
    ) -> Trips:
        """The trips with these stations, starts in milliseconds since 1970 UTC, and durations."""
        table = pd.DataFrame(
            {
                "started_at": zoned(started, zone),
                "ended_at": zoned(started + seconds * 1000, zone),
                "duration": seconds.astype(np.float64),
                "start_station": pd.Categorical.from_codes(origin, stations.index.rename(None)),
                "end_station": pd.Categorical.from_codes(destination, stations.index.rename(None)),
            }
        )
        if self.has_vehicles:
            count = len(self.offsets) - 1
            names = "synthetic-" + pd.RangeIndex(1, count + 1).astype("str").str.zfill(len(str(count)))
            table["vehicle"] = pd.Categorical.from_codes(owners(self.offsets), names)
        return Trips(table, stations)

    def one_after_another(self, hours: Ints, seconds: Ints, waits: Ints, rng: np.random.Generator) -> Ints:
        """Each trip's start, from the seconds ridden and then waited. A trajectory opens in one of `hours`."""
        count = len(self.offsets) - 1
        first = rng.choice(hours, count) + rng.integers(3600, size=count) * 1000
        elapsed = offsets_of((seconds + waits) * 1000)
        started: Ints = (first - elapsed[self.offsets[:-1]])[owners(self.offsets)] + elapsed[:-1]
        return started


def station_metres(stations: pd.DataFrame, origin: Ints, destination: Ints) -> Floats:
    """The straight line between each pair of stations; NaN where one has no place."""
    places = unit_vectors(stations["lon"].to_numpy(np.float64), stations["lat"].to_numpy(np.float64))
    return chord_metres(places, origin.astype(np.int32), places, destination.astype(np.int32))
