"""The three ways in which a file holds paths: n-gram lines, a row a path, a row a visit."""

import csv
import io
import json
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from waygraph.loaders.cells import labels, numbers
from waygraph.loaders.sources import Source
from waygraph.loaders.tables import RAGGED, Table, decode, find_header, header_key, parse_table, read_table
from waygraph.loaders.times import read_times
from waygraph.model.arrays import Ints, offsets_of
from waygraph.model.errors import InputError
from waygraph.model.ledger import Ledger
from waygraph.model.trips import NO_TIME

PATH_COLUMNS = {
    "nodes": ("nodes", "node_ids", "node_sequence"),
    "node": ("node", "node_id", "osmid"),
    "id": ("path_id", "trip_id", "trajectory_id", "id"),
    "path": ("path", "route", "sequence"),
    "step": ("step", "seq", "order", "position"),
    "weight": ("survey_weight", "weight", "count", "frequency", "freq"),
    "mode": ("mode", "main_mode"),
    "person": ("person", "person_id", "user_id", "agent_id"),
}


@dataclass(frozen=True)
class Sequences:
    """The paths of one file: a list of node ids for each row of `table`."""

    nodes: pa.ListArray
    table: Table


def read_sequences(source: Source, ledger: Ledger, *, lines: bool, weighted: bool) -> Sequences:
    """Read one file. A `.csv` or `.tsv` needs a header unless `lines` is set; other text needs none."""
    if source.suffix == ".parquet":
        table = read_table(source, PATH_COLUMNS)
    else:
        data = source.read()
        headers = set(map(header_key, find_header(data, PATH_COLUMNS)[3]))
        headed = (
            source.suffix in (".csv", ".tsv") or headers & {"nodes", "nodeid"} or {"id", "node"} <= headers
        )
        if lines or not headed:
            return _from_lines(source.name, decode(source.name, data), weighted=weighted)
        table = parse_table(source.name, data, PATH_COLUMNS)
    columns = table.data.column_names
    if "node" in columns and "nodes" not in columns:
        return _from_visits(table, ledger)
    if "nodes" in columns or "path" in columns:
        ledger.read += len(table.ragged)
        ledger.drop(RAGGED, len(table.ragged), (f"{table.name}, row {row}" for row, _ in table.ragged))
        return _from_rows(table, "nodes" if "nodes" in columns else "path")
    raise InputError(
        f"{table.name} has no column `nodes` (a row a path) or `node` (a row a visit); its first row is "
        f"{', '.join(table.headers.values())[:200]}. Rename the column, or add --lines if each line is a path."
    )


def _from_lines(name: str, text: str, *, weighted: bool) -> Sequences:
    sample = [line for line in text[: 1 << 20].splitlines() if not line.startswith("#")]
    uses = {separator: sum(separator in line for line in sample) for separator in "\t;|,"}
    separator = max(uses, key=uses.__getitem__) if any(uses.values()) else " "
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    rows, paths = [], []
    try:
        for cells in reader:
            while cells and not cells[-1].strip():
                cells.pop()
            if cells and not cells[0].startswith(("#", "sep=", "```")):
                rows.append(reader.line_num)
                paths.append(cells)
            if cells and "\n" in cells[-1]:
                raise csv.Error("a quote is not closed")
    except csv.Error as error:
        raise InputError(f"{name}, line {reader.line_num}: {error}. Put one path on each line.") from error
    columns = {"id": pa.nulls(len(paths), pa.string())}
    if weighted or _ends_in_weights(paths):
        columns["weight"] = pa.array([path.pop() for path in paths], pa.string())
    table = Table(name, pa.table(columns), np.array(rows, np.int64), {"weight": "the last field"}, [])
    return Sequences(pa.array(paths, pa.large_list(pa.string())), table)


def _ends_in_weights(paths: list[list[str]]) -> bool:
    """Whether each line ends in a number that cannot be a node: the nodes are words, or only it has a point."""
    number = re.compile(r"\s*\d+([.,]\d+)?\s*").fullmatch
    if not paths or not all(len(path) > 1 and number(path[-1]) for path in paths):
        return False
    others = {node.strip() for path in paths for node in path[:-1]}
    fractional = not all(path[-1].strip().isdecimal() for path in paths)
    return not any(map(number, others)) or (fractional and all(map(str.isdecimal, others)))


