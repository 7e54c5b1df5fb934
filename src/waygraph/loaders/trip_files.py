"""One file of trips, in any operator's layout, to columns that are the same for all."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from waygraph.loaders.cells import number_column, numbers, without_points
from waygraph.loaders.sources import Source
from waygraph.loaders.stations import plausible_places
from waygraph.loaders.tables import Table, header_key, read_table
from waygraph.loaders.times import DateOrder, join_date, read_times, to_utc
from waygraph.loaders.trip_layouts import with_columns
from waygraph.model.arrays import Floats, Ints
from waygraph.model.errors import InputError
from waygraph.model.trips import ENDS, NO_TIME

_CLOCK_SLACK_SECONDS = 120
_STOP_PARTS = ("station", "name", "lon", "lat")
_OWN_FIELDS = {"duration", *(f"{end}_{part}" for end in ENDS for part in ("date", "time", *_STOP_PARTS))}


class MissingColumnError(InputError):
    """A file lacks a column that trips need."""


@dataclass(frozen=True)
class TripFile:
    """A file's trips, before they are checked against each other.

    `data` has `row`, `started_at` and `ended_at` (UTC milliseconds or `NO_TIME`), `duration`, `leeway`
    (milliseconds that both times may be later, when the clocks go back), numbers as floats and text as
    dictionaries.
    """

    source: Source
    data: pa.Table
    stops: pa.Table
    """The distinct `station`, `name`, `lon` and `lat` that `start_stop` and `end_stop` are rows of."""
    headers: list[str]
    ragged: list[tuple[int, str]]
    notes: dict[str, Ints]
    """The rows in which something was made unknown, by reason."""


def read_trip_file(
    source: Source, zone: str, columns: Mapping[str, str], order: DateOrder | None
) -> TripFile:
    """Read one file whose local times are in `zone`. `columns` maps fields to headers that have no alias."""
    aliases = with_columns(columns)
    table = read_table(source, aliases)
    _check_columns(table, columns)
    fields = [field for field in table.data.column_names if field in aliases]
    data = {"row": table.rows, **_times(table, zone, order)}
    notes: dict[str, Ints] = {}
    stops: list[pa.Table] = []
    for end in ENDS:
        stop, found = _stops(table, end, notes)
        data[f"{end}_stop"] = stop + sum(len(earlier) for earlier in stops)
        stops.append(found)
    for field in fields:
        if field in ("birth_year", "age"):
            data[field], faulty = number_column(table, field)
            notes[_not_a_number(table, field)] = table.rows[faulty]
        elif field not in _OWN_FIELDS:
            data[field] = _dictionary(table.data[field])
    others = [table.data[name] for name in table.data.column_names if name not in aliases]
    others = [
        column.cast(pa.string()).fill_null("") for column in others if not pa.types.is_nested(column.type)
    ]
    if others and not {"id", "vehicle"} & set(fields):
        # Two people who ride together differ only in columns that are not stored.
        data["_rest"] = _dictionary(pc.binary_join_element_wise(*others, "\0"))
    return TripFile(
        source, pa.table(data), pa.concat_tables(stops), list(table.headers.values()), table.ragged, notes
    )


def _check_columns(table: Table, named: Mapping[str, str]) -> None:
    has = set(table.data.column_names)
    needs = {
        "started_at": {"start_date", "start_time"},
        "ended_at": {"end_date", "end_time", "duration"},
        **{f"{end}_station": {f"{end}_station", f"{end}_name", f"{end}_lat"} for end in ENDS},
    }
    found = ", ".join(table.headers.values())[:400]
    for field, any_of in needs.items():
        if not has & any_of:
            unseen = field in named and header_key(named[field]) not in map(
                header_key, table.headers.values()
            )
            what = f"no column {named[field]!r}" if unseen else f"no column that is known to hold {field}"
            raise MissingColumnError(
                f"{table.name} has {what}; it has: {found}. Name it with --column {field}=HEADER."
            )


def _stops(table: Table, end: str, notes: dict[str, Ints]) -> tuple[Ints, pa.Table]:
    """Number the distinct stops at one end, and read only those: a month has few."""
    fields = {part: f"{end}_{part}" for part in _STOP_PARTS if f"{end}_{part}" in table.headers}
    cells = [table.data[field].cast(pa.string()).fill_null("") for field in fields.values()]
    encoded = pc.binary_join_element_wise(*cells, "\0").combine_chunks().dictionary_encode()
    stop, first = encoded.indices.to_numpy(), np.empty(len(encoded.dictionary), np.int64)
    first[stop[::-1]] = np.arange(len(stop))[::-1]
    few = replace(table, data=table.data.select(list(fields.values())).take(first), rows=table.rows[first])
    columns = {part: pa.nulls(len(first), pa.string()) for part in ("station", "name")}
    columns |= {
        part: _dictionary(few.data[fields[part]]).dictionary_decode() for part in columns if part in fields
    }
    written = {axis: np.full(len(first), np.nan) for axis in ("lon", "lat")}
    for axis in [axis for axis in written if axis in fields]:
        written[axis], faulty = number_column(few, fields[axis])
        notes[_not_a_number(table, fields[axis])] = table.rows[faulty[stop]]
    lon, lat = plausible_places(**written)
    ignored = np.isnan(lon) & ~(np.isnan(written["lon"]) & np.isnan(written["lat"]))
    notes[f"the {end} coordinates are 0, 0, out of range or half missing, so unknown"] = table.rows[
        ignored[stop]
    ]
    return stop, pa.table(columns | {"lon": lon, "lat": lat})


def _not_a_number(table: Table, field: str) -> str:
    return f"{table.headers[field]!r} is not a number, so unknown"


def _dictionary(column: pa.ChunkedArray) -> pa.DictionaryArray:
    encoded = pc.dictionary_encode(column.cast(pa.string()).fill_null("").combine_chunks())
    return pa.DictionaryArray.from_arrays(encoded.indices, without_points(encoded.dictionary), safe=False)


def _times(table: Table, zone: str, order: DateOrder | None) -> dict[str, np.ndarray]:
    stamps = []
    for end in ENDS:
        fields = [field for field in (f"{end}_date", f"{end}_time") if field in table.headers]
        table = join_date(table, *fields) if len(fields) == 2 else table
        stamps += fields[-1:]
    times = read_times(table, stamps, order)
    stated = _stated_duration(table)
    starts = to_utc(times[0], zone)
    if len(times) == 2:
        ends = to_utc(times[1], zone)
    else:
        elapsed = np.nan_to_num(stated * 1000).round().astype(np.int64)
        known = np.isfinite(stated) & (starts[0] != NO_TIME)
        ends = np.where(known, starts[0] + elapsed, NO_TIME), np.where(known, starts[1] + elapsed, NO_TIME)
    started, ended, leeway = _settle_clock_change(starts, ends, stated)
    seconds = (ended - started) / 1000
    # Spreadsheets drop the seconds of times, so the stated duration is the better one if the clock agrees.
    duration = np.where((np.abs(stated - seconds) < _CLOCK_SLACK_SECONDS) & (stated >= 0), stated, seconds)
    if "duration" in table.data.column_names and not _is_in_seconds(stated, seconds):
        duration = seconds
    return {"started_at": started, "ended_at": ended, "duration": duration, "leeway": leeway}


def _is_in_seconds(stated: Floats, seconds: Floats) -> bool:
    """Some operators state minutes or milliseconds."""
    return bool(
        2 * np.sum(np.abs(stated - seconds) < np.maximum(seconds / 2, 1)) >= np.isfinite(stated).sum()
    )


def _stated_duration(table: Table) -> Floats:
    if "duration" not in table.data.column_names:
        return np.full(len(table.data), np.nan)
    column = table.data["duration"]
    if pa.types.is_string(column.type):
        try:
            return np.asarray(column.cast(pa.int64()), np.float64)
        except pa.ArrowInvalid:
            if pc.all(pc.match_substring_regex(column, r"^\s*(\d{0,3}([.,]\d{3})*)\s*$")).as_py():
                column = pc.replace_substring_regex(column, "[.,]", "")
    return numbers(column)[0]


def _settle_clock_change(
    starts: tuple[Ints, Ints], ends: tuple[Ints, Ints], stated: Floats
) -> tuple[Ints, Ints, Ints]:
    """In the hour that occurs twice, take the readings that fit the stated duration, or else the shortest trip."""
    start, end, leeway = starts[0].copy(), ends[0].copy(), np.zeros(len(stated), np.int32)
    for row in np.flatnonzero(
        ((starts[0] != starts[1]) | (ends[0] != ends[1])) & (start != NO_TIME) & (end != NO_TIME)
    ):
        expected = np.nan_to_num(stated[row]) * 1000
        pairs = [(first[row], last[row]) for first in starts for last in ends]
        start[row], end[row] = min(
            pairs, key=lambda pair: (pair[1] < pair[0], abs(pair[1] - pair[0] - expected))
        )
        leeway[row] = min(starts[1][row] - start[row], ends[1][row] - end[row])
    return start, end, leeway
