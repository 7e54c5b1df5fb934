"""Networks as `Junction` nodes and `ROAD` relationships."""

from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from waygraph.graph.batches import READ_BATCH, in_batches
from waygraph.graph.catalog import Dataset, edited, reading
from waygraph.graph.columns import Property, properties_of
from waygraph.graph.lifecycle import Entry, drafting
from waygraph.graph.records import flatten, read_page, read_places, write_nodes, write_relationships
from waygraph.graph.store import Store
from waygraph.model.arrays import offsets_of, owners, split_runs
from waygraph.model.geometry import haversine
from waygraph.model.modes import ANY_MODE, MODES, mode_names
from waygraph.model.network import Network

_ROAD = """length: $length[i], name: $name[i], highway: $highway[i],
    modes: $mode_names[$modes[i]], via: $via[i],
    geometry: [n IN range($starts[i], $starts[i + 1] - 1) | point({longitude: $lon[n], latitude: $lat[n]})]"""
_ROADS_FROM = """
UNWIND $ids AS id MATCH (a:Junction {waygraph_key: $key, id: id})-[r:ROAD]->(b:Junction {waygraph_key: $key})
WITH collect(id) AS source, collect(b.id) AS target, collect(properties(r)) AS roads
RETURN source, target, [r IN roads | r.length] AS length, [r IN roads | r.name] AS name,
       [r IN roads | r.highway] AS highway, [r IN roads | coalesce(r.via, [])] AS via,
       [r IN roads | reduce(mask = 0, mode IN r.modes | mask + $bits[mode])] AS modes,
       [r IN roads | [p IN coalesce(r.geometry, []) | p.x]] AS lon,
       [r IN roads | [p IN coalesce(r.geometry, []) | p.y]] AS lat
"""


def write_network(store: Store, entry: Entry, network: Network) -> None:
    """Store the junctions and roads. Each road keeps the ids and places of its redundant nodes."""
    roads, junctions = network.roads, np.flatnonzero(network.junction)
    places = pd.DataFrame(
        {"id": network.ids, "name": network.junction_names(), "lon": network.lon, "lat": network.lat}
    )
    places = places.iloc[junctions]
    streets = {
        name: np.where(network.streets[name].isna(), np.array(None), network.streets[name])
        for name in ("name", "highway")
    }

    def lists(rows: slice) -> dict[str, list[Any]]:
        offsets = roads.via_offsets[rows.start : rows.stop + 1]
        via, starts = roads.via[offsets[0] : offsets[-1]], offsets - offsets[0]
        arrays = {"length": roads.length[rows], "modes": roads.modes[rows], "starts": starts}
        arrays |= {"lon": network.lon[via], "lat": network.lat[via]}
        arrays |= {name: values[roads.street[rows]] for name, values in streets.items()}
        return {name: values.tolist() for name, values in arrays.items()} | {
            "via": split_runs(network.ids[via], starts)
        }

    with drafting(store, "network", entry) as draft:
        properties = properties_of(places, ["location"])
        anchors = write_nodes(store, "Junction", draft.key, places, properties)
        ends = np.searchsorted(junctions, roads.source), np.searchsorted(junctions, roads.target)
        names = [mode_names(mask) for mask in range(ANY_MODE + 1)]
        write_relationships(store, "ROAD", draft.key, anchors, ends, _ROAD, lists, mode_names=names)
        draft.written["Junction"] = len(junctions)
        sizes = {
            "junctions": len(junctions),
            "roads": len(roads),
            "nodes": len(network.ids),
            "edges": len(network.targets),
        }
        draft.details = {"ids": properties[0].kind, "sizes": sizes}


def read_network(store: Store, dataset: Dataset) -> Network:
    """Rebuild the detailed network. A road's length is shared among its edges by their geometry."""
    bits = {mode: 1 << bit for bit, mode in enumerate(MODES)}
    with reading(store, dataset):
        properties = [Property("id", dataset.details["ids"]), Property("location", "point")]
        junctions = read_places(store, "Junction", dataset.key, properties)
        ids = junctions["id"].tolist()
        pages = in_batches(
            "Reading roads", len(ids), READ_BATCH // 2,
            lambda rows: read_page(store, _ROADS_FROM, key=dataset.key, ids=ids[rows], bits=bits),
        )  # fmt: skip
    plain = ("source", "target", "length", "modes", "name", "highway")
    roads = pd.DataFrame({name: list(chain.from_iterable(page[name] for page in pages)) for name in plain})
    (via, sizes), (lon, points), (lat, _) = (
        flatten([page[name] for page in pages], "Some roads' nodes") for name in ("via", "lon", "lat")
    )
    lengths = pd.to_numeric(roads["length"], errors="coerce").to_numpy(np.float64)
    if (
        (sizes != points).any()
        or not (lengths >= 0).all()
        or roads["modes"].hasnans
        or junctions["lon"].hasnans
        or lon.null_count
    ):
        fault = "a junction lacks its location, or a road its length, known modes or one point for each `via` node"
        raise edited(dataset.name, fault)
    if len(via) and pa.types.is_string(via.type) != (dataset.details["ids"] == "text"):
        raise edited(dataset.name, "the ids of `via` nodes are not of the type of the junctions'")
    inner = pd.DataFrame(
        {"id": via.to_pylist(), "lon": lon.to_pandas(), "lat": lat.to_pandas(), "keep": False}
    )
    outer = junctions.assign(id=ids, keep=True)
    nodes = pd.concat([outer, inner] if len(inner) else [outer]).drop_duplicates("id", ignore_index=True)
    return _from_roads(nodes, roads.assign(length=lengths), inner["id"], offsets_of(sizes))


def _from_roads(
    nodes: pd.DataFrame, roads: pd.DataFrame, via: "pd.Series[Any]", via_offsets: np.ndarray
) -> Network:
    position = pd.Index(nodes["id"]).get_indexer
    inner = position(pd.Index(via))
    source = np.insert(inner, via_offsets[:-1], position(pd.Index(roads["source"])))
    target = np.insert(inner, via_offsets[1:], position(pd.Index(roads["target"])))
    road = owners(via_offsets + np.arange(len(via_offsets)))
    lon, lat = nodes["lon"].to_numpy(np.float64), nodes["lat"].to_numpy(np.float64)
    drawn = haversine(lon[source], lat[source], lon[target], lat[target]) + 1e-12
    streets = roads[["name", "highway"]].astype("str").groupby(["name", "highway"], dropna=False, sort=False)
    edges = {
        "source": source,
        "target": target,
        "length": drawn * (roads["length"].to_numpy() / np.bincount(road, drawn))[road],
        "modes": roads["modes"].to_numpy(np.uint8)[road],
        "street": streets.ngroup().to_numpy()[road],
    }
    return Network.from_edges(nodes, pd.DataFrame(edges, copy=False), streets.head(1).reset_index(drop=True))
