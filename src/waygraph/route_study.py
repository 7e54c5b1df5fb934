"""The higher-order paper's whole comparison of observed and simulated paths, with its random-walk baseline."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from waygraph.analysis.coverage import describe_coverage
from waygraph.analysis.de_bruijn import usable_order
from waygraph.analysis.lengths import describe_lengths
from waygraph.analysis.orders import describe_orders
from waygraph.analysis.path_comparison import compare_paths
from waygraph.analysis.prediction import TRAINING_CURVE, predict_next_step
from waygraph.cluster import workers
from waygraph.generators.random_walk import RandomWalk
from waygraph.graph.store import Store
from waygraph.model.errors import InputError
from waygraph.model.levels import junction_paths, path_lengths
from waygraph.model.network import Network
from waygraph.model.paths import Paths, join_paths
from waygraph.model.threads import Mapper, on_threads
from waygraph.path_analyses import for_each, out_degrees
from waygraph.path_counts import network_size, with_place
from waygraph.selection import check_comparable, select_all

BASELINE = "random walk"
_LEAST_PATHS = 10
_CURVE_ORDER = 2


def study_routes(
    store: Store,
    observed: str,
    simulated: str,
    *,
    max_order: int | None = None,
    detailed: bool = False,
    seed: int = 0,
    scheduler: str | None = None,
) -> dict[str, pd.DataFrame]:
    """The tables `lengths`, `orders`, `coverage`, `predict`, `curve` and `compare`. The graph is not changed.

    The baseline is one random walk for each path of both selections. Where there are several modes, the
    lengths, orders and predictions are also given for each mode that has at least ten paths.
    With `scheduler`, the address of a Dask cluster, its workers run the repeats.
    """
    with workers(scheduler) as mapper:
        return _study(store, observed, simulated, max_order, detailed, seed, mapper)


def _study(
    store: Store,
    observed: str,
    simulated: str,
    max_order: int | None,
    detailed: bool,
    seed: int,
    mapper: Mapper,
) -> dict[str, pd.DataFrame]:
    parts = select_all(store, [observed, simulated])
    check_comparable(parts)
    network = parts[0].network(store)
    if network is None or len(parts) < 2:
        raise InputError(
            "The study needs two different selections of paths on one network. Load them with --network."
        )
    fine = {part.label: part.detailed_paths(store, network) for part in parts}
    fine[BASELINE] = _baseline(network, list(fine.values()), np.random.default_rng(seed))
    whole = {
        label: (paths if detailed else junction_paths(network, paths)).visiting()
        for label, paths in fine.items()
    }
    order = min(usable_order(paths, max_order, label) for label, paths in whole.items())
    visited = np.unique(np.concatenate([paths.nodes for paths in whole.values()]))
    known = pd.Series(
        out_degrees(store, parts[0], network.ids[visited], detailed=detailed), network.ids[visited]
    )
    degree = known.reindex(network.ids, fill_value=0)
    size, groups = network_size(store, parts[0], detailed=detailed), _with_modes(whole, order)

    def predict(paths: Paths, up_to: int, shares: tuple[float, ...]) -> pd.DataFrame:
        return predict_next_step(
            paths, max_order=up_to, train_shares=shares, out_degree=degree.to_numpy(), seed=seed
        )

    def compare(paths: Paths) -> pd.DataFrame:
        return compare_paths(
            whole[observed],
            paths,
            max_order=max_order,
            network_nodes=size,
            out_degree=degree,
            seed=seed,
            mapper=mapper,
        )

    def each_group(measure: Callable[[Paths], pd.DataFrame]) -> pd.DataFrame:
        # On one machine the groups take turns, since the splits of one already fill its cores.
        spread = partial(on_threads, threads=1) if mapper is on_threads else mapper
        tables = spread(measure, groups.values())
        return for_each(groups, lambda _: next(tables))

    curve_order = min(_CURVE_ORDER, order)
    coverage = describe_coverage(whole, network_nodes=dict.fromkeys(whole, size), max_order=curve_order)
    curve = each_group(lambda paths: predict(paths, curve_order, TRAINING_CURVE))
    return {
        "lengths": for_each(groups, describe_lengths),
        "orders": each_group(lambda paths: describe_orders(paths, max_order=order, seed=seed)),
        "coverage": with_place(store, parts, coverage, detailed=detailed),
        "predict": each_group(lambda paths: predict(paths, order, (0.5,))),
        "curve": curve[curve["order"] == curve_order].reset_index(drop=True),
        "compare": for_each({label: whole[label] for label in (simulated, BASELINE)}, compare),
    }


def _baseline(network: Network, sets: list[Paths], rng: np.random.Generator) -> Paths:
    """Walks for both sets as one. Each set's survey weights keep their proportions, at a mean of 1."""
    walks = [RandomWalk.fit(paths, network).sample(paths, rng) for paths in sets]
    table = pd.concat(
        [part.table.assign(weight=part.weights / part.weights.mean()) for part in walks], ignore_index=True
    )
    joint = join_paths(walks).over(network.ids)
    return replace(
        joint,
        table=table.assign(metres=path_lengths(network, joint)),
        survey=any(part.survey for part in walks),
    )


def _with_modes(whole: dict[str, Paths], order: int) -> dict[str, Paths]:
    modes = {
        label: paths.table["mode"].astype("str") for label, paths in whole.items() if "mode" in paths.table
    }
    names = sorted({name for column in modes.values() for name in column.dropna()})
    groups = dict(whole)
    for name in names if len(names) > 1 else ():
        for label, column in modes.items():
            part = whole[label].take(np.flatnonzero(column == name))
            if len(part) >= _LEAST_PATHS and part.sizes.max() > order:
                groups[f"{label}[mode={name}]"] = part
    return groups
