"""Subpath counts and their overlap, on paths in memory. The graph has the same counts as Cypher."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from waygraph.analysis.de_bruijn import de_bruijn_layers, window_nodes
from waygraph.model.arrays import Floats
from waygraph.model.paths import Paths, join_paths
from waygraph.model.trips import Trips


class Counted(NamedTuple):
    """Distinct subpaths, each as a path whose weight is its count."""

    subpaths: Paths
    total: float
    """The count of all subpaths of this order, also of those that were not asked for."""


def count_subpaths(
    paths: Paths, order: int, *, top: int | None = None, through: Collection[Any] | None = None
) -> pd.DataFrame:
    """Each `subpath` of `order` steps with its `count` and `share` of all, most used first and then by id.

    With `through`, only those that visit one of these nodes.
    """
    return most_used([count_part(order, through, None, paths)], order, top)


def count_part(
    order: int, through: Collection[Any] | None, along: Collection[Sequence[Any]] | None, part: Paths | Trips
) -> Counted:
    """The subpaths of some paths, or of all trips of some vehicles. `along` are steps, of which they take one."""
    paths = part.station_paths() if isinstance(part, Trips) else part
    layers = de_bruijn_layers(paths, order)
    counts, ids = layers[order].counts(paths.weights), pd.Index(paths.ids)
    windows = np.flatnonzero(counts)
    nodes = window_nodes(layers, order, windows)
    keep = np.ones(len(windows), np.bool_)
    if through is not None:
        keep &= ids.isin(list(through))[nodes].any(axis=1)
    if along is not None:
        source, target = (ids.get_indexer(pd.Index([step[end] for step in along])) for end in (0, 1))
        steps = (source * len(ids) + target)[(source >= 0) & (target >= 0)]
        keep &= np.isin(nodes[:, :-1].astype(np.int64) * len(ids) + nodes[:, 1:], steps).any(axis=1)
    table, offsets = pd.DataFrame({"weight": counts[windows[keep]]}), np.arange(keep.sum() + 1) * (order + 1)
    return Counted(Paths(paths.ids, nodes[keep].ravel(), offsets, table), float(counts.sum()))


def most_used(parts: Iterable[Counted], order: int, top: int | None) -> pd.DataFrame:
    """`count_subpaths` of all parts together. Only the distinct subpaths are held."""
    held: list[Paths] = []
    total = 0.0
    for part in parts:
        total += part.total
        held += [part.subpaths] if len(part.subpaths) else []
        if held and sum(map(len, held[1:])) >= len(held[0]):
            held = [_merged(held, order)]
    if not held:
        return pd.DataFrame(columns=["subpath", "count", "share"])
    found = _merged(held, order)
    nodes, counts = found.nodes.reshape(-1, order + 1), found.weights
    if top is not None and top < len(counts):
        enough = counts >= np.partition(counts, -top)[-top]
        nodes, counts = nodes[enough], counts[enough]
    rank = np.argsort(np.argsort(found.ids))
    chosen = np.lexsort((*rank[nodes].T[::-1], -counts))[:top]
    return pd.DataFrame(
        {
            "subpath": found.ids[nodes[chosen]].tolist(),
            "count": counts[chosen],
            "share": counts[chosen] / total,
        }
    )


def _merged(parts: list[Paths], order: int) -> Paths:
    if len(parts) == 1:
        return parts[0]
    table = pd.concat([part.table for part in parts], ignore_index=True)
    return count_part(order, None, None, replace(join_paths(parts), table=table)).subpaths


def subpath_jaccard(one: Paths, other: Paths, order: int) -> float:
    """The share of the subpaths of `order` steps in either set that are in both. Order 0 compares nodes."""
    layer = de_bruijn_layers(join_paths([one, other]), order)[order]
    first = (np.arange(len(one) + len(other)) < len(one)).astype(np.float64)
    return jaccard(layer.counts(first), layer.counts(1 - first))


def jaccard(counts: Floats, other_counts: Floats) -> float:
    """The Jaccard index of what two vectors of counts have seen; NaN if neither has seen anything."""
    either = np.count_nonzero((counts > 0) | (other_counts > 0))
    return np.count_nonzero((counts > 0) & (other_counts > 0)) / either if either else np.nan


def jensen_shannon(counts: Floats, other_counts: Floats) -> float:
    """The Jensen-Shannon divergence of two vectors of counts, from 0 to 1 bit; NaN if one is empty."""
    total, other_total = counts.sum(), other_counts.sum()
    if not (total and other_total):
        return np.nan
    both = np.flatnonzero((counts > 0) & (other_counts > 0))
    p, q = counts[both] / total, other_counts[both] / other_total
    # Whatever only one side has seen adds half its share.
    shared = np.sum(p * np.log2(p / (p + q)) + q * np.log2(q / (p + q))) / 2
    return float(np.clip(round(1 + shared, 12), 0, 1))


def de_bruijn_graph(paths: Paths, order: int) -> tuple[list[list[Any]], pd.DataFrame]:
    """The states of one layer, each `order` nodes, and its edges: `source`, `target`, `count`, `probability`."""
    layers = de_bruijn_layers(paths, order)
    layer, counts = layers[order], layers[order].counts(paths.weights)
    states = np.flatnonzero(np.diff(layers[order - 1].starts))
    edges = {
        "source": np.searchsorted(states, layer.prefix),
        "target": np.searchsorted(states, layer.suffix),
        "count": counts,
        "probability": layer.probabilities(counts),
    }
    return paths.ids[window_nodes(layers, order - 1, states)].tolist(), pd.DataFrame(edges)
