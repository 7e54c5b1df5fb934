"""Cheapest routes over a network."""

import numpy as np
from numba import njit

from waygraph.model.arrays import Floats, Ints
from waygraph.model.modes import ANY_MODE
from waygraph.model.network import Network


def shortest_routes(
    network: Network, origins: Ints, destinations: Ints, *, modes: int = ANY_MODE, cost: Floats | None = None
) -> tuple[Ints, Ints]:
    """The nodes and offsets of the cheapest route for each pair of nodes. Where there is none it is empty.

    `cost` is per edge and defaults to its length. One search serves all consecutive pairs with one origin.
    """
    cost = np.where(network.modes & modes, network.length if cost is None else cost, np.inf)
    return _routes(
        network.offsets, network.targets, cost, origins.astype(np.int64), destinations.astype(np.int64)
    )


@njit(cache=True, inline="always")
def heap_push(keys: Floats, items: Ints, size: int, key: float, item: int) -> int:
    """Add to a binary min-heap held in two arrays, and return its new size."""
    slot = size
    while slot and keys[(slot - 1) >> 1] > key:
        parent = (slot - 1) >> 1
        keys[slot], items[slot] = keys[parent], items[parent]
        slot = parent
    keys[slot], items[slot] = key, item
    return size + 1


@njit(cache=True, inline="always")
def heap_pop(keys: Floats, items: Ints, size: int) -> int:
    """Remove the heap's least entry, which is at position 0, and return its new size."""
    size -= 1
    key, item, slot = keys[size], items[size], 0
    while 2 * slot + 1 < size:
        child = 2 * slot + 1
        if child + 1 < size and keys[child + 1] < keys[child]:
            child += 1
        if keys[child] >= key:
            break
        keys[slot], items[slot] = keys[child], items[child]
        slot = child
    keys[slot], items[slot] = key, item
    return size


@njit(cache=True, nogil=True)
def _routes(
    offsets: Ints, targets: Ints, cost: Floats, origins: Ints, destinations: Ints
) -> tuple[Ints, Ints]:
    count = len(offsets) - 1
    best, parent, search = np.empty(count), np.empty(count, np.int32), np.full(count, -1)
    keys, items = np.empty(len(targets) + 1), np.empty(len(targets) + 1, np.int32)
    nodes, starts = np.empty(1024, np.int32), np.zeros(len(origins) + 1, np.int64)
    size = current = 0
    for pair in range(len(origins)):
        origin, goal = origins[pair], destinations[pair]
        if pair == 0 or origin != origins[pair - 1]:
            current = search[origin] = pair
            best[origin], parent[origin] = 0.0, -1
            size = heap_push(keys, items, 0, 0.0, origin)
        while size and (search[goal] != current or keys[0] < best[goal]):
            so_far, node = keys[0], items[0]
            size = heap_pop(keys, items, size)
            if so_far > best[node]:
                continue
            for edge in range(offsets[node], offsets[node + 1]):
                target, total = targets[edge], so_far + cost[edge]
                if total < (best[target] if search[target] == current else np.inf):
                    search[target], best[target], parent[target] = current, total, node
                    size = heap_push(keys, items, size, total, target)
        end, node = starts[pair], goal if search[goal] == current else -1
        while node >= 0:
            if end == len(nodes):
                nodes = np.concatenate((nodes, nodes))
            nodes[end] = node
            end, node = end + 1, parent[node]
        starts[pair + 1] = end
        for step in range((end - starts[pair]) // 2):
            left, right = starts[pair] + step, end - 1 - step
            nodes[left], nodes[right] = nodes[right], nodes[left]
    return nodes[: starts[-1]], starts
