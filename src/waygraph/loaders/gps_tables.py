"""Traces from tables: one fix a row, or one trace a row as in the Porto taxi data."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from waygraph.loaders.cells import distinct, labels, number_column, thousands_or_decimal
from waygraph.loaders.gps_times import counted_seconds, written_seconds
from waygraph.loaders.gps_traces import Reading, Traces, file_stem
from waygraph.loaders.sources import Source
from waygraph.loaders.tables import RAGGED, Aliases, Table, header_key, parse_table, read_table
from waygraph.loaders.times import join_date
from waygraph.model.arrays import Bools, Floats, Ints, offsets_of, owners
from waygraph.model.errors import InputError
from waygraph.model.ledger import Ledger

GPS_COLUMNS: Aliases = {
    "lon": ("longitude", "lon", "lng", "long", "location long", "gps lon", "x", "easting"),
    "lat": ("latitude", "lat", "location lat", "gps lat", "y", "northing"),
    "polyline": (),
    "time": (
        "timestamp", "utc datetime", "datetime", "tracked at", "recorded at", "time utc", "gps time", "unix time",
        "local datetime", "time", "t", "ts", "seconds", "epoch",
    ),
    "date": (),
    "id": ("trip id", "trace id", "track id", "trajectory id", "traj id", "tid", "trip", "trace", "track", "id"),
    "person": (
        "person id", "user id", "uid", "user", "participant id", "taxi id", "vehicle id", "device id", "driver id",
        "vehicle", "device",
    ),
    "sequence": ("seq", "point index"),
    "mode": ("mode", "transport mode", "travel mode", "main mode"),
    "weight": ("survey weight",),
    "age": (),
    "gender": ("gender", "sex"),
}  # fmt: skip
POLYLINE_SECONDS = 15.0
NO_ZONE = "times with no zone, read as UTC (set it with --tz)"

_NOT_ATTRIBUTES = {"lon", "lat", "polyline", "time", "date", "sequence"}
_NUMBER = r"\s*-?\d+(\.\d*)?([eE][+-]?\d+)?\s*"
_PAIR = rf"\s*\[{_NUMBER},{_NUMBER}\]\s*"
_POLYLINE = rf"^\s*\[(\s*|{_PAIR}(,{_PAIR})*)\]\s*$"
_ROWS_AT_ONCE = 20_000


def read_gps_table(source: Source, reading: Reading, ledger: Ledger) -> Traces:
    """Read CSV or Parquet in either layout."""
    named = {field: (header,) for field, header in reading.columns.items()}
    table, open_end = open_table(
        source, named | {f: names for f, names in GPS_COLUMNS.items() if f not in named}
    )
    for field, header in reading.columns.items():
        if header_key(table.headers.get(field, "")) != header_key(header):
            raise InputError(
                f"{table.name} has no column {header!r}; it has: {_listed(table)}. Correct --column."
            )
    if "polyline" in table.headers and "lat" not in table.headers:
        return _read_polylines(table, open_end, reading, ledger)
    require(table, "lon", "lat", remedy="Name it with --column {}=HEADER.")
    if "id" in table.headers and "id" not in named and _numbers_rows(table):
        table = replace(table, data=table.data.drop_columns("id"))
    return _read_points(table, open_end, reading, ledger)


def open_table(source: Source, aliases: Aliases, data: bytes = b"") -> tuple[Table, bool]:
    """A table, and whether its last row lacks a line end, as it does in a file that is cut off.

    `data` is parsed in place of the source's own bytes.
    """
    if source.suffix == ".parquet":
        return read_table(source, aliases), False
    data = data or source.read()
    table, open_end = parse_table(source.name, data, aliases), not data.endswith((b"\n", b"\r"))
    if open_end and table.ragged and table.ragged[-1][0] > table.rows.max(initial=0):
        raise _cut_off(f"{table.name}, row {table.ragged[-1][0]}")
    return table, open_end


def require(table: Table, *fields: str, remedy: str) -> None:
    """Refuse a table that lacks one of `fields`."""
    for field in fields:
        if field not in table.headers:
            raise InputError(
                f"{table.name} has no column that is known to hold {field}; it has: {_listed(table)}. "
                + remedy.format(field)
            )


def sound_rows(table: Table, open_end: bool, faults: dict[str, Bools], ledger: Ledger) -> Bools:
    """The rows of fixes that have none of the faults. The others are counted."""
    keep = np.ones(len(table.data), np.bool_)
    ledger.note(
        f"fixes skipped: {RAGGED}", len(table.ragged), (f"{table.name}, row {n}" for n, _ in table.ragged)
    )
    for fault, rows in faults.items():
        ledger.note(
            f"fixes skipped: {fault}",
            (keep & rows).sum(),
            map(table.place, np.flatnonzero(keep & rows).tolist()),
        )
        keep &= ~rows
    if open_end and len(keep) > 1 and keep[-2] and not keep[-1]:
        raise _cut_off(table.place(len(keep) - 1))
    return keep


def texts(column: pa.ChunkedArray) -> "pd.Series[str]":
    """A column as tidy text."""
    return pd.Series(labels(column)).astype("str")


def _read_points(table: Table, open_end: bool, reading: Reading, ledger: Ledger) -> Traces:
    """A trace is the rows of one id and person, in the order of time. It ends where its mode changes."""
    lon, lat = number_column(table, "lon")[0], number_column(table, "lat")[0]
    trace = np.zeros(len(lon), np.int64)
    for field in sorted({"id", "person"}.intersection(table.data.column_names)):
        column = labels(table.data[field])
        trace = pd.factorize(trace * (len(column.categories) + 1) + column.codes + 1)[0]
    seconds, dated = _seconds(table, reading, ledger, trace)
    timed = np.bincount(trace, np.isfinite(seconds)) * 2 > np.bincount(trace)
    faults = {"no coordinates": np.isnan(lon + lat), "no readable time": timed[trace] & np.isnan(seconds)}
    keep = sound_rows(table, open_end, faults, ledger)
    sequence = number_column(table, "sequence")[0] if "sequence" in table.headers else np.zeros(len(lon))
    rows = np.lexsort((sequence, np.where(timed[trace], np.nan_to_num(seconds), 0), trace))

    starts = np.diff(trace[rows], prepend=-1) != 0
    if "mode" in table.headers:
        modes = pd.Series(labels(table.data["mode"], lower=True)[rows]).groupby(trace[rows]).ffill()
        modes = modes.groupby(trace[rows]).bfill()
        starts |= np.diff(modes.cat.codes, prepend=-2) != 0
    offsets = np.append(np.flatnonzero(starts), len(rows))
    described = _describe(table, rows, offsets).assign(_dated=dated)
    if "mode" in table.headers:
        described["mode"] = modes[starts].astype("str").to_numpy()
    stem = pd.Series(file_stem(table.name), described.index)
    described["id"] = described.get("id", described.get("person", stem)).fillna(stem)
    return Traces(table.name, lon[rows], lat[rows], seconds[rows], offsets, described).keep_fixes(keep[rows])


def _read_polylines(table: Table, open_end: bool, reading: Reading, ledger: Ledger) -> Traces:
    column = table.data["polyline"]
    if pa.types.is_nested(column.type):
        sound, points, sizes = _listed_points(table, column)
    else:
        column = column.cast(pa.string()).fill_null("[]")
        sound = pc.match_substring_regex(column, _POLYLINE).to_numpy()
        if open_end and len(sound) and not sound[-1]:
            raise _cut_off(table.place(len(sound) - 1))
        points, sizes = _written_points(pc.if_else(sound, column, "[]"))
    ledger.read += len(table.ragged) + int((~sound).sum())
    ledger.drop(RAGGED, len(table.ragged), (f"{table.name}, row {number}" for number, _ in table.ragged))
    ledger.drop(
        "the polyline is not [[lon, lat], ...]",
        (~sound).sum(),
        map(table.place, np.flatnonzero(~sound).tolist()),
    )

    rows, offsets = np.arange(len(sizes)), offsets_of(sizes)
    start, dated = _seconds(table, reading, ledger, rows)
    described = _describe(table, rows, np.arange(len(rows) + 1)).assign(_dated=dated)
    numbered = pd.Series(rows + 1).astype("str")
    described["id"] = described.get("id", numbered).fillna(numbered)
    owner = owners(offsets)
    seconds = start[owner] + POLYLINE_SECONDS * (np.arange(len(owner)) - offsets[owner])
    traces = Traces(table.name, points[0::2], points[1::2], seconds, offsets, described, whole=True)
    return traces.take(np.flatnonzero(sound))


def _written_points(column: pa.ChunkedArray) -> tuple[Floats, Ints]:
    points = [np.empty(0)]
    for start in range(0, len(column), _ROWS_AT_ONCE):
        cells = pc.list_flatten(pc.split_pattern(column[start : start + _ROWS_AT_ONCE], ","))
        cells = pc.ascii_trim(cells, "[] \t\r\n\f")
        points.append(cells.filter(pc.not_equal(cells, "")).cast(pa.float64()).to_numpy())
    return np.concatenate(points), pc.count_substring(column, "[").to_numpy() - 1


def _listed_points(table: Table, column: pa.ChunkedArray) -> tuple[Bools, Floats, Ints]:
    problem = InputError(
        f"{table.name}: the column {table.headers['polyline']!r} must hold lists of [lon, lat]."
    )
    try:
        lines = column.cast(pa.list_(pa.list_(pa.float64(), 2)))
    except pa.ArrowException as error:
        raise problem from error
    if pc.list_flatten(lines).null_count:
        raise problem
    points = pc.list_flatten(pc.list_flatten(lines)).to_numpy()
    return np.ones(len(lines), np.bool_), points, pc.list_value_length(lines).fill_null(0).to_numpy()


def _seconds(table: Table, reading: Reading, ledger: Ledger, trace: Ints) -> tuple[Floats, bool]:
    """Each row's time, and whether it counts from 1970."""
    field = "time" if "time" in table.headers else "date"
    if field not in table.headers or not len(trace):
        return np.full(len(trace), np.nan), False
    if counted := counted_seconds(table.data[field]):
        return counted
    if field == "time" and "date" in table.headers:
        table = join_date(table, "date", "time")
    in_utc = "utc" in header_key(table.headers[field])
    seconds, local = written_seconds(
        table, field, "UTC" if in_utc else reading.tz or "UTC", reading.date_order, trace
    )
    ledger.note(NO_ZONE, 0 if in_utc or reading.tz else local)
    return seconds, True


