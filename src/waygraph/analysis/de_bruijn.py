"""De Bruijn layers: every window of consecutive nodes that occurs in a set of paths (Scholtes 2017).

Windows are numbered order by order, each from the number of its prefix, so no key can overflow. The
numbering is done once. Any sample of the paths is then a vector of weights, and counting it is one pass.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from waygraph.model.arrays import Floats, Ints, offsets_of
from waygraph.model.errors import InputError
from waygraph.model.paths import Paths

MAX_ORDER = 20
DEFAULT_ORDER = 5


@dataclass(frozen=True, eq=False)
class Layer:
    """The windows of `order` steps. They are the edges of this de Bruijn graph and the nodes of the next.

    Layer 0 has a window for each of the paths' `ids`, visited or not, with the empty window as its prefix.
    """

    order: int
    prefix: Ints
    """The window of the layer below that is this one without its last node. It never decreases."""
    suffix: Ints
    """The window of the layer below that is this one without its first node."""
    last: Ints
    """The last node."""
    starts: Ints
    owner: Ints
    """Window `w` occurs once in each of the paths `owner[starts[w]:starts[w + 1]]`, which are in order."""
    opening: Ints
    """The window that each path begins with, or -1 if it is too short."""

    def __len__(self) -> int:
        return len(self.last)

    def counts(self, weights: Floats) -> Floats:
        """How often each window occurs, when each path counts by its weight."""
        return _sum_runs(self.starts, self.owner, weights)

    def probabilities(self, counts: Floats, windows: Ints | slice = slice(None)) -> Floats:
        """The chance of each window's last node given its prefix, for windows that occur."""
        return counts[windows] / _sum_groups(self.prefix, counts)[self.prefix[windows]]

    def log_likelihood(self, counts: Floats) -> float:
        """The sum, over all occurrences of windows, of the log of their probability."""
        return _log_likelihood(self.prefix, counts, _sum_groups(self.prefix, counts))


def de_bruijn_layers(paths: Paths, max_order: int) -> list[Layer]:
    """Layers 0 to `max_order`."""
    nodes: Ints = paths.nodes.astype(np.int32, copy=False)
    following = np.full(len(nodes), -1, np.int32)
    following[:-1] = nodes[1:]
    following[paths.offsets[1:][paths.sizes > 0] - 1] = -1
    starts: Ints = offsets_of(np.bincount(nodes, minlength=len(paths.ids))).astype(np.int32)
    ends, window_at = _group_visits(nodes, starts), nodes
    prefix: Ints = np.zeros(len(paths.ids), np.int32)
    last: Ints = np.arange(len(paths.ids), dtype=np.int32)
    suffix, layers = prefix, []
    for order in range(max_order + 1):
        if order:
            ends, starts, prefix, suffix, last, window_at = _extend(
                ends, starts, following, window_at, len(paths.ids)
            )
        opening = np.full(len(paths), -1, np.int32)
        opening[paths.sizes > order] = window_at[paths.offsets[:-1][paths.sizes > order] + order]
        layers.append(Layer(order, prefix, suffix, last, starts, paths.owner[ends], opening))
    return layers


def window_nodes(layers: list[Layer], order: int, windows: Ints) -> Ints:
    """The nodes of some windows of one layer, a row each."""
    columns = []
    for layer in layers[order::-1]:
        columns.append(layer.last[windows])
        windows = layer.prefix[windows]
    return np.stack(columns[::-1], axis=1)


def usable_order(paths: Paths, order: int | None, label: str) -> int:
    """`order` if some path is that long. For None, the default order or that of the longest path."""
    steps = int(paths.sizes.max(initial=0)) - 1
    wanted = max(1, min(DEFAULT_ORDER, steps)) if order is None else check_order(order)
    if wanted > steps:
        remedy = (
            f"Choose an order of at most {steps}." if steps > 0 else "Each path needs at least two nodes."
        )
        if "metres" in paths.table:
            remedy += " If these are junctions only, --detailed counts every node."
        raise InputError(f"No path of {label} has {wanted} step{'s' * (wanted > 1)}. {remedy}")
    return wanted


def check_order(order: int, least: int = 1) -> int:
    """`order`, if it is within the limits."""
    if not least <= order <= MAX_ORDER:
        raise InputError(f"The order must be from {least} to {MAX_ORDER}, not {order}.")
    return order


@njit(cache=True, nogil=True)
def _group_visits(nodes: Ints, starts: Ints) -> Ints:
    slot, visits = starts[:-1].copy(), np.empty(len(nodes), np.int32)
    for visit in range(len(nodes)):
        visits[slot[nodes[visit]]] = visit
        slot[nodes[visit]] += 1
    return visits


@njit(cache=True, nogil=True)
def _extend(
    ends: Ints, starts: Ints, following: Ints, window_at: Ints, node_count: int
) -> tuple[Ints, Ints, Ints, Ints, Ints, Ints]:
    """Split each window's occurrences, given by the visits where they end, by the node that follows."""
    size = len(ends)
    chosen = np.empty(size, np.int32)
    for item in range(size):
        chosen[item] = following[ends[item]]
    new_ends, new_starts = np.empty(size, np.int32), np.zeros(size + 1, np.int32)
    prefix, last, slot = np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size, np.int32)
    window_of = np.full(node_count, -1, np.int32)
    made = 0
    for parent in range(len(starts) - 1):
        first = made
        for item in range(starts[parent], starts[parent + 1]):
            node = chosen[item]
            if node >= 0:
                if window_of[node] < first:
                    window_of[node], prefix[made], last[made] = made, parent, node
                    made += 1
                chosen[item] = window_of[node]
                new_starts[window_of[node] + 1] += 1
        for window in range(first, made):
            slot[window] = new_starts[window]
            new_starts[window + 1] += new_starts[window]
        for item in range(starts[parent], starts[parent + 1]):
            if chosen[item] >= 0:
                new_ends[slot[chosen[item]]] = ends[item] + 1
                slot[chosen[item]] += 1
    suffix, new_window_at = np.empty(made, np.int32), np.empty(len(following), np.int32)
    for window in range(made):
        suffix[window] = window_at[new_ends[new_starts[window]]]
    for item in range(size):
        if chosen[item] >= 0:
            new_window_at[ends[item] + 1] = chosen[item]
    return (
        new_ends[: new_starts[made]],
        new_starts[: made + 1].copy(),
        prefix[:made].copy(),
        suffix,
        last[:made].copy(),
        new_window_at,
    )


@njit(cache=True, nogil=True)
def _sum_runs(starts: Ints, owner: Ints, weights: Floats) -> Floats:
    sums = np.zeros(len(starts) - 1)
    for run in range(len(sums)):
        total = 0.0
        for item in range(starts[run], starts[run + 1]):
            total += weights[owner[item]]
        sums[run] = total
    return sums


@njit(cache=True, nogil=True)
def _sum_groups(group: Ints, values: Floats) -> Floats:
    sums = np.zeros(group[-1] + 1 if len(group) else 0)
    for item in range(len(group)):
        sums[group[item]] += values[item]
    return sums


@njit(cache=True, nogil=True)
def _log_likelihood(prefix: Ints, counts: Floats, totals: Floats) -> float:
    result = 0.0
    for window in range(len(prefix)):
        if 0 < counts[window] < totals[prefix[window]]:
            result += counts[window] * np.log(counts[window] / totals[prefix[window]])
    return result
