"""All that can be done for some trip files without seeing the others. This is what a worker runs."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from waygraph.loaders.cells import categories, distinct, labels
from waygraph.loaders.sources import Source, find_files, find_sources
from waygraph.loaders.stations import read_station_list
from waygraph.loaders.times import DateOrder
from waygraph.loaders.trip_cleaning import rider_ages
from waygraph.loaders.trip_files import MissingColumnError, TripFile, read_trip_file
from waygraph.loaders.trip_layouts import GENDERS, TRIP_COLUMNS
from waygraph.loaders.trip_ledger import Book
from waygraph.loaders.trip_repeats import fingerprints
from waygraph.model.arrays import Bools, Ints
from waygraph.model.errors import InputError
from waygraph.model.trips import ENDS, NO_TIME, zoned

TRIP_SUFFIXES = (".csv", ".tsv", ".parquet")
BATCH_BYTES = 32 << 20
_USUAL_PACKING = 6


@dataclass(frozen=True, eq=False)
class Batch:
    """Every row of some files, before repeats are looked for. `book` says which are kept so far."""

    table: pd.DataFrame
    """The columns of `TripFile.data`, typed. `attributes` are still text, as all files decide their type."""
    attributes: list[str]
    stops: pd.DataFrame
    marks: Ints
    """Each row's fingerprint."""
    remarks: dict[str, Bools]
    """Notes for the ledger, which count only for the rows that stay."""
    book: Book
    headers: list[str]


def batch_sources(files: Iterable[Path]) -> list[list[Source]]:
    """The tables in the files, with small ones together. They open from any working folder."""
    batches: list[list[Source]] = []
    room = 0.0
    for file in find_files(files, TRIP_SUFFIXES):
        whole = file.absolute()
        sources = find_sources([whole], TRIP_SUFFIXES)
        size = file.stat().st_size * (1 if file.suffix.lower() in (".csv", ".tsv") else _USUAL_PACKING)
        for source in sources:
            room -= size / len(sources)
            if room < 0 or not batches:
                batches.append([])
                room = BATCH_BYTES - size / len(sources)
            batches[-1].append(replace(source, name=str(file) + source.name.removeprefix(str(whole))))
    return batches


def read_batch(
    zone: str, columns: Mapping[str, str], order: DateOrder | None, sources: Sequence[Source]
) -> tuple[Batch | None, dict[str, pd.DataFrame]]:
    """The trips, and by name the station lists among the files, which operators put into the same zip."""
    files, lists = [], {}
    for source in sources:
        found = _trips_or_stations(source, zone, columns, order)
        if isinstance(found, TripFile):
            files.append(found)
        else:
            lists[source.name] = found
    return _checked(files, zone) if files else None, lists


def _trips_or_stations(
    source: Source, zone: str, columns: Mapping[str, str], order: DateOrder | None
) -> TripFile | pd.DataFrame:
    if source.suffix == ".json":
        return read_station_list(source)
    try:
        return read_trip_file(source, zone, columns, order)
    except MissingColumnError:
        with suppress(InputError):
            listed = read_station_list(source)
            if 2 * len(listed[["id", "name"]].drop_duplicates()) > len(listed):
                return listed
        raise


def _checked(files: list[TripFile], zone: str) -> Batch:
    book = Book(files)
    data = pa.concat_tables([file.data for file in files], promote_options="default").drop_columns("row")
    (table, attributes), (stops, ends) = _typed(data), _pooled_stops(files)
    table = table.assign(**ends)
    start, end = table["started_at"].to_numpy(), table["ended_at"].to_numpy()
    book.drop("the start or end time is blank or cannot be read", (start == NO_TIME) | (end == NO_TIME))
    book.drop("the trip ends before it starts", end < start)
    blank = stops.isna().all(axis=1).to_numpy()
    book.drop("no station or coordinates at either end", blank[ends["start_stop"]] & blank[ends["end_stop"]])

    places = fingerprints(stops)
    compared = {name: places[stop] for name, stop in ends.items()}
    spelled = {name: _plain_numbers(table[name]) for name in attributes}
    marks = fingerprints(table.drop(columns="leeway").assign(**compared, **spelled))

    table = table.assign(started_at=zoned(start, zone), ended_at=zoned(end, zone))
    remarks = {}
    if {"age", "birth_year"} & set(table):
        asked = data["gender"].is_valid().to_numpy() if "gender" in table else np.zeros(len(table), np.bool_)
        remarks = rider_ages(table, asked)
    headers = [header for file in files for header in file.headers]
    return Batch(
        table.drop(columns="_rest", errors="ignore"), attributes, stops, marks, remarks, book, headers
    )


def _plain_numbers(texts: "pd.Series[str]") -> "pd.Series[str]":
    """`1,50` and `1.5` as the same text, and so `2.0` and `2`."""
    return texts.str.replace(r"^(-?\d+)[.,](\d*?)0*$", r"\1.\2", regex=True).str.removesuffix(".")


def _pooled_stops(files: list[TripFile]) -> tuple[pd.DataFrame, dict[str, Ints]]:
    """The distinct stops of the files, and each trip's `start_stop` and `end_stop` among them."""
    listed = pa.concat_tables([file.stops for file in files])
    texts = {name: pd.Series(labels(listed[name])).astype("str") for name in ("station", "name")}
    stops = pd.DataFrame(texts | {axis: listed[axis].to_numpy() for axis in ("lon", "lat")})
    same = stops.groupby(list(stops), dropna=False, sort=False)
    numbers = np.split(same.ngroup().to_numpy(np.int32), np.cumsum([len(file.stops) for file in files]))
    ends = {
        name: np.concatenate(
            [number[file.data[name].to_numpy()] for file, number in zip(files, numbers, strict=False)]
        )
        for name in (f"{end}_stop" for end in ENDS)
    }
    return same.head(1).reset_index(drop=True), ends


def _typed(data: pa.Table) -> tuple[pd.DataFrame, list[str]]:
    columns, attributes = {}, []
    for name, column in zip(data.column_names, data.columns, strict=True):
        if not pa.types.is_dictionary(column.type):
            columns[name] = column.to_numpy()
        elif name in TRIP_COLUMNS or name == "_rest":
            columns[name] = labels(column, lower=name in ("gender", "user_type"))
        else:
            columns[name] = categories(*distinct(column))
            attributes.append(name)
    if "gender" in columns:
        spelled = columns["gender"]
        meant = pd.Categorical(
            pd.array([*(GENDERS.get(text, text) for text in spelled.categories), None], "str")
        )
        columns["gender"] = meant[spelled.codes]
    return pd.DataFrame(columns, copy=False), attributes
