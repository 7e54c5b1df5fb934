"""Higher-order analyses of selections. Trips are analysed as paths over stations.

`by` splits each selection by an attribute, such as `mode`. `detailed` keeps the redundant nodes.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

import pandas as pd

from waygraph.analysis.lengths import describe_lengths, length_histogram
from waygraph.analysis.orders import describe_orders
from waygraph.analysis.prediction import Rule, predict_next_step
from waygraph.graph.catalog import reading
from waygraph.graph.places import junction_degrees, place_names
from waygraph.graph.store import Store
from waygraph.model.arrays import Ids, Ints
from waygraph.model.progress import progress
from waygraph.selection import Selection, check_comparable, select, select_all

T = TypeVar("T")


def analyze_lengths(
    store: Store, *selections: str, histogram: bool = False, detailed: bool = False, by: str | None = None
) -> pd.DataFrame:
    """The distribution of path lengths in nodes and metres: its quantiles and tail, or its `histogram`."""
    measure = length_histogram if histogram else describe_lengths
    return for_each(
        by_label(select_all(store, selections, by)),
        lambda part: measure(part.analysed(store, detailed=detailed)),
    )


def analyze_orders(
    store: Store,
    *selections: str,
    max_order: int | None = None,
    detailed: bool = False,
    by: str | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Each de Bruijn layer's size, density and entropy, the order test, and held-out log-loss."""

    def measure(part: Selection) -> pd.DataFrame:
        return describe_orders(
            part.analysed(store, detailed=detailed), max_order=max_order, seed=seed, label=part.label
        )

    return for_each(by_label(select_all(store, selections, by)), measure)


def analyze_predict(
    store: Store,
    *selections: str,
    max_order: int | None = None,
    rule: Rule = "most-probable",
    train_shares: Sequence[float] = (0.5,),
    splits: int = 10,
    size: int | None = None,
    detailed: bool = False,
    by: str | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Next-step accuracy for each order and training share, over repeated splits; with `size`, of that many paths."""

    def measure(part: Selection) -> pd.DataFrame:
        paths = part.analysed(store, detailed=detailed)
        return predict_next_step(
            paths,
            max_order=max_order,
            rule=rule,
            train_shares=train_shares,
            splits=splits,
            size=size,
            out_degree=out_degrees(store, part, paths.ids, detailed=detailed),
            seed=seed,
            label=part.label,
        )

    return for_each(by_label(select_all(store, selections, by)), measure)


def analyze_anomalies(
    store: Store,
    *selections: str,
    against: str | None = None,
    order: int = 2,
    fdr: float = 0.05,
    top: int | None = None,
    detailed: bool = False,
    by: str | None = None,
) -> pd.DataFrame:
    """The subpaths used more or less than the order below predicts, or than in the selection `against`.

    At most a share `fdr` of them is expected to be false. `found` is their number, of which `top` are listed.
    """
    from waygraph.analysis.anomalies import path_anomalies, subpath_differences

    parts, other = select_all(store, selections, by), None if against is None else select(store, against)
    if other is not None:
        check_comparable([other, *parts])
    reference = None if other is None else other.analysed(store, detailed=detailed)

    def measure(part: Selection) -> pd.DataFrame:
        paths = part.analysed(store, detailed=detailed)
        if reference is None:
            table = path_anomalies(paths, order=order, fdr=fdr, label=part.label)
        else:
            table = subpath_differences(
                paths, reference, order=order, fdr=fdr, labels=(part.label, str(against))
            )
        return with_places(store, part, table.iloc[:top].assign(found=len(table)), detailed=detailed)

    return for_each(by_label(parts), measure)


def for_each(parts: Mapping[str, T], measure: Callable[[T], pd.DataFrame]) -> pd.DataFrame:
    """The tables of all parts as one, each row led by its part's label as `dataset`."""
    tables = []
    with progress("Analysing", len(parts)) as advance:
        for label, part in parts.items():
            tables.append(measure(part))
            tables[-1].insert(0, "dataset", label)
            advance(1)
    return pd.concat(tables, ignore_index=True)


def by_label(selections: Iterable[Selection]) -> dict[str, Selection]:
    """Selections as `for_each` takes them."""
    return {selection.label: selection for selection in selections}


def with_places(store: Store, selection: Selection, table: pd.DataFrame, *, detailed: bool) -> pd.DataFrame:
    """Add the names of each subpath's nodes as `places`, if any has one."""
    ids = list({node for subpath in table["subpath"] for node in subpath})
    if names := place_names(store, selection.dataset, ids, detailed=detailed):
        table["places"] = [[names.get(node) for node in subpath] for subpath in table["subpath"]]
    return table


def out_degrees(store: Store, selection: Selection, ids: Ids, *, detailed: bool) -> Ints | None:
    """How many neighbours the network offers at each node, if the paths lie on one."""
    if selection.dataset.network_key is None:
        return None
    if detailed and (network := selection.network(store)):
        return network.out_degrees(detailed=True).reindex(ids, fill_value=0).to_numpy()
    with reading(store, selection.dataset):
        return junction_degrees(store, selection.dataset.network_key, ids)
