"""Trips from operators' files: many files, folders and zips, of mixed layouts."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from waygraph.loaders.cells import attribute_values, labels
from waygraph.loaders.sources import Source, find_sources
from waygraph.loaders.stations import (
    STATION_SUFFIXES,
    complete_stations,
    gather_stations,
    read_station_list,
)
from waygraph.loaders.tables import RAGGED, Aliases, header_key, read_table
from waygraph.loaders.times import DateOrder, time_zone
from waygraph.loaders.trip_cleaning import REPEATED, repeated_rows, rider_ages, settle_repeated_hour
from waygraph.loaders.trip_files import MissingColumnError, TripFile, read_trip_file
from waygraph.loaders.trip_layouts import GENDERS, TRIP_COLUMNS, with_columns
from waygraph.model.arrays import Bools, Ints, offsets_of
from waygraph.model.errors import InputError
from waygraph.model.ledger import Ledger
from waygraph.model.progress import progress
from waygraph.model.trips import ENDS, NO_TIME, Trips, zoned

TRIP_SUFFIXES = (".csv", ".tsv", ".parquet")
_MAX_READERS = 4


@dataclass(frozen=True)
class TripLoad:
    """The trips that were read, and their ledger."""

    trips: Trips
    ledger: Ledger
    rejects: Callable[[], pd.DataFrame]
    """Makes the table of the rows left out: `file`, `row`, `reason`, and their `cells` as the file has them."""


def read_trips(
    files: Iterable[Path],
    *,
    tz: str,
    stations: Path | None = None,
    columns: Mapping[str, str] | None = None,
    date_order: DateOrder | None = None,
) -> TripLoad:
    """Read trips whose local times are in the zone `tz`.

    `stations` is a table or GBFS feed with the places that the trips lack. `columns` maps a field to a header
    that has no alias; a field that is not known is kept as an attribute. `date_order` settles the files in
    which nothing shows whether the day or the month comes first.
    """
    zone, named = time_zone(tz), dict(columns or {})
    given = [] if stations is None else find_sources([stations], STATION_SUFFIXES)
    given_lists = {source.name: read_station_list(source) for source in given}
    sources = find_sources(files, TRIP_SUFFIXES)
    parts, lists = _read_files(sources, lambda source: read_trip_file(source, zone, named, date_order))
    lists |= given_lists
    _check_named_columns(parts, named)

    book = _Book(parts)
    data = pa.concat_tables([part.data for part in parts], promote_options="default")
    stops, ends = _pooled_stops(parts)
    table = _typed(data).assign(**ends)
    start, end = table["started_at"].to_numpy(), table["ended_at"].to_numpy()
    book.drop("the start or end time is blank or cannot be read", (start == NO_TIME) | (end == NO_TIME))
    book.drop("the trip ends before it starts", end < start)
    blank = stops.isna().all(axis=1).to_numpy()
    book.drop(
        "no station or coordinates at either end", blank[table["start_stop"]] & blank[table["end_stop"]]
    )
    book.drop(REPEATED, repeated_rows(table.drop(columns="leeway")))
    for name in ("started_at", "ended_at"):
        table[name] = zoned(table[name].to_numpy(), zone)
    if {"age", "birth_year"} & set(table):
        asked = data["gender"].is_valid().to_numpy() if "gender" in table else np.zeros(len(table), np.bool_)
        for remark, rows in rider_ages(table, asked).items():
            book.note(remark, rows)

    table = table[book.kept].drop(columns="_rest", errors="ignore").reset_index(drop=True)
    table = table.drop(columns=[name for name in table if len(table) and table[name].isna().all()])
    leeway, trips = table.pop("leeway").to_numpy(), gather_stations(table, stops)
    found = trips.stations
    if lists:
        found = complete_stations(found, pd.concat(lists.values(), ignore_index=True), ", ".join(lists))
        book.ledger.note("files read as lists of stations", len(lists), lists)
    book.ledger.note(
        "stations with no coordinates", found["lon"].isna().sum(), found.index[found["lon"].isna()]
    )
    return TripLoad(
        settle_repeated_hour(Trips(trips.table, found), leeway),
        book.ledger,
        lambda: book.rejects(with_columns(named)),
    )


def _read_files(
    sources: list[Source], read: Callable[[Source], TripFile]
) -> tuple[list[TripFile], dict[str, pd.DataFrame]]:
    """The files of trips, and by name the station lists among them, which operators put into the same zip."""

    def trips_or_stations(source: Source) -> TripFile | pd.DataFrame:
        if source.suffix == ".json":
            return read_station_list(source)
        try:
            return read(source)
        except MissingColumnError:
            with suppress(InputError):
                listed = read_station_list(source)
                if 2 * len(listed[["id", "name"]].drop_duplicates()) > len(listed):
                    return listed
            raise

    parts, lists = [], {}
    with (
        progress("Reading trips", len(sources)) as advance,
        ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_READERS)) as pool,
    ):
        for source, found in zip(sources, pool.map(trips_or_stations, sources), strict=True):
            if isinstance(found, TripFile):
                parts.append(found)
            else:
                lists[source.name] = found
            advance(1)
    if not parts:
        raise InputError(
            f"{sources[0].name} lists stations, not trips. Give it with --stations, beside the trips."
        )
    return parts, lists


def _check_named_columns(parts: list[TripFile], named: Mapping[str, str]) -> None:
    seen = {header_key(header) for part in parts for header in part.headers}
    for field, header in named.items():
        if header_key(header) not in seen:
            raise InputError(
                f"No file has the column {header!r} that was named for {field}. Check its spelling."
            )


class _Book:
    """Keeps the ledger, and the file and row of everything in it."""

    def __init__(self, parts: list[TripFile]) -> None:
        self._names = np.array([part.source.name for part in parts], object)
        self._sources = {part.source.name: part.source for part in parts}
        self._starts = offsets_of([len(part.data) for part in parts])
        self._rows = np.concatenate([part.data["row"].to_numpy() for part in parts])
        self.kept = np.ones(len(self._rows), np.bool_)
        ragged = [(part.source.name, row, RAGGED) for part in parts for row, _ in part.ragged]
        self._rejects = [pd.DataFrame(ragged, columns=["file", "row", "reason"])]
        self.ledger = Ledger("trips", read=len(self._rows) + len(ragged))
        self.ledger.drop(RAGGED, len(ragged), (f"{file}, row {row}" for file, row, _ in ragged))
        for part in parts:
            for remark, rows in part.notes.items():
                examples = (f"{part.source.name}, row {row}" for row in rows)
                self.ledger.note(remark, len(rows), examples)

    def drop(self, reason: str, rows: Bools) -> None:
        rows = rows & self.kept
        self.ledger.drop(reason, rows.sum(), self._examples(rows))
        self._rejects.append(self._places(np.flatnonzero(rows)).assign(reason=reason))
        self.kept &= ~rows

    def note(self, remark: str, rows: Bools) -> None:
        self.ledger.note(remark, (rows & self.kept).sum(), self._examples(rows & self.kept))

    def rejects(self, aliases: Aliases) -> pd.DataFrame:
        """The files are read again for this, so that a load need not keep their text."""
        rejects = (
            pd.concat(self._rejects).astype({"row": "int64"}).sort_values(["file", "row"], ignore_index=True)
        )
        cells: list[str] = []
        for name, rows in rejects.groupby("file")["row"]:
            table = read_table(self._sources[str(name)], aliases)
            wanted = np.isin(table.rows, rows)
            texts = (",".join(map(str, row.values())) for row in table.data.filter(wanted).to_pylist())
            cells.extend(rows.map(dict(table.ragged) | dict(zip(table.rows[wanted], texts, strict=True))))
        return rejects.assign(cells=cells)

    def _places(self, rows: np.ndarray) -> pd.DataFrame:
        files = self._names[np.searchsorted(self._starts, rows, "right") - 1]
        return pd.DataFrame({"file": files, "row": self._rows[rows]})

    def _examples(self, rows: Bools) -> Iterator[str]:
        for file, row in self._places(np.flatnonzero(rows)[:100]).itertuples(index=False):
            yield f"{file}, row {row}"


def _pooled_stops(parts: list[TripFile]) -> tuple[pd.DataFrame, dict[str, Ints]]:
    """The distinct stops of all files, and each trip's `start_stop` and `end_stop` among them."""
    listed = pa.concat_tables([part.stops for part in parts])
    texts = {name: pd.Series(labels(listed[name])).astype("str") for name in ("station", "name")}
    stops = pd.DataFrame(texts | {axis: listed[axis].to_numpy() for axis in ("lon", "lat")})
    same = stops.groupby(list(stops), dropna=False, sort=False)
    numbers = np.split(same.ngroup().to_numpy(np.int32), np.cumsum([len(part.stops) for part in parts]))
    ends = {
        name: np.concatenate(
            [number[part.data[name].to_numpy()] for part, number in zip(parts, numbers, strict=False)]
        )
        for name in (f"{end}_stop" for end in ENDS)
    }
    return same.head(1).reset_index(drop=True), ends


def _typed(data: pa.Table) -> pd.DataFrame:
    columns = {}
    for name, column in zip(data.column_names, data.columns, strict=True):
        if not pa.types.is_dictionary(column.type):
            columns[name] = column.to_numpy()
        elif name in TRIP_COLUMNS or name == "_rest":
            columns[name] = labels(column, lower=name in ("gender", "user_type"))
        else:
            columns[name] = attribute_values(column)
    del columns["row"]
    if "gender" in columns:
        spelled = columns["gender"]
        meant = pd.Categorical(
            pd.array([*(GENDERS.get(text, text) for text in spelled.categories), None], "str")
        )
        columns["gender"] = meant[spelled.codes]
    return pd.DataFrame(columns, copy=False)
