"""Subpaths that are used more or less than expected, with the false discovery rate controlled."""

import numpy as np
import pandas as pd
from numba import njit
from scipy.special import betainc
from scipy.stats import hypergeom

from waygraph.analysis.de_bruijn import Layer, check_order, de_bruijn_layers, usable_order, window_nodes
from waygraph.analysis.sampling import Sample
from waygraph.model.arrays import Floats, Ints, offsets_of, owners, take_runs
from waygraph.model.errors import InputError
from waygraph.model.paths import Paths, join_paths

MAX_CANDIDATES = 100_000_000
"""The most subpaths that the layer below may allow."""


def path_anomalies(
    paths: Paths, *, order: int = 2, fdr: float = 0.05, label: str = "the data"
) -> pd.DataFrame:
    """The subpaths of `order` steps that the order below does not explain, strongest first.

    This is HYPA (LaRock et al. 2020) with one urn for each middle of a subpath. If the order below holds,
    how a path leaves a middle does not depend on how it came in, so given those two margins each count is
    exactly hypergeometric. Subpaths that never occur are tested too.
    """
    _check_rate(fdr)
    layers = de_bruijn_layers(paths, usable_order(paths, check_order(order, 2), label))
    layer, below, sample = layers[order], layers[order - 1], Sample.whole(paths)
    counts = layer.counts(sample.weights)
    came, left = (np.bincount(side, counts, minlength=len(below)) for side in (layer.prefix, layer.suffix))
    middle = below.suffix[layer.prefix]
    passed = np.bincount(middle, counts, minlength=len(layers[order - 2]))
    effect = np.ones(len(passed))
    if paths.survey or sample.person is not None:
        effect = np.maximum(
            np.bincount(middle, _squares(layer, sample), len(passed)) / np.maximum(passed, 1e-300), 1
        )

    way_in, way_out = _candidates(below, came > 0, left > 0, len(passed))
    found = pd.Index((layer.prefix.astype(np.int64) << 32) + layer.suffix).get_indexer(
        pd.Index((way_in << 32) + way_out)
    )
    count, middle = np.append(counts, 0)[found], below.suffix[way_in]
    expected = came[way_in] * left[way_out] / passed[middle]
    urn, marked, drawn = (
        np.round(part / effect[middle]) for part in (passed[middle], came[way_in], left[way_out])
    )
    over = count > expected
    seen = np.where(over, np.floor(count / effect[middle] + 1e-9), np.ceil(count / effect[middle] - 1e-9))
    # Where a margin is the whole urn, nothing is left to chance and there is nothing to test.
    tested = np.flatnonzero((np.minimum(marked, drawn) > 0) & (np.maximum(marked, drawn) < urn))
    p = _hypergeometric_p(seen[tested], urn[tested], marked[tested], drawn[tested], over[tested])
    hits, q = discoveries(p, fdr)
    rows = tested[hits]
    nodes = np.column_stack([window_nodes(layers, order - 1, way_in[rows]), below.last[way_out[rows]]])
    scale = paths.weights.sum() / sample.weights.sum()
    return _table(paths, nodes, count[rows] * scale, expected[rows] * scale, p[hits], q)


def subpath_differences(
    paths: Paths,
    reference: Paths,
    *,
    order: int = 2,
    fdr: float = 0.05,
    labels: tuple[str, str] = ("the data", "the reference"),
) -> pd.DataFrame:
    """The subpaths whose share of all differs between two sets. `expected` is the reference's share, rescaled.

    Given a subpath's count in both sets, its count in one is binomial. Counts are first divided by their
    design effect, so that one person who repeats a route, or one heavy survey weight, is one observation.
    """
    _check_rate(fdr)
    for part, label in zip((paths, reference), labels, strict=True):
        usable_order(part, order, label)
    joint = join_paths([paths, reference])
    layers = de_bruijn_layers(joint, order)
    layer, sides = (
        layers[order],
        (Sample.whole(paths).within(0, len(joint)), Sample.whole(reference).within(len(paths), len(joint))),
    )
    ours, theirs = (layer.counts(side.weights) for side in sides)
    effects = [
        _squares(layer, side) / np.maximum(count, 1e-300)
        for side, count in zip(sides, (ours, theirs), strict=True)
    ]
    # A side that hardly uses a subpath says little about its own effect, so take its usual one too.
    usual = [np.average(effect, weights=count) for effect, count in zip(effects, (ours, theirs), strict=True)]
    effect = np.maximum(np.maximum(*effects), max(1.0, *usual))
    one, other, share = ours / effect, theirs / effect, ours.sum() / (ours.sum() + theirs.sum())
    at_least, at_most = (
        np.where(one > 0, betainc(one, other + 1, share), 1),
        np.where(other > 0, betainc(other, one + 1, 1 - share), 1),
    )
    # A subpath that is too rare to reach the level however it were split only dilutes the others.
    tested = np.flatnonzero((one + other) * np.log(min(share, 1 - share)) <= np.log(fdr / 2))
    p = np.minimum(2 * np.minimum(at_least, at_most), 1)[tested]
    hits, q = discoveries(p, fdr)
    rows, scale = tested[hits], paths.weights.sum() / sides[0].weights.sum()
    expected = theirs[rows] * ours.sum() / theirs.sum()
    return _table(joint, window_nodes(layers, order, rows), ours[rows] * scale, expected * scale, p[hits], q)


