"""Make values in memory, with no server, from tables, graphs or files. Each comes with its ledger."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from waygraph.loaders.networks import read_network
from waygraph.loaders.paths import WeightKind, read_paths
from waygraph.loaders.times import DateOrder, time_zone
from waygraph.loading import File, Tables, as_paths
from waygraph.model.errors import InputError
from waygraph.model.ledger import Ledger
from waygraph.model.levels import junction_paths, on_network, path_lengths
from waygraph.model.modes import MODES, mode_mask, mode_names
from waygraph.model.network import Network
from waygraph.model.paths import Paths
from waygraph.model.trips import Trips

if TYPE_CHECKING:
    import networkx as nx


def make_network(
    source: "File | nx.Graph[Any]", *, modes: Iterable[str] | None = None
) -> tuple[Network, Ledger]:
    """What `load_network` would store, from an OSMnx graph or a file."""
    network, ledger = read_network(source, modes=mode_mask(modes or MODES))
    _check_not_empty(len(network.targets), ledger)
    return network, ledger


def make_paths(
    source: Tables,
    *,
    network: Network | None = None,
    lines: bool = False,
    weighted: bool = False,
    weights: WeightKind | None = None,
    detailed: bool = False,
) -> tuple[Paths, Ledger]:
    """What `load_paths` would store. On a `network` they keep only junctions, unless `detailed` is set."""
    paths, ledger = read_paths(as_paths(source), network, lines=lines, weighted=weighted, weights=weights)
    return _at_level(paths, ledger, network, detailed=detailed)


def make_trips(
    source: Tables,
    *,
    tz: str,
    stations: File | pd.DataFrame | None = None,
    columns: Mapping[str, str] | None = None,
    date_order: DateOrder | None = None,
) -> tuple[Trips, Ledger]:
    """What `load_trips` would store. Times with no zone are on the clock of `tz`."""
    from waygraph.loaders.trips import read_trips

    listed = None if stations is None else as_paths(stations)[0]
    load = read_trips(as_paths(source), tz=tz, stations=listed, columns=columns, date_order=date_order)
    trips = load.parts.joined()
    _check_not_empty(len(trips), load.ledger)
    return trips, load.ledger


def match_gps(
    source: Tables,
    *,
    network: Network,
    mode: str | None = None,
    crs: str | None = None,
    columns: Mapping[str, str] | None = None,
    tz: str | None = None,
    date_order: DateOrder | None = None,
    detailed: bool = False,
) -> tuple[Paths, Ledger]:
    """What `load_gps` would store. The paths keep only junctions, unless `detailed` is set."""
    from waygraph.loaders.gps import gps_files, read_gps
    from waygraph.loaders.gps_traces import Reading

    reading = Reading(
        mode=mode and mode_names(mode_mask([mode]))[0],
        crs=crs,
        tz=tz and time_zone(tz),
        date_order=date_order,
        columns=dict(columns or {}),
    )
    paths, ledger = read_gps(gps_files(as_paths(source)), network, reading)
    return _at_level(paths, ledger, network, detailed=detailed)


def to_junctions(paths: Paths, network: Network) -> Paths:
    """The paths as the analyses take them by default: over junctions, with `metres`, and none empty."""
    return junction_paths(network, _measured(on_network(paths, network), network)).visiting()


def _measured(paths: Paths, network: Network) -> Paths:
    return replace(paths, table=paths.table.assign(metres=path_lengths(network, paths)))


def _at_level(
    paths: Paths, ledger: Ledger, network: Network | None, *, detailed: bool
) -> tuple[Paths, Ledger]:
    if network is not None and len(paths):
        count = len(paths)
        paths = _measured(paths, network) if detailed else to_junctions(paths, network)
        ledger.note("paths left out, as they pass no junction", count - len(paths))
    _check_not_empty(len(paths), ledger)
    return paths, ledger


def _check_not_empty(count: int, ledger: Ledger) -> None:
    if not count:
        raise InputError(f"Nothing can be made of this input: {ledger.why_empty()}. Check it.")
