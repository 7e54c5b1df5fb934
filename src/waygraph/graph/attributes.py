"""A few attributes of every trip or path: enough to tell which belong to a group."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from waygraph.graph.catalog import Dataset, edited, reading
from waygraph.graph.columns import Property, stored_properties
from waygraph.graph.records import read_records
from waygraph.graph.store import Store
from waygraph.graph.trip_io import STATION_LINKS
from waygraph.model.conditions import CLOCK_ATTRIBUTES
from waygraph.model.errors import InputError

_STATION_LINKS = {f"{end}_station": kind for end, kind in STATION_LINKS.items()}


def attribute_names(dataset: Dataset) -> list[str]:
    """What a condition on this data set may refer to."""
    kinds = dataset.details.get("properties", {})
    names = [name for name, kind in kinds.items() if kind != "point"]
    names += _STATION_LINKS if dataset.kind == "trips" else ()
    return list(dict.fromkeys([*names, *(CLOCK_ATTRIBUTES if kinds.get("started_at") == "time" else ())]))


def read_attributes(store: Store, dataset: Dataset, names: Collection[str]) -> pd.DataFrame:
    """The named attributes, or the time that they follow from, indexed by `row`."""
    known = attribute_names(dataset)
    if unknown := sorted(set(names).difference(known)):
        raise InputError(f"{dataset.name!r} has no attribute {unknown[0]!r}. It has: {', '.join(known)}.")
    stations = {
        name: kind for name, kind in _STATION_LINKS.items() if name in names and dataset.kind == "trips"
    }
    stored = {item.name: item for item in stored_properties(dataset.details)}
    wanted = {name if name in stored else "started_at" for name in names if name not in stations}
    properties = [Property("row", "integer"), *(stored[name] for name in sorted(wanted))]
    extras = {name: f"[(x)-[:{kind}]->(station) | station.id]" for name, kind in stations.items()}
    with reading(store, dataset):
        table, ends = read_records(store, dataset, properties, extras=extras)
    for name, pages in ends.items():
        if any(len(ids) > 1 for page in pages for ids in page):
            raise edited(dataset.name, f"a trip has two {stations[name]} relationships")
        table[name] = pd.Series([ids[0] if ids else None for page in pages for ids in page], dtype="str")
    if (np.diff(table["row"].to_numpy(np.int64)) == 0).any():
        raise edited(dataset.name, "two of its nodes have the same `row`")
    return table.set_index(table.pop("row").to_numpy(np.int64))
