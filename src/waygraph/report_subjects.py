"""The selections that a report is about: their values, their travellers, and the places that those used."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from waygraph.graph.attributes import attribute_names, read_attributes
from waygraph.graph.catalog import get_dataset
from waygraph.graph.store import Store
from waygraph.model.levels import junction_paths
from waygraph.model.network import Network
from waygraph.model.paths import Paths
from waygraph.model.trips import Trips
from waygraph.report.maps import map_blocks
from waygraph.report.page import Block, Finding
from waygraph.report.places import Contrast, Side
from waygraph.report.shapes import Streets, station_shapes, station_visits
from waygraph.report.travellers import IDENTITIES, Travellers, identity
from waygraph.selection import Selection
from waygraph.trip_analyses import cohort_trips


@dataclass(frozen=True, eq=False)
class Subject:
    """A selection as it is stored, and as the `paths` that the higher-order analyses take."""

    part: Selection
    value: Paths | Trips
    paths: Paths
    travellers: Travellers
    vouches: bool
    """Whether its travellers are people, or agents with plans of their own, and not drawn from real journeys."""

    @property
    def label(self) -> str:
        """The selection's name."""
        return self.part.label


def read_subjects(
    store: Store, parts: Sequence[Selection], network: Network | None, *, detailed: bool
) -> list[Subject]:
    """Read the observed selection, which is the first, and the others."""
    trips = cohort_trips(store, [part for part in parts if part.dataset.kind == "trips"])
    subjects = []
    for part in parts:
        may_copy, command = part is not parts[0], part.dataset.provenance["command"]
        trusted = not may_copy or not part.dataset.synthetic or command == "load matsim"
        vouches = trusted and not command.startswith("generate")
        if part.label in trips:
            rides = trips[part.label]
            travellers = Travellers.of_trips(rides, may_copy=may_copy)
            subjects.append(Subject(part, rides, rides.station_paths(), travellers, vouches))
        else:
            fine = part.detailed_paths(store, network).visiting()
            paths = fine if detailed or network is None else junction_paths(network, fine).visiting()
            subjects.append(Subject(part, fine, paths, Travellers.of_paths(fine, may_copy=may_copy), vouches))
    return subjects


def too_small(store: Store, parts: Sequence[Selection], least: int) -> list[str]:
    """The labels of the selections with fewer than `least` persons, or else vehicles, or else records."""
    tables = {}
    for dataset in {part.dataset.key: part.dataset for part in parts}.values():
        names = set(attribute_names(dataset)).intersection([*IDENTITIES, "weight"])
        tables[dataset.key] = read_attributes(store, dataset, names)

    def travellers(part: Selection) -> float:
        table = tables[part.dataset.key] if part.rows is None else tables[part.dataset.key].loc[part.rows]
        if named := identity(table):
            return int(table[named[0]].nunique(dropna=False))
        copies = part.dataset.kind == "paths" and "weight" in table and not part.dataset.details["survey"]
        return float(table["weight"].sum()) if copies else len(table)

    return [part.label for part in parts if travellers(part) < least]


def map_of(
    store: Store, subjects: Sequence[Subject], network: Network | None, least: int
) -> tuple[list[Finding], list[Block]]:
    """The map of streets or stations, if the data has coordinates."""
    paths = [subject.value for subject in subjects if isinstance(subject.value, Paths)]
    trips = [subject.value for subject in subjects if isinstance(subject.value, Trips)]
    if network is not None:
        streets, stored = Streets.of(network), get_dataset(store, str(subjects[0].part.dataset.network))
        shapes, visits = streets.shapes(), [streets.visits(part) for part in paths]
        from_osm = stored.provenance["command"] == "load network" and not stored.synthetic
        credit = "© OpenStreetMap contributors" if from_osm else f"Streets of {stored.name}"
    else:
        known = [part.stations.dropna(subset=["lon", "lat"]) for part in trips]
        if paths or not any(map(len, known)):
            return [], ["There is no map, as this data has no streets or stations with coordinates."]
        stations = pd.concat(known).groupby(level=0).first()
        shapes, visits, credit = (
            station_shapes(stations),
            [station_visits(part, stations) for part in trips],
            "",
        )
    if not all(len(place) for place, _ in visits):
        return [], ["There is no map, as not every data set uses its streets or stations."]
    observed, *others = (
        Side(subject.label, subject.travellers.usage(place, record, len(shapes)), subject.vouches)
        for subject, (place, record) in zip(subjects, visits, strict=True)
    )
    return map_blocks(shapes, [Contrast.of(observed, other, least) for other in others], credit)
