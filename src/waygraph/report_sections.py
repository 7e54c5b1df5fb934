"""The sections of a report that hold the two papers' figures, and the analyses that those still need."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import pandas as pd

from waygraph.analysis.lengths import lengths_by_unit
from waygraph.analysis.path_comparison import DEFAULT_ORDER
from waygraph.analysis.prediction import TRAINING_CURVE
from waygraph.graph.store import Store
from waygraph.model.arrays import sum_by
from waygraph.model.errors import InputError
from waygraph.model.network import Network
from waygraph.model.paths import Paths, join_paths
from waygraph.path_counts import network_size
from waygraph.path_tables import PathTables
from waygraph.report import path_figures, trip_figures
from waygraph.report.measures import TRIP_MEASURES
from waygraph.report.page import Block, Section, Table
from waygraph.report.plots import Marks
from waygraph.report.travellers import Travellers
from waygraph.report_subjects import Subject

_SPLITS = 3


def path_tables(
    store: Store,
    subjects: Sequence[Subject],
    groups: Mapping[str, Paths],
    network: Network | None,
    *,
    max_order: int | None,
    detailed: bool,
    seed: int,
) -> dict[str, pd.DataFrame]:
    """The tables of `study_routes` that a comparison lacks, for the subjects and for `groups` of their paths."""
    whole = {subject.label: subject.paths.compact() for subject in subjects}
    if not all(len(paths) and paths.sizes.max() > 1 for paths in whole.values()):
        return {}
    order = min(max_order or DEFAULT_ORDER, *(int(paths.sizes.max()) - 1 for paths in whole.values()))
    size = network_size(store, subjects[0].part, detailed=detailed)
    degree = None if network is None else network.out_degrees(detailed=detailed)
    study = PathTables(whole, groups, order, size, degree, seed)
    tables = study.descriptions()
    # Of few paths, the last share would leave none to test on.
    shares = TRAINING_CURVE[: None if min(map(len, study.sets.values())) >= 1000 else -1]
    with suppress(InputError):  # too few paths to hold any out
        tables |= study.predictions(_SPLITS, shares)
    return tables


def path_section(
    subjects: Sequence[Subject],
    tables: Mapping[str, pd.DataFrame],
    matched: pd.DataFrame,
    marks: Marks,
    least: int,
) -> Section:
    """The higher-order paper's figures. `matched` has the rows of a comparison at equal sizes, if there was one."""
    if not tables:
        return Section("Routes")
    whole = {subject.label: subject.paths for subject in subjects}
    lengths = {label: lengths_by_unit(paths) for label, paths in whole.items()}
    travellers = {label: Travellers.of_paths(paths, may_copy=False) for label, paths in whole.items()}
    figures: list[Block] = [
        path_figures.length_figure(lengths, travellers, marks, least),
        path_figures.order_figure(tables["orders"], marks),
        path_figures.coverage_figure(tables["coverage"], _visits(whole), marks),
    ]
    # The extremes are single paths, and the disagreements are exact counts at places.
    shown = {
        "Path lengths": tables["lengths"].drop(columns=["min", "p999", "max"]),
        "Layers and the order test": tables["orders"],
        "Coverage and overlap": tables["coverage"].query("metric != 'disagreement'")[
            ["dataset", "other", "metric", "value"]
        ],
    }
    if "predict" in tables:
        figures.append(
            path_figures.prediction_figure(tables["predict"], tables["curve"], tables["orders"], marks)
        )
        shown |= {"Accuracy by order": tables["predict"], "Accuracy by training share": tables["curve"]}
    if matched["metric"].str.startswith("accuracy_").any():
        figures.append(path_figures.matched_figure(matched, marks))
    if subjects[0].part.dataset.kind == "trips":
        figures.insert(
            0,
            "Here a path follows one vehicle from station to station, until it is moved or another group rides it. "
            "A small group has short paths for that reason alone.",
        )
    return Section(
        "Routes", [*figures, *(Table(title, table, folded=True) for title, table in shown.items())]
    )


def trip_section(mobility: pd.DataFrame | None, judged: pd.DataFrame, marks: Marks) -> Section:
    """The cohort paper's figures, from the table of `analyze_mobility` and the judged rows of a comparison."""
    if mobility is None:
        return Section("Trips")
    blocks: list[Block] = [trip_figures.signature_figure(mobility, marks)]
    if judged["metric"].isin(list(TRIP_MEASURES)).any():
        blocks.append(trip_figures.evaluation_figure(judged, marks))
    shown = mobility[~mobility["metric"].str.startswith("share_")]  # a rare gender or type may be one rider
    return Section("Trips", [*blocks, Table("Mobility of each set", shown, folded=True)])


def _visits(whole: Mapping[str, Paths]) -> pd.DataFrame:
    """Each set's visits to each node, with survey weights at a mean of 1."""
    ids = join_paths(list(whole.values())).ids
    counts = {}
    for label, paths in whole.items():
        weights = paths.weights / (paths.weights.mean() if paths.survey else 1)
        counts[label] = sum_by(paths.over(ids).nodes, weights[paths.owner], len(ids))
    return pd.DataFrame(counts)
