"""Trips as `Trip` nodes between `Station` nodes."""

from collections.abc import Collection
from itertools import chain

import numpy as np
import pandas as pd

from waygraph.graph.catalog import Dataset, edited, reading
from waygraph.graph.columns import Property, properties_of, stored_properties
from waygraph.graph.lifecycle import Entry, drafting
from waygraph.graph.records import read_places, read_records, write_flows, write_nodes
from waygraph.graph.store import Store
from waygraph.model.arrays import Ints
from waygraph.model.trips import ENDS, Trips

STATION_LINKS = {"start": "FROM", "end": "TO"}
_ESSENTIAL = ("started_at", "ended_at", "duration")
_STATION = [Property("id", "text"), Property("name", "text"), Property("location", "point")]


def write_trips(store: Store, entry: Entry, trips: Trips) -> None:
    """Store the trips, their stations and the flows between those."""
    table = trips.table.drop(columns=[f"{end}_station" for end in ENDS])
    if not (table["duration"].to_numpy() % 1).any():
        table["duration"] = table["duration"].astype("int64")
    properties = properties_of(table, [f"{end}_location" for end in ENDS])
    links = {kind: trips.station(end) for end, kind in STATION_LINKS.items()}
    pairs = pd.DataFrame({"source": links["FROM"], "target": links["TO"]})
    flows = pairs[pairs.min(axis=1) >= 0].value_counts(sort=False).reset_index()
    with drafting(store, "trips", entry) as draft:
        anchors = write_nodes(store, "Station", draft.key, trips.stations.reset_index(), _STATION)
        write_nodes(store, "Trip", draft.key, table, properties, numbered=True, links=links, anchors=anchors)
        write_flows(store, draft.key, entry.name, anchors, flows)
        draft.written = {"Trip": len(trips), "Station": len(trips.stations)}
        draft.details = {
            "properties": {item.name: item.kind for item in properties},
            "zone": trips.zone,
            "sizes": {"trips": len(trips), "stations": len(trips.stations)},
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
    # `id()` is deprecated, but spares a property look-up and is a tenth of the size of an `elementId`. It is
    # not promised to last from one transaction to the next, so one that names no station is refused.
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
