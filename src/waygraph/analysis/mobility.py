"""The cohort table: the five metrics with intervals, at equal size too, and what describes each group."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from waygraph.analysis.cohorts import Cohort
from waygraph.analysis.mobility_metrics import METRICS, metric_sums, metric_values, ratios
from waygraph.analysis.permutation_test import holm, permutation_p
from waygraph.analysis.trajectories import Trajectories, filter_trips
from waygraph.model.arrays import Floats
from waygraph.model.threads import map_threads
from waygraph.model.trips import ENDS, Trips

_RESAMPLES = 1000
_BLOCKS = 5000
_THINNINGS = 20
_TOP = 5
_LEAST_MATCHED = 30
_COLUMNS = [
    "dataset", "section", "metric", "value", "low", "high", "size_matched", "against", "p", "different", "gap_left",
    "survives", "note",
]  # fmt: skip


def describe_mobility(
    groups: Mapping[str, Trips], *, allow_empty: bool = False, seed: int = 0
) -> pd.DataFrame:
    """One row a group and metric, in the sections `metrics`, `description`, `left_out` and `hours`.

    Each group is thinned to the smallest for `size_matched` and tested `against` it. It is `different` if
    `p` passes Holm's correction over the five metrics. The raw gap `survives` if at least half of it is
    left (`gap_left`) at equal size, and the groups are different. A group of under 30 trips is not matched
    if two others are larger, as it would shrink them all. `allow_empty` gives a row to one with no usable trip.
    """
    usable = [label for label, trips in groups.items() if not allow_empty or filter_trips(trips)[0].any()]
    cohorts = {label: Cohort.of(groups[label], label) for label in usable or groups}
    matched = [label for label, cohort in cohorts.items() if len(cohort) >= _LEAST_MATCHED]
    matched = matched if len(matched) > 1 else list(cohorts)
    smallest = min(matched, key=lambda label: len(cohorts[label]))

    def rows(label: str) -> list[dict[str, Any]]:
        if label not in cohorts:
            return [
                {"section": "metrics", "metric": "trips", "value": 0, "note": "no trip passes the filters"}
            ]
        against = (smallest, cohorts[smallest]) if label in matched and label != smallest else None
        count = {"section": "metrics", "metric": "trips", "value": len(cohorts[label])}
        found = _group_rows(cohorts[label], against, np.random.default_rng(seed))
        if label in matched:
            return [count | {"size_matched": len(cohorts[smallest])}, *found]
        return [count | {"note": "too few to match"}, *(row | {"size_matched": np.nan} for row in found)]

    tables = zip(groups, map_threads(rows, groups), strict=True)
    table = pd.DataFrame(
        [{"dataset": label} | row for label, found in tables for row in found], columns=_COLUMNS
    )
    return table.astype({"different": "boolean", "survives": "boolean"})


def _group_rows(
    cohort: Cohort, against: tuple[str, Cohort] | None, rng: np.random.Generator
) -> Iterator[dict[str, Any]]:
    yield from _metric_rows(cohort, against, rng)
    yield from ({"section": "description"} | row for row in _description(cohort, against))
    for reason, count in cohort.left_out.items():
        yield {"section": "left_out", "metric": f"left_out_{reason}", "value": count}
    for hour, share in enumerate(hourly_profile(cohort)):
        yield {"section": "hours", "metric": f"hour_{hour:02}", "value": share}


def hourly_profile(cohort: Cohort, trajectories: Trajectories | None = None) -> Floats:
    """The share of the trips, or of a sample of them, that start in each hour of the local clock."""
    trajectories = trajectories or cohort.trajectories
    starts = np.bincount(cohort.trips.hour[trajectories.row], trajectories.weight, minlength=24)
    shares: Floats = starts / starts.sum()
    return shares


def bootstrap_interval(sums: Floats, rng: np.random.Generator) -> Floats:
    """The 2.5th and 97.5th percentile of each metric over resamples of trajectories; NaN for a single one."""
    if len(sums) > _BLOCKS:  # random blocks of trajectories vary as much in total, and are quicker to draw
        sums = np.add.reduceat(sums[rng.permutation(len(sums))], np.arange(_BLOCKS) * len(sums) // _BLOCKS)
    if len(sums) < 2:
        return np.full((2, len(METRICS)), np.nan)
    times = np.stack(
        [np.bincount(rng.integers(len(sums), size=len(sums)), minlength=len(sums)) for _ in range(_RESAMPLES)]
    )
    return pd.DataFrame(ratios(np.tensordot(times, sums, 1))).quantile([0.025, 0.975]).to_numpy()


def verdicts(table: pd.DataFrame) -> list[str]:
    """For each group of `describe_mobility`, one plain line on which differences from the smallest survive."""
    lines = []
    for (label, against), rows in table.dropna(subset="p").groupby(["dataset", "against"], sort=False):
        size = table.loc[(table["dataset"] == against) & (table["metric"] == "trips"), "value"].iloc[0]
        names, kept = rows["metric"].str.replace("_", " "), rows["survives"].astype(bool)
        notes = [
            "it reverses"
            if different and left < 0
            else f"{left:.0%} of it is left"
            if different
            else "within chance"
            for different, left in zip(rows["different"][~kept], rows["gap_left"][~kept], strict=True)
        ]
        lost = ", ".join(f"{name} ({note})" for name, note in zip(names[~kept], notes, strict=True))
        parts = [f"the gap survives in {', '.join(names[kept])}"] * bool(kept.any()) + [
            f"the raw gap does not survive in {lost}"
        ] * bool(lost)
        lines.append(f"{label} against {against}, at {size:,.0f} trips each: {'; '.join(parts)}.")
    return lines


def _metric_rows(
    cohort: Cohort, smallest: tuple[str, Cohort] | None, rng: np.random.Generator
) -> list[dict[Any, Any]]:
    value, (low, high) = metric_values(cohort.sums), bootstrap_interval(cohort.sums, rng)
    table = pd.DataFrame(
        {
            "section": "metrics",
            "metric": METRICS,
            "value": value,
            "low": low,
            "high": high,
            "size_matched": value,
        }
    )
    table["note"] = [
        _missing(cohort, metric) if np.isnan(found) else None
        for metric, found in zip(METRICS, value, strict=True)
    ]
    if smallest:
        label, small = smallest
        by_trip = cohort.thins_by_trip(small)
        if by_trip:  # means over trajectories do not depend on how many there are
            samples = (cohort.thinned(len(small), rng, by_trip=True) for _ in range(_THINNINGS))
            table["size_matched"] = pd.DataFrame(
                [metric_values(metric_sums(sample)) for sample in samples]
            ).mean()
        p, theirs = permutation_p(small, cohort, rng), metric_values(small.sums)
        table["against"], table["p"], table["different"] = label, p, holm(p)
        table["gap_left"] = (table["size_matched"] - theirs) / np.where(
            value == theirs, np.nan, value - theirs
        )
        table["survives"] = table["different"] & (table["gap_left"] >= 0.5)
    return table.to_dict("records")


def _missing(cohort: Cohort, metric: str) -> str:
    if metric not in ("entropy", "dwell_time") and np.isnan(cohort.trajectories.distance).all():
        return "needs coordinates: load the trips with --stations"
    if (cohort.trajectories.vehicle < 0).all():
        return "needs bike ids or persons, which this data lacks"
    return {
        "entropy": "needs end stations",
        "dwell_time": "needs two trips of one bike or person within a day",
    }.get(metric, "needs two trips of one bike or person")


def _stations(cohort: Cohort) -> "pd.Index[str]":
    used = np.concatenate([cohort.trips.station(end)[cohort.trajectories.row] for end in ENDS])
    return cohort.trips.stations.index[np.flatnonzero(np.bincount(used[used >= 0]))]


def _description(cohort: Cohort, smallest: tuple[str, Cohort] | None) -> Iterator[dict[str, Any]]:
    trajectories, stations = cohort.trajectories, _stations(cohort)
    wanted = cohort.trips.table.columns.intersection(
        ["age", "birth_year", "gender", "user_type", "mode", "person"]
    )
    table = (
        cohort.trips.table[wanted]
        .iloc[trajectories.row]
        .assign(weight=trajectories.weight / trajectories.weight.sum())
    )
    yield {"metric": "stations", "value": len(stations)}
    if smallest and len(either := stations.union(theirs := _stations(smallest[1]))):
        yield {
            "metric": "station_jaccard",
            "value": len(stations.intersection(theirs)) / len(either),
            "against": smallest[0],
        }
    if vehicles := len(cohort.vehicle_names()):
        yield {"metric": "trajectories", "value": vehicles}
        yield {
            "metric": "trips_per_trajectory",
            "value": np.count_nonzero(trajectories.vehicle >= 0) / vehicles,
        }
    yield {"metric": "mean_duration", "value": np.average(trajectories.duration, weights=trajectories.weight)}
    if (
        "age" in table
        and pd.api.types.is_numeric_dtype(table["age"])
        and len(aged := table.dropna(subset="age"))
    ):
        yield {
            "metric": "mean_age",
            "value": np.average(aged["age"].to_numpy(np.float64), weights=aged["weight"]),
        }
    for name in wanted.intersection(["gender", "user_type", "mode"]):
        for kind, share in table.groupby(name, dropna=False)["weight"].sum().nlargest(10).items():
            yield {
                "metric": f"share_{name}_{kind if isinstance(kind, str | int) else 'unknown'}",
                "value": share,
            }
    # A group that a few riders make up varies more than an interval over bikes can show.
    riders = ["person"] if "person" in table else [name for name in ("birth_year", "gender") if name in table]
    if riders[:1] in (["person"], ["birth_year"]):
        known = table.dropna(subset="age") if riders[0] == "birth_year" and "age" in table else table
        shares = known.dropna(subset=riders[0]).groupby(riders, dropna=False)["weight"].sum()
        what = "persons" if riders == ["person"] else "birth years, split by gender,"
        note = f"share of the trips that the {_TOP} busiest {what} make"
        yield {"metric": f"top_{_TOP}_share", "value": shares.nlargest(_TOP).sum(), "note": note}
