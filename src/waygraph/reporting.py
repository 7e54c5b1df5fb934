"""Reports: one self-contained page for a comparison or a study.

A report shows no place or group of fewer than `min_travellers`, and replaces no file but an earlier report.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from waygraph.analysis.mobility import describe_mobility
from waygraph.cohort_study import EVERYONE
from waygraph.datasets import show
from waygraph.graph.store import Store
from waygraph.model.errors import InputError
from waygraph.model.levels import paths_as_trips
from waygraph.model.network import Network
from waygraph.model.paths import Paths
from waygraph.model.progress import progress
from waygraph.model.trips import Trips
from waygraph.report.findings import cohort_findings, comparison_findings, few_riders
from waygraph.report.page import Finding, Section, listed
from waygraph.report.plots import marks_for
from waygraph.report.records import methods, records
from waygraph.report.scorecard import scorecard
from waygraph.report.travellers import LEAST_TRAVELLERS
from waygraph.report.verdicts import judge
from waygraph.report_files import File, check_report, write_report
from waygraph.report_sections import path_section, path_tables, trip_section
from waygraph.report_subjects import Subject, map_of, read_subjects, too_small
from waygraph.selection import Selection, select_all, split

_GROUPS_DRAWN = 6


@dataclass(frozen=True)
class _Study:
    """What a report is made from. What is not in `tables` is computed.

    `parts` start with the observed selection, and `scores` are a comparison's rows by `candidate` and `group`.
    """

    title: str
    parts: list[Selection]
    scores: pd.DataFrame
    least: int
    seed: int
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    groups: Sequence[Selection] = ()
    notes: Sequence[Finding] = ()
    preposition: str = "for"
    detailed: bool = False
    match_size: bool = True
    max_order: int | None = None


def report_comparison(
    store: Store,
    file: File,
    table: pd.DataFrame,
    observed: str,
    *candidates: str,
    max_order: int | None = None,
    match_size: bool = True,
    detailed: bool = False,
    by: str | None = None,
    seed: int = 0,
    min_travellers: int = LEAST_TRAVELLERS,
) -> Path:
    """Write the report of a `table` from `compare`, given the same selections and options."""
    check_report(file)
    parts, groups, notes = select_all(store, [observed, *candidates]), [], []
    scores = table.rename(columns={"dataset": "candidate"})
    scores.insert(1, "group", "")
    if by is not None:
        named = {
            part: (whole.label, part.label.removeprefix(whole.label)[1:-1])
            for whole in parts
            for part in split(store, whole, by.lower())
        }
        small = set(too_small(store, list(named), min_travellers))
        hidden = {group for part, (_, group) in named.items() if part.label in small}
        by_label = {part.label: names for part, names in named.items()}
        scores[["candidate", "group"]] = [by_label[label] for label in scores["candidate"]]
        scores = scores[~scores["group"].isin(hidden)]
        values = [group for whole, group in named.values() if whole == observed and group not in hidden]
        groups = [part for part, (_, group) in named.items() if group in values] * (
            len(values) <= _GROUPS_DRAWN
        )
        notes = [
            Finding("beyond", f"“{candidate}” has nothing for {listed(missing)}.")
            for candidate in candidates
            if (missing := [group for group in values if (candidate, group) not in named.values()])
        ]
        if hidden:
            lead = f"{len(hidden)} of the groups by {by} cannot be shown."
            notes.append(
                Finding("note", lead, f"Each has fewer than {min_travellers} travellers on one side.")
            )
    title = f"{listed(candidates, 3)} against {observed}"
    study = _Study(
        title, parts, scores, min_travellers, seed, {}, groups, notes,
        detailed=detailed, match_size=match_size, max_order=max_order,
    )  # fmt: skip
    return _write(store, file, study)


def report_routes(
    store: Store,
    file: File,
    tables: Mapping[str, pd.DataFrame],
    observed: str,
    simulated: str,
    *,
    detailed: bool = False,
    seed: int = 0,
    min_travellers: int = LEAST_TRAVELLERS,
) -> Path:
    """Write the report of the `tables` from `study_routes`, given the same selections and options."""
    check_report(file)
    parts = select_all(store, [observed, simulated])
    modes = [
        mode
        for part in parts
        if "mode" in part.dataset.details["properties"]
        for mode in split(store, part, "mode")
    ]
    hidden = tuple(label[label.rfind("[mode=") :] for label in too_small(store, modes, min_travellers))
    shown = {name: table[~table["dataset"].str.endswith(hidden)] for name, table in tables.items()}
    scores = shown.pop("compare").rename(columns={"dataset": "candidate"})
    scores.insert(1, "group", "")
    title = f"Route study: {simulated} against {observed}"
    return _write(store, file, _Study(title, parts, scores, min_travellers, seed, shown, detailed=detailed))


def report_cohorts(
    store: Store,
    file: File,
    tables: Mapping[str, pd.DataFrame],
    name: str,
    *,
    target: str,
    seed: int = 0,
    min_travellers: int = LEAST_TRAVELLERS,
) -> Path:
    """Write the report of the `tables` from `study_cohorts`, given the same data set and target group."""
    check_report(file)
    mobility, observed = tables["mobility"], name if target == EVERYONE else f"{name}:{target}"
    scores = tables["scores"].rename(columns={"model": "candidate", "trained_on": "group"})
    notes = list(cohort_findings(mobility))
    if not scores["held_out"].all():
        text = "Models were scored on trips that they may have learned from, which makes agreement easier."
        notes.append(Finding("note", "Nothing was held out.", text))
    study = _Study(
        f"Cohort study: models of {observed}",
        select_all(store, [observed, *mobility["dataset"][::-1]]),
        scores,
        min_travellers,
        seed,
        {"mobility": mobility},
        notes=notes,
        preposition="when trained on",
    )
    return _write(store, file, study)


def _write(store: Store, file: File, study: _Study) -> Path:
    if study.least < 1:
        raise InputError(f"--min-travellers must be at least 1, not {study.least}.")
    datasets = [part.dataset for part in study.parts]
    names = [*(dataset.name for dataset in datasets), *filter(None, [datasets[0].network])]
    origins = records([show(store, name) for name in dict.fromkeys(names)])
    with progress("Making the report"):
        if small := too_small(store, study.parts, study.least):
            lead = f"There are fewer than {study.least} travellers in {listed(small)}."
            findings = [Finding("note", lead, "Figures would describe single people, so this page has none.")]
            return write_report(file, study.title, findings, [origins])
        findings, sections = _contents(store, study)
        return write_report(file, study.title, findings, [*sections, origins])


def _contents(store: Store, study: _Study) -> tuple[list[Finding], list[Section]]:
    observed, network = study.parts[0].label, study.parts[0].network(store)
    subjects = read_subjects(store, study.parts, network, detailed=study.detailed)
    judged = judge(study.scores, trips=bool(study.scores["metric"].eq("hourly_jsd").any()))
    marks = marks_for(observed, [*judged["candidate"], *(part.label for part in study.parts)])
    mobility = (
        study.tables["mobility"] if "mobility" in study.tables else _mobility(subjects, network, study.seed)
    )
    tables = study.tables
    if "orders" not in tables:
        groups = {
            group.label: group.paths
            for group in read_subjects(store, study.groups, network, detailed=study.detailed)
        }
        tables = path_tables(
            store,
            subjects,
            groups,
            network,
            max_order=study.max_order,
            detailed=study.detailed,
            seed=study.seed,
        )
    places, map_blocks = map_of(store, subjects, network, study.least) if len(subjects) > 1 else ([], [])
    findings = [
        *comparison_findings(judged, observed, preposition=study.preposition),
        *study.notes,
        *places,
        *_cautions(study, mobility),
    ]
    settings = (
        f"{'Larger sets were cut down to the smaller' if study.match_size else 'Sizes were not matched'} for the "
        f"comparison. Paths run over {'every node' if study.detailed else 'junctions or stations'}. "
        f"The seed was {study.seed}."
    )
    rules = {subject.label: subject.travellers.rule for subject in subjects}
    routes = path_section(subjects, tables, judged if study.match_size else judged[:0], marks, study.least)
    trips = trip_section(mobility, judged, marks)
    return findings, [
        Section("Places", map_blocks),
        Section("Measures", scorecard(judged, marks)),
        *([trips, routes] if isinstance(subjects[0].value, Trips) else [routes, trips]),
        methods(rules, study.least, settings, paths=bool(tables), trips=mobility is not None),
    ]


def _mobility(subjects: Sequence[Subject], network: Network | None, seed: int) -> pd.DataFrame | None:
    """The five metrics of the subjects that are trips, or timed paths on a network."""
    trips = {subject.label: subject.value for subject in subjects if isinstance(subject.value, Trips)}
    for subject in subjects:
        kinds = subject.part.dataset.details["properties"]
        if (
            network
            and isinstance(subject.value, Paths)
            and kinds.get("started_at") == kinds.get("ended_at") == "time"
        ):
            trips[subject.label] = paths_as_trips(network, subject.value)
    with suppress(InputError):  # no trip passes the filters
        return describe_mobility(trips, seed=seed) if trips else None
    return None


def _cautions(study: _Study, mobility: pd.DataFrame | None) -> Iterator[Finding]:
    observed, *others = study.parts
    if mobility is not None:
        yield from few_riders(mobility, observed.label)
    fitted = [
        f"“{part.label}”"
        for part in others
        if part.dataset.provenance["options"].get("selection") in (observed.label, observed.dataset.name)
    ]
    if fitted:
        text = f"{listed(fitted)} learned from the data in “{observed.label}”, which makes agreement easier."
        yield Finding("note", "Nothing was held out.", text)
    if not study.match_size:
        yield Finding("note", "Sizes were not matched.", "A difference may come of the amount of data alone.")
