"""The whole job on a made-up town: load, analyse, generate, compare, report."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from waygraph import demo_town
from waygraph.comparing import compare
from waygraph.datasets import list_datasets
from waygraph.generating import generate
from waygraph.graph.catalog import Dataset
from waygraph.graph.catalog import list_datasets as stored_datasets
from waygraph.graph.server import LocalServer
from waygraph.graph.store import Store
from waygraph.loading import load_network, load_paths
from waygraph.loading_trips import load_trips
from waygraph.model.errors import DatasetError
from waygraph.path_analyses import analyze_orders
from waygraph.path_counts import analyze_coverage, analyze_subpaths
from waygraph.report_files import File, check_report
from waygraph.reporting import report_comparison
from waygraph.selection import read_network
from waygraph.trip_analyses import analyze_mobility

TOWN, ROUTES, BIKES = "demo-town", "demo-routes", "demo-bikes"
CHOICE, WALKS, COHORT, CHAIN = "demo-choice", "demo-walks", "demo-cohort", "demo-markov"
_FILES = {TOWN: "made-up-town.osm", ROUTES: "made-up-routes.csv", BIKES: "made-up-bike-trips.csv"}
_GENERATED = {
    CHOICE: ("route-choice", ROUTES),
    WALKS: ("random-walk", ROUTES),
    COHORT: ("cohort", f"{BIKES}:elderly"),
    CHAIN: ("markov", f"{BIKES}:elderly"),
}


@dataclass(frozen=True)
class Step:
    """One result of the demo, with the command that gives it."""

    title: str
    command: str
    table: pd.DataFrame
    report: Path | None = None


def run_demo(store: Store, *, report: File | None = None) -> Iterator[Step]:
    """Build the data sets `demo-*`, and yield each result as it is ready.

    The routes are also written up as the page `report`, by default in waygraph's home folder.
    """
    if report is None:
        report = LocalServer().home / "demo-report.html"
        report.parent.mkdir(parents=True, exist_ok=True)
    check_report(report)
    stored = {dataset.name: dataset for dataset in stored_datasets(store)}
    for name in stored.keys() & (_FILES | _GENERATED).keys():
        if not _is_ours(stored[name]):
            raise DatasetError(
                f"The demo needs the name {name!r}, which a data set of yours has. Drop that first."
            )
    _load(store, stored)
    for name, (model, selection) in _GENERATED.items():
        generate(store, model, selection, name, replace=True)
    made = list_datasets(store)
    yield Step(
        "A made-up town, made-up travellers, and synthetic copies of them",
        "list",
        made[made["name"].isin(_FILES | _GENERATED)],
    )
    yield Step(
        "How many steps back does a route remember?",
        f"analyze orders {ROUTES} {WALKS} --max-order 3",
        analyze_orders(store, ROUTES, WALKS, max_order=3),
    )
    yield Step(
        "Which turns do drivers take most?",
        f"analyze subpaths {ROUTES}:car --top 3",
        analyze_subpaths(store, f"{ROUTES}:car", top=3),
    )
    yield Step(
        "Do random walks use the same streets?",
        f"analyze coverage {ROUTES} {WALKS} --top 3",
        analyze_coverage(store, ROUTES, WALKS, top=3),
    )
    table = compare(store, ROUTES, WALKS, CHOICE, max_order=2)
    yield Step(
        "Do they move like the travellers? Does a model of route choice?",
        f"compare {ROUTES} {WALKS} {CHOICE} --max-order 2",
        table,
        report_comparison(store, report, table, ROUTES, WALKS, CHOICE, max_order=2),
    )
    groups = f"{BIKES}:young", f"{BIKES}:elderly"
    yield Step(
        "How do young and elderly riders differ?",
        f"analyze mobility {' '.join(groups)}",
        analyze_mobility(store, *groups),
    )
    yield Step(
        "Does a Markov chain ride like the elderly? Does a model of the cohort?",
        f"compare {groups[1]} {CHAIN} {COHORT}",
        compare(store, groups[1], CHAIN, COHORT),
    )


def _is_ours(dataset: Dataset) -> bool:
    made = dataset.provenance
    if dataset.name in _GENERATED:
        return bool(made["options"].get("selection") == _GENERATED[dataset.name][1])
    return dataset.synthetic and [source["file"] for source in made["sources"]] == [_FILES[dataset.name]]


def _load(store: Store, stored: dict[str, Dataset]) -> None:
    """An earlier run's town is kept, as users' own paths may lie on it."""
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        files = {name: Path(folder, file) for name, file in _FILES.items()}
        if TOWN not in stored:
            demo_town.write_streets(files[TOWN])
            load_network(store, TOWN, files[TOWN], synthetic=True)
        demo_town.write_routes(files[ROUTES], read_network(store, TOWN), rng)
        load_paths(store, ROUTES, files[ROUTES], network=TOWN, synthetic=True, replace=True)
        demo_town.write_trips(files[BIKES], rng)
        load_trips(store, BIKES, files[BIKES], tz=demo_town.ZONE, synthetic=True, replace=True)
