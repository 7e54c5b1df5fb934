"""Compare two sets of trips at equal sizes."""

from functools import partial

import numpy as np
import pandas as pd

from waygraph.analysis.cohorts import Cohort
from waygraph.analysis.comparison import distance_rows, property_rows, repeat_rng
from waygraph.analysis.copying import copied_share, fingerprints, repeated_share
from waygraph.analysis.mobility import hourly_profile
from waygraph.analysis.mobility_metrics import METRICS, metric_sums, metric_values
from waygraph.analysis.subpaths import jensen_shannon
from waygraph.analysis.trajectories import Trajectories
from waygraph.model.arrays import Floats, Ints, sum_by, take_runs
from waygraph.model.trips import Trips

SAME_SIZE = 0.9
"""Sets that are this close in size are compared whole. Thinning by a tenth moves no metric by its floor."""
_FLOOR_SPLITS = 200


def compare_trips(
    observed: Trips,
    candidate: Trips,
    *,
    match_size: bool = True,
    repeats: int = 10,
    seed: int = 0,
    labels: tuple[str, str] = ("the observed data", "the candidate"),
) -> pd.DataFrame:
    """One row a metric, with its error and floor: one random half of the observed vehicles against the other.

    The larger set is thinned to the smaller. Divergences shrink as samples grow, so they are measured at the
    size of their floor. A metric that either set cannot give is left out.
    """
    real, other = Cohort.of(observed, labels[0]), Cohort.of(candidate, labels[1])
    size = min(len(real), len(other))
    pairs = _station_pairs(real, other)
    rng = partial(repeat_rng, seed)

    def matched(cohort: Cohort, to: Cohort) -> list[Floats]:
        if not match_size or size >= SAME_SIZE * len(cohort) or not cohort.thins_by_trip(to):
            return [cohort.sums]
        return [metric_sums(cohort.thinned(size, rng(repeat), by_trip=True)) for repeat in range(repeats)]

    ours, theirs = matched(real, other), matched(other, real)
    halves = []
    for split in range(_FLOOR_SPLITS if len(ours[0]) < 100_000 else repeats):
        sums = ours[split % len(ours)]
        first, second = _halves(len(sums), rng(split))
        halves.append((_named(sums[first]), _named(sums[second])))

    def shares(cohort: Cohort, pair: Ints, sample: Trajectories) -> dict[str, Floats]:
        flows = sum_by(pair[sample.row] + 1, sample.weight, max(map(np.max, pairs)) + 2)[1:]
        return {"hourly_jsd": hourly_profile(cohort, sample), "subpath_jsd_1": flows}

    def distances(one: dict[str, Floats], another: dict[str, Floats]) -> dict[str, float]:
        return {name: jensen_shannon(one[name], another[name]) for name in one}

    small = min(max(len(real) // 2, 1), len(other)) if match_size else len(real) + len(other)
    between, floors = [], []
    for repeat in range(repeats):
        drawn = [
            shares(
                cohort, pair, cohort.thinned(small, rng(repeat), by_trip=cohort.has_longer_trajectories(to))
            )
            for cohort, to, pair in zip((real, other), (other, real), pairs, strict=True)
        ]
        between.append(distances(*drawn))
        if len(real.sums) > 1:
            both = real.thinned(2 * small, rng(repeat), by_trip=real.has_longer_trajectories(other))
            offsets = both.offsets()
            parts = [
                both.take(take_runs(offsets, half)[0]) for half in _halves(len(offsets) - 1, rng(repeat))
            ]
            if all(map(len, parts)):
                floors.append(distances(*(shares(real, pairs[0], part) for part in parts)))
    prints = fingerprints(real)
    copied = copied_share(fingerprints(other), prints)
    tables = [
        property_rows([{"trips": len(real)}], [{"trips": len(other)}], [], len(other)),
        property_rows(
            list(map(_named, ours)), list(map(_named, theirs)), halves, size if match_size else len(other)
        ),
        distance_rows(between, floors, min(small, len(other))),
        distance_rows([{"copied_share": copied}], [{"copied_share": repeated_share(prints)}], len(other)),
    ]
    return pd.concat(tables).dropna(subset=["observed", "value"], ignore_index=True)


def _named(sums: Floats) -> dict[str, float]:
    return dict(zip(METRICS, metric_values(sums).tolist(), strict=True))


def _halves(count: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    first = rng.permutation(count) < count // 2
    return np.flatnonzero(first), np.flatnonzero(~first)


def _station_pairs(*cohorts: Cohort) -> list[Ints]:
    """For each cohort's trips, a number for the pair of stations that all cohorts share; -1 if one is unknown."""
    ids = pd.Index(np.concatenate([cohort.trips.stations.index for cohort in cohorts])).unique()
    keys = []
    for cohort in cohorts:
        number = np.append(ids.get_indexer(cohort.trips.stations.index), np.nan)
        keys.append(number[cohort.trips.station("start")] * len(ids) + number[cohort.trips.station("end")])
    return np.split(pd.factorize(np.concatenate(keys))[0], np.cumsum([len(key) for key in keys])[:-1])
