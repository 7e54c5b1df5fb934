"""Stations: from the trips that name them, a station table, or a GBFS feed."""

import json
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from waygraph.loaders.cells import labels, number_column
from waygraph.loaders.sources import Source
from waygraph.loaders.tables import RAGGED, Table, decode, read_table
from waygraph.loaders.trip_layouts import STATION_COLUMNS
from waygraph.model.arrays import Floats, Ints
from waygraph.model.errors import InputError
from waygraph.model.trips import ENDS, Trips

STATION_SUFFIXES = (".csv", ".tsv", ".json", ".parquet")
_ID_FIELDS = ("id", "short_name", "legacy_id")


def read_station_list(source: Source) -> pd.DataFrame:
    """Read a station table or GBFS's `station_information.json`: `name`, `lon`, `lat` and each kind of id."""
    table = _read_gbfs(source) if source.suffix == ".json" else read_table(source, STATION_COLUMNS)
    keys = [field for field in (*_ID_FIELDS, "name") if field in table.headers]
    if not (keys and {"lon", "lat"} <= set(table.headers)):
        raise InputError(
            f"{table.name} is not a list of stations: it has {', '.join(table.headers.values())[:300]}. "
            "It needs an id or a name, a latitude and a longitude."
        )
    if table.ragged:
        raise InputError(f"{table.name}, row {table.ragged[0][0]}: {RAGGED}. Mend the row.")
    frame = pd.DataFrame({field: labels(table.data[field]) for field in keys}, dtype="str")
    lon, lat = (number_column(table, axis)[0] for axis in ("lon", "lat"))
    if (wrong := (np.abs(lon) > 180) | (np.abs(lat) > 90)).any():
        raise InputError(
            f"{table.place(int(wrong.argmax()))}: the coordinates are not degrees. Convert them."
        )
    frame["lon"], frame["lat"] = plausible_places(lon, lat)
    return frame.reindex(columns=[*_ID_FIELDS, "name", "lon", "lat"])


def plausible_places(lon: Floats, lat: Floats) -> tuple[Floats, Floats]:
    """Coordinates to seven decimals (1 cm); NaN for half a pair, one out of range, or the placeholder 0, 0."""
    real = (np.abs(lon) <= 180) & (np.abs(lat) <= 90) & ((lon != 0) | (lat != 0))
    return np.where(real, lon.round(7), np.nan), np.where(real, lat.round(7), np.nan)


def gather_stations(table: pd.DataFrame, stops: pd.DataFrame) -> Trips:
    """Make trips and their stations. `start_stop` and `end_stop` are rows of `stops`: `station`, `name`, `lon`, `lat`.

    A station has its most used name and place. A stop that has a name but no id is matched by the name,
    or else the name is the id. Only a trip that was somewhere else keeps its own coordinates.
    """
    ends = {end: table[f"{end}_stop"].to_numpy() for end in ENDS}
    uses = sum(np.bincount(stop, minlength=len(stops)) for stop in ends.values())
    stops = stops.assign(uses=uses)
    by_name = stops["name"].map(_most_used(stops, "name", ["station"])["station"]).astype("str")
    stops["station"] = stops["station"].fillna(by_name).fillna(stops["name"])
    ids = pd.Index(stops["station"][stops["uses"] > 0].dropna().unique(), dtype="str").sort_values()
    found = [_most_used(stops, "station", columns).reindex(ids) for columns in (["name"], ["lon", "lat"])]
    stations = pd.concat(found, axis=1).rename_axis("id")

    station, places = ids.get_indexer(pd.Index(stops["station"])), stops[["lon", "lat"]].to_numpy()
    usual = stations[["lon", "lat"]].reset_index(drop=True).reindex(station).to_numpy()
    elsewhere = ~np.isnan(places[:, 0]) & (places != usual).any(axis=1)
    table = table.drop(columns=[f"{end}_stop" for end in ENDS])
    for end, stop in ends.items():
        table[f"{end}_station"] = pd.Categorical.from_codes(station, ids)[stop]
        if elsewhere[stop].any():
            for axis in ("lon", "lat"):
                table[f"{end}_{axis}"] = np.where(elsewhere, stops[axis], np.nan)[stop]
    return Trips(table, stations)


def _most_used(stops: pd.DataFrame, key: str, columns: list[str]) -> pd.DataFrame:
    """For each value of `key`, the values of `columns` that most trips use with it."""
    uses = stops.groupby([key, *columns], as_index=False)[["uses"]].sum()
    return uses.sort_values("uses", kind="stable").drop_duplicates(key, keep="last").set_index(key)[columns]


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
    if (match < 0).all() and stations["lon"].hasnans:
        raise InputError(
            f"{source} lists none of the trips' stations, such as {ids.iloc[0]!r}. Check the file."
        )
    found = listed.reindex(match).set_axis(stations.index)
    return stations.fillna(found[["name", "lon", "lat"]].astype({"name": "str"}))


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
