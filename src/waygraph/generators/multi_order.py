"""The multi-order model (Scholtes 2017) as a generator: each step depends on the last k junctions."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numba import njit

from waygraph.analysis.de_bruijn import check_order, de_bruijn_layers, usable_order
from waygraph.analysis.order_test import order_test
from waygraph.generators.travellers import (
    by_mode,
    mask_of,
    roads_taken,
    templates,
    training_paths,
    with_routes,
)
from waygraph.model.arrays import Floats, Ids, Ints, offsets_of
from waygraph.model.levels import fill_roads, junction_paths
from waygraph.model.network import Network
from waygraph.model.paths import Paths

_MAX_STEPS = 1_000_000


@dataclass(frozen=True, eq=False)
class Chain:
    """The windows of one mode's paths, with a mark before each path's first node and another after its last.

    State 0 is the opening mark, and state `1 + v` the node `v` with no past. State `s` has the choices `first[s]`
    to `first[s + 1]`, each with its `node` (-1 to end), the state `after` it, and its count summed up in `total`.
    """

    order: int
    first: Ints
    node: Ints
    after: Ints
    total: Floats
    mean_steps: float
    preference: Floats
    """For each road, a rank among those between the same junctions: used, then open to the mode, then short."""

    @classmethod
    def fit(cls, paths: Paths, order: int, preference: Floats) -> Self:
        """Count up to `order`, or for 0 up to the optimal order."""
        if not order:
            layers = de_bruijn_layers(paths, usable_order(paths, None, "the training data"))
            counts = [layer.counts(paths.weights) for layer in layers]
            test = order_test(layers, counts, paths.weights, survey=paths.survey)
            order = int(test["order"][test["optimal"]].iloc[0])
        closing, marks = len(paths.ids) + 1, np.tile([0, len(paths.ids) + 1], len(paths))
        nodes = np.insert(paths.nodes + 1, paths.offsets.repeat(2)[1:-1], marks)
        offsets = paths.offsets + 2 * np.arange(len(paths) + 1)
        layers = de_bruijn_layers(
            replace(paths, ids=np.arange(closing + 1), nodes=nodes, offsets=offsets), order
        )
        base = offsets_of(list(map(len, layers)))
        state = np.concatenate([base[layer.order - 1] + layer.prefix for layer in layers[1:]])
        after = np.append(np.arange(base[1], base[-2]), base[-3] + layers[-1].suffix)
        node = np.concatenate([layer.last for layer in layers[1:]]) - 1
        node[node == closing - 1] = -1
        total = np.append(0, np.cumsum(np.concatenate([layer.counts(paths.weights) for layer in layers[1:]])))
        steps = float(np.average(paths.sizes - 1, weights=paths.weights))
        first = offsets_of(np.bincount(state, minlength=base[-2]))
        return cls(order, first, node, after.astype(np.int32), total, steps, preference)

    def openings(self, nodes: Ints) -> Ints:
        """The state of a path that starts at each node. If no training path did, it has no past."""
        states = np.arange(1, max(nodes.max(initial=0), self.node.max()) + 2)
        choices = np.arange(self.first[0], self.first[1])
        states[self.node[choices]] = self.after[choices]
        return states[nodes]


@dataclass(frozen=True, eq=False)
class MultiOrder:
    """A chain for each mode. A path starts where its template does, and ends as training paths did.

    Off the training paths it steps to a neighbour at random until it meets one.
    """

    ids: Ids
    network: Network | None
    chains: dict[str, Chain]

    @classmethod
    def fit(cls, data: Paths, network: Network | None = None, order: int = 0) -> Self:
        """`order` is by default the optimal one, up to 5."""
        check_order(order or 1)
        data, chains = (
            data.visiting() if network is None else training_paths(data, network, "multi-order")[0],
            {},
        )
        for mode, rows in by_mode(data):
            paths, preference = data.take(rows), np.empty(0)
            if network is not None:
                roads = network.roads
                uses = np.bincount(roads_taken(paths, network)[0], minlength=len(roads))
                preference = (
                    (roads.modes & mask_of(mode) == 0) / 2
                    + roads.length / (4 * roads.length.max() + 1)
                    - uses
                )
                paths = junction_paths(network, paths).visiting()
            chains[mode] = Chain.fit(paths, order, preference)
        return cls(data.ids, network, chains)

    @property
    def summary(self) -> dict[str, dict[str, int]]:
        """For the provenance."""
        return {"order": {mode or "all": chain.order for mode, chain in self.chains.items()}}

    def sample(self, like: Paths, rng: np.random.Generator, count: int | None = None) -> Paths:
        """On a network a path runs from its template's first junction, so one that passes none has no route."""
        template, network, parts = templates(like, self.ids, count, rng), self.network, []
        coarse = template if network is None else template.keep_visits(network.junction[template.nodes])
        for mode, rows in by_mode(template, self.chains):
            chain, known = self.chains[mode], coarse.sizes[rows] > 0
            starts = coarse.nodes[coarse.offsets[rows[known]]].astype(np.int64)
            if network is not None:
                allowed = network.roads.modes & mask_of(mode) > 0
                source, target = network.roads.source[allowed], network.roads.target[allowed]
            else:
                source = target = np.empty(0, np.int32)
            sizes = np.zeros(len(rows), np.int64)
            nodes, sizes[known] = _wander(
                chain.first, chain.node, chain.after, chain.total, 1 / (1 + chain.mean_steps), starts,
                chain.openings(starts), offsets_of(np.bincount(source, minlength=len(self.ids))), target, rng,
            )  # fmt: skip
            made = replace(template, nodes=nodes, offsets=offsets_of(sizes))
            made = made if network is None else fill_roads(network, made, chain.preference)[0]
            parts.append((rows, made.nodes, made.offsets))
        return with_routes(template, parts)


@njit(cache=True, nogil=True)
def _wander(
    first: Ints, node: Ints, after: Ints, total: Floats, give_up: float, starts: Ints, states: Ints, exits: Ints,
    neighbours: Ints, rng: np.random.Generator,
) -> tuple[Ints, Ints]:  # fmt: skip
    nodes, sizes = [np.int32(0)][:0], np.zeros(len(starts), np.int64)
    for path in range(len(starts)):
        here, state = starts[path], states[path]
        while here >= 0 and sizes[path] < _MAX_STEPS:
            nodes.append(np.int32(here))
            sizes[path] += 1
            low, high, ways = first[state], first[state + 1], exits[here + 1] - exits[here]
            if low < high:
                drawn = total[low] + rng.random() * (total[high] - total[low])
                choice = low + np.searchsorted(total[low + 1 : high], drawn, side="right")
                here, state = node[choice], after[choice]
            elif ways and rng.random() >= give_up:
                here = neighbours[exits[here] + int(rng.random() * ways)]
                state = 1 + here
            else:
                break
    return np.array(nodes, np.int32), sizes
