"""Trips between stations."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from waygraph.model.arrays import Bools, Floats, Ints, offsets_of
from waygraph.model.geometry import chord_metres, unit_vectors
from waygraph.model.paths import Paths, with_ids

ENDS = ("start", "end")
NO_TIME = np.iinfo(np.int64).min
"""A missing time among milliseconds; NumPy's NaT."""


def zoned(milliseconds: Ints, zone: str) -> pd.DatetimeIndex:
    """Milliseconds since 1970 UTC as times in `zone`."""
    return pd.DatetimeIndex(milliseconds.astype("datetime64[ms]")).tz_localize("UTC").tz_convert(zone)


@dataclass(frozen=True, eq=False)
class Trips:
    """A table with one row a trip, and the stations that it refers to.

    `stations` is indexed by text id and has `name`, `lon` and `lat`. `table` has `started_at` and `ended_at`
    (with a zone), `duration` in seconds, and `start_station` and `end_station` as categoricals over the
    stations' index. It may have `vehicle` (a categorical), `age` and any other attribute. `start_lon`,
    `start_lat`, `end_lon` and `end_lat` are given only for trips that were not at their station's place.
    """

    table: pd.DataFrame
    stations: pd.DataFrame

    def __len__(self) -> int:
        return len(self.table)

    @property
    def zone(self) -> str:
        """The time zone of the trips' clock."""
        return str(self.table["started_at"].dt.tz)

    def take(self, rows: Ints | Bools) -> Self:
        """The trips in the given rows, with all stations."""
        return replace(self, table=self.table.iloc[rows].reset_index(drop=True))

    def station(self, end: str) -> Ints:
        """Each trip's `"start"` or `"end"` station as a row of `stations`, or -1."""
        return self.table[f"{end}_station"].cat.codes.to_numpy(np.int32, copy=True)

    def places(self, end: str) -> tuple[Ints, Floats, Floats]:
        """Each trip's `"start"` or `"end"` as a position in the longitudes and latitudes that follow.

        Those are the stations', then the trips' own, and last NaN for -1.
        """
        place = self.station(end)
        lon, lat = (
            self.table.get(f"{end}_{axis}", pd.Series([], dtype="float64")).to_numpy()
            for axis in ("lon", "lat")
        )
        rows = np.flatnonzero(~np.isnan(lon))
        place[rows] = len(self.stations) + np.arange(len(rows))
        lon, lat = (
            np.concatenate([self.stations[axis], own[rows], [np.nan]], dtype=np.float64)
            for axis, own in (("lon", lon), ("lat", lat))
        )
        return place, lon, lat

    def milliseconds(self, column: str) -> Ints:
        """`started_at` or `ended_at` as milliseconds since 1970 UTC."""
        return self.table[column].to_numpy("datetime64[ms]").view(np.int64)

    @cached_property
    def distance(self) -> Floats:
        """Great-circle metres from each trip's start to its end; NaN where one is unknown."""
        (start, *start_places), (end, *end_places) = self.places("start"), self.places("end")
        return chord_metres(unit_vectors(*start_places), start, unit_vectors(*end_places), end)

    @cached_property
    def hour(self) -> Ints:
        """The hour of the local clock at which each trip starts."""
        quarter, quarters = pd.factorize(self.milliseconds("started_at") // 900_000)
        return zoned(quarters * 900_000, self.zone).hour.to_numpy(np.int8)[quarter]

    @cached_property
    def vehicle(self) -> Ints:
        """A number for each trip's vehicle, or -1."""
        if "vehicle" not in self.table:
            return np.full(len(self), -1, np.int32)
        return self.table["vehicle"].cat.codes.to_numpy(np.int32)

    @cached_property
    def trajectory_order(self) -> Ints:
        """The rows by vehicle and then by start time; trips with no vehicle come first."""
        by_time = np.argsort(self.milliseconds("started_at"), kind="stable")
        vehicle = self.vehicle.take(by_time)
        # NumPy sorts 16-bit keys by radix, several times faster than wider ones.
        keys = vehicle.astype(np.int16) if vehicle.max(initial=0) < 1 << 15 else vehicle
        return by_time.take(np.argsort(keys, kind="stable"))

    def station_paths(self) -> Paths:
        """The trips as paths over stations, in which every step is a trip.

        A path follows one vehicle for as long as each trip starts where the one before it ended.
        """
        order = self.trajectory_order
        order = order[(self.station("start")[order] >= 0) & (self.station("end")[order] >= 0)]
        start, end, vehicle = self.station("start")[order], self.station("end")[order], self.vehicle[order]
        opens = np.ones(len(order), np.bool_)
        opens[1:] = (vehicle[1:] != vehicle[:-1]) | (vehicle[1:] < 0) | (start[1:] != end[:-1])
        first = np.flatnonzero(opens)
        table = pd.DataFrame(index=range(len(first)))
        if "vehicle" in self.table:
            table["vehicle"] = self.table["vehicle"].array[order[first]]
        offsets = offsets_of(np.diff(first, append=len(order)) + 1)
        return Paths(
            self.stations.index.to_numpy(), np.insert(end, first, start[first]), offsets, with_ids(table)
        )
