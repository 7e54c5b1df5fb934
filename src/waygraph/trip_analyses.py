"""Cohort analyses of selections of trips, or of timed paths that have persons."""

from typing import Any

import numpy as np
import pandas as pd

from waygraph.analysis.mobility import describe_mobility
from waygraph.graph import trip_io
from waygraph.graph.catalog import get_dataset
from waygraph.graph.lifecycle import Entry, check_available
from waygraph.graph.places import link_stations
from waygraph.graph.store import Store
from waygraph.model.arrays import sorted_unique
from waygraph.model.errors import InputError
from waygraph.model.levels import paths_as_trips
from waygraph.model.progress import progress
from waygraph.model.trips import Trips
from waygraph.saving import provenance, save
from waygraph.selection import Selection, read_network, select, select_all


def analyze_mobility(store: Store, *selections: str, by: str | None = None, seed: int = 0) -> pd.DataFrame:
    """The five mobility metrics, the hourly profile and a description of each selection.

    Each is also thinned to the size of the smallest, and tested against it. `by` splits each by an attribute.
    """
    parts = select_all(store, selections, by)
    groups = cohort_trips(store, parts)
    with progress("Measuring trips"):
        return describe_mobility(groups, allow_empty=by is not None, seed=seed)


def cohort_trips(store: Store, parts: list[Selection]) -> dict[str, Trips]:
    """The trips of each selection, by label. A path is a trip of its person from its first node to its last."""
    groups: dict[str, Trips] = {}
    for part in parts:
        if part.label in groups:
            continue
        if part.dataset.kind == "trips":
            groups |= _read_together(
                store, [other for other in parts if other.dataset.key == part.dataset.key]
            )
            continue
        times = {part.dataset.details["properties"].get(name) for name in ("started_at", "ended_at")}
        network = part.network(store) if times == {"time"} else None
        if network is None:
            raise InputError(
                f"{part.label} has paths with no times or no network, and this needs trips or GPS traces. "
                "Use `analyze lengths` or `analyze orders`."
            )
        groups[part.label] = paths_as_trips(network, part.detailed_paths(store, network))
    return {part.label: groups[part.label] for part in parts}


def _read_together(store: Store, parts: list[Selection]) -> dict[str, Trips]:
    """Several selections of one data set, reading each trip once."""
    chosen = [part.rows for part in parts if part.rows is not None]
    rows = sorted_unique(np.concatenate(chosen)) if len(chosen) == len(parts) else None
    trips = trip_io.read_trips(store, parts[0].dataset, rows=rows, numbered=True)
    row = trips.table.pop("row").to_numpy(np.int64)
    return {part.label: trips if part.rows is None else trips.take(np.isin(row, part.rows)) for part in parts}


def route(
    store: Store,
    selection: str,
    name: str,
    *,
    network: str,
    mode: str = "bicycle",
    within: float = 250,
    replace: bool = False,
) -> dict[str, Any]:
    """Store the shortest routes of a selection's trips as paths that are marked as routed, not observed.

    Each station is linked to its nearest junction `within` so many metres that `mode` can reach and leave.
    """
    from waygraph.generators.trip_routes import route_trips

    check_available(store, name, replace=replace)
    part, stored, streets = (
        select(store, selection),
        get_dataset(store, network, "network"),
        read_network(store, network),
    )
    with progress("Routing trips"):
        paths, ledger, near = route_trips(part.trips(store, attributes=()), streets, mode.lower(), within)
    options = {"selection": selection, "network": network, "mode": mode.lower(), "within": within}
    made = provenance("route", options=options, synthetic=True) | {"routed": True}
    shown = save(
        store, Entry(name, ledger, made, replace, network=stored, sources=(part.dataset,)), paths, streets
    )
    link_stations(store, part.dataset, stored, mode.lower(), list(near.itertuples(name=None)))
    return shown
