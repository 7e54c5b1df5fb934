"""Stations: from the trips that name them, a station table, or a GBFS feed."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from waygraph.loaders.cells import labels, number_column
from waygraph.loaders.sources import Source, find_sources
from waygraph.loaders.tables import RAGGED, Table, decode, read_table
from waygraph.loaders.trip_layouts import STATION_COLUMNS
from waygraph.model.arrays import Floats, Ints
from waygraph.model.errors import InputError
from waygraph.model.trips import ENDS, Trips

_ID_FIELDS = ("id", "short_name", "legacy_id")


def read_station_list(path: Path) -> pd.DataFrame:
    """Read a station table or GBFS's `station_information.json`: `name`, `lon`, `lat` and each kind of id."""
    frames = []
    for source in find_sources([path], (".csv", ".tsv", ".json", ".parquet")):
        table = _read_gbfs(source) if source.suffix == ".json" else read_table(source, STATION_COLUMNS)
        has = set(table.data.column_names)
        if not (has >= {"lon", "lat"} and has & {*_ID_FIELDS, "name"}):
            raise InputError(
                f"{table.name} is not a list of stations: it has {', '.join(table.headers.values())[:300]}. "
                "It needs an id or a name, a latitude and a longitude."
            )
        if table.ragged:
            raise InputError(f"{table.name}, row {table.ragged[0][0]}: {RAGGED}. Mend the row.")
        frame = pd.DataFrame(
            {field: labels(table.data[field]) for field in has & {*_ID_FIELDS, "name"}}, dtype="str"
        )
        lon, lat = (number_column(table, axis)[0] for axis in ("lon", "lat"))
        if (wrong := (np.abs(lon) > 180) | (np.abs(lat) > 90)).any():
            raise InputError(
                f"{table.place(int(wrong.argmax()))}: the coordinates are not degrees. Convert them."
            )
        frame["lon"], frame["lat"] = plausible_places(lon, lat)
        frames.append(frame)
    return pd.concat(frames, ignore_index=True).reindex(columns=[*_ID_FIELDS, "name", "lon", "lat"])


def plausible_places(lon: Floats, lat: Floats) -> tuple[Floats, Floats]:
    """Coordinates to seven decimals (1 cm); NaN for half a pair, one out of range, or the placeholder 0, 0."""
    real = (np.abs(lon) <= 180) & (np.abs(lat) <= 90) & ((lon != 0) | (lat != 0))
    return np.where(real, lon.round(7), np.nan), np.where(real, lat.round(7), np.nan)


def gather_stations(table: pd.DataFrame) -> Trips:
    """Make trips and their stations from a table with the id, name and place of both ends.

    A station has its most used name and place. A trip that names a station but not its id is matched by the
    name, or else the name is the id. Only a trip that was somewhere else keeps its own coordinates.
    """
    ids, names = (_both_ends(table, field) for field in ("station", "name"))
    station = _fill_from_names(ids, names)
    code, count = station.codes.astype(np.int32), len(station.categories)
    stations = pd.DataFrame(index=pd.Index(station.categories, dtype="str", name="id"))
    name = np.append(names.codes, -1)[_most_common(code, names.codes, count)]
    stations["name"] = pd.Categorical.from_codes(name, dtype=names.dtype).astype("str")

    blank = pd.Series(np.nan, table.index)
    lon, lat = (
        np.concatenate([table.get(f"{end}_{axis}", blank) for end in ENDS]) for axis in ("lon", "lat")
    )
    # Both coordinates as one whole number, which is quick to compare and to count.
    known = ~np.isnan(lon)
    spot = pd.factorize(np.where(known, np.nan_to_num(lon * 1e7).round() * 2**32, 0).astype(np.int64)
                        + np.nan_to_num(lat * 1e7).round().astype(np.int64))[0]  # fmt: skip
    usual = _most_common(code, np.where(known, spot, -1), count)
    stations["lon"], stations["lat"] = np.append(lon, np.nan)[usual], np.append(lat, np.nan)[usual]
    elsewhere = known & (spot != np.append(np.append(spot, -1)[usual], -1)[code])
    table = table.drop(
        columns=[f"{end}_{part}" for end in ENDS for part in ("name", "lon", "lat")], errors="ignore"
    )
    for end, rows in zip(ENDS, (slice(len(table)), slice(len(table), None)), strict=True):
        table[f"{end}_station"] = pd.Categorical.from_codes(
            code[rows], categories=stations.index.rename(None)
        )
        if elsewhere[rows].any():
            table[f"{end}_lon"] = np.where(elsewhere[rows], lon[rows], np.nan)
            table[f"{end}_lat"] = np.where(elsewhere[rows], lat[rows], np.nan)
    return Trips(table, stations)


