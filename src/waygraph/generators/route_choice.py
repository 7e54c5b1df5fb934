"""Varied routes between given ends, by costs of roads and turns that are learnt from observed paths."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from waygraph.generators.detours import Detours
from waygraph.generators.route_costs import RouteCosts
from waygraph.generators.route_features import stretches
from waygraph.generators.route_search import Costs, RoadGraph, Routes
from waygraph.generators.travellers import (
    by_mode,
    ends_of,
    mask_of,
    roads_taken,
    templates,
    training_paths,
    with_routes,
)
from waygraph.model.arrays import Bools, Ints, filter_runs
from waygraph.model.errors import InputError
from waygraph.model.network import Network
from waygraph.model.paths import Paths

_MAX_TRAINING, _MAX_VARIETY = 20_000, 3


@dataclass(frozen=True, eq=False)
class RouteChoice:
    """Each mode has its own costs and detours. It may use the roads open to it, and any that its paths did."""

    network: Network
    costs: dict[str, RouteCosts]
    detours: dict[str, Detours]

    @classmethod
    def fit(cls, data: Paths, network: Network | None = None, seed: int = 0, variety: float = 1.0) -> Self:
        """Learn from up to 20,000 paths a mode. `variety` scales the spread of tastes; at 0 all take the best route."""
        if not 0 <= variety <= _MAX_VARIETY:
            raise InputError(f"variety must be from 0 to {_MAX_VARIETY}, not {variety}.")
        paths, network = training_paths(data, network, "route-choice")
        graph, rng, costs, detours = RoadGraph.of(network), np.random.default_rng(seed), {}, {}
        for mode, rows in by_mode(paths):
            own = paths.take(rows)
            allowed = network.roads.modes & mask_of(mode) > 0
            edges = network.find_edges(own.nodes[own.steps], own.nodes[own.steps + 1])
            allowed[network.roads.of_edge[edges[edges >= 0]]] = True
            own = own.take(rng.permutation(len(own))[:_MAX_TRAINING])
            detours[mode], parts, source = Detours.fit(own, network, rng)
            legs = Routes(
                *roads_taken(parts, network), np.column_stack(ends_of(parts, np.arange(len(parts))))
            )
            if not len(legs.roads):
                raise InputError(
                    f"No {mode or 'training'} path runs from one junction to another. Select other paths."
                )
            learnt = RouteCosts.fit(graph, allowed, legs, own.weights[source], rng)
            costs[mode] = replace(learnt, spread=learnt.spread * variety)
        return cls(network, costs, detours)

    def sample(self, like: Paths, rng: np.random.Generator, count: int | None = None) -> Paths:
        """A route between the ends of each path. Where a detour leads nowhere, the route is direct."""
        graph, stretch = RoadGraph.of(self.network), stretches(self.network)
        template, parts = templates(like, self.network.ids, count, rng), []
        for mode, rows in by_mode(template, self.costs):
            costs, (first, last) = self.costs[mode].costs(stretch), ends_of(template, rows)
            route = partial(_routes, graph, costs, graph.mainland(costs.road < np.inf), rng)
            via = self.detours[mode].sample(self.network, first, last, rng)
            away = np.flatnonzero(via >= 0)
            legs = np.column_stack([first, via, via, last])[away].reshape(-1, 2)
            nodes, offsets = route(*legs.T)
            whole = np.diff(offsets).reshape(-1, 2).all(axis=1)
            keep = np.repeat(whole, np.diff(offsets[::2]))
            keep[offsets[1::2][whole]] = False  # the second leg starts with the node that the first ends on
            joined = np.unique(filter_runs(offsets[::2], keep))
            direct = np.setdiff1d(np.arange(len(rows)), away[whole])
            parts += [
                (rows[away[whole]], nodes[keep], joined),
                (rows[direct], *route(first[direct], last[direct])),
            ]
        return with_routes(template, parts)


def _routes(
    graph: RoadGraph, costs: Costs, mainland: Bools, rng: np.random.Generator, origins: Ints, goals: Ints
) -> tuple[Ints, Ints]:
    return graph.nodes(graph.search(costs, mainland, origins, goals, rng.integers(2**62, size=len(goals))))
