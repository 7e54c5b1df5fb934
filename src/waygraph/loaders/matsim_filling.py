"""Find the streets of a detailed network that a stretch of a simulated route stands for."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from waygraph.loaders.map_matching import match_traces
from waygraph.loaders.matsim_network import Links
from waygraph.model.arrays import Bools, Floats, Ints, offsets_of, sum_by, take_runs
from waygraph.model.levels import path_lengths
from waygraph.model.modes import ANY_MODE
from waygraph.model.network import Network
from waygraph.model.paths import Paths
from waygraph.model.routing import shortest_routes

_SLACK_SHARE, _SLACK_METRES = 0.1, 15.0
_LONGEST_UNCHECKED = 500.0
"""Metres of unknown nodes that a way of the right length may stand for, without a look at where they are."""
_RULE_METRES = 50.0
"""How much better a matched way must fit for each rule of the map that it breaks."""

Parts = list[tuple[Ints, Paths]]
"""Paths that were found in several goes, each with its row numbers."""


def slack(metres: Floats) -> Floats:
    """By how much the lengths of one street may differ between two maps."""
    return _SLACK_SHARE * metres + _SLACK_METRES


def fill_stretches(network: Network, links: Links, stretches: Paths) -> Paths:
    """The way over `network` for each stretch, which is a path over the simulation's nodes.

    Their table has `modes`, `metres`, and the network's nodes `first` and `last`, -1 where it has no such node.
    The first of these that applies is taken:

    1. for one link, a road between the same junctions that is about as long;
    2. the shortest way, unless it is longer than the stretch, or skips nodes and is shorter;
    3. the way that the map matcher finds along the stretch's nodes.

    The simulation may have used a street that this map has closed or turned. So where the mode's own streets
    do not fit, rules 2 and 3 try them in both directions, and then every street.

    The result's table has `matched`, for rule 3; `astray`, the metres that are not near the way; and `broken`,
    where the network does not join the way's parts, so that it is of no use.
    """
    table = stretches.table
    first, last, modes, metres = (table[name].to_numpy() for name in ("first", "last", "modes", "metres"))
    one_link, left = stretches.sizes == 2, np.ones(len(stretches), np.bool_)
    by_id = (first >= 0) & (last >= 0) & (one_link | (metres <= _LONGEST_UNCHECKED))
    found: Parts = []

    def offer(rows: Ints, ways: Paths, taken: Bools) -> None:
        found.append((rows[taken], ways.take(np.flatnonzero(taken))))

    rows, ways = _like_roads(network, table[by_id & one_link])
    found.append((rows, ways))
    left[rows] = False
    networks = list(_looser(network))
    for streets in networks:
        rows = np.flatnonzero(left & by_id)
        ways = shortest_ways(streets, first[rows], last[rows], modes[rows])
        excess = path_lengths(network, ways) - metres[rows]
        fits = (np.where(one_link[rows], excess, np.abs(excess)) <= slack(metres[rows])) & (ways.sizes > 0)
        offer(rows, ways, fits)
        left[rows[fits]] = False

    best, astray = np.where(left, np.inf, 0), np.zeros(len(stretches))
    broken = np.zeros_like(left)
    for leniency, streets in enumerate(networks):
        rows = np.flatnonzero(best > leniency * _RULE_METRES)
        ways, far, apart = _match(streets, links, stretches.take(rows))
        excess = np.abs(path_lengths(network, ways) - metres[rows]) - slack(metres[rows])
        misfit = np.where(apart, np.inf, far) + np.maximum(excess, 0) + leniency * _RULE_METRES
        better = (misfit < best[rows]) | (leniency == 0)
        offer(rows, ways, better)
        rows = rows[better]
        best[rows], astray[rows], broken[rows] = misfit[better], far[better], apart[better]
    return replace(
        in_order(network, found), table=pd.DataFrame({"matched": left, "astray": astray, "broken": broken})
    )


def shortest_ways(network: Network, first: Ints, last: Ints, modes: Ints) -> Paths:
    """The shortest way between each pair of nodes for its own mask of modes; empty where there is none."""
    found: Parts = []
    for mask in np.unique(modes).tolist():
        rows = np.flatnonzero(modes == mask)
        rows = rows[np.argsort(first[rows], kind="stable")]
        found.append((rows, _ways(network, *shortest_routes(network, first[rows], last[rows], modes=mask))))
    return in_order(network, found)


def in_order(network: Network, parts: Parts) -> Paths:
    """One path for each row number, in their order. Of several, it is the one that was found last."""
    nothing = np.empty(0, np.int32)
    rows = np.concatenate([nothing, *(rows for rows, _ in parts)])
    nodes = np.concatenate([nothing, *(part.nodes for _, part in parts)])
    offsets = offsets_of(np.concatenate([nothing, *(part.sizes for _, part in parts)]))
    return _ways(network, nodes, offsets).take(len(rows) - 1 - np.unique(rows[::-1], return_index=True)[1])


def insert_ways(paths: Paths, visits: Ints, ways: Paths) -> Paths:
    """Put a way after each of the visits, then leave out unknown nodes and a node that follows itself."""
    added = np.zeros(len(paths.nodes), np.int64)
    added[visits] = ways.sizes
    nodes = np.insert(paths.nodes, np.repeat(visits + 1, ways.sizes), ways.nodes)
    paths = replace(paths, nodes=nodes, offsets=offsets_of(added + 1)[paths.offsets]).keep_visits(nodes >= 0)
    return paths.keep_visits((np.diff(paths.nodes, prepend=-1) != 0) | first_visits(paths))


def first_visits(paths: Paths) -> Bools:
    """Marks the visit with which each path starts."""
    return np.diff(paths.owner, prepend=-1) > 0


def _ways(network: Network, nodes: Ints, offsets: Ints) -> Paths:
    return Paths(network.ids, nodes, offsets, pd.DataFrame(index=range(len(offsets) - 1)))


def _between(network: Network, ends: pd.DataFrame, inner: Paths) -> Paths:
    """Each inner path, with its `first` node before it and its `last` after it."""
    pairs = _ways(network, ends[["first", "last"]].to_numpy(np.int32).ravel(), 2 * np.arange(len(ends) + 1))
    return insert_ways(pairs, pairs.offsets[:-1], inner)


def _looser(network: Network) -> Iterator[Network]:
    """The network, then with each mode's streets open both ways, then with every street open to all."""
    yield network
    back = network.find_edges(network.targets, network.sources)
    yield replace(network, modes=np.where(back >= 0, network.modes | network.modes[back], network.modes))
    yield replace(network, modes=np.full_like(network.modes, ANY_MODE))