def complete_stations(stations: pd.DataFrame, listed: pd.DataFrame, source: str) -> pd.DataFrame:
    """Fill in the names and places that the trips lack from a station list.

    Stations are matched by the kind of id that fits most of them (`009` is `9` if nothing is `009`); those
    that are left, by name.
    """

    def by(keys: "pd.Series[Any]", column: "pd.Series[Any]") -> Ints:
        column = column.dropna().drop_duplicates(keep="last")
        return np.asarray(np.append(column.index, -1)[pd.Index(column).get_indexer(pd.Index(keys))])

    ids, options = stations.index.to_series(), []
    for field in _ID_FIELDS:
        column = listed[field].astype("str")
        exact = by(ids, column)
        options.append(np.where(exact >= 0, exact, by(ids.str.lstrip("0"), column.str.lstrip("0"))))
    match = max(options, key=lambda found: np.sum(found >= 0))
    match = np.where(match >= 0, match, by(stations["name"].fillna(ids), listed["name"].astype("str")))
    if len(stations) and (match < 0).all():
        raise InputError(
            f"{source} lists none of the trips' stations, such as {ids.iloc[0]!r}. Check the file."
        )
    found = listed.reindex(match).set_axis(stations.index)
    return stations.fillna(found[["name", "lon", "lat"]].astype({"name": "str"}))


def _both_ends(table: pd.DataFrame, field: str) -> "pd.Categorical[Any]":
    blank = pd.Series(pd.Categorical.from_codes(np.full(len(table), -1), pd.Index([], dtype="str")))
    return pd.api.types.union_categoricals(
        [table.get(f"{end}_{field}", blank) for end in ENDS], sort_categories=True
    )


def _fill_from_names(ids: "pd.Categorical[Any]", names: "pd.Categorical[Any]") -> "pd.Categorical[Any]":
    lacking = (ids.codes < 0) & (names.codes >= 0)
    if lacking.any():
        usual = np.append(ids.codes, -1)[_most_common(names.codes, ids.codes, len(names.categories))]
        id_of_name = np.where(usual >= 0, np.array([*ids.categories, None])[usual], names.categories)
        every = ids.categories.union(pd.Index(id_of_name, dtype="str").unique())
        codes = np.where(
            lacking, every.get_indexer(pd.Index(id_of_name))[names.codes], ids.set_categories(every).codes
        )
        ids = pd.Categorical.from_codes(codes, every)
    used = np.bincount(ids.codes.astype(np.int64) + 1, minlength=len(ids.categories) + 1)[1:] > 0
    return ids if used.all() else ids.set_categories(ids.categories[used])


def _most_common(group: Ints, value: Ints, groups: int) -> Ints:
    """For each group, a position at which it has its most common value, or -1. Negative entries do not count."""
    pair, pairs = pd.factorize(
        np.where((group >= 0) & (value >= 0), (group.astype(np.int64) << 32) + value, -1)
    )
    position = np.empty(len(pairs), np.int64)
    position[pair] = np.arange(len(pair))
    ranked = np.argsort(np.bincount(pair, minlength=len(pairs)), kind="stable")
    result = np.full(groups + 1, -1)
    result[pairs[ranked] >> 32] = position[ranked]
    return result[:groups]


def _read_gbfs(source: Source) -> Table:
    try:
        stations = json.loads(decode(source.name, source.read()))["data"]["stations"]
        fields = {"id": "station_id"} | {field: field for field in STATION_COLUMNS if field != "id"}
        columns = {field: [_text(station.get(key)) for station in stations] for field, key in fields.items()}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{source.name} is cut off or is not GBFS's station_information.json ({error!r}). Download it again."
        ) from error
    data = pa.table({field: pa.array(values, pa.string()) for field, values in columns.items()})
    return Table(source.name, data, np.arange(1, len(data) + 1), fields, [])


def _text(value: Any) -> str | None:
    """GBFS 3 gives a name as a list of translations."""
    if isinstance(value, list):
        value = value[0]["text"] if value else None
    return None if value is None else str(value)
