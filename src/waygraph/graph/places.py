"""Small look-ups about junctions, stations and streets, which spare reading a whole network."""

import difflib
from itertools import pairwise
from typing import Any

import numpy as np

from waygraph.graph.batches import READ_BATCH, in_batches
from waygraph.graph.catalog import Dataset
from waygraph.graph.store import Run, Store
from waygraph.model.arrays import Ids, Ints
from waygraph.model.errors import InputError

_ROADS = "MATCH (a:Junction {waygraph_key: $key})-[r:ROAD]->(b) WHERE a.id IS NOT NULL"


def place_names(store: Store, dataset: Dataset, ids: list[Any], *, detailed: bool = False) -> dict[Any, str]:
    """The names of those stations or junctions of a data set that have one; of redundant nodes, their street."""
    label, key = "Station" if dataset.kind == "trips" else "Junction", dataset.network_key or dataset.key
    query = f"UNWIND $ids AS id MATCH (x:{label} {{waygraph_key: $key, id: id}}) RETURN id, x.name AS name"
    rows = store.read(query, key=key, ids=ids)
    if detailed and dataset.network:
        query = f"{_ROADS} UNWIND r.via AS id WITH r, id WHERE id IN $ids RETURN id, r.name AS name"
        rows += store.read(query, key=key, ids=ids)
    return {row["id"]: row["name"] for row in rows if row["name"]}


def street_steps(store: Store, dataset: Dataset, street: str, *, detailed: bool) -> list[list[Any]]:
    """Every step, as a pair of ids, along the roads of this name in the network that paths lie on."""
    if dataset.network is None:
        raise InputError(f"{dataset.name!r} is on no network, so it has no streets. Give a node id instead.")
    query = f"{_ROADS} AND toLower(r.name) = toLower($street) RETURN [a.id] + r.via + [b.id] AS nodes"
    roads = [row["nodes"] for row in store.read(query, key=dataset.network_key, street=street)]
    if not roads:
        names = store.read(f"{_ROADS} RETURN collect(DISTINCT r.name) AS names", key=dataset.network_key)[0][
            "names"
        ]
        close = difflib.get_close_matches(street, list(map(str, names)))
        hint = f"Did you mean {' or '.join(map(repr, close))}?" if close else "Give its full name."
        raise InputError(f"The network {dataset.network!r} has no street {street!r}. {hint}")
    return [list(step) for nodes in roads for step in pairwise(nodes if detailed else (nodes[0], nodes[-1]))]


def junction_degrees(store: Store, network_key: int, ids: Ids) -> Ints:
    """How many junctions can be reached from each in one step."""
    query = """UNWIND $ids AS id OPTIONAL MATCH (a:Junction {waygraph_key: $key, id: id})
        RETURN collect(COUNT { MATCH (a)-[:ROAD]->(b) RETURN DISTINCT b }) AS degrees"""
    pages = in_batches(
        "Reading junctions",
        len(ids),
        READ_BATCH,
        lambda rows: store.read(query, key=network_key, ids=ids[rows].tolist()),
    )
    return np.array([degree for page in pages for degree in page[0]["degrees"]], np.int64)


def link_stations(
    store: Store, trips: Dataset, network: Dataset, mode: str, links: list[tuple[str, Any, float]]
) -> None:
    """Give stations their `NEAR` for one mode and network, from (station id, junction id, metres)."""

    def work(run: Run) -> None:
        keys = {"trips": trips.key, "network": network.key, "mode": mode}
        run(
            """MATCH (s:Station {waygraph_key: $trips})-[near:NEAR {mode: $mode}]->(:Junction {waygraph_key: $network})
            WHERE s.id IS NOT NULL DELETE near""",
            **keys,
        )
        run(
            """UNWIND $links AS link
            MATCH (s:Station {waygraph_key: $trips, id: link[0]}), (j:Junction {waygraph_key: $network, id: link[1]})
            CREATE (s)-[:NEAR {mode: $mode, metres: link[2]}]->(j)""",
            links=links,
            **keys,
        )

    store.transaction(work)
