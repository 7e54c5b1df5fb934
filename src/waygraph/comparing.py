"""Compare candidates with observed data."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from waygraph.analysis.path_comparison import compare_paths
from waygraph.analysis.trip_comparison import compare_trips
from waygraph.graph.store import Store
from waygraph.model.arrays import sorted_unique
from waygraph.model.errors import InputError
from waygraph.path_analyses import by_label, for_each, out_degrees
from waygraph.path_counts import network_size
from waygraph.selection import Selection, check_comparable, select, select_all, split


def compare(
    store: Store,
    observed: str,
    *candidates: str,
    max_order: int | None = None,
    match_size: bool = True,
    repeats: int = 10,
    detailed: bool = False,
    by: str | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """One row a candidate and metric: the `observed` figure, its `value`, the `error`, and the `floor`.

    The floor is the same difference between two samples of the observed data. Sizes are matched unless
    `match_size` is off. With `by`, the parts that share a value of that attribute are compared.
    """
    if repeats < 1:
        raise InputError(f"--repeats must be at least 1, not {repeats}.")
    real, others = select(store, observed), select_all(store, candidates)
    check_comparable([real, *others])

    def against(real: Selection, others: list[Selection]) -> pd.DataFrame:
        if all(part.dataset.kind == "trips" for part in (real, *others)):
            values: dict[Selection, Any] = {
                part: part.trips(store, attributes=["vehicle", "weight", "mode"]) for part in (real, *others)
            }
            measure = partial(compare_trips)
        else:
            values = {part: part.analysed(store, detailed=detailed) for part in (real, *others)}
            nodes, degrees = network_size(store, real, detailed=detailed), None
            if real.dataset.network is not None:
                ids = sorted_unique(np.concatenate([paths.ids for paths in values.values()]))
                degrees = pd.Series(out_degrees(store, real, ids, detailed=detailed), ids)
            measure = partial(compare_paths, max_order=max_order, network_nodes=nodes, out_degree=degrees)
        measure = partial(measure, values[real], match_size=match_size, repeats=repeats, seed=seed)
        return for_each(
            by_label(others), lambda other: measure(values[other], labels=(real.label, other.label))
        )

    if by is None:
        return against(real, others)
    parts = {
        whole: {part.label.removeprefix(whole.label): part for part in split(store, whole, by.lower())}
        for whole in (real, *others)
    }
    matches = {
        part: [parts[other][value] for other in others if value in parts[other]]
        for value, part in parts[real].items()
    }
    if not any(matches.values()):
        raise InputError(f"No candidate shares a value of {by} with {observed}. Compare them without --by.")
    return pd.concat([against(part, found) for part, found in matches.items() if found], ignore_index=True)
