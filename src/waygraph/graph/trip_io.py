"""Trips as `Trip` nodes between `Station` nodes. They come in parts, so a data set may be larger than memory."""

from collections.abc import Collection, Iterator
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd

from waygraph.graph.catalog import Dataset, edited, reading
from waygraph.graph.columns import Property, properties_of, stored_properties
from waygraph.graph.lifecycle import Entry, drafting
from waygraph.graph.records import read_places, read_records, write_flows, write_nodes
from waygraph.graph.row_parts import row_parts
from waygraph.graph.store import Store
from waygraph.model.arrays import Ints
from waygraph.model.progress import progress
from waygraph.model.trip_parts import TripParts
from waygraph.model.trips import ENDS, Trips

STATION_LINKS = {"start": "FROM", "end": "TO"}
_ESSENTIAL = ("started_at", "ended_at", "duration")
_STATION = [Property("id", "text"), Property("name", "text"), Property("location", "point")]


def write_trips(store: Store, entry: Entry, parts: TripParts) -> None:
    """Store the trips, their stations and the flows between those."""
    count, size, written = parts.census.count, len(parts.stations), 0
    flows = pd.Series(np.zeros(0, np.int64), np.zeros(0, np.int64))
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


def read_trips(
    store: Store,
    dataset: Dataset,
    *,
    rows: Ints | None = None,
    attributes: Collection[str] | None = None,
    numbered: bool = False,
) -> Trips:
    """Read all trips or some rows, with all attributes or only the named ones, and every station.

    With `numbered`, the table also has each trip's `row`.
    """
    properties = [
        item
        for item in stored_properties(dataset.details)
        if attributes is None or item.name in (*attributes, *_ESSENTIAL) or item.kind == "point"
    ] + [Property("row", "integer")] * numbered
    expand = " ".join(f"OPTIONAL MATCH (x)-[:{kind}]->({end}_station)" for end, kind in STATION_LINKS.items())
    # `id()` is not promised to last from one transaction to the next, so one that names no station is refused.
    extras = {end: f"coalesce(id({end}_station), -1)" for end in ENDS} | {"trip": "id(x)"}
    with reading(store, dataset):
        stations = read_places(store, "Station", dataset.key, _STATION, node="id(x)")
        table, nodes = read_records(store, dataset, properties, rows=rows, extras=extras, expand=expand)
    found = {name: np.fromiter(chain.from_iterable(pages), np.int64) for name, pages in nodes.items()}
    if (np.diff(found["trip"]) == 0).any():
        raise edited(dataset.name, "a trip has two FROM or two TO relationships")
    if any(table[name].hasnans for name in _ESSENTIAL):
        raise edited(dataset.name, "a trip lacks its times or duration")
    stations = stations.astype({"id": "str", "name": "str"}).set_index("id").sort_index()
    position = pd.Index(stations.pop("node"))
    for end in ENDS:
        codes = position.get_indexer(pd.Index(found[end]))
        if ((codes < 0) & (found[end] >= 0)).any():
            raise edited(dataset.name, "a trip starts or ends at a node that is none of its stations")
        table[f"{end}_station"] = pd.Categorical.from_codes(codes, stations.index.rename(None))
    return Trips(table.astype({"duration": "float64"}), stations)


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
