"""Paths on a network at its two levels: every node, or junctions only."""

from dataclasses import replace

import numpy as np
import pandas as pd

from waygraph.model.arrays import Floats, Ints, offsets_of, sum_by, take_runs
from waygraph.model.errors import InputError
from waygraph.model.network import Network
from waygraph.model.paths import Paths, as_text
from waygraph.model.sorting import find_pairs
from waygraph.model.trips import ENDS, Trips


def junction_paths(network: Network, detailed: Paths) -> Paths:
    """Drop the redundant nodes, so that every step is a road.

    A path that turns back in the middle of a road visits its junction once, and one that goes round a loop
    visits it twice. A path that passes no junction becomes empty.
    """
    keep = network.junction[detailed.nodes]
    visits = np.flatnonzero(keep)
    here, there = visits[:-1], visits[1:]
    again = (detailed.nodes[here] == detailed.nodes[there]) & (detailed.owner[here] == detailed.owner[there])
    here, there = here[again], there[again]
    keep[there[detailed.nodes[here + 1] == detailed.nodes[there - 1]]] = False
    return detailed.keep_visits(keep)


def fill_roads(network: Network, paths: Paths, rank: Floats | None = None) -> tuple[Paths, Ints]:
    """Put back the redundant nodes wherever a step goes from one junction to the next.

    Of several roads between two junctions the shortest is taken, unless one has no redundant node. With `rank`,
    the paths must be over junctions only, and take the road of the lowest rank.
    Also returns the steps, as visits of `paths`, that are neither an edge nor a road.
    """
    nodes, jumps = paths.nodes, paths.steps
    if rank is None:
        jumps = jumps[network.find_edges(nodes[jumps], nodes[jumps + 1]) < 0]
    if not len(jumps):
        return paths, jumps
    roads = network.roads
    order = np.lexsort((roads.length if rank is None else rank, roads.target, roads.source))
    leaving = offsets_of(np.bincount(roads.source, minlength=len(network.ids)))
    found = find_pairs(leaving, roads.target[order], nodes[jumps], nodes[jumps + 1])
    via, via_offsets = take_runs(roads.via_offsets, order[found[found >= 0]])
    added = np.zeros(len(nodes), np.int64)
    added[jumps[found >= 0]] = np.diff(via_offsets)
    filled = np.insert(nodes, np.repeat(np.arange(1, len(nodes) + 1), added), roads.via[via])
    return replace(paths, nodes=filled, offsets=offsets_of(added + 1)[paths.offsets]), jumps[found < 0]


def on_network(
    paths: Paths,
    network: Network,
    whose: str = "A path",
    remedy: str = "Give the network that the paths lie on.",
) -> Paths:
    """Paths at either level as positions in `network`, with every redundant node. Any that leaves it is refused."""
    placed = paths.over(network.ids)
    if (placed.nodes < 0).any():
        fault = f"visits {paths.ids[paths.nodes[placed.nodes.argmin()]]}, which is no node"
    else:
        filled, jumps = fill_roads(network, placed)
        if not len(jumps):
            return filled
        here, there = paths.ids[paths.nodes[jumps[0] : jumps[0] + 2]]
        fault = f"steps from {here} to {there}, which is no road"
    raise InputError(f"{whose} {fault} of the network. {remedy}")


def path_lengths(network: Network, detailed: Paths) -> Floats:
    """The metres of each path."""
    edges = network.find_edges(detailed.nodes[detailed.steps], detailed.nodes[detailed.steps + 1])
    return sum_by(detailed.owner[detailed.steps], network.length[edges], len(detailed))


def paths_as_trips(network: Network, detailed: Paths) -> Trips:
    """Timed paths as trips from their first node to their last, with each `person` in the place of a vehicle."""
    timed = detailed.table[["started_at", "ended_at"]].notna().all(axis=1).to_numpy()
    paths = detailed.take(np.flatnonzero(timed & (detailed.sizes > 0)))
    nodes, codes = np.unique(
        paths.nodes[np.append(paths.offsets[:-1], paths.offsets[1:] - 1)], return_inverse=True
    )
    ids = pd.Index(as_text(network.ids[nodes]), dtype="str")
    stations = pd.DataFrame(
        {"name": pd.Series(index=ids, dtype="str"), "lon": network.lon[nodes], "lat": network.lat[nodes]}
    )
    table = paths.table.assign(
        duration=(paths.table["ended_at"] - paths.table["started_at"]).dt.total_seconds()
    )
    table["mode"] = table.get("mode", pd.Series(index=table.index, dtype="str"))
    for end, station in zip(ENDS, codes.reshape(2, -1), strict=True):
        table[f"{end}_station"] = pd.Categorical.from_codes(station, ids)
    if "person" in table:
        table["vehicle"] = table["person"].astype("category")
    return Trips(table, stations.rename_axis("id"))