def _from_rows(table: Table, field: str) -> Sequences:
    column = table.data[field].combine_chunks()
    if not (pa.types.is_list(column.type) or pa.types.is_large_list(column.type)):
        column = _split_cells(table, pc.utf8_trim_whitespace(column.cast(pa.large_string())).fill_null(""))
    nodes = column.cast(pa.large_list(pa.string())).fill_null([])
    return Sequences(nodes, Table(table.name, table.data.drop_columns(field), table.rows, table.headers, []))


def _split_cells(table: Table, cells: pa.Array) -> pa.ListArray:
    """Cells such as `1 2 3`, `a,b,c`, `a -> b`, `[1, 2, 3]` or `["New York", "Boston"]`."""
    if pc.any(pc.match_substring_regex(cells, r'^\[\s*"')).as_py():
        paths = []
        for row, cell in enumerate(cells.to_pylist()):
            try:
                paths.append(
                    [str(node) for node in json.loads(cell)] if cell.startswith("[") else cell.split()
                )
            except ValueError as error:
                raise InputError(
                    f"{table.place(row)}: the list of nodes is not JSON ({error}). Mend it."
                ) from error
        return pa.array(paths, pa.large_list(pa.string()))
    if pc.any(pc.starts_with(cells, "[")).as_py():
        cells = pc.replace_substring_regex(cells, r"""^\[\s*|\s*\]$|'""", "")
    cells = pc.if_else(pc.equal(cells, ""), None, cells)
    for separator in ("->", "|", ";", ","):
        if pc.any(pc.match_substring(cells, separator)).as_py():
            return pc.split_pattern(cells, separator)
    return pc.utf8_split_whitespace(cells)


def _from_visits(table: Table, ledger: Ledger) -> Sequences:
    """Gather each path's visits. A visit that cannot be placed would change a path, so it refuses the file."""
    columns = table.data.column_names
    key = next((name for name in ("id", "path") if name in columns), None)
    if key is None:
        raise InputError(f"{table.name} has a row a visit, but no column `path_id` to say whose. Add one.")
    if table.ragged:
        raise InputError(f"{table.name}, row {table.ragged[0][0]}: {RAGGED}. Mend the row.")
    path = pd.factorize(labels(table.data[key]))[0]
    if (path < 0).any():
        raise InputError(f"{table.place(int(path.argmin()))}: {table.headers[key]!r} is blank. Fill it in.")
    order_by = next(
        (name for name in ("step", "path", "time", "timestamp") if name in columns and name != key), None
    )
    order = _visit_order(table, path, order_by)
    offsets = offsets_of(np.bincount(path))
    first = order[offsets[:-1]]
    constant = {"id": table.data[key].take(first)}
    for name in (name for name in columns if name not in (key, "node", order_by)):
        codes = pd.factorize(labels(table.data[name], lower=name == "mode"))[0]
        differs = (codes != codes[first][path]) & (codes >= 0)
        if not differs.any():
            constant[name] = table.data[name].take(first)
        elif name in PATH_COLUMNS:
            raise InputError(
                f"{table.place(int(differs.argmax()))}: {table.headers[name]!r} changes within a path. "
                "Give each path one value."
            )
        else:
            ledger.note(
                f"column {table.headers[name]!r} is not stored, as it changes within a path", len(first)
            )
    nodes = pa.LargeListArray.from_arrays(
        offsets, table.data["node"].combine_chunks().cast(pa.string()).take(order)
    )
    return Sequences(nodes, Table(table.name, pa.table(constant), table.rows[first], table.headers, []))


def _visit_order(table: Table, path: Ints, field: str | None) -> Ints:
    if field is None:
        return np.argsort(path, kind="stable")
    rank, unreadable = numbers(table.data[field])
    if unreadable.all():
        milliseconds = read_times(table, [field])[0].milliseconds
        rank = np.where(milliseconds == NO_TIME, np.nan, milliseconds)
    order = np.lexsort((rank, path))
    tied = (np.diff(path[order]) == 0) & (np.diff(rank[order]) == 0) & (field in PATH_COLUMNS)
    faults = [*np.flatnonzero(np.isnan(rank))[:1], *order[1:][tied][:1]]
    if faults:
        raise InputError(
            f"{table.place(faults[0])}: {table.headers[field]!r} is blank, no number, or repeated within "
            "its path. Number each path's visits."
        )
    return order
