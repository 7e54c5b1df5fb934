"""Read a selection a part at a time, cut so that no path is divided."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from waygraph.graph import row_parts
from waygraph.graph.store import Store
from waygraph.model.paths import Paths
from waygraph.model.progress import progress
from waygraph.model.spool import Spool
from waygraph.model.trip_parts import join_tables
from waygraph.model.trips import ENDS, Trips
from waygraph.selection import Selection


def path_parts(store: Store, selection: Selection, *, detailed: bool) -> Iterator[Paths]:
    """Stored paths, with their weights."""
    return (part.paths(store, detailed=detailed, attributes=["weight"]) for part in _parts(store, selection))


def vehicle_parts(store: Store, selection: Selection) -> Iterator[Trips]:
    """Trips, with all those of a vehicle in one part. They are sorted into the parts on disk."""
    count = _size(selection) // row_parts.PART_TRIPS + 1
    spool: Spool[pd.DataFrame] = Spool()
    stations = pd.DataFrame()
    for part in _parts(store, selection):
        trips = part.trips(store, attributes=["vehicle"])
        table = trips.table.filter(["started_at", "vehicle", *(f"{end}_station" for end in ENDS)])
        stations = stations.combine_first(trips.stations) if len(stations) else trips.stations
        share = np.arange(len(table)) % count
        if "vehicle" in table:
            by_vehicle = pd.util.hash_pandas_object(table["vehicle"], index=False) % count
            share = np.where(trips.vehicle >= 0, by_vehicle.to_numpy(np.int64), share)
        for number in range(count):
            own = table[share == number]
            spool.append(
                own.assign(**{name: own[name].cat.remove_unused_categories() for name in own.columns[1:]})
            )
    with progress("Following vehicles", count) as advance:
        for number in range(count):
            table = join_tables([spool[piece] for piece in range(number, len(spool), count)])
            for end in ENDS:
                table[f"{end}_station"] = table[f"{end}_station"].cat.set_categories(stations.index)
            yield Trips(table, stations)
            advance(1)


def _parts(store: Store, selection: Selection) -> Iterator[Selection]:
    with progress(f"Reading {selection.label}", _size(selection)) as advance:
        for rows in row_parts.row_parts(store, selection.dataset, selection.rows):
            part = replace(selection, rows=rows)
            yield part
            advance(_size(part))


def _size(selection: Selection) -> int:
    return selection.dataset.count if selection.rows is None else len(selection.rows)
