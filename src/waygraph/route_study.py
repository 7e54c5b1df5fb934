"""The higher-order paper's whole comparison of observed and simulated paths, with its random-walk baseline."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from waygraph.analysis.de_bruijn import usable_order
from waygraph.analysis.path_comparison import compare_paths
from waygraph.cluster import workers
from waygraph.generators.random_walk import RandomWalk
from waygraph.graph.store import Store
from waygraph.model.errors import InputError
from waygraph.model.levels import junction_paths, path_lengths
from waygraph.model.network import Network
from waygraph.model.paths import Paths, join_paths
from waygraph.model.threads import Mapper
from waygraph.path_analyses import for_each
from waygraph.path_counts import network_size, with_place
from waygraph.path_tables import PathTables
from waygraph.selection import check_comparable, select_all

BASELINE = "random walk"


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
        label: (paths if detailed else junction_paths(network, paths)).visiting().compact()
        for label, paths in fine.items()
    }
    order = min(usable_order(paths, max_order, label) for label, paths in whole.items())
    size, degree = network_size(store, parts[0], detailed=detailed), network.out_degrees(detailed=detailed)
    study = PathTables(whole, _by_mode(whole), order, size, degree, seed, mapper)
    tables = study.descriptions() | study.predictions()
    compare = partial(
        compare_paths, whole[observed], max_order=max_order, network_nodes=size, out_degree=degree, seed=seed,
        mapper=mapper,
    )  # fmt: skip
    return tables | {
        "coverage": with_place(store, parts, tables["coverage"], detailed=detailed),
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


def _by_mode(whole: dict[str, Paths]) -> dict[str, Paths]:
    modes = {
        label: paths.table["mode"].astype("str") for label, paths in whole.items() if "mode" in paths.table
    }
    names = sorted({name for column in modes.values() for name in column.dropna()})
    return {
        f"{label}[mode={name}]": whole[label].take(np.flatnonzero(column == name))
        for name in names * (len(names) > 1)
        for label, column in modes.items()
    }
