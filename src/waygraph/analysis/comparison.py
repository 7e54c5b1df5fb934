"""The rows of a comparison: each difference beside its floor, the same difference within the real data."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np
import pandas as pd

Measures = Mapping[str, float]
T = TypeVar("T", "pd.Series[float]", pd.DataFrame)


def repeat_rng(seed: int, repeat: int) -> np.random.Generator:
    """A fresh generator for one repeat. Both sides draw alike, so a data set differs from its copy by nothing."""
    return np.random.default_rng([seed, repeat])


def property_rows(
    observed: Sequence[Measures],
    candidate: Sequence[Measures],
    halves: Sequence[tuple[Measures, Measures]],
    size: int,
) -> pd.DataFrame:
    """Rows for what each data set has by itself, from one set of measures a repeat. Errors are relative."""
    table = pd.DataFrame({"observed": pd.DataFrame(observed).mean(), "value": pd.DataFrame(candidate).mean()})
    table["error"] = _relative(table["value"] - table["observed"], table["observed"])
    one, other = (
        pd.DataFrame([pair[side] for pair in halves], columns=table.index, dtype="float64") for side in (0, 1)
    )
    return _with_floors(table, _relative(one - other, (one + other) / 2).abs(), size)


def distance_rows(candidate: Sequence[Measures], halves: Sequence[Measures], size: int) -> pd.DataFrame:
    """Rows for distances between two data sets. The observed data is at 0 from itself."""
    value = pd.DataFrame(candidate).mean()
    table = pd.DataFrame({"observed": 0.0, "value": value, "error": value})
    return _with_floors(table, pd.DataFrame(halves, columns=table.index, dtype="float64"), size)


def _relative(difference: T, base: T) -> T:
    return (difference / base.where(base != 0)).mask(difference == 0, 0.0)


def _with_floors(table: pd.DataFrame, floors: pd.DataFrame, size: int) -> pd.DataFrame:
    table = table.assign(floor=floors.mean(), floor_high=floors.quantile(0.95), size=size)
    return table.rename_axis("metric").reset_index()
