"""Trips as trajectories: those that the cohort paper's filters keep, by vehicle and in time order."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from waygraph.model.arrays import Bools, Floats, Ints
from waygraph.model.geometry import unit_vectors
from waygraph.model.threads import map_threads
from waygraph.model.trips import Trips

MAX_METRES = 10_000
MAX_SPEED = 10
MAX_DWELL_SECONDS = 86_400


def filter_trips(trips: Trips) -> tuple[Bools, dict[str, int]]:
    """Which trips the metrics use, and how many each rule left out. A trip counts under its first rule.

    The limits on distance and speed are for bicycles, so they do not apply to trips that have a `mode`.
    """
    distance, duration = trips.distance, trips.table["duration"].to_numpy(np.float64)
    start, end = trips.station("start"), trips.station("end")
    unplaced = np.isnan(distance)
    rules = {
        "round_trip": ((start == end) & (start >= 0)) | (distance == 0),
        "no_coordinates": unplaced & ~unplaced.all(),
        "no_duration": ~(duration > 0),
    }
    if "mode" not in trips.table:
        rules |= {"too_far": distance > MAX_METRES, "too_fast": distance > MAX_SPEED * duration}
    keep, left_out = np.ones(len(trips), np.bool_), {}
    for reason, fails in rules.items():
        left_out[reason] = int(np.count_nonzero(keep & fails))
        keep &= ~fails
    return keep, left_out


@dataclass(frozen=True, eq=False)
class Trajectories:
    """Arrays with one item a trip, sorted by vehicle and then by start. A trip with no vehicle has -1."""

    row: Ints
    vehicle: Ints
    started: Ints
    ended: Ints
    distance: Floats
    duration: Floats
    weight: Floats
    station: Ints
    """Where the trip ends, or -1."""
    place: Ints
    """The same, as a row of `places`, which has longitude, latitude and the unit vector."""
    places: Floats

    @classmethod
    def of(cls, trips: Trips, keep: Bools) -> Self:
        """The trajectories of the trips that are marked."""
        row = trips.trajectory_order[keep.take(trips.trajectory_order)]
        place, lon, lat = trips.places("end")
        table = trips.table
        columns = {
            "vehicle": trips.vehicle,
            "started": trips.milliseconds("started_at"),
            "ended": trips.milliseconds("ended_at"),
            "distance": trips.distance,
            "duration": table["duration"].to_numpy(np.float64),
            "station": trips.station("end"),
            "place": place,
        }
        if "weight" in table and table["weight"].dtype.kind in "if":
            columns["weight"] = table["weight"].to_numpy(np.float64, na_value=1)
        ordered: dict[str, Any] = {"weight": np.ones(len(row))}
        ordered.update(
            zip(columns, map_threads(lambda column: column.take(row), columns.values()), strict=True)
        )
        return cls(row=row, places=np.column_stack([lon, lat, unit_vectors(lon, lat)]), **ordered)

    def __len__(self) -> int:
        return len(self.row)

    def take(self, items: Ints) -> Self:
        """Some of the trips, given in rising order."""
        return replace(
            self, **{field.name: getattr(self, field.name).take(items) for field in fields(self)[:-1]}
        )

    def offsets(self) -> Ints:
        """Where each trajectory starts, and the end. A trip with no vehicle is a trajectory by itself."""
        opens = (np.diff(self.vehicle, prepend=-1) != 0) | (self.vehicle < 0)
        return np.append(np.flatnonzero(opens), len(self))

    def dwells(self) -> Floats:
        """The seconds between a vehicle's consecutive trips, where they are from 0 up to a day."""
        seconds = (self.started[1:] - self.ended[:-1]) / 1000
        same = (self.vehicle[1:] == self.vehicle[:-1]) & (self.vehicle[1:] >= 0)
        kept: Floats = seconds[same & (seconds >= 0) & (seconds < MAX_DWELL_SECONDS)]
        return kept
