"""The higher-order paper's null model (section 2.3): walks with no memory."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numba import njit

from waygraph.generators.interface import choose_templates
from waygraph.generators.travellers import by_mode, mask_of, templates
from waygraph.model.arrays import Bools, Ints, offsets_of, owners
from waygraph.model.errors import InputError
from waygraph.model.modes import ANY_MODE
from waygraph.model.network import Network
from waygraph.model.paths import Paths, with_ids
from waygraph.model.sorting import order_by


@dataclass(frozen=True, eq=False)
class RandomWalk:
    """For each path, a walk from its first node with as many steps, each to a neighbour chosen uniformly.

    It walks the detailed network, on the edges that the path's mode may use; or, with no network, the steps
    that were observed. It keeps out of dead ends that cannot be left, so it stops early only if it starts in one.
    """

    ids: np.ndarray
    offsets: Ints
    targets: Ints
    modes: Ints

    @classmethod
    def fit(cls, data: Paths, network: Network | None = None) -> Self:
        """Take the graph to walk on."""
        if network is not None:
            return cls(network.ids, network.offsets, network.targets, network.modes)
        steps = data.flows()
        offsets = offsets_of(np.bincount(steps["source"], minlength=len(data.ids)))
        return cls(
            data.ids, offsets, steps["target"].to_numpy(np.int32), np.full(len(steps), ANY_MODE, np.uint8)
        )

    def sample(self, like: Paths, rng: np.random.Generator, count: int | None = None) -> Paths:
        """Walk once for each copy of each path. Modes and survey weights carry over."""
        template = templates(like, self.ids, count, rng)
        nodes = np.full(len(template.nodes), -1, np.int32)
        nodes[template.offsets[:-1]] = template.nodes[template.offsets[:-1]]
        masks = np.empty(len(template), np.uint8)
        for mode, rows in by_mode(template):
            masks[rows] = mask_of(mode)
        for mask in np.unique(masks):
            _walk(
                *self._choices(self.modes & mask > 0),
                nodes,
                template.offsets,
                np.flatnonzero(masks == mask),
                rng,
            )
        return replace(template, nodes=nodes).keep_visits(nodes >= 0)

    def _choices(self, allowed: Bools) -> tuple[Ints, Ints]:
        """The edges that a walker may take, in CSR form."""
        sources = owners(self.offsets)
        incoming = np.flatnonzero(allowed)[order_by(self.targets[allowed], len(self.ids))]
        starts = offsets_of(np.bincount(self.targets[allowed], minlength=len(self.ids)))
        trapped = _dead_ends(
            np.bincount(sources[allowed], minlength=len(self.ids)), starts, sources[incoming]
        )
        allowed = allowed & (trapped[sources] | ~trapped[self.targets])
        return offsets_of(allowed)[self.offsets], self.targets[allowed]


def uniform_starts(network: Network, count: int, steps: int, rng: np.random.Generator) -> Paths:
    """Paths to imitate when there are none: `count` of `steps` detailed steps, from junctions at random."""
    if steps < 1:
        raise InputError(f"A walk needs at least one step, not {steps}.")
    choose_templates(np.array([steps + 1]), np.array([1]), count, rng)
    starts = rng.choice(np.flatnonzero(network.junction & (np.diff(network.offsets) > 0)), count).astype(
        np.int32
    )
    table = with_ids(pd.DataFrame(index=range(count)))
    return Paths(network.ids, np.repeat(starts, steps + 1), np.arange(count + 1) * (steps + 1), table)


@njit(cache=True)
def _dead_ends(ways_on: Ints, starts: Ints, predecessors: Ints) -> Bools:
    """The nodes from which every walk comes to a stop."""
    stack = list(np.flatnonzero(ways_on == 0))
    while stack:
        node = stack.pop()
        for before in predecessors[starts[node] : starts[node + 1]]:
            ways_on[before] -= 1
            if ways_on[before] == 0:
                stack.append(np.int64(before))
    trapped: Bools = ways_on == 0
    return trapped


@njit(cache=True)
def _walk(
    starts: Ints, targets: Ints, nodes: Ints, offsets: Ints, walks: Ints, rng: np.random.Generator
) -> None:
    for walk in walks:
        for visit in range(offsets[walk] + 1, offsets[walk + 1]):
            first, end = starts[nodes[visit - 1]], starts[nodes[visit - 1] + 1]
            if first == end:
                break
            nodes[visit] = targets[first + int(rng.random() * (end - first))]
