"""How much of a network data sets visit, and how their visits agree (the higher-order paper, section 3.2.2)."""

from collections.abc import Callable, Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from waygraph.analysis.subpaths import subpath_jaccard
from waygraph.model.arrays import sum_by
from waygraph.model.paths import Paths

_JACCARD_NAMES = {0: "jaccard_nodes", 1: "jaccard_roads"}
_COLUMNS = ["dataset", "other", "metric", "value", "node", "visits", "other_visits"]


def describe_coverage(
    paths: Mapping[str, Paths], *, network_nodes: Mapping[str, int | None], max_order: int = 2, top: int = 10
) -> pd.DataFrame:
    """`coverage_table` for paths in memory, by label."""
    visits = {}
    for label, part in paths.items():
        counts = sum_by(part.nodes, part.weights[part.owner], len(part.ids))
        visits[label] = pd.Series(counts[counts > 0], part.ids[counts > 0])

    def jaccard(one: str, other: str, order: int) -> float:
        return subpath_jaccard(paths[one], paths[other], order)

    return coverage_table(visits, jaccard, network_nodes=network_nodes, max_order=max_order, top=top)


def coverage_table(
    visits: Mapping[str, "pd.Series[float]"],
    jaccard: Callable[[str, str, int], float],
    *,
    network_nodes: Mapping[str, int | None],
    max_order: int,
    top: int,
) -> pd.DataFrame:
    """Rows for each data set, from its visits by node id, and for each pair. An undefined figure has no row."""
    rows: list[dict[Any, Any]] = []
    for label, counts in visits.items():
        rows.append({"dataset": label, "metric": "visited", "value": len(counts)})
        if total := network_nodes[label]:
            rows.append({"dataset": label, "metric": "coverage", "value": len(counts) / total})
    for one, other in combinations(visits, 2):
        found = {_JACCARD_NAMES.get(k, f"jaccard_{k}"): jaccard(one, other, k) for k in range(max_order + 1)}
        found |= visit_correlations(visits[one], visits[other])
        pair = {"dataset": one, "other": other}
        rows += [
            pair | {"metric": name, "value": value} for name, value in found.items() if not np.isnan(value)
        ]
        places = disagreements(visits[one], visits[other], top).to_dict("records")
        rows += [pair | {"metric": "disagreement"} | place for place in places]
    figures = dict.fromkeys(("value", "visits", "other_visits"), "float64")
    return pd.DataFrame(rows, columns=_COLUMNS, dtype=object).astype(figures)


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
