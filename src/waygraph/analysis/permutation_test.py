"""Does a group differ from a larger one by more than a random group of its size would?"""

from dataclasses import fields, replace

import numpy as np
import pandas as pd

from waygraph.analysis.cohorts import Cohort, random_items
from waygraph.analysis.mobility_metrics import metric_sums, metric_values
from waygraph.analysis.trajectories import Trajectories
from waygraph.model.arrays import Bools, Floats, Ints

SIGNIFICANCE = 0.05
_MANY_TRIPS = 50_000


def permutation_p(small: Cohort, large: Cohort, rng: np.random.Generator) -> Floats:
    """For each metric, how often a random group of the small one's size, out of both, is as far from the usual.

    Groups on one fleet are dealt trip by trip; otherwise whole trajectories are dealt.
    """
    draws = 999 if len(small) <= _MANY_TRIPS else 199
    if large.shares_fleet(small):
        pool = _pooled(small, large)
        null = [
            metric_values(metric_sums(pool.take(random_items(len(pool), len(small), rng))))
            for _ in range(draws)
        ]
    else:
        thinned = large.has_longer_trajectories(small)
        others = metric_sums(large.thinned(len(small), rng, by_trip=True)) if thinned else large.sums
        sums = np.concatenate([small.sums, others])
        null = [metric_values(sums[random_items(len(sums), len(small.sums), rng)]) for _ in range(draws)]
    values = pd.DataFrame([metric_values(small.sums), *null])
    distance = (values - values.mean()).abs()
    p = (distance >= distance.iloc[0] * (1 - 1e-9) - 1e-12).sum() / distance.count()
    return np.where(values.iloc[0].notna() & ~np.isnan(metric_values(large.sums)), p, np.nan)


def holm(p: Floats) -> Bools:
    """The tests that are significant as a family (Holm 1979). NaN is no test."""
    order = np.argsort(p)
    passes = p[order] * (np.count_nonzero(~np.isnan(p)) - np.arange(len(p))) <= SIGNIFICANCE
    significant = np.empty(len(p), np.bool_)
    significant[order] = np.logical_and.accumulate(passes)
    return significant


def _pooled(small: Cohort, large: Cohort) -> Trajectories:
    """The trips of both groups, those in both once, with vehicles and stations numbered alike."""
    ours, theirs = large.trajectories, small.trajectories
    vehicles = (cohort.trips.table["vehicle"].cat.categories for cohort in (large, small))
    theirs = replace(
        theirs,
        vehicle=_renumbered(*vehicles)[theirs.vehicle],
        station=_renumbered(large.trips.stations.index, small.trips.stations.index)[theirs.station],
        place=np.where(theirs.place < 0, -1, theirs.place + len(ours.places)).astype(np.int32),
    )
    pool = Trajectories(
        *(np.concatenate([getattr(part, field.name) for part in (ours, theirs)]) for field in fields(ours))
    )
    order = np.lexsort((pool.started, pool.vehicle))
    same = [np.diff(values[order]) == 0 for values in (pool.vehicle, pool.started, pool.ended, pool.station)]
    twice = np.logical_and.reduce(same) & (order[1:] >= len(ours)) & (order[:-1] < len(ours))
    return pool.take(order[np.append(True, ~twice)])


def _renumbered(known: "pd.Index[str]", names: "pd.Index[str]") -> Ints:
    """Each name's position in `known`, or a new number past its end; and last -1 for -1."""
    found = known.get_indexer(names)
    return np.append(np.where(found >= 0, found, len(known) + np.arange(len(names))), -1).astype(np.int32)
