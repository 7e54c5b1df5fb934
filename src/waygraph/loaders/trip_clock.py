"""Place the trips that lie wholly in the hour that occurs twice, when the clocks go back."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from waygraph.loaders.trip_repeats import DAY
from waygraph.model.arrays import Bools, Ints
from waygraph.model.trip_parts import join_tables
from waygraph.model.trips import Trips

_TIMES = ["started_at", "ended_at"]


class RepeatedHours:
    """Goes through the parts of a load twice: to find the trips in doubt, and then their vehicles' other trips.

    A part is indexed by its trips' numbers in the whole load. Their `leeway` is how many milliseconds later
    they may have been.
    """

    def __init__(self) -> None:
        self._vehicles: set[str] = set()
        self._days: Ints = np.empty(0, np.int64)

    def add(self, table: pd.DataFrame) -> None:
        """Note the vehicles and days that are in doubt."""
        if "vehicle" in table and table["leeway"].any():
            doubtful = table[(table["leeway"] > 0) & table["vehicle"].notna()]
            self._vehicles.update(doubtful["vehicle"])
            starts = _starts(doubtful)
            self._days = np.union1d(self._days, np.append(starts, starts + doubtful["leeway"]) // DAY)

    def nearby(self, table: pd.DataFrame) -> pd.DataFrame:
        """The trips that bear on the doubt: those vehicles' on those days, and their last before and first after."""
        if "vehicle" not in table:
            return table.iloc[:0]
        vehicle = table["vehicle"].cat
        rows = np.flatnonzero(np.append(vehicle.categories.isin(self._vehicles), False)[vehicle.codes])
        rows = rows[np.argsort(_starts(table)[rows], kind="stable")]
        days = _starts(table)[rows] // DAY
        within = np.isin(days, self._days)
        gap = np.searchsorted(self._days, days)
        stretch = pd.Index(
            np.where(within, -1, gap * len(vehicle.categories) + vehicle.codes.to_numpy()[rows])
        )
        return table.iloc[np.sort(rows[within | ~stretch.duplicated("first") | ~stretch.duplicated("last")])]

    def settle(
        self, nearby: Iterable[pd.DataFrame], stations: pd.DataFrame
    ) -> Callable[[pd.DataFrame], pd.DataFrame]:
        """From every part's `nearby` trips at their stations, the function that puts a part's times right."""
        if not self._vehicles:
            return lambda table: table
        columns = [*_TIMES, "start_station", "end_station", "vehicle", "leeway"]
        table = join_tables([part[columns].reset_index(names="number") for part in nearby if len(part)])
        moved = table["number"][_later(Trips(table, stations), table["leeway"].to_numpy())]

        def settled(part: pd.DataFrame) -> pd.DataFrame:
            late = part.index.isin(moved)
            if not late.any():
                return part
            shift = (part["leeway"].to_numpy() * late).astype("timedelta64[ms]")
            return part.assign(**{name: part[name] + shift for name in _TIMES})

        return settled


def _starts(table: pd.DataFrame) -> Ints:
    return table["started_at"].to_numpy("datetime64[ms]").view(np.int64)


def _later(trips: Trips, leeway: Ints) -> Bools:
    """The trips that belong to the second such hour.

    A trip does if its vehicle was busy in the first, or if more of the vehicle's trips then start where
    the one before ended.
    """
    doubtful, later = np.flatnonzero(leeway > 0), np.zeros(len(trips), np.bool_)
    start, end = trips.milliseconds("started_at").copy(), trips.milliseconds("ended_at").copy()
    origin, destination = trips.station("start"), trips.station("end")

    def faults(rows: Ints) -> tuple[int, int]:
        rows = rows[np.argsort(start[rows], kind="stable")]
        before, after = rows[:-1], rows[1:]
        return int(np.sum(start[after] < end[before])), int(np.sum(origin[after] != destination[before]))

    for row in doubtful[np.argsort(-start[doubtful])]:
        rows = np.flatnonzero(trips.vehicle == trips.vehicle[row])
        as_read = faults(rows)
        start[row], end[row] = start[row] + leeway[row], end[row] + leeway[row]
        later[row] = faults(rows) < as_read
        if not later[row]:
            start[row], end[row] = start[row] - leeway[row], end[row] - leeway[row]
    return later
