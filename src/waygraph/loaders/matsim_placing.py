"""Lay simulated legs on a street network: by node id where the two agree, and elsewhere by geometry."""

from dataclasses import replace

import numpy as np
import pandas as pd

from waygraph.loaders.matsim_filling import (
    Parts,
    fill_stretches,
    first_visits,
    in_order,
    insert_ways,
    shortest_ways,
    slack,
)
from waygraph.loaders.matsim_legs import without
from waygraph.loaders.matsim_network import Links
from waygraph.model.arrays import Bools, Floats, Ints, offsets_of, sum_by
from waygraph.model.errors import InputError
from waygraph.model.geometry import haversine
from waygraph.model.ledger import Ledger
from waygraph.model.levels import path_lengths
from waygraph.model.modes import MODES, mode_mask
from waygraph.model.network import Network
from waygraph.model.paths import Paths, positions_of
from waygraph.model.snapping import nearest, usable_junctions

SAME_NODE_METRES = 30.0
"""A node of the same id that is further away has been moved, or has that id by chance."""
TOLERANCE_METRES = 250.0
"""How far a path's end may be from its leg's, and how much of a route may have no street near it."""
DETOUR_SHARE = 0.25

OUTSIDE = "the route leaves the network"
NO_WAY = "the network has no way along the route"
NO_DISTANCE = "begins and ends at one node, so it goes nowhere"

_RETRY_METRES = 150.0
_STOP_TO_STOP = 1.5
"""How much longer the streets between two stops may be than a line drawn between them."""


def check_overlap(links: Links, network: Network, name: str) -> None:
    """Refuse at once a simulation that lies somewhere else than the network."""
    (west, south), (east, north) = (
        np.min([network.lon, network.lat], 1),
        np.max([network.lon, network.lat], 1),
    )

    def overlaps(lon: Floats, lat: Floats) -> bool:
        gap = haversine(lon, lat, np.clip(lon, west, east), np.clip(lat, south, north))
        return bool(gap.min() <= TOLERANCE_METRES)

    if overlaps(links.lon, links.lat):
        return
    remedy = (
        "Its x and y are swapped: x must be the longitude, and y the latitude."
        if overlaps(links.lat, links.lon)
        else "Check --crs, or load a network of that place."
    )
    raise InputError(
        f"The routes are outside the network {name!r}: read as {links.crs}, {links.file} lies around longitude "
        f"{np.median(links.lon):.3f}, latitude {np.median(links.lat):.3f}, and the network around "
        f"{(west + east) / 2:.3f}, {(south + north) / 2:.3f}. {remedy}"
    )


def place_legs(legs: Paths, links: Links, network: Network, ledger: Ledger) -> Paths:
    """Paths over links as continuous paths over `network`. Those that cannot be placed are counted."""
    same = positions_of(links.nodes, network.ids)
    same[haversine(links.lon, links.lat, network.lon[same], network.lat[same]) > SAME_NODE_METRES] = -1
    masks = legs.table["mode"].map({mode: mode_mask([mode]) for mode in MODES}).to_numpy(np.int64)
    legs = replace(legs, table=legs.table.assign(modes=masks))
    for mode in MODES:
        if not (network.modes & mode_mask([mode])).any():
            legs = without(
                legs, (legs.table["mode"] == mode).to_numpy(), f"the network has no street for {mode}", ledger
            )
    metres = sum_by(legs.owner, links.table["length"].to_numpy()[legs.nodes] * ~first_visits(legs), len(legs))
    legs = replace(
        legs, table=legs.table.assign(simulated_metres=np.where(legs.table["teleported"], np.nan, metres))
    )
    parts: Parts = []
    for teleported, place in ((True, _route), (False, _follow)):
        rows = np.flatnonzero(legs.table["teleported"] == teleported)
        parts.append((rows, place(legs.take(rows), links, network, same)))
    if (same >= 0).any():
        # Where a street is gone, passing through every shared node forces a detour. Geometry alone may not.
        misfit = parts[-1][1].table["misfit"].to_numpy()
        poor = np.flatnonzero(misfit > _RETRY_METRES)
        again = _follow(legs.take(rows[poor]), links, network, np.full_like(same, -1))
        better = np.flatnonzero(again.table["misfit"] < misfit[poor])
        parts.append((rows[poor[better]], again.take(better)))
    table = pd.concat(part.table.set_index(rows) for rows, part in parts)
    paths = replace(in_order(network, parts), table=table[~table.index.duplicated("last")].sort_index())
    paths = without(paths, paths.table["outside"].to_numpy(), OUTSIDE, ledger)
    paths = without(paths, paths.table["no_way"].to_numpy() | (paths.sizes == 0), NO_WAY, ledger)
    paths = without(paths, paths.sizes == 1, NO_DISTANCE, ledger)

    edges = network.find_edges(paths.nodes[paths.steps], paths.nodes[paths.steps + 1])
    owner = paths.owner[paths.steps]
    closed = network.modes[edges] & paths.table["modes"].to_numpy(np.uint8)[owner] == 0
    ledger.note("routed by shortest path, not by the simulation", paths.table["routed"].sum())
    ledger.note("placed by geometry, wholly or in part", paths.table["matched"].sum())
    ledger.note(
        "use a street or direction that the network closes to their mode", len(np.unique(owner[closed]))
    )
    return replace(
        paths, table=paths.table.drop(columns=["teleported", "modes", "outside", "no_way", "misfit"])
    )


def _ends(paths: Paths) -> Ints:
    return paths.nodes[[paths.offsets[:-1], paths.offsets[1:] - 1]]


