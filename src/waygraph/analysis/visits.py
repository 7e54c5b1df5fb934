"""How two data sets' visits to each node agree."""

import numpy as np
import pandas as pd


def visit_correlations(visits: "pd.Series[float]", other: "pd.Series[float]") -> dict[str, float]:
    """Pearson's and Spearman's correlation over the nodes that either visits; NaN if one side is constant."""
    both = _aligned(visits, other)
    return {
        "visit_correlation": float(both.corr().to_numpy()[0, 1]),
        "visit_rank_correlation": float(both.corr("spearman").to_numpy()[0, 1]),
    }


def disagreements(visits: "pd.Series[float]", other: "pd.Series[float]", top: int) -> pd.DataFrame:
    """The nodes whose share of all visits differs most. `value` is the first share less the other."""
    both = _aligned(visits, other)
    both["value"] = both["visits"] / visits.sum() - both["other_visits"] / other.sum()
    both = both[both["value"].abs() > 1e-12]
    return (
        both.iloc[np.argsort(-both["value"].abs().to_numpy(), kind="stable")[:top]]
        .rename_axis("node")
        .reset_index()
    )


def _aligned(visits: "pd.Series[float]", other: "pd.Series[float]") -> pd.DataFrame:
    if visits.index.dtype != other.index.dtype:
        visits, other = visits.set_axis(visits.index.astype("str")), other.set_axis(other.index.astype("str"))
    return pd.concat({"visits": visits, "other_visits": other}, axis=1, sort=True).fillna(0).astype("float64")
