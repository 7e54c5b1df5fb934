"""Write data sets and result tables to files."""

import json
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from waygraph.frames import network_table, path_table, to_geodataframe, trip_table
from waygraph.graph.catalog import get_dataset
from waygraph.graph.store import Store
from waygraph.model.errors import InputError
from waygraph.model.files import whole_file
from waygraph.model.paths import Paths
from waygraph.model.progress import progress
from waygraph.selection import Selection, read_network, select

if TYPE_CHECKING:
    import geopandas as gpd

_TABLES = (".csv", ".parquet")
_MAPS = {".geojson": "GeoJSON", ".gpkg": "GPKG"}
# What a spreadsheet would run. Plain numbers and lists of them, such as negative ids, are harmless.
_FORMULA = r"^(?![-\d. ]*$)(?=\s*[=+\-@]|[\t\r])"


def export(
    store: Store,
    selection: str,
    file: str | os.PathLike[str],
    *,
    detailed: bool = False,
    order: int | None = None,
    replace: bool = False,
) -> int:
    """Write a network, paths or trips, and return the number of rows or edges written.

    The file is `.csv`, `.parquet`, `.geojson`, `.gpkg` or `.graphml`, or for paths and trips `.ngram`. Their
    GraphML is the de Bruijn layer of `order`, by default 1. `detailed` keeps the redundant nodes.
    """
    target, dataset = Path(file), get_dataset(store, selection.partition(":")[0], "network", "paths", "trips")
    streets, placeless = dataset.kind == "network", dataset.kind == "paths" and dataset.network is None
    suffixes = (*_TABLES, *(() if placeless else _MAPS), ".graphml", *(() if streets else (".ngram",)))
    suffix = check_target(target, suffixes, replace=replace)
    if order is not None and (streets or suffix != ".graphml"):
        raise InputError("--order is for paths or trips written as .graphml. Leave it out.")
    with progress(f"Writing {target.name}"):
        if streets:
            return _export_network(store, selection, target, detailed=detailed)
        return _export_selection(store, select(store, selection), target, detailed=detailed, order=order)


def _export_network(store: Store, name: str, file: Path, *, detailed: bool) -> int:
    network = read_network(store, name)
    if file.suffix.lower() == ".graphml":
        from waygraph.graphs import write_network_graphml

        return write_network_graphml(network, file, detailed=detailed)
    if file.suffix.lower() in _MAPS:
        return write_map(to_geodataframe(network, detailed=detailed), file)
    return write_table(network_table(network, detailed=detailed), file)


def _export_selection(store: Store, part: Selection, file: Path, *, detailed: bool, order: int | None) -> int:
    suffix, trips = file.suffix.lower(), part.dataset.kind == "trips"
    if suffix == ".ngram":
        return write_ngrams(part.paths(store, detailed=detailed).visiting(), file)
    if suffix == ".graphml":
        from waygraph.graphs import write_layer_graphml

        return write_layer_graphml(
            part.analysed(store, detailed=detailed), file, order=1 if order is None else order
        )
    if suffix in _TABLES:
        table = trip_table(part.trips(store)) if trips else path_table(part.paths(store, detailed=detailed))
        return write_table(table, file)
    if trips:
        return write_map(to_geodataframe(part.trips(store)), file)
    # Lines follow every node, as junctions alone do not say which of two roads a path took.
    lines = to_geodataframe(part.paths(store, detailed=True), network=part.network(store))
    if not detailed:
        lines["nodes"] = path_table(part.paths(store, attributes=["id"]))["nodes"]
    return write_map(lines, file)


def check_target(file: Path, suffixes: tuple[str, ...], *, replace: bool) -> str:
    """Refuse a file that is there already or cannot be written, before the work. Returns its suffix."""
    if file.suffix.lower() not in suffixes:
        raise InputError(f"{file} cannot be written from this data. End its name in {' or '.join(suffixes)}.")
    if not file.parent.is_dir():
        raise InputError(f"The folder {file.parent} does not exist. Create it first.")
    if file.exists() and not replace:
        raise InputError(f"{file} exists. Choose another name, or remove it first.")
    return file.suffix.lower()


def write_table(table: pd.DataFrame, file: Path) -> int:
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
    return len(table)


def write_map(table: "gpd.GeoDataFrame", file: Path) -> int:
    """Write GeoJSON or a GeoPackage, with lists as text. Its one layer is named after the file."""
    flat = table.assign(**{name: _joined(table[name]) for name in table.columns.drop("geometry")})
    driver = _MAPS[file.suffix.lower()]
    # A GeoPackage would take a user's `fid` or `geom` for its own column.
    options = {"FID": "row", "GEOMETRY_NAME": "geometry"} if driver == "GPKG" else {"RFC7946": "YES"}
    with whole_file(file) as part:
        flat.to_file(part, driver=driver, layer=file.stem, layer_options=options, use_arrow=True)
    return len(table)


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


def _as_cells(column: "pd.Series[Any]") -> "pd.Series[Any]":
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        return _with_offsets(column)
    if column.dtype.kind in "iufb":
        return column
    texts = _joined(column).astype("str").astype("category")
    guarded = pd.Series([re.sub(_FORMULA, "'", text) for text in texts.cat.categories], dtype="str")
    return pd.Series(guarded.array.take(texts.cat.codes.to_numpy(), allow_fill=True), column.index)


def _joined(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Lists as space-separated text, or as JSON if an item holds a separator."""
    if column.dtype != object or not any(isinstance(value, list) for value in column.iloc[:100]):
        return column
    items = [list(map(str, values)) if isinstance(values, list) else [] for values in column]
    plain = not re.search(r"[\s,;|\[]|->", "".join({item for values in items for item in values}))
    return pd.Series(
        [" ".join(values) if plain else json.dumps(values, ensure_ascii=False) for values in items],
        column.index,
    )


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
