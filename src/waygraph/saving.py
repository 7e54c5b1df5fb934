"""Put values into the graph as data sets, with their provenance and default groups."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from waygraph.datasets import show
from waygraph.graph import network_io, path_io, trip_io
from waygraph.graph.lifecycle import Entry
from waygraph.graph.store import Store
from waygraph.loaders.sources import describe_file
from waygraph.model.conditions import quoted
from waygraph.model.errors import InputError
from waygraph.model.network import Network
from waygraph.model.paths import Paths
from waygraph.model.trip_parts import TripParts
from waygraph.model.trips import Trips

AGE_GROUPS = {"young": "age between 18 and 35", "elderly": "age >= 65"}
_MAX_MODE_GROUPS = 50


def provenance(
    command: str,
    *,
    files: Iterable[Path] = (),
    options: Mapping[str, Any],
    seed: int | None = None,
    synthetic: bool = False,
) -> dict[str, Any]:
    """How a data set came to be."""
    return {
        "command": command,
        "sources": list(map(describe_file, files)),
        "options": dict(options),
        "seed": seed,
        "synthetic": synthetic,
        "created_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "waygraph": version("waygraph"),
    }


def save(
    store: Store, entry: Entry, value: Network | Paths | Trips | TripParts, network: Network | None = None
) -> dict[str, Any]:
    """Write a value and return what `show` would. Paths on `entry.network` come with it, at its detailed level."""
    value = TripParts.of(value) if isinstance(value, Trips) else value
    # A month with no trips is a fair start for --append, but it replaces nothing.
    quiet_month = (
        isinstance(value, TripParts) and not entry.ledger.read and (entry.extends or not entry.replace)
    )
    if not (quiet_month or (len(value.targets) if isinstance(value, Network) else len(value))):
        files = [source["file"] for source in entry.provenance["sources"]]
        origin = f" from {', '.join(files[:3])}{', ...' * (len(files) > 3)}" if files else ""
        raise InputError(
            f"Nothing{origin} can be stored as {entry.name!r}: {entry.ledger.why_empty()}. Check the input."
        )
    if isinstance(value, Network):
        network_io.write_network(store, entry, value)
    elif isinstance(value, Paths):
        path_io.write_paths(store, _with_groups(entry, [value.table]), value, network)
    else:
        trip_io.write_trips(store, _with_groups(entry, value.tables()), value)
    return show(store, entry.name)


def _with_groups(entry: Entry, tables: Iterable[pd.DataFrame]) -> Entry:
    """Add the age groups if there are ages, and a group for each mode."""
    groups, modes = dict[str, str](), Counter[str]()
    for table in tables:
        if "age" in table and table["age"].dtype.kind in "if":
            groups |= AGE_GROUPS
        if "mode" in table:
            modes.update(map(str, table["mode"].dropna()))
    groups |= {mode: f"mode = {quoted(mode)}" for mode, _ in sorted(modes.most_common(_MAX_MODE_GROUPS))}
    return replace(entry, groups=groups | dict(entry.groups))
