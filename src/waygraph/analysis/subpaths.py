"""Subpath counts and their overlap, on paths in memory. The graph has the same counts as Cypher."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from waygraph.analysis.de_bruijn import de_bruijn_layers, window_nodes
from waygraph.model.arrays import Floats
from waygraph.model.paths import Paths, join_paths


def count_subpaths(
    paths: Paths, order: int, *, top: int | None = None, through: Collection[Any] | None = None
) -> pd.DataFrame:
    """Each `subpath` of `order` steps with its `count` and `share` of all, most used first and then by id.

    With `through`, only those that visit one of these nodes.
    """
    layers = de_bruijn_layers(paths, order)
    counts = layers[order].counts(paths.weights)
    windows = np.flatnonzero(counts)
    if through is not None:
        wanted = pd.Index(paths.ids).isin(list(through))
        windows = windows[wanted[window_nodes(layers, order, windows)].any(axis=1)]
    if top is not None and top < len(windows):
        windows = windows[counts[windows] >= np.partition(counts[windows], -top)[-top]]
    nodes = window_nodes(layers, order, windows)
    rank = np.argsort(np.argsort(paths.ids))
    chosen = np.lexsort((*rank[nodes].T[::-1], -counts[windows]))[:top]
    count = counts[windows[chosen]]
    return pd.DataFrame(
        {"subpath": paths.ids[nodes[chosen]].tolist(), "count": count, "share": count / counts.sum()}
    )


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
