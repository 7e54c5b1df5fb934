"""Write and read trips a part at a time, so that a data set may be larger than memory."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from waygraph.graph.catalog import Dataset
from waygraph.graph.columns import Property, properties_of
from waygraph.graph.lifecycle import Entry, drafting
from waygraph.graph.records import write_flows, write_nodes
from waygraph.graph.row_parts import row_parts
from waygraph.graph.store import Store
from waygraph.graph.trip_io import _STATION, STATION_LINKS, read_trips
from waygraph.model.arrays import Ints
from waygraph.model.progress import progress
from waygraph.model.trip_parts import TripParts
from waygraph.model.trips import ENDS, Trips


def write_trip_parts(store: Store, entry: Entry, parts: TripParts) -> None:
    """Store the trips, their stations and the flows between those."""
    count, size, written = parts.census.count, len(parts.stations), 0
    flows: pd.Series[int] = pd.Series([], pd.Index([], dtype="int64"), "int64")
    stored: dict[Property, None] = {}
    with drafting(store, "trips", entry) as draft:
        anchors = write_nodes(store, "Station", draft.key, parts.stations.reset_index(), _STATION)
        with progress("Storing trips", count) as advance:
            for trips in parts:
                table = trips.table.drop(columns=[f"{end}_station" for end in ENDS])
                if parts.census.whole_seconds:
                    table["duration"] = table["duration"].astype("int64")
                properties = properties_of(table, [f"{end}_location" for end in ENDS])
                links = {kind: trips.station(end) for end, kind in STATION_LINKS.items()}
                lists = {"row": partial(_numbers, written)}
                write_nodes(
                    store, "Trip", draft.key, table, properties, links=links, anchors=anchors, lists=lists
                )
                flows = flows.add(_pairs(links["FROM"], links["TO"], size), fill_value=0)
                stored |= dict.fromkeys(properties)
                written += len(trips)
                advance(len(trips))
        source, target = np.divmod(flows.index.to_numpy(), max(size, 1))
        pairs = pd.DataFrame({"source": source, "target": target, "count": flows.to_numpy()})
        write_flows(store, draft.key, entry.name, anchors, pairs)
        draft.written = {"Trip": count, "Station": size}
        draft.details = {
            "properties": {item.name: item.kind for item in stored},
            "zone": parts.zone,
            "sizes": {"trips": count, "stations": size},
        }


def read_trip_parts(store: Store, dataset: Dataset) -> Iterator[Trips]:
    """All stored trips in order, in at least one part."""
    with progress("Reading stored trips", dataset.count) as advance:
        for rows in row_parts(store, dataset):
            trips = read_trips(store, dataset, rows=rows)
            advance(len(trips))
            yield trips


def _numbers(first: int, rows: slice) -> list[int]:
    return list(range(first + rows.start, first + rows.stop))


def _pairs(start: Ints, end: Ints, stations: int) -> "pd.Series[int]":
    """The trips between each pair of stations, by `start * stations + end`."""
    pairs, counts = np.unique(
        (start.astype(np.int64) * stations + end)[(start >= 0) & (end >= 0)], return_counts=True
    )
    return pd.Series(counts, pairs)