def _route(legs: Paths, links: Links, network: Network, same: Ints) -> Paths:
    """The shortest way between each leg's own end nodes.

    If there is none, it runs between the nearest nodes from which the mode can get anywhere.
    """
    ends, modes = links.table["target"].to_numpy()[_ends(legs)], legs.table["modes"].to_numpy()
    served = np.zeros(len(network.ids) + 1, np.uint8)
    for side in (network.sources, network.targets):
        np.bitwise_or.at(served, side, network.modes)
    rows = np.flatnonzero((served[same[ends]] & modes).all(axis=0))
    ways = shortest_ways(network, same[ends[0, rows]], same[ends[1, rows]], modes[rows])
    parts: Parts = [(rows, ways)]
    left = np.ones(len(legs), np.bool_)
    left[rows[ways.sizes > 0]] = False

    outside, every_node = np.zeros_like(left), replace(network, junction=np.ones_like(network.junction))
    for mask in np.unique(modes[left]).tolist():
        rows = np.flatnonzero(left & (modes == mask))
        usable, nodes = usable_junctions(every_node, mask), ends[:, rows].ravel()
        near = nearest(network, usable, links.lon[nodes], links.lat[nodes], TOLERANCE_METRES)[0].reshape(
            2, -1
        )
        outside[rows] = near.min(axis=0) < 0
        near[:, outside[rows]] = 0
        parts.append((rows, shortest_ways(network, near[0], near[1], modes[rows])))
    table = legs.table.assign(routed=True, matched=False, outside=outside, no_way=False, misfit=0.0)
    return replace(in_order(network, parts), table=table)


def _follow(legs: Paths, links: Links, network: Network, same: Ints) -> Paths:
    """Cut each route at the nodes that the network has too, and fill in the stretches between them."""
    source, target = (links.table[end].to_numpy(np.int32) for end in ("source", "target"))
    drawn = links.road_modes == 0
    length = np.maximum(links.table["length"].to_numpy(), links.straight * np.where(drawn, _STOP_TO_STOP, 1))
    legs = legs.keep_visits((source != target)[legs.nodes] | first_visits(legs))
    travelled = ~first_visits(legs)
    along, modes = np.cumsum(length[legs.nodes] * travelled), legs.table["modes"].to_numpy()
    route = replace(legs, ids=links.nodes, nodes=target[legs.nodes])

    is_cut = (same[route.nodes] >= 0) | ~travelled | np.roll(~travelled, -1)
    cut, at = route.keep_visits(is_cut), np.flatnonzero(is_cut)
    cut = replace(cut, ids=network.ids, nodes=same[cut.nodes].astype(np.int32))
    steps, start, stop = cut.steps, at[cut.steps], at[cut.steps + 1]
    edges, metres = network.find_edges(cut.nodes[steps], cut.nodes[steps + 1]), along[stop] - along[start]
    plain = (edges >= 0) & (stop == start + 1) & (network.modes[edges] & modes[cut.owner[steps]] > 0)
    plain &= network.length[edges] >= metres - slack(metres)
    steps, start, stop, metres = steps[~plain], start[~plain], stop[~plain], metres[~plain]

    owner = cut.owner[steps]
    table = pd.DataFrame({"first": cut.nodes[steps], "last": cut.nodes[steps + 1], "modes": modes[owner]})
    stretches, which = _distinct(route, start, stop, table.assign(metres=metres.round(2)))
    ways = fill_stretches(network, links, stretches).take(which)
    paths = insert_ways(cut, steps, ways)

    def total(groups: Ints, values: Floats | Bools) -> Floats:
        return sum_by(groups, values.astype(np.float64), len(legs))

    simulated = along[legs.offsets[1:] - 1] - along[legs.offsets[:-1]]
    matched = total(owner, ways.table["matched"].to_numpy()) > 0
    astray = total(owner, ways.table["astray"].to_numpy())
    detour = np.where(matched, path_lengths(network, paths) - simulated, 0)
    ends, reached = _ends(route), np.append(paths.nodes, 0)[[paths.offsets[:-1], paths.offsets[1:] - 1]]
    off = haversine(links.lon[ends], links.lat[ends], network.lon[reached], network.lat[reached]).max(axis=0)
    lost = np.maximum(astray, np.where(paths.sizes > 0, off, simulated))
    outside = lost > np.minimum(TOLERANCE_METRES, simulated / 2 + SAME_NODE_METRES)
    no_way = total(owner, ways.table["broken"].to_numpy()) > 0
    no_way |= detour > np.maximum(DETOUR_SHARE * simulated, TOLERANCE_METRES)
    outcome = legs.table.assign(
        routed=total(legs.owner, drawn[legs.nodes] & travelled) > 0,
        matched=matched,
        outside=outside,
        no_way=no_way,
        misfit=np.where(outside | no_way, np.inf, lost + np.abs(detour)),
    )
    return replace(paths, table=outcome)


def _distinct(route: Paths, start: Ints, stop: Ints, table: pd.DataFrame) -> tuple[Paths, Ints]:
    """Many legs share a stretch. Gives each one once, and which of those each of the given stretches is."""
    key = table.assign(start=route.nodes[start], stop=route.nodes[stop], size=stop - start)
    # Stretches of one length between the same nodes may still pass different nodes.
    passed = np.cumsum(pd.util.hash_array(route.nodes))
    key["passed"] = passed[stop] - passed[start]
    which = key.groupby(list(key), sort=False).ngroup().to_numpy()
    first = np.unique(which, return_index=True)[1]
    offsets = offsets_of(stop[first] - start[first] + 1)
    visits = np.repeat(start[first] - offsets[:-1], np.diff(offsets)) + np.arange(offsets[-1])
    return Paths(route.ids, route.nodes[visits], offsets, table.iloc[first].reset_index(drop=True)), which
