"""Whether each difference is within the real data's own noise, allowing for how many were looked at."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from waygraph.report.measures import COPIES, Measure, measure

WITHIN, BORDERLINE, BEYOND, UNKNOWN = "within", "borderline", "beyond", "unknown"
_DEGREES = 8
_HALF_NORMAL_MEAN = 0.798
_SPREAD_TO_HIGH = 1.3
"""The 95th percentile of ten normal draws lies this many standard deviations above their mean."""
_SLIGHT = 0.01
_ROUNDING = 1e-12


def judge(table: pd.DataFrame, *, trips: bool) -> pd.DataFrame:
    """The rows of a comparison, by `candidate` and `group`, with their words and a `verdict`.

    An error is `within` the noise up to `floor_high`, which one metric in twenty passes by chance. It is
    `beyond` only past a `limit` that all of a candidate's metrics together would rarely pass: Bonferroni's,
    for a normal error whose scale is known from ten splits. In between it is `borderline`.
    """
    rows = table[~table["metric"].isin(["paths", "trips"])].reset_index(drop=True)
    words = pd.DataFrame([measure(metric, trips=trips) for metric in rows["metric"]], columns=Measure._fields)
    error, floor, high = rows["error"].abs(), rows["floor"], rows["floor_high"]
    tests = rows.groupby("candidate")["metric"].transform("size")
    critical = stdtrit(_DEGREES, 1 - 0.025 / tests)
    # A property's error is centred on 0, so its mean size gives the scale. A distance is centred on its floor.
    of_distance = floor + (high - floor) / _SPREAD_TO_HIGH * critical
    limit = np.maximum(
        of_distance.where(words["distance"].astype(bool), floor / _HALF_NORMAL_MEAN * critical), high
    )
    # These floors have no spread to go by: a single share, whole numbers, and halves that never differed.
    copies, order = rows["metric"] == COPIES, rows["metric"] == "optimal_order"
    limit[copies] = high[copies] + 0.02 + np.sqrt(floor[copies] * (1 - floor[copies])) / 4
    limit[order] = np.maximum(limit[order], 0.5 / rows["observed"][order])
    limit[(high == 0) & (limit < _SLIGHT)] = _SLIGHT
    cases = [error <= high + _ROUNDING, error <= limit, error > limit]
    return rows.join(words).assign(
        label=(rows["candidate"] + ", " + rows["group"]).str.removesuffix(", "),
        limit=limit,
        excess=(error / high).mask(error == 0, 0),
        verdict=np.select(cases, [WITHIN, BORDERLINE, BEYOND], UNKNOWN),
    )


def amount(row: Any, column: str = "error") -> str:
    """A row's error or floor as text: a percentage of the observed figure, or a distance."""
    value = getattr(row, column)
    if pd.isna(value):
        return "unknown"
    if row.distance and row.metric != COPIES:
        return f"{value:.2g}"
    sign = "+" if column == "error" and not row.distance and value else ""
    return f"{value:{sign}.{0 if abs(value) >= 0.1 else 1}%}".replace("-", "−")
