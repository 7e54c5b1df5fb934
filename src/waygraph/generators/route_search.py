"""The cheapest route from road to road, where turns cost too and each traveller sees costs of their own."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numba import njit
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, connected_components

from waygraph.model.arrays import Bools, Floats, Ints, offsets_of, owners, take_runs
from waygraph.model.geometry import EARTH_RADIUS, unit_vectors
from waygraph.model.junctions import trace_roads
from waygraph.model.network import Network
from waygraph.model.routing import heap_pop, heap_push
from waygraph.model.sorting import order_by
from waygraph.model.threads import map_threads

TASTES = 4096
_PAIRS_A_TASK = 256


class Costs(NamedTuple):
    """What travellers minimise. A closed road costs infinity."""

    road: Floats
    turn: Floats
    per_metre: float
    """What the search takes the straight line to the goal to cost. If nothing is cheaper, its routes are the best."""
    stretch: Ints
    """Roads with one number are liked or disliked together."""
    tastes: Floats
    """`TASTES` factors on a road's cost. A traveller takes one for each stretch."""


class _Layout(NamedTuple):
    first_turn: Ints
    """The turns from road `r` are numbered from here, and lead onto the roads from `first_onto[r]` on."""
    first_onto: Ints
    end: Floats
    """Where each road ends, in metres from the Earth's centre."""
    of_edge: Ints
    passed: Floats
    """For each edge, the share of its road that lies before it, and that lies before its end."""
    edges_out: Ints
    edges_in: Ints
    first_in: Ints


