"""The shortest route, which the higher-order paper's simulation gives to walking and cycling."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from waygraph.generators.route_search import TASTES, Costs, RoadGraph
from waygraph.generators.travellers import by_mode, ends_of, mask_of, templates, training_paths, with_routes
from waygraph.model.geometry import haversine
from waygraph.model.network import Network
from waygraph.model.paths import Paths


@dataclass(frozen=True, eq=False)
class Shortest:
    """For each path, the fewest metres between its ends on the roads open to its mode."""

    network: Network

    @classmethod
    def fit(cls, data: Paths, network: Network | None = None) -> Self:
        """There is nothing to learn."""
        return cls(training_paths(data, network, "shortest")[1])

    def sample(self, like: Paths, rng: np.random.Generator, count: int | None = None) -> Paths:
        """A path that ends where it starts, or whose ends its mode cannot join, has no route."""
        network, roads, graph = self.network, self.network.roads, RoadGraph.of(self.network)
        template = templates(like, network.ids, count, rng)
        here, there = network.sources, network.targets
        straight = haversine(network.lon[here], network.lat[here], network.lon[there], network.lat[there])
        per_metre = float(np.min(network.length[straight > 0] / straight[straight > 0], initial=1))
        no_turns, one_stretch, parts = (
            np.zeros(graph.layout.first_turn[-1]),
            np.zeros(len(roads), np.int64),
            [],
        )
        for mode, rows in by_mode(template):
            allowed = roads.modes & mask_of(mode) > 0
            costs = Costs(
                np.where(allowed, roads.length, np.inf), no_turns, per_metre, one_stretch, np.ones(TASTES)
            )
            routes = graph.search(costs, graph.mainland(allowed), *ends_of(template, rows), rows)
            parts.append((rows, *graph.nodes(routes)))
        return with_routes(template, parts)
