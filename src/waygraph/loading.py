"""Load networks and paths into the graph, and store values. Each function returns what `show` would."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from waygraph.graph import network_io
from waygraph.graph.catalog import get_dataset
from waygraph.graph.lifecycle import Entry, check_available
from waygraph.graph.store import Store
from waygraph.loaders.frames import table_file
from waygraph.loaders.networks import read_network
from waygraph.loaders.paths import PATH_SUFFIXES, WeightKind, read_paths
from waygraph.loaders.sources import find_files
from waygraph.model.errors import InputError
from waygraph.model.ledger import Ledger
from waygraph.model.levels import on_network
from waygraph.model.modes import MODES, mode_mask, mode_names
from waygraph.model.network import Network
from waygraph.model.paths import Paths
from waygraph.model.progress import progress
from waygraph.model.trips import Trips
from waygraph.saving import provenance, save

if TYPE_CHECKING:
    import networkx as nx

File = str | os.PathLike[str]
Tables = File | pd.DataFrame | Iterable[File | pd.DataFrame]


def as_paths(files: Tables) -> list[Path]:
    """One file or several, as a list. A pandas or GeoPandas table stands for a file that holds it."""
    several = [files] if isinstance(files, str | os.PathLike | pd.DataFrame) else files
    return [table_file(file) if isinstance(file, pd.DataFrame) else Path(file) for file in several]


def load_network(
    store: Store,
    name: str,
    file: "File | nx.Graph[Any] | None" = None,
    *,
    place: str | None = None,
    modes: Iterable[str] | None = None,
    synthetic: bool = False,
    replace: bool = False,
) -> dict[str, Any]:
    """Load an OpenStreetMap extract, an OSMnx graph or its GraphML, or a `place`, keeping what `modes` may use."""
    if (file is None) == (place is None):
        raise InputError("Give either a file or --place.")
    mask, files = mode_mask(modes or MODES), [Path(file)] if isinstance(file, str | os.PathLike) else []
    check_available(store, name, replace=replace)
    with progress("Reading the network"):
        if file is not None:
            network, ledger = read_network(file, modes=mask)
        else:
            from waygraph.loaders.osmnx_graphs import download_place

            network, ledger = download_place(str(place), mask)
    made = provenance(
        "load network", files=files, options={"place": place, "modes": mode_names(mask)}, synthetic=synthetic
    )
    return save(store, Entry(name, ledger, made, replace), network)


def load_paths(
    store: Store,
    name: str,
    files: Tables,
    *,
    network: str | None = None,
    lines: bool = False,
    weighted: bool = False,
    weights: WeightKind | None = None,
    synthetic: bool = False,
    replace: bool = False,
) -> dict[str, Any]:
    """Load node sequences from n-gram lines, CSV, Parquet or a table, onto a stored `network` or onto none.

    `lines` reads any text file as one path a line, and `weighted` takes each line's last field as its weight.
    Whole weights are copies of a path and others are survey weights, unless `weights` says which.
    """
    found = find_files(as_paths(files), PATH_SUFFIXES)
    check_available(store, name, replace=replace)
    stored = None if network is None else get_dataset(store, network, "network")
    streets = None if stored is None else network_io.read_network(store, stored)
    with progress("Reading paths"):
        paths, ledger = read_paths(found, streets, lines=lines, weighted=weighted, weights=weights)
    options = {"network": network, "lines": lines, "weighted": weighted, "weights": weights}
    made = provenance("load paths", files=found, options=options, synthetic=synthetic)
    return save(store, Entry(name, ledger, made, replace, network=stored), paths, streets)


def save_dataset(
    store: Store,
    name: str,
    value: Network | Paths | Trips,
    *,
    synthetic: bool,
    network: str | None = None,
    replace: bool = False,
) -> dict[str, Any]:
    """Store a value, saying whether it is `synthetic`. Paths, at either level, may lie on a stored `network`."""
    check_available(store, name, replace=replace)
    stored = streets = None
    if network is not None:
        if not isinstance(value, Paths):
            raise InputError("Only paths lie on a network. Leave `network` out.")
        stored = get_dataset(store, network, "network")
        streets = network_io.read_network(store, stored)
        value = on_network(value, streets)
    if isinstance(value, Network):
        ledger = Ledger("edges", len(value.targets))
    else:
        ledger = Ledger("paths" if isinstance(value, Paths) else "trips", len(value))
    made = provenance("save_dataset", options={"network": network}, synthetic=synthetic)
    return save(store, Entry(name, ledger, made, replace, network=stored), value, streets)