@dataclass(frozen=True, eq=False)
class RoadGraph:
    """A network laid out for searching. Road `r` has the edges `edges[first_edge[r]:first_edge[r + 1]]`."""

    network: Network
    edges: Ints
    first_edge: Ints
    layout: _Layout

    @classmethod
    def of(cls, network: Network) -> Self:
        """Number the turns."""
        roads, count = network.roads, len(network.ids)
        edges, first_edge = trace_roads(network.offsets, network.targets, network.junction)
        leaving = offsets_of(np.bincount(roads.source, minlength=count))
        along, road = np.append(0, np.cumsum(network.length[edges] + 1e-6)), owners(first_edge)
        passed = np.empty((len(edges), 2))
        passed[edges] = (np.column_stack([along[:-1], along[1:]]) - along[first_edge[road], None]) / np.diff(
            along[first_edge]
        )[road, None]
        layout = _Layout(
            offsets_of(np.diff(leaving)[roads.target]), leaving[roads.target].astype(np.int32),
            unit_vectors(network.lon[roads.target], network.lat[roads.target]) * EARTH_RADIUS, roads.of_edge, passed,
            network.offsets, order_by(network.targets, count),
            offsets_of(np.bincount(network.targets, minlength=count)),
        )  # fmt: skip
        return cls(network, edges, first_edge, layout)

    def turns(self) -> tuple[Ints, Ints]:
        """The road that each turn is from, and the one that it is onto."""
        before = owners(self.layout.first_turn)
        return before, self.layout.first_onto[before] + np.arange(len(before)) - self.layout.first_turn[
            before
        ]

    def turn_of(self, before: Ints, after: Ints) -> Ints:
        """The turn between each two roads that follow each other."""
        turn: Ints = self.layout.first_turn[before] + after - self.layout.first_onto[before]
        return turn

    def mainland(self, open_roads: Bools) -> Bools:
        """The roads that can be reached from the largest part of the open network."""
        roads, size = self.network.roads, len(self.network.ids)
        ends = roads.source[open_roads], roads.target[open_roads]
        graph = csr_array((np.ones(len(ends[0])), ends), (size, size))
        part = connected_components(graph, connection="strong")[1]
        reached = np.zeros(size, np.bool_)
        reached[breadth_first_order(graph, int(np.argmax(part == np.bincount(part).argmax())))[0]] = True
        found: Bools = reached[roads.source] & open_roads
        return found

    def search(self, costs: Costs, mainland: Bools, origins: Ints, goals: Ints, seeds: Ints) -> "Routes":
        """A route for each traveller between two nodes, or an empty one."""
        places = unit_vectors(self.network.lon[goals], self.network.lat[goals]) * EARTH_RADIUS
        pairs = np.column_stack([origins, goals, seeds]).astype(np.int64)
        size = max(_PAIRS_A_TASK, len(pairs) // 16)
        parts = map_threads(
            lambda first: _search(self.layout, costs, mainland, pairs[first:][:size], places[first:][:size]),
            range(0, max(len(pairs), 1), size),
        )
        roads, sizes, ends = (np.concatenate(column) for column in zip(*parts, strict=True))
        return Routes(roads, offsets_of(sizes), ends)

    def nodes(self, routes: "Routes") -> tuple[Ints, Ints]:
        """Every node of each route, and the offsets."""
        found, position = np.diff(routes.offsets) > 0, np.empty_like(self.edges)
        position[self.edges] = np.arange(len(self.edges))
        bounds = np.column_stack([self.first_edge[routes.roads], self.first_edge[routes.roads + 1]])
        bounds[routes.offsets[:-1][found], 0] = position[routes.ends[found, 0]]
        bounds[routes.offsets[1:][found] - 1, 1] = position[routes.ends[found, 1]] + 1
        taken, offsets = take_runs(bounds.ravel(), 2 * np.arange(len(bounds)))
        offsets = offsets[routes.offsets]
        starts = self.network.sources[routes.ends[found, 0]]
        nodes = np.insert(self.network.targets[self.edges[taken]], offsets[:-1][found], starts)
        return nodes, offsets + offsets_of(found)


class Routes(NamedTuple):
    """Route `p` takes `roads[offsets[p]:offsets[p + 1]]`, from the edge `ends[p, 0]` to the edge `ends[p, 1]`."""

    roads: Ints
    offsets: Ints
    ends: Ints


@njit(cache=True, inline="always")
def _price(costs: Costs, road: int, seed: int) -> float:
    mixed = (costs.stretch[road] + seed) * 0x2545F4914F6CDD1D
    return float(
        costs.road[road] * costs.tastes[((mixed ^ (mixed >> 32)) * 0x369DEA0F31A53F85 >> 40) & (TASTES - 1)]
    )


@njit(cache=True, inline="always")
def _ahead(end: Floats, road: int, place: Floats) -> float:
    return float(
        np.sqrt(
            (end[road, 0] - place[0]) ** 2 + (end[road, 1] - place[1]) ** 2 + (end[road, 2] - place[2]) ** 2
        )
    )


@njit(cache=True, nogil=True)
def _search(
    layout: _Layout, costs: Costs, mainland: Bools, pairs: Ints, places: Floats
) -> tuple[Ints, Ints, Ints]:
    """A* over roads. A label is the cost up to a road's end; its parent is a road, or -1 less the first edge."""
    count, of_edge, passed = len(costs.road), layout.of_edge, layout.passed
    best, parent, state = np.empty(count), np.empty(count, np.int32), np.full(count, -1, np.int32)
    arrival = np.full(count, -1)  # the edge by which a road enters the goal
    keys, items = np.empty(len(costs.turn) + 64), np.empty(len(costs.turn) + 64, np.int32)
    roads, sizes, ends = (
        [np.int32(0)][:0],
        np.zeros(len(pairs), np.int64),
        np.zeros((len(pairs), 2), np.int64),
    )
    for pair in range(len(pairs)):
        origin, goal, seed = pairs[pair]
        entries = layout.edges_in[layout.first_in[goal] : layout.first_in[goal + 1]]
        arrival[of_edge[entries]] = entries
        island = not mainland[of_edge[entries]].any()  # then no route leads over the mainland
        size, total, before, seen, done, place = 0, np.inf, -1, 2 * pair, 2 * pair + 1, places[pair]
        for edge in range(layout.edges_out[origin], layout.edges_out[origin + 1] * (origin != goal)):
            road = of_edge[edge]
            price = _price(costs, road, seed)
            if price < np.inf:
                best[road], parent[road], state[road] = price * (1 - passed[edge, 0]), -1 - edge, seen
                size = heap_push(
                    keys, items, size, best[road] + costs.per_metre * _ahead(layout.end, road, place), road
                )
                direct = price * (passed[arrival[road], 1] - passed[edge, 0])
                if arrival[road] >= 0 and passed[arrival[road], 1] > passed[edge, 0] and direct < total:
                    total, before, ends[pair, 1] = direct, -1 - edge, arrival[road]
        while size and keys[0] < total:
            road = items[0]
            size = heap_pop(keys, items, size)
            if state[road] == done or (island and mainland[road]):
                continue
            state[road], onto = done, layout.first_onto[road] - 1
            for turn in range(layout.first_turn[road], layout.first_turn[road + 1]):
                onto += 1
                if costs.road[onto] == np.inf:
                    continue
                so_far, price = best[road] + costs.turn[turn], _price(costs, onto, seed)
                if arrival[onto] >= 0 and so_far + price * passed[arrival[onto], 1] < total:
                    total, before, ends[pair, 1] = (
                        so_far + price * passed[arrival[onto], 1],
                        road,
                        arrival[onto],
                    )
                if state[onto] < seen or (state[onto] == seen and so_far + price < best[onto]):
                    best[onto], parent[onto], state[onto] = so_far + price, road, seen
                    key = best[onto] + costs.per_metre * _ahead(layout.end, onto, place)
                    size = heap_push(keys, items, size, key, onto)
        arrival[of_edge[entries]] = -1
        if total < np.inf:
            back = [of_edge[ends[pair, 1]]]
            while before >= 0:
                back.append(np.int32(before))
                before = parent[before]
            roads.extend(back[::-1])
            sizes[pair], ends[pair, 0] = len(back), -1 - before
    return np.array(roads, np.int32), sizes, ends