def discoveries(p: Floats, fdr: float) -> tuple[Ints, Floats]:
    """The tests that Benjamini and Hochberg's procedure rejects, smallest p first, and their q-values."""
    order = np.argsort(p, kind="stable")
    q = np.minimum.accumulate((p[order] * len(p) / np.arange(1, len(p) + 1))[::-1])[::-1]
    return order[q <= fdr], q[q <= fdr]


def _check_rate(fdr: float) -> None:
    if not 0 < fdr < 1:
        raise InputError(f"The false discovery rate must lie between 0 and 1, not {fdr}.")


def _candidates(below: Layer, entering: np.ndarray, leaving: np.ndarray, middles: int) -> tuple[Ints, Ints]:
    """Every pair of a window that is entered and one that is left, overlapping in a middle."""
    ways_in, ways_out = np.flatnonzero(entering), np.flatnonzero(leaving)
    starts = offsets_of(np.bincount(below.prefix[ways_out], minlength=middles))
    if np.diff(starts)[below.suffix[ways_in]].sum() > MAX_CANDIDATES:
        raise InputError(
            f"There are over {MAX_CANDIDATES:,} possible subpaths to test. Choose a lower order or a group."
        )
    positions, offsets = take_runs(starts, below.suffix[ways_in])
    return ways_in[owners(offsets)], ways_out[positions]


def _hypergeometric_p(seen: Floats, urn: Floats, marked: Floats, drawn: Floats, over: np.ndarray) -> Floats:
    """Twice the tail on the side of the deviation. Too few marked balls are too many unmarked ones."""
    cases = pd.DataFrame(
        {
            "seen": np.where(over, seen, drawn - seen),
            "urn": urn,
            "marked": np.where(over, marked, urn - marked),
            "drawn": drawn,
        }
    )
    groups = cases.groupby(list(cases), sort=False)
    seen, urn, marked, drawn = groups.head(1).to_numpy().T
    tails: Floats = hypergeom.sf(seen - 1, urn, marked, drawn)
    return np.minimum(2 * tails, 1)[groups.ngroup().to_numpy()]


def _squares(layer: Layer, sample: Sample) -> Floats:
    """For each window, the sum of each independent unit's squared count. A unit is a person, or else a copy."""
    if sample.person is None:
        return _sum_squares(
            layer.starts, layer.owner, np.arange(len(sample.copies)), sample.weight * np.sqrt(sample.copies)
        )
    return _sum_squares(layer.starts, layer.owner, sample.person, sample.weights)


@njit(cache=True)
def _sum_squares(starts: Ints, owner: Ints, unit: Ints, weights: Floats) -> Floats:
    squares, so_far = np.zeros(len(starts) - 1), np.zeros(unit.max() + 1)
    for window in range(len(squares)):
        for item in range(starts[window], starts[window + 1]):
            so_far[unit[owner[item]]] += weights[owner[item]]
        for item in range(starts[window], starts[window + 1]):
            squares[window] += so_far[unit[owner[item]]] ** 2
            so_far[unit[owner[item]]] = 0
    return squares


def _table(paths: Paths, nodes: Ints, count: Floats, expected: Floats, p: Floats, q: Floats) -> pd.DataFrame:
    subpaths = pd.Series(paths.ids[nodes].tolist(), dtype=object)
    use = np.where(count > expected, "more", "less")
    table = pd.DataFrame(
        {"subpath": subpaths, "count": count, "expected": expected, "use": use, "p": p, "q": q}
    )
    return table.iloc[np.lexsort((-np.abs(count - expected), p))].reset_index(drop=True)
