"""Subpath counts, coverage and overlap. Stored paths are counted in Cypher, trips' station paths in arrays."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from waygraph.analysis.de_bruijn import check_order, usable_order
from waygraph.analysis.subpaths import count_subpaths, de_bruijn_graph, subpath_jaccard
from waygraph.analysis.visits import disagreements, visit_correlations
from waygraph.datasets import show
from waygraph.graph.catalog import get_dataset, reading
from waygraph.graph.layer_io import write_layer as write_states
from waygraph.graph.lifecycle import Entry, check_available
from waygraph.graph.places import place_names, street_steps
from waygraph.graph.queries import run_shipped
from waygraph.graph.store import Store
from waygraph.model.arrays import sum_by
from waygraph.model.errors import InputError
from waygraph.model.ledger import Ledger
from waygraph.model.paths import Paths
from waygraph.model.progress import progress
from waygraph.path_analyses import for_each, with_places
from waygraph.saving import provenance
from waygraph.selection import Selection, check_comparable, select, select_all

_JACCARD_NAMES = {0: "jaccard_nodes", 1: "jaccard_roads"}


def analyze_subpaths(
    store: Store,
    *selections: str,
    order: int = 2,
    top: int = 20,
    through: str | int | None = None,
    street: str | None = None,
    detailed: bool = False,
    by: str | None = None,
) -> pd.DataFrame:
    """The `top` most used subpaths of `order` steps; only those `through` a node or along a `street` if named."""
    check_order(order, 0 if street is None else 1)
    if top < 1:
        raise InputError(f"--top must be at least 1, not {top}.")
    nodes = None if through is None else _spellings(through)

    def measure(part: Selection) -> pd.DataFrame:
        along = None if street is None else street_steps(store, part.dataset, street, detailed=detailed)
        if part.dataset.kind == "trips":
            table = count_subpaths(part.analysed(store, detailed=False), order, top=top, through=nodes)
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

    return for_each(select_all(store, selections, by), measure)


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
    rows: list[dict[Any, Any]] = []
    with reading(store, *(part.dataset for part in parts)), progress("Counting visits"):
        counter = _Counter(store, parts, detailed=detailed)
        visits = {part: counter.visits(part) for part in parts}
        for part in parts:
            rows.append({"dataset": part.label, "metric": "visited", "value": len(visits[part])})
            if total := network_size(store, part, detailed=detailed):
                rows.append({"dataset": part.label, "metric": "coverage", "value": len(visits[part]) / total})
        for one, other in combinations(parts, 2):
            found = {
                _JACCARD_NAMES.get(order, f"jaccard_{order}"): counter.jaccard(one, other, order)
                for order in range(max_order + 1)
            }
            found |= visit_correlations(visits[one], visits[other])
            pair = {"dataset": one.label, "other": other.label}
            rows += [
                pair | {"metric": name, "value": value}
                for name, value in found.items()
                if not np.isnan(value)
            ]
            places = disagreements(visits[one], visits[other], top).to_dict("records")
            names = place_names(store, one.dataset, [place["node"] for place in places], detailed=detailed)
            rows += [
                pair | {"metric": "disagreement", "place": names.get(place["node"])} | place
                for place in places
            ]
    columns = ["dataset", "other", "metric", "value", "node", "place", "visits", "other_visits"]
    return pd.DataFrame(rows, columns=columns, dtype=object).astype(
        dict.fromkeys(("value", "visits", "other_visits"), "float64")
    )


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
    sizes: dict[str, int] = dataset.details["sizes"]
    return sizes.get("stations") or sizes.get("nodes" if detailed else "junctions")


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


class _Counter:
    """Counts in Cypher; but in arrays for trips, and for paths on no network, whose ids may differ in type."""

    def __init__(self, store: Store, parts: list[Selection], *, detailed: bool) -> None:
        self.store, self.detailed = store, detailed
        self.paths: dict[Selection, Paths] = {}
        if any(part.dataset.network is None for part in parts):
            self.paths = {part: part.analysed(store, detailed=False) for part in parts}

    def visits(self, part: Selection) -> "pd.Series[float]":
        if paths := self.paths.get(part):
            counts = sum_by(paths.nodes, paths.weights[paths.owner], len(paths.ids))
            return pd.Series(counts[counts > 0], paths.ids[counts > 0])
        found = run_shipped(self.store, "visits", **part.parameters, detailed=self.detailed)[0]
        if not found["nodes"]:
            raise InputError(f"{part.label} has no path that passes a junction. Add --detailed.")
        return pd.Series(np.array(found["visits"], np.float64), found["nodes"])

    def jaccard(self, one: Selection, other: Selection, order: int) -> float:
        if self.paths:
            return subpath_jaccard(self.paths[one], self.paths[other], order)
        second = dict(zip(("other", "other_rows"), other.parameters.values(), strict=True))
        found = run_shipped(
            self.store, "jaccard", **one.parameters, **second, order=order, detailed=self.detailed
        )
        return np.nan if found[0]["jaccard"] is None else float(found[0]["jaccard"])
