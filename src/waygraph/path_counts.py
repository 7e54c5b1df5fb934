"""Subpath counts, coverage and overlap. Stored paths are counted in Cypher; trips, and all on a cluster, in arrays."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from waygraph.analysis.coverage import coverage_table, describe_coverage
from waygraph.analysis.de_bruijn import check_order, usable_order
from waygraph.analysis.subpaths import count_part, de_bruijn_graph, most_used
from waygraph.cluster import workers
from waygraph.datasets import show
from waygraph.graph.catalog import get_dataset, reading
from waygraph.graph.edits import count_places
from waygraph.graph.layer_io import write_layer as write_states
from waygraph.graph.lifecycle import Entry, check_available
from waygraph.graph.places import place_names, street_steps
from waygraph.graph.queries import run_shipped
from waygraph.graph.store import Store
from waygraph.model.errors import InputError
from waygraph.model.ledger import Ledger
from waygraph.model.progress import progress
from waygraph.path_analyses import by_label, for_each, with_places
from waygraph.saving import provenance
from waygraph.selection import Selection, check_comparable, select, select_all
from waygraph.selection_parts import path_parts, vehicle_parts


def analyze_subpaths(
    store: Store,
    *selections: str,
    order: int = 2,
    top: int = 20,
    through: str | int | None = None,
    street: str | None = None,
    detailed: bool = False,
    by: str | None = None,
    scheduler: str | None = None,
) -> pd.DataFrame:
    """The `top` most used subpaths of `order` steps; only those `through` a node or along a `street` if named.

    With `scheduler`, the address of a Dask cluster, its workers count.
    """
    check_order(order, 0 if street is None else 1)
    if top < 1:
        raise InputError(f"--top must be at least 1, not {top}.")
    nodes = None if through is None else _spellings(through)

    def measure(part: Selection) -> pd.DataFrame:
        along = None if street is None else street_steps(store, part.dataset, street, detailed=detailed)
        if part.dataset.kind == "trips":
            table = most_used(mapper(count_part, vehicle_parts(store, part), order, nodes, along), order, top)
        elif scheduler is not None:
            paths = path_parts(store, part, detailed=detailed)
            table = most_used(mapper(count_part, paths, order, nodes, along), order, top)
            if part.dataset.details["properties"].get("weight", "integer") == "integer":  # as Cypher sums
                table = table.astype({"count": "int64"})
        else:
            options = {"order": order, "top": top, "through": nodes, "along": along, "detailed": detailed}
            with reading(store, part.dataset):
                table = pd.DataFrame(run_shipped(store, "subpaths", **part.parameters, **options))
        if table.empty:
            usable_order(part.analysed(store, detailed=detailed), max(order, 1), part.label)
            where = " and ".join(
                [f"through {through}"] * (through is not None) + [f"along {street}"] * (street is not None)
            )
            raise InputError(
                f"No subpath of {part.label} goes {where}. Check it, or add --detailed for a redundant node."
            )
        return with_places(store, part, table, detailed=detailed)

    with workers(scheduler) as mapper:
        return for_each(by_label(select_all(store, selections, by)), measure)


def analyze_coverage(
    store: Store,
    *selections: str,
    max_order: int = 2,
    top: int = 10,
    detailed: bool = False,
    by: str | None = None,
) -> pd.DataFrame:
    """The share of the network that each selection visits, and how each pair overlaps.

    Pairs get the Jaccard index of their nodes, roads and longer subpaths, the correlation of their visits,
    and the `top` nodes where their shares of visits differ most. These are raw figures, which grow with
    sample size; `compare` matches sizes.
    """
    check_order(max_order, 0)
    parts = select_all(store, selections, by)
    check_comparable(parts)
    sizes = {part.label: network_size(store, part, detailed=detailed) for part in parts}
    with reading(store, *(part.dataset for part in parts)), progress("Counting visits"):
        if parts[0].dataset.network is None:  # ids may be text in one set and integers in another
            paths = {part.label: part.analysed(store, detailed=False) for part in parts}
            table = describe_coverage(paths, network_nodes=sizes, max_order=max_order, top=top)
        else:
            visits = {part.label: _visits(store, part, detailed=detailed) for part in parts}
            jaccard = partial(_jaccard, store, by_label(parts), detailed=detailed)
            table = coverage_table(visits, jaccard, network_nodes=sizes, max_order=max_order, top=top)
        return with_place(store, parts, table, detailed=detailed)


def with_place(store: Store, parts: list[Selection], table: pd.DataFrame, *, detailed: bool) -> pd.DataFrame:
    """Add the name of each row's `node` as `place`."""
    ids = table["node"].dropna().tolist()
    names: dict[Any, str] = {}
    for dataset in {part.dataset.network_key or part.dataset.key: part.dataset for part in parts}.values():
        names |= place_names(store, dataset, ids, detailed=detailed)
    return table.assign(place=table["node"].map(names).astype("str"))


def write_layer(
    store: Store, selection: str, name: str, *, order: int = 2, detailed: bool = False, replace: bool = False
) -> dict[str, Any]:
    """Store one de Bruijn layer as a data set of `State` nodes and `NEXT` relationships."""
    check_available(store, name, replace=replace)
    part = select(store, selection)
    paths = part.analysed(store, detailed=detailed)
    states, edges = de_bruijn_graph(paths, usable_order(paths, order, part.label))
    options = {"selection": selection, "order": order, "detailed": detailed}
    made = provenance("analyze subpaths", options=options, synthetic=part.dataset.synthetic)
    write_states(
        store,
        Entry(name, Ledger("states", len(states)), made, replace, sources=(part.dataset,)),
        states,
        edges,
    )
    return show(store, name)


def network_size(store: Store, selection: Selection, *, detailed: bool) -> int | None:
    """The nodes that a selection could visit: its network's, or its data set's stations."""
    dataset = selection.dataset
    if dataset.network is not None:
        dataset = get_dataset(store, dataset.network)
    if dataset.kind == "network" and detailed:
        return int(dataset.details["sizes"]["nodes"])
    return None if dataset.kind == "paths" else count_places(store, dataset) or None


def _spellings(node: str | int) -> list[str | int]:
    """An id typed on a command line may be stored as text or as an integer."""
    text = str(node)
    whole = (
        text.removeprefix("-").isdecimal()
        and len(text) < 21
        and str(int(text)) == text
        and abs(int(text)) < 1 << 63
    )
    return [text, int(text)] if whole else [text]


def _visits(store: Store, part: Selection, *, detailed: bool) -> "pd.Series[float]":
    found = run_shipped(store, "visits", **part.parameters, detailed=detailed)[0]
    if not found["nodes"]:
        raise InputError(f"{part.label} has no path that passes a junction. Add --detailed.")
    return pd.Series(np.array(found["visits"], np.float64), found["nodes"])


def _jaccard(
    store: Store, parts: dict[str, Selection], one: str, other: str, order: int, *, detailed: bool
) -> float:
    second = dict(zip(("other", "other_rows"), parts[other].parameters.values(), strict=True))
    found = run_shipped(store, "jaccard", **parts[one].parameters, **second, order=order, detailed=detailed)
    return np.nan if found[0]["jaccard"] is None else float(found[0]["jaccard"])
