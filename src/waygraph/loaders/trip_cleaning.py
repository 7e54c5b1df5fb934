"""Rules that apply to trips from any operator: repeats, implausible ages, and the hour that occurs twice."""

from dataclasses import replace

import numpy as np
import pandas as pd

from waygraph.model.arrays import Bools, Ints
from waygraph.model.trips import Trips, zoned

REPEATED = "repeats an earlier row"
OLDEST_AGE = 100
DEFAULT_BIRTH_YEAR = 1969
"""What Citi Bike's sign-up form holds until the rider changes it."""


def repeated_rows(table: pd.DataFrame) -> Bools:
    """The rows that equal an earlier row. Only rows that share both times with another are compared in full."""
    times = table["started_at"].to_numpy() * 1_000_003 + table["ended_at"].to_numpy()
    order = np.argsort(times, kind="stable")
    shared = np.flatnonzero(np.diff(times[order]) == 0)
    suspects = np.union1d(order[shared], order[shared + 1])
    repeated = np.zeros(len(table), np.bool_)
    repeated[suspects] = table.iloc[suspects].duplicated().to_numpy()
    return repeated


def rider_ages(table: pd.DataFrame, gender_asked: Bools) -> dict[str, Bools]:
    """Set `age`: as stated, or the trip's year less the birth year. Returns the rows made unknown, by reason."""
    blank = pd.Series(np.nan, table.index)
    birth = np.floor(table.get("birth_year", blank).to_numpy(np.float64))
    stated = np.floor(table.get("age", blank).to_numpy(np.float64))
    age = np.where(np.isnan(stated), table["started_at"].dt.year.to_numpy(np.float64) - birth, stated)
    implausible = (age > OLDEST_AGE) | (age < 0)
    default = (birth == DEFAULT_BIRTH_YEAR) & gender_asked & table.get("gender", blank).isna().to_numpy()
    for name, values, doubted in (
        ("age", age, implausible | default),
        ("birth_year", birth, np.abs(birth) > 9999),
    ):
        unknown = doubted | np.isnan(values)
        table[name] = pd.arrays.IntegerArray(np.where(unknown, 0, values).astype(np.int64), unknown)
    return {
        f"age over {OLDEST_AGE} or under 0, so unknown": implausible,
        f"birth year {DEFAULT_BIRTH_YEAR} with no gender is the form's default, so the age is unknown": default,
    }


def settle_repeated_hour(trips: Trips, leeway: Ints) -> Trips:
    """Place each trip that lies wholly in the hour that occurs twice.

    It moves to the second such hour, `leeway` milliseconds on, if its vehicle was busy in the first, or
    if more of the vehicle's trips then start where the one before ended.
    """
    doubtful = np.flatnonzero((leeway > 0) & (trips.vehicle >= 0))
    if not len(doubtful):
        return trips
    start, end = trips.milliseconds("started_at").copy(), trips.milliseconds("ended_at").copy()
    origin, destination = trips.station("start"), trips.station("end")
    related = np.flatnonzero(np.isin(trips.vehicle, trips.vehicle[doubtful]))

    def faults(rows: Ints) -> tuple[int, int]:
        rows = rows[np.argsort(start[rows], kind="stable")]
        before, after = rows[:-1], rows[1:]
        return int(np.sum(start[after] < end[before])), int(np.sum(origin[after] != destination[before]))

    for row in doubtful[np.argsort(-start[doubtful])]:
        rows = related[trips.vehicle[related] == trips.vehicle[row]]
        as_read = faults(rows)
        start[row], end[row] = start[row] + leeway[row], end[row] + leeway[row]
        if faults(rows) >= as_read:
            start[row], end[row] = start[row] - leeway[row], end[row] - leeway[row]
    times = {"started_at": zoned(start, trips.zone), "ended_at": zoned(end, trips.zone)}
    return replace(trips, table=trips.table.assign(**times))