def _like_roads(network: Network, table: pd.DataFrame) -> tuple[Ints, Paths]:
    """The rows that have such a road, and its nodes. A crescent is so told from the street that it leaves."""
    roads = network.roads
    known = {"first": roads.source, "last": roads.target, "length": roads.length, "open": roads.modes}
    pairs = table.reset_index(names="row").merge(pd.DataFrame(known).reset_index(names="road"))
    pairs["error"] = (pairs["length"] - pairs["metres"]).abs()
    alike = (pairs["error"] <= slack(pairs["metres"].to_numpy())) & (pairs["open"] & pairs["modes"] > 0)
    pairs = pairs[alike].sort_values("error", kind="stable").drop_duplicates("row")
    via, offsets = take_runs(roads.via_offsets, pairs["road"].to_numpy())
    return pairs["row"].to_numpy(), _between(network, pairs, _ways(network, roads.via[via], offsets))


def _match(network: Network, links: Links, stretches: Paths) -> tuple[Paths, Floats, Bools]:
    """The matcher's way, joined up and to the known ends; the metres not near it; and if it has a break."""
    table, found = stretches.table, Parts()
    modes, near = table["modes"].to_numpy(), np.zeros(len(stretches))
    for mask in np.unique(modes).tolist():
        rows = np.flatnonzero(modes == mask)
        fixes = stretches.take(rows)
        pieces = match_traces(
            network, links.lon[fixes.nodes], links.lat[fixes.nodes], fixes.offsets, modes=mask
        )
        near[rows] = sum_by(pieces.trace, pieces.matched_share, len(rows))
        offsets = pieces.offsets[np.searchsorted(pieces.trace, np.arange(len(rows) + 1))]
        found.append((rows, _ways(network, pieces.nodes, offsets)))
    ways = _between(network, table, in_order(network, found))
    jumps = ways.steps[network.find_edges(ways.nodes[ways.steps], ways.nodes[ways.steps + 1]) < 0]
    joins = shortest_ways(network, ways.nodes[jumps], ways.nodes[jumps + 1], modes[ways.owner[jumps]])
    broken = np.bincount(ways.owner[jumps[joins.sizes == 0]], minlength=len(ways)) > 0
    return insert_ways(ways, jumps, joins), table["metres"].to_numpy() * (1 - near), broken
