"""Load networks and paths from files into the graph. Each function returns what `show` would."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from waygraph.graph import network_io
from waygraph.graph.catalog import get_dataset
from waygraph.graph.lifecycle import Entry, check_available
from waygraph.graph.store import Store
from waygraph.loaders.networks import read_network
from waygraph.loaders.paths import PATH_SUFFIXES, WeightKind, read_paths
from waygraph.loaders.sources import find_files
from waygraph.model.errors import InputError
from waygraph.model.modes import MODES, mode_mask, mode_names
from waygraph.model.progress import progress
from waygraph.saving import provenance, save

File = str | os.PathLike[str]


def as_paths(files: File | Iterable[File]) -> list[Path]:
    """One file or several, as a list."""
    return [Path(files)] if isinstance(files, str | os.PathLike) else list(map(Path, files))


def load_network(
    store: Store,
    name: str,
    file: File | None = None,
    *,
    place: str | None = None,
    modes: Iterable[str] | None = None,
    synthetic: bool = False,
    replace: bool = False,
) -> dict[str, Any]:
    """Load an OpenStreetMap extract or OSMnx's GraphML, or download a `place`, keeping what `modes` may use."""
    if (file is None) == (place is None):
        raise InputError("Give either a file or --place.")
    mask, files = mode_mask(modes or MODES), as_paths(file or [])
    check_available(store, name, replace=replace)
    with progress("Reading the network"):
        if place is None:
            network, ledger = read_network(files[0], modes=mask)
        else:
            from waygraph.loaders.osmnx_graphs import download_place

            network, ledger = download_place(place, mask)
    made = provenance(
        "load network", files=files, options={"place": place, "modes": mode_names(mask)}, synthetic=synthetic
    )
    return save(store, Entry(name, ledger, made, replace), network)


def load_paths(
    store: Store,
    name: str,
    files: File | Iterable[File],
    *,
    network: str | None = None,
    lines: bool = False,
    weighted: bool = False,
    weights: WeightKind | None = None,
    synthetic: bool = False,
    replace: bool = False,
) -> dict[str, Any]:
    """Load node sequences from n-gram lines, CSV or Parquet, onto a stored `network` or onto none.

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
