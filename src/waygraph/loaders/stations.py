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
from waygraph.model.trips import ENDS

STATION_SUFFIXES = (".csv", ".tsv", ".json", ".parquet")
_ID_FIELDS = ("id", "short_name", "legacy_id")
_STOPS_WAITING = 500_000
_PLACES_KEPT = 100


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


class StationPool:
    """How often trips use each stop: a `station` id, `name`, `lon` and `lat` as some row has them."""

    def __init__(self) -> None:
        self._stops: list[pd.DataFrame] = []

    def add(self, table: pd.DataFrame, stops: pd.DataFrame) -> None:
        """Count trips whose `start_stop` and `end_stop` are rows of `stops`."""
        uses = sum(np.bincount(table[f"{end}_stop"], minlength=len(stops)) for end in ENDS)
        self._stops.append(stops.assign(uses=uses).dropna(subset=["station", "name"], how="all"))
        if sum(map(len, self._stops[1:])) > _STOPS_WAITING:
            # Where each bike reports its own position, the rarest places are forgotten, but not their uses.
            pool = pd.concat(self._stops).groupby(list(stops), dropna=False, as_index=False).sum()
            placed = pool[pool["lon"].notna()].sort_values("uses", kind="stable")
            rank = placed.groupby(["station", "name"], dropna=False).cumcount(ascending=False)
            pool.loc[rank.index[rank >= _PLACES_KEPT], ["lon", "lat"]] = np.nan
            self._stops = [pool.groupby(list(stops), dropna=False, as_index=False).sum()]

    def stations(self) -> tuple[pd.DataFrame, "pd.Series[str]"]:
        """The stations, each with its most used name and place, and the id that each name mostly stands for."""
        stops = pd.concat(self._stops, ignore_index=True)
        by_name = _most_used(stops, "name", ["station"])["station"]
        stops["station"] = _station_ids(stops, by_name)
        ids = pd.Index(stops["station"][stops["uses"] > 0].unique(), dtype="str").sort_values()
        found = [_most_used(stops, "station", columns).reindex(ids) for columns in (["name"], ["lon", "lat"])]
        return pd.concat(found, axis=1).rename_axis("id"), by_name


def at_stations(
    table: pd.DataFrame, stops: pd.DataFrame, stations: pd.DataFrame, by_name: "pd.Series[str]"
) -> pd.DataFrame:
    """Trips with stations in place of their stops. Only a trip that was somewhere else keeps its own coordinates."""
    ids = stations.index.rename(None)
    columns: dict[str, Any] = {}
    station = pd.Categorical.from_codes(ids.get_indexer(pd.Index(_station_ids(stops, by_name))), ids)
    places = {axis: stops[axis].to_numpy() for axis in ("lon", "lat")}
    lon_differs, lat_differs = (
        places[axis] != np.append(stations[axis], np.nan)[station.codes] for axis in places
    )
    elsewhere = ~np.isnan(places["lon"]) & (lon_differs | lat_differs)
    for end in ENDS:
        stop = table[f"{end}_stop"].to_numpy()
        columns[f"{end}_station"] = station[stop]
        if elsewhere[stop].any():
            columns |= {f"{end}_{axis}": np.where(elsewhere, places[axis], np.nan)[stop] for axis in places}
    own = pd.DataFrame(columns, table.index, copy=False)
    return pd.concat([table.drop(columns=[f"{end}_stop" for end in ENDS]), own], axis=1)


def _station_ids(stops: pd.DataFrame, by_name: "pd.Series[str]") -> "pd.Series[str]":
    """A stop that has a name but no id is matched by the name, or else the name is the id."""
    if not stops["station"].hasnans:
        return stops["station"]
    return stops["station"].fillna(stops["name"].map(by_name).astype("str")).fillna(stops["name"])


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
