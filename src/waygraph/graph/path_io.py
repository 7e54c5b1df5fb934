"""Paths as `Path` nodes, each with its node ids in a list."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import pandas as pd

from waygraph.graph.batches import WRITE_BATCH
from waygraph.graph.catalog import Dataset, edited, reading
from waygraph.graph.columns import properties_of, stored_properties
from waygraph.graph.edits import check_lists
from waygraph.graph.lifecycle import Entry, drafting
from waygraph.graph.records import find_anchors, flatten, read_records, write_flows, write_nodes
from waygraph.graph.store import Store
from waygraph.model.arrays import Ints, offsets_of, split_runs
from waygraph.model.errors import InputError
from waygraph.model.geometry import tiles
from waygraph.model.levels import junction_paths, path_lengths
from waygraph.model.network import Network
from waygraph.model.paths import Paths, number_nodes

_VISITS_A_BATCH = 250_000


def write_paths(store: Store, entry: Entry, paths: Paths, network: Network | None) -> None:
    """Store paths. On a network they are given at the detailed level, and both levels are kept.

    Without a network, the data set gets a `Junction` of its own for each node.
    """
    coarse = paths if network is None else junction_paths(network, paths)
    table = paths.table if network is None else paths.table.assign(metres=path_lengths(network, paths))
    properties = properties_of(table)
    visited, coarse = np.flatnonzero(np.bincount(coarse.nodes)), coarse.compact()
    place = np.append(coarse.nodes, -1)
    links = {
        "STARTS_AT": place[np.where(coarse.sizes > 0, coarse.offsets[:-1], -1)],
        "ENDS_AT": place[np.where(coarse.sizes > 0, coarse.offsets[1:] - 1, -1)],
    }
    lists = {"nodes": _id_lists(coarse)} | (
        {"detail": _id_lists(paths)} if len(paths.nodes) > len(coarse.nodes) else {}
    )

    with drafting(store, "paths", entry) as draft:
        draft.written["Path"] = len(paths)
        if entry.network is None or network is None:
            places = pd.DataFrame({"id": coarse.ids})
            anchors = write_nodes(store, "Junction", draft.key, places, properties_of(places))
            draft.written["Junction"] = len(places)
        else:
            anchors = find_anchors(store, "Junction", entry.network.key, coarse.ids)
            anchors = anchors._replace(tiles=tiles(network.lon[visited], network.lat[visited]))
        batch = _batch(len(paths), len(paths.nodes))
        write_nodes(
            store,
            "Path",
            draft.key,
            table,
            properties,
            numbered=True,
            links=links,
            anchors=anchors,
            lists=lists,
            batch=batch,
        )
        write_flows(store, draft.key, entry.name, anchors, coarse.flows())
        draft.details = {
            "properties": {item.name: item.kind for item in properties},
            "survey": paths.survey,
            "sizes": {"paths": len(paths), "visits": len(coarse.nodes), "detailed_visits": len(paths.nodes)},
        } | (
            {"zone": str(table["started_at"].dt.tz)}
            if any(item.kind == "time" for item in properties)
            else {}
        )


def read_paths(
    store: Store,
    dataset: Dataset,
    *,
    rows: Ints | None = None,
    detailed: bool = False,
    attributes: Collection[str] | None = None,
) -> Paths:
    """Read all paths or some rows, at either level, with all attributes or only the named ones."""
    properties = [
        item for item in stored_properties(dataset.details) if attributes is None or item.name in attributes
    ]
    sizes = dataset.details["sizes"]
    short, long = "coalesce(x.nodes, [])", "coalesce(x.detail, x.nodes, [])"
    wanted = {"nodes": long if detailed else short}
    if rows is None and sizes["detailed_visits"] > sizes["visits"]:
        wanted["visits"] = f"size({short}) + size({long})"  # a quick sign that either list was edited
    batch = _batch(dataset.count, sizes["detailed_visits" if detailed else "visits"])
    with reading(store, dataset):
        table, extras = read_records(store, dataset, properties, rows=rows, extras=wanted, batch=batch)
        if (
            "visits" in extras
            and sum(map(sum, extras["visits"])) != sizes["visits"] + sizes["detailed_visits"]
        ):
            check_lists(store, dataset)
    visits, lengths = flatten(extras["nodes"], "Some paths' nodes")
    try:
        return Paths(*number_nodes(visits), offsets_of(lengths), table, dataset.details["survey"])
    except InputError as error:
        raise edited(dataset.name, "its node ids are neither all integers nor all text") from error


def _batch(paths: int, visits: int) -> int:
    return int(np.clip(_VISITS_A_BATCH * paths // max(visits, 1), 1, WRITE_BATCH))


def _id_lists(paths: Paths) -> Callable[[slice], list[Any]]:
    def lists(rows: slice) -> list[Any]:
        offsets = paths.offsets[rows.start : rows.stop + 1]
        return split_runs(paths.ids[paths.nodes[offsets[0] : offsets[-1]]], offsets - offsets[0])

    return lists
