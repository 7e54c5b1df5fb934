"""Add newly read trips to stored ones without doubling any."""

import numpy as np
import pandas as pd

from waygraph.model.arrays import Bools
from waygraph.model.errors import InputError
from waygraph.model.trips import ENDS, Trips


def append_trips(old: Trips, new: Trips) -> tuple[Trips, Bools]:
    """Both sets as one, and which new trips were there already.

    Two trips are the same if they agree in their stations, their times to the minute (a spreadsheet drops
    the seconds) and, where both sets always have them, their vehicle and id. Stored stations keep their places.
    """
    if old.zone != new.zone:
        raise InputError(
            f"The stored trips are in the zone {old.zone}, not {new.zone}. Give --tz {old.zone}."
        )
    stations = old.stations.combine_first(new.stations)[old.stations.columns]
    table = pd.concat([_relative_to(trips, stations) for trips in (old, new)], ignore_index=True)
    for name in table.columns[[dtype == "str" or dtype == "object" for dtype in table.dtypes]]:
        table[name] = table[name].astype("str").astype("category")

    keys = table[[f"{end}_station" for end in ENDS]].copy()
    for name in ("started_at", "ended_at"):
        keys[name] = Trips(table, stations).milliseconds(name) // 60_000
    for name in table.columns.intersection(["vehicle", "id"]):
        if all(name in trips.table for trips in (old, new)) and not (name == "id" and table[name].hasnans):
            keys[name] = table[name]
    trip = keys.groupby(list(keys), dropna=False, sort=False).ngroup().to_numpy()
    # Twins that no column tells apart are as many as the set with more of them has.
    stored, added = np.bincount(trip[: len(old)], minlength=len(trip)), pd.Series(trip[len(old) :])
    known: Bools = added.groupby(added).cumcount().to_numpy() < stored[added]
    return Trips(table, stations).take(np.append(np.ones(len(old), np.bool_), ~known)), known


def _relative_to(trips: Trips, stations: pd.DataFrame) -> pd.DataFrame:
    """The table over other stations, with a trip's own coordinates wherever they are not its station's."""
    table = trips.table.copy()
    for end in ENDS:
        table[f"{end}_station"] = table[f"{end}_station"].cat.set_categories(stations.index.rename(None))
        place, lon, lat = trips.places(end)
        station = (
            stations[["lon", "lat"]]
            .reset_index(drop=True)
            .reindex(table[f"{end}_station"].cat.codes)
            .to_numpy()
        )
        elsewhere = ~np.isnan(lon[place]) & ((lon[place] != station[:, 0]) | (lat[place] != station[:, 1]))
        table = table.drop(columns=[f"{end}_lon", f"{end}_lat"], errors="ignore")
        if elsewhere.any():
            table[f"{end}_lon"], table[f"{end}_lat"] = (
                np.where(elsewhere, axis[place], np.nan) for axis in (lon, lat)
            )
    return table
