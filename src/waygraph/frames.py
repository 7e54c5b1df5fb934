"""Networks, paths and trips as pandas and GeoPandas tables."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import shapely

from waygraph.model.arrays import Floats, Ints, offsets_of, owners, split_runs
from waygraph.model.errors import InputError
from waygraph.model.levels import on_network
from waygraph.model.modes import mode_names
from waygraph.model.network import Network
from waygraph.model.paths import Paths
from waygraph.model.trips import ENDS, Trips

if TYPE_CHECKING:
    import geopandas as gpd


def to_dataframe(value: Network | Paths | Trips, *, detailed: bool = False) -> pd.DataFrame:
    """One row a path, a trip or a road; with `detailed`, a network has one row an edge."""
    if isinstance(value, Network):
        return network_table(value, detailed=detailed)
    return path_table(value) if isinstance(value, Paths) else trip_table(value)


def to_geodataframe(
    value: Network | Paths | Trips, *, network: Network | None = None, detailed: bool = False
) -> "gpd.GeoDataFrame":
    """`to_dataframe` with a line in WGS 84 for each row. Paths need their `network`.

    A trip is a straight line. A trip with an unknown end, or a path of one node, has no geometry.
    """
    import geopandas as gpd

    table = to_dataframe(value, detailed=detailed).rename(columns={"geometry": "geometry_text"})
    if isinstance(value, Network):
        lines = road_lines(value, detailed=detailed)
    elif isinstance(value, Paths):
        lines = _path_lines(value, network)
    else:
        points = table[[f"{end}_{axis}" for end in ENDS for axis in ("lon", "lat")]].to_numpy(np.float64)
        known = ~np.isnan(points).any(axis=1)
        lon, lat = points[known].reshape(-1, 2).T
        lines = _lines(lon, lat, offsets_of(2 * known))
    return gpd.GeoDataFrame(table, geometry=lines, crs="EPSG:4326")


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


def road_lines(network: Network, *, detailed: bool) -> np.ndarray:
    """The line of each row of `network_table`."""
    if detailed:
        nodes = np.column_stack([network.sources, network.targets]).ravel()
        offsets: Ints = np.arange(0, len(nodes) + 1, 2)
    else:
        nodes, offsets = network.roads.lines(np.arange(len(network.roads)))
    return _lines(network.lon[nodes], network.lat[nodes], offsets)


def _path_lines(paths: Paths, network: Network | None) -> np.ndarray:
    if network is None:
        raise InputError("Paths have places only on a network. Give them one, or choose a plain table.")
    filled = on_network(paths, network)
    drawn = filled.keep_visits(filled.sizes[filled.owner] > 1)
    return _lines(network.lon[drawn.nodes], network.lat[drawn.nodes], drawn.offsets)


def _lines(lon: Floats, lat: Floats, offsets: Ints) -> np.ndarray:
    """A line through each run of points; None for an empty run."""
    lines = np.full(len(offsets) - 1, None, object)
    if len(lon):
        shapely.linestrings(lon, lat, indices=owners(offsets), out=lines)
    return lines
