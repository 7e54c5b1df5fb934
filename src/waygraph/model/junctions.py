"""Which nodes of a detailed network are junctions, and the chains of edges between them."""

import numpy as np
from numba import njit

from waygraph.model.arrays import Bools, Ints, owners
from waygraph.model.sorting import order_by


def mark_junctions(offsets: Ints, targets: Ints, modes: Ints, keep: Bools) -> Bools:
    """Mark every node that is not redundant. Nodes are judged once, on the whole network.

    A node is redundant if it is not in `keep` and

    1. its in-neighbours and its out-neighbours are the same two nodes, or it has one of each and they differ;
    2. each mode that can enter it from one side can leave on the other, and no other mode can;
    3. it is not the first node of a ring that has no junction.

    Rule 1 is the higher-order paper's (section 2.4). Rule 2 applies it to the network of each mode, so
    that a road has one set of modes and every mode's distances are kept. Rule 3 keeps detached rings.
    """
    count = len(offsets) - 1
    sources = owners(offsets)
    out_degree, in_degree = np.diff(offsets), np.bincount(targets, minlength=count)
    node = np.flatnonzero((out_degree == in_degree) & (out_degree >= 1) & (out_degree <= 2) & ~keep)
    first_out, last_out = offsets[node], offsets[node + 1] - 1
    incoming, end = order_by(targets, count), np.cumsum(in_degree)[node]
    first_in, last_in = incoming[end - in_degree[node]], incoming[end - 1]

    same_sides = (sources[first_in] == targets[first_out]) & (sources[last_in] == targets[last_out])
    passes_through = same_sides == (out_degree[node] == 2)
    same_modes = (modes[first_in] == modes[last_out]) & (modes[last_in] == modes[first_out])
    junction = np.ones(count, np.bool_)
    junction[node[passes_through & same_modes]] = False

    reached = junction.copy()
    reached[targets[trace_roads(offsets, targets, junction)[0]]] = True
    if not reached.all():
        _break_rings(offsets, targets, junction, reached)
    return junction


@njit(cache=True, inline="always")
def next_edge(offsets: Ints, targets: Ints, previous: int, node: int) -> int:
    """The edge that leaves a redundant node without turning back."""
    edge: int = offsets[node]
    return edge + 1 if targets[edge] == previous else edge


@njit(cache=True)
def trace_roads(offsets: Ints, targets: Ints, junction: Bools) -> tuple[Ints, Ints]:
    """The edges of every road from junction to junction, in order, and where each road starts among them."""
    edges = np.empty(len(targets), np.int64)
    starts = np.empty(len(targets) + 1, np.int64)
    used = roads = 0
    for start in range(len(junction)):
        if not junction[start]:
            continue
        for first in range(offsets[start], offsets[start + 1]):
            starts[roads] = used
            roads += 1
            previous, edge = start, first
            while True:
                edges[used] = edge
                used += 1
                node = targets[edge]
                if junction[node]:
                    break
                previous, edge = node, next_edge(offsets, targets, previous, node)
    starts[roads] = used
    return edges[:used], starts[: roads + 1]


@njit(cache=True)
def _break_rings(offsets: Ints, targets: Ints, junction: Bools, reached: Bools) -> None:
    for start in range(len(junction)):
        if reached[start]:
            continue
        junction[start] = reached[start] = True
        previous, node = start, targets[offsets[start]]
        while node != start:
            reached[node] = True
            previous, node = node, targets[next_edge(offsets, targets, previous, node)]
