"""Add newly read trips to stored ones without doubling any."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from itertools import chain

import numpy as np
import pandas as pd

from waygraph.loaders.trip_repeats import Tally, fingerprints
from waygraph.model.arrays import Ints
from waygraph.model.progress import progress
from waygraph.model.spool import Spool
from waygraph.model.trip_parts import Census, TripParts
from waygraph.model.trips import ENDS, Trips

_MINUTE = 60_000


def append_trips(stored: Iterable[Trips], new: TripParts) -> tuple[TripParts, int]:
    """Both sets as one, and how many new trips were there already. `stored` has at least one part.

    Two trips are the same if they agree in their stations, their times to the minute (a spreadsheet drops
    the seconds) and, where both sets always have them, their vehicle and id. Stored stations keep their places.
    """
    old: Spool[Trips] = Spool()
    added: Spool[Trips] = Spool()
    before, stations, kinds = Census(), new.stations.iloc[:0], set()
    for trips in stored:
        old.append(trips)
        before.add(trips.table)
        stations = stations.combine_first(trips.stations)
        kinds |= _kinds(trips)
    stations = stations.combine_first(new.stations)[new.stations.columns]

    keys = [f"{end}_station" for end in ENDS]
    keys += ["vehicle"] * all("vehicle" in side.filled for side in (before, new.census))
    keys += ["id"] * all(side.filled.get("id") == side.count for side in (before, new.census))
    there, met, census = Tally(), Tally(), deepcopy(before)
    with progress("Comparing trips", before.count + new.census.count) as advance:
        for trips in old:
            there.add(*_identities(trips, keys))
            advance(len(trips))
        for trips in new:
            # Twins that no column tells apart are as many as the set with more of them has.
            identities = _identities(trips, keys)
            fresh = trips.take(met.meet(*identities) >= there.count(*identities))
            added.append(fresh)
            census.add(fresh.table)
            kinds |= _kinds(fresh)
            advance(len(trips))

    def tables() -> Iterator[pd.DataFrame]:
        return (_alike(_relative_to(trips, stations), kinds) for trips in chain(old, added))

    return TripParts(tables, stations, new.zone, census), before.count + new.census.count - census.count


def _identities(trips: Trips, keys: list[str]) -> tuple[Ints, Ints]:
    times = {name: trips.milliseconds(name) // _MINUTE for name in ("started_at", "ended_at")}
    return trips.milliseconds("started_at"), fingerprints(trips.table.filter(keys).assign(**times))


def _kinds(trips: Trips) -> set[tuple[str, str]]:
    return {(str(name), dtype.kind) for name, dtype in trips.table.dtypes.items()}


def _alike(table: pd.DataFrame, kinds: set[tuple[str, str]]) -> pd.DataFrame:
    """An attribute that is text in one set becomes text in both, and likewise one with fractions."""
    for name, dtype in table.dtypes.items():
        if dtype.kind != "O" and (name, "O") in kinds:
            table[name] = table[name].astype("str").astype("category")
        elif dtype.kind == "i" and (name, "f") in kinds:
            table[name] = table[name].astype("float64")
    return table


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
