"""Varied routes between given ends, by costs of roads and turns that are learnt from observed paths."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from waygraph.generators.detours import Detours
from waygraph.generators.route_costs import RouteCosts
from waygraph.generators.route_features import stretches
from waygraph.generators.route_search import RoadGraph, Routes
from waygraph.generators.travellers import (
    by_mode,
    ends_of,
    mask_of,
    on_network,
    roads_taken,
    templates,
    with_routes,
)
from waygraph.model.arrays import Ints, take_runs
from waygraph.model.errors import InputError
from waygraph.model.network import Network
from waygraph.model.paths import Paths

_MAX_TRAINING = 20_000


@dataclass(frozen=True, eq=False)
class RouteChoice:
    """Each mode has its own costs and detours. It may use the roads open to it, and any that its paths did."""

    network: Network
    costs: dict[str, RouteCosts]
    detours: dict[str, Detours]

    @classmethod
    def fit(cls, data: Paths, network: Network | None = None, seed: int = 0) -> Self:
        """Learn from up to 20,000 paths a mode."""
        paths, network = on_network(data, network, "route-choice")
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
            costs[mode] = RouteCosts.fit(graph, allowed, legs, own.weights[source], rng)
        return cls(network, costs, detours)

    def sample(self, like: Paths, rng: np.random.Generator, count: int | None = None) -> Paths:
        """A route between the ends of each path."""
        graph, stretch = RoadGraph.of(self.network), stretches(self.network)
        template, parts = templates(like, self.network.ids, count, rng), []
        for mode, rows in by_mode(template, self.costs):
            costs = self.costs[mode].costs(stretch)
            mainland, (first, last) = graph.mainland(costs.road < np.inf), ends_of(template, rows)

            def routes(origins: Ints, goals: Ints) -> tuple[Ints, Ints]:
                seeds = rng.integers(2**62, size=len(goals))
                return graph.nodes(graph.search(costs, mainland, origins, goals, seeds))  # noqa: B023

            via = self.detours[mode].sample(self.network, first, last, rng)
            away = np.flatnonzero(via >= 0)
            nodes, offsets = routes(
                *np.stack([[first, via], [via, last]])[:, :, away].transpose(0, 2, 1).reshape(2, -1)
            )
            whole = np.diff(offsets).reshape(-1, 2).all(axis=1)
            # The second leg starts with the node that the first ends on.
            bounds = np.column_stack([offsets[:-1] + np.arange(2 * len(away)) % 2, offsets[1:]])[
                whole.repeat(2)
            ]
            visits, legs = take_runs(bounds.ravel(), 2 * np.arange(len(bounds)))
            direct = np.setdiff1d(np.arange(len(rows)), away[whole])
            parts += [
                (rows[away[whole]], nodes[visits], legs[::2]),
                (rows[direct], *routes(first[direct], last[direct])),
            ]
        return with_routes(template, parts)
