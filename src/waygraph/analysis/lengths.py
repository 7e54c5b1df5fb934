"""How long paths are, in nodes and in metres."""

import numpy as np
import pandas as pd

from waygraph.model.arrays import Floats
from waygraph.model.paths import Paths

_QUANTILES = {
    "min": 0,
    "p25": 0.25,
    "median": 0.5,
    "p75": 0.75,
    "p90": 0.9,
    "p99": 0.99,
    "p999": 0.999,
    "max": 1,
}
_TAIL_SHARE = 0.05
_LEAST_IN_TAIL = 10


def lengths_by_unit(paths: Paths) -> dict[str, Floats]:
    """Each path's length in `nodes`, and in `metres` if it is on a network."""
    lengths = {"nodes": paths.sizes.astype(np.float64)}
    if (
        "metres" in paths.table
        and pd.api.types.is_numeric_dtype(paths.table["metres"])
        and not paths.table["metres"].hasnans
    ):
        lengths["metres"] = paths.table["metres"].to_numpy(np.float64)
    return lengths


def quantile(values: Floats, weights: Floats, share: float) -> float:
    """The least value that `share` of the weight does not exceed."""
    return float(np.quantile(values[weights > 0], share, weights=weights[weights > 0], method="inverted_cdf"))


def describe_lengths(paths: Paths) -> pd.DataFrame:
    """One row a unit: mean, spread, quantiles and `tail_index`."""
    rows, weights = [], paths.weights
    for unit, values in lengths_by_unit(paths).items():
        mean = np.average(values, weights=weights)
        spread = np.sqrt(np.average((values - mean) ** 2, weights=weights))
        quantiles = {name: quantile(values, weights, share) for name, share in _QUANTILES.items()}
        rows.append(
            {
                "unit": unit,
                "paths": weights.sum(),
                "mean": mean,
                "sd": spread,
                **quantiles,
                "tail_index": tail_index(values, weights),
            }
        )
    return pd.DataFrame(rows)


def tail_index(values: Floats, weights: Floats) -> float:
    """Hill's estimate over the longest 5%: the lower, the heavier the tail. NaN if under ten paths are in it."""
    threshold = quantile(values, weights, 1 - _TAIL_SHARE)
    tail = values > threshold
    if threshold <= 0 or tail.sum() < _LEAST_IN_TAIL:
        return np.nan
    return float(1 / np.average(np.log(values[tail] / threshold), weights=weights[tail]))


def length_histogram(paths: Paths) -> pd.DataFrame:
    """The `share` of paths from `low` up to `high`, in bins that double, and the share `at_least` `low` long."""
    tables = []
    for unit, values in lengths_by_unit(paths).items():
        bins = np.frexp(values)[1].clip(0)
        share = np.bincount(bins, paths.weights) / paths.weights.sum()
        high = 2 ** np.arange(len(share))
        table = {
            "unit": unit,
            "low": high // 2,
            "high": high,
            "share": share,
            "at_least": share[::-1].cumsum()[::-1],
        }
        tables.append(pd.DataFrame(table).iloc[bins.min() :])
    return pd.concat(tables, ignore_index=True)
