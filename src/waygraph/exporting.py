"""Write data sets and result tables to files."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from waygraph.graph.catalog import get_dataset
from waygraph.graph.store import Store
from waygraph.model.arrays import split_runs
from waygraph.model.errors import InputError
from waygraph.model.modes import mode_names
from waygraph.model.network import Network
from waygraph.model.paths import Paths
from waygraph.model.trips import ENDS, Trips
from waygraph.selection import read_network, select

_TABLES = (".csv", ".parquet")
# What a spreadsheet would run. Plain numbers and lists of them, such as negative ids, are harmless.
_FORMULA = r"^(?![-\d. ]*$)(?=\s*[=+\-@]|[\t\r])"


def export(
    store: Store,
    selection: str,
    file: str | os.PathLike[str],
    *,
    detailed: bool = False,
    replace: bool = False,
) -> int:
    """Write paths, trips or a network's roads as `.csv` or `.parquet`, or paths as `.ngram`. Returns the rows written.

    `detailed` keeps the redundant nodes.
    """
    target, dataset = Path(file), get_dataset(store, selection.partition(":")[0], "network", "paths", "trips")
    suffix = check_target(
        target, _TABLES if dataset.kind == "network" else (*_TABLES, ".ngram"), replace=replace
    )
    if dataset.kind == "network":
        table = network_table(read_network(store, selection), detailed=detailed)
    elif suffix == ".ngram":
        return write_ngrams(select(store, selection).paths(store, detailed=detailed).visiting(), target)
    elif dataset.kind == "trips":
        table = trip_table(select(store, selection).trips(store))
    else:
        table = path_table(select(store, selection).paths(store, detailed=detailed))
    write_table(table, target)
    return len(table)


def check_target(file: Path, suffixes: tuple[str, ...], *, replace: bool) -> str:
    """Refuse a file that is there already or cannot be written, before the work. Returns its suffix."""
    if file.suffix.lower() not in suffixes:
        raise InputError(f"{file} cannot be written from this data. End its name in {' or '.join(suffixes)}.")
    if not file.parent.is_dir():
        raise InputError(f"The folder {file.parent} does not exist. Create it first.")
    if file.exists() and not replace:
        raise InputError(f"{file} exists. Choose another name, or remove it first.")
    return file.suffix.lower()


def path_table(paths: Paths) -> pd.DataFrame:
    """One row a path, with its `nodes` as a list."""
    table = paths.table.rename(columns={"weight": "survey_weight"} if paths.survey else {})
    table.insert(1, "nodes", pd.Series(paths.sequences(), dtype=object))
    return table


def trip_table(trips: Trips) -> pd.DataFrame:
    """One row a trip, with its stations' names and its coordinates."""
    table = trips.table.drop(
        columns=[f"{end}_{part}" for end in ENDS for part in ("station", "lon", "lat")], errors="ignore"
    )
    for end in ENDS:
        place, lon, lat = trips.places(end)
        table[f"{end}_station_id"] = trips.table[f"{end}_station"]
        table[f"{end}_station_name"] = trips.stations["name"].array.take(trips.station(end), allow_fill=True)
        table[f"{end}_lon"], table[f"{end}_lat"] = lon[place], lat[place]
    return table


def network_table(network: Network, *, detailed: bool = False) -> pd.DataFrame:
    """One row a road, or with `detailed` an edge."""
    links: Any = network if detailed else network.roads
    ends = (network.sources, network.targets) if detailed else (links.source, links.target)
    table = pd.DataFrame(
        {"source": network.ids[ends[0]], "target": network.ids[ends[1]], "length": links.length}
    )
    table[["name", "highway"]] = (
        network.streets[["name", "highway"]].iloc[links.street].reset_index(drop=True)
    )
    table["modes"] = pd.Series(links.modes).map(
        {mask: mode_names(mask) for mask in np.unique(links.modes).tolist()}
    )
    if not detailed:
        table["via"] = pd.Series(split_runs(network.ids[links.via], links.via_offsets), dtype=object)
    for side, nodes in zip(("source", "target"), ends, strict=True):
        table[f"{side}_lon"], table[f"{side}_lat"] = network.lon[nodes], network.lat[nodes]
    return table


def write_table(table: pd.DataFrame, file: Path) -> None:
    """Write Parquet, or CSV in which lists are space-separated and no text can act as a formula."""
    with whole_file(file) as part:
        if file.suffix.lower() == ".parquet":
            table.to_parquet(part, index=False)
        else:
            cells = pd.DataFrame({name: _as_cells(table[name]) for name in table})
            data = pa.Table.from_pandas(cells, preserve_index=False)
            try:
                pyarrow.csv.write_csv(
                    data, part, pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none")
                )
            except pa.ArrowInvalid:  # some cell holds a comma, a quote or a line break
                pyarrow.csv.write_csv(data, part)


def write_ngrams(paths: Paths, file: Path) -> int:
    """Write pathpy's format: comma-separated nodes, and the weight last if there are weights."""
    if clash := next((node for node in paths.ids.tolist() if re.search(r'[,\r\n"]|^#', str(node))), None):
        raise InputError(f"The id {clash!r} cannot stand in an n-gram line. Export to .csv or .parquet.")
    weights = (
        [[weight] for weight in paths.weights.tolist()] if "weight" in paths.table else [[]] * len(paths)
    )
    with whole_file(file) as part, part.open("w", encoding="utf-8") as out:
        out.writelines(
            ",".join(map(str, nodes + weight)) + "\n"
            for nodes, weight in zip(paths.sequences(), weights, strict=True)
        )
    return len(paths)


@contextmanager
def whole_file(file: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `file` only once it is whole."""
    part = file.with_name(f".{os.getpid()}.{file.name}")
    try:
        yield part
        part.replace(file)
    finally:
        part.unlink(missing_ok=True)


def _as_cells(column: "pd.Series[Any]") -> "pd.Series[Any]":
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        return _with_offsets(column)
    if column.dtype.kind in "iufb":
        return column
    if column.dtype == object and any(isinstance(value, list) for value in column.iloc[:100]):
        items = [list(map(str, values)) if isinstance(values, list) else [] for values in column]
        plain = not re.search(r"[\s,;|\[]|->", "".join({item for values in items for item in values}))
        column = pd.Series(
            [" ".join(values) if plain else json.dumps(values, ensure_ascii=False) for values in items],
            column.index,
        )
    texts = column.astype("str").astype("category")
    guarded = pd.Series([re.sub(_FORMULA, "'", text) for text in texts.cat.categories], dtype="str")
    return pd.Series(guarded.array.take(texts.cat.codes.to_numpy(), allow_fill=True), column.index)


def _with_offsets(times: "pd.Series[Any]") -> "pd.Series[Any]":
    """ISO 8601 with the UTC offset. Formatting each zoned time by itself is twenty times slower."""
    local = times.dt.tz_localize(None)
    minutes = (local - times.dt.tz_convert(None)) // pd.Timedelta(minutes=1)
    offsets = {
        int(value): f"{'-+'[int(value >= 0)]}{abs(value) // 60:02.0f}:{abs(value) % 60:02.0f}"
        for value in minutes.dropna().unique()
    }
    texts = pd.Series(np.datetime_as_string(local.to_numpy("datetime64[ms]")), times.index, "str")
    return pd.Series(texts + minutes.map(offsets).astype("str"))
