"""Networks as `Junction` nodes and `ROAD` relationships."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from waygraph.graph.batches import READ_BATCH, in_batches
from waygraph.graph.catalog import Dataset, edited, reading
from waygraph.graph.columns import Kind, properties_of, to_arrow
from waygraph.graph.drafts import MEMBERS
from waygraph.graph.lifecycle import Entry, drafting
from waygraph.graph.records import read_page, write_nodes, write_relationships
from waygraph.graph.store import Store
from waygraph.model.arrays import Ints, offsets_of, owners, take_runs
from waygraph.model.geometry import chord_metres, tiles, unit_vectors
from waygraph.model.modes import ANY_MODE, MODES, mode_names
from waygraph.model.network import Network
from waygraph.model.progress import progress

_ROAD = """length: $length[i], name: $name[i], highway: $highway[i],
    modes: $mode_names[$modes[i]], via: $via[$starts[i]..$starts[i + 1]],
    geometry: [n IN range($starts[i], $starts[i + 1] - 1) | point({longitude: $lon[n], latitude: $lat[n]})]"""
_IDS = f"""{MEMBERS["Junction"]} WITH x ORDER BY x.waygraph_key, x.id RETURN collect(x.id) AS ids"""
# Flat lists are several times faster to move than a list for each road. `Anchors` says why `id()` is used.
_PAGE = """
MATCH (x:Junction {waygraph_key: $key}) WHERE $low <= x.id <= $high
WITH collect(x) AS places, collect(id(x)) AS node, collect(x.id) AS id, collect(x.location) AS points
CALL (places) {
  UNWIND places AS a MATCH (a)-[road:ROAD]->(b) WITH a, b, properties(road) AS r
  RETURN collect(id(a)) AS source, collect(id(b)) AS target, collect(coalesce(r.length, -1)) AS length,
         collect(coalesce(r.name, '')) AS name, collect(coalesce(r.highway, '')) AS highway,
         collect(coalesce(reduce(mask = 0, mode IN r.modes | mask + $bits[mode]), -1)) AS modes,
         collect(CASE coalesce(size(r.via), 0) WHEN coalesce(size(r.geometry), 0)
                 THEN coalesce(size(r.via), 0) ELSE -1 END) AS inner,
         collect(r.via) AS vias, collect(r.geometry) AS lines
}
CALL (vias) { UNWIND vias AS ids UNWIND ids AS id RETURN collect(id) AS via }
CALL (points, lines) {
  UNWIND [points] + lines AS line UNWIND line AS p RETURN collect(p.x) AS lon, collect(p.y) AS lat
}
RETURN node, id, source, target, length, name, highway, modes, inner, via, lon, lat
"""
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("node", "source", "target", "modes", "inner"), "integer"),
    **dict.fromkeys(("length", "lon", "lat"), "float"),
    **dict.fromkeys(("name", "highway"), "text"),
}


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

    def lists(rows: Ints) -> dict[str, list[Any]]:
        inner, starts = take_runs(roads.via_offsets, rows)
        via = roads.via[inner]
        arrays = {"length": roads.length[rows], "modes": roads.modes[rows], "starts": starts}
        arrays |= {"via": network.ids[via], "lon": network.lon[via], "lat": network.lat[via]}
        arrays |= {name: values[roads.street[rows]] for name, values in streets.items()}
        return {name: values.tolist() for name, values in arrays.items()}

    with drafting(store, "network", entry) as draft:
        properties = properties_of(places, ["location"])
        anchors = write_nodes(store, "Junction", draft.key, places, properties)
        anchors = anchors._replace(tiles=tiles(network.lon[junctions], network.lat[junctions]))
        place = np.cumsum(network.junction) - 1
        ends = place[roads.source], place[roads.target]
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
    bits, kind = {mode: 1 << bit for bit, mode in enumerate(MODES)}, dataset.details["ids"]

    def read(rows: slice) -> tuple[pa.Table, pa.Table, pa.Table]:
        page = read_page(
            store, _PAGE, key=dataset.key, low=ids[rows.start], high=ids[rows.stop - 1], bits=bits
        )
        found = {name: to_arrow(values, _KINDS.get(name, kind), name) for name, values in page.items()}
        count, inner, via = len(found["id"]), found["inner"].to_numpy(), found.pop("via")
        if (
            count + len(via) != len(found["lon"])
            or len(via) != inner.sum()
            or any((found[name].to_numpy() < 0).any() for name in ("inner", "length", "modes"))
        ):
            fault = "a junction lacks its location, or a road its length, known modes or one point for each `via` node"
            raise edited(dataset.name, fault)
        lon, lat = found.pop("lon"), found.pop("lat")
        return (
            pa.table(
                {"id": found.pop("id"), "lon": lon[:count], "lat": lat[:count], "node": found.pop("node")}
            ),
            pa.table({"id": via, "lon": lon[count:], "lat": lat[count:]}),
            pa.table(found),
        )

    with reading(store, dataset):
        ids = store.read(_IDS, key=dataset.key)[0]["ids"]
        if not len(to_arrow(ids, kind, "id")):
            raise edited(dataset.name, "it has no junction left")
        pages = in_batches("Reading roads", len(ids), READ_BATCH // 2, read, threads=3)
    junctions, inner, roads = (pa.concat_tables(tables).to_pandas() for tables in zip(*pages, strict=True))
    pages.clear()
    with progress("Joining roads"):
        return _from_roads(junctions, inner, roads)


def _from_roads(junctions: pd.DataFrame, inner: pd.DataFrame, roads: pd.DataFrame) -> Network:
    """`inner` has the roads' redundant nodes, in order. A road that leads out of the data set is left out."""
    position = pd.Index(junctions.pop("node")).get_indexer
    nodes = pd.concat([junctions, inner], ignore_index=True)
    number, ids = pd.factorize(nodes["id"])
    row = np.empty(len(ids), np.int64)
    row[number[::-1]] = np.arange(len(number))[::-1]
    lon, lat = nodes["lon"].to_numpy()[row], nodes["lat"].to_numpy()[row]
    ends = position(pd.Index(roads["source"])), position(pd.Index(roads["target"]))
    via, offsets = number[len(junctions) :].astype(np.int32), offsets_of(roads["inner"].to_numpy())
    source, target = np.insert(via, offsets[:-1], ends[0]), np.insert(via, offsets[1:], ends[1])
    road = owners(offsets + np.arange(len(offsets)))
    places = unit_vectors(lon, lat)
    drawn = chord_metres(places, source, places, target) + 1e-12
    streets = roads[["name", "highway"]].groupby(["name", "highway"], sort=False)
    edges = {
        "source": source,
        "target": target,
        "length": drawn * (roads["length"].to_numpy() / np.bincount(road, drawn))[road],
        "modes": (roads["modes"].to_numpy(np.uint8) * (ends[1] >= 0))[road],
        "street": streets.ngroup().to_numpy(np.int32)[road],
    }
    names = streets.head(1).astype("str").reset_index(drop=True)
    nodes = pd.DataFrame(
        {"id": np.asarray(ids), "lon": lon, "lat": lat, "keep": row < len(junctions)}, copy=False
    )
    return Network.from_edges(nodes, pd.DataFrame(edges, copy=False), names.mask(names == ""))