def _describe(table: Table, rows: Ints, offsets: Ints) -> pd.DataFrame:
    """One row a trace, with the known attributes and any other column that is the same all along each trace."""
    first = rows[offsets[:-1]]
    described = pd.DataFrame({"_place": f"{table.name}, row " + pd.Series(table.rows[first]).astype("str")})
    for name in table.data.column_names:
        column = table.data[name]
        if name in _NOT_ATTRIBUTES or pa.types.is_nested(column.type) or pa.types.is_binary(column.type):
            continue
        if name == "weight" and (cell := thousands_or_decimal(column)):
            raise InputError(
                f"{table.name}: the comma in the weight {cell} is ambiguous. Use a decimal point."
            )
        codes = distinct(column)[0]
        if name in GPS_COLUMNS or (codes[rows] == np.repeat(codes[first], np.diff(offsets))).all():
            described[name] = texts(column.take(first))
    return described


def _numbers_rows(table: Table) -> bool:
    """Whether a column called just `id` tells the rows apart, and so no traces."""
    plain = header_key(table.headers["id"]) == "id"
    return plain and pc.count_distinct(table.data["id"]).as_py() == len(table.data) > 1


def _listed(table: Table) -> str:
    return ", ".join(table.headers.values())[:400]


def _cut_off(place: str) -> InputError:
    return InputError(f"{place}: the file is cut off in the middle of this row. Download or save it again.")
