"""Streets and stations as lines in metres, and the visits to each."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import shapely

from waygraph.model.arrays import Floats, Ints, offsets_of, owners
from waygraph.model.network import Network
from waygraph.model.paths import Paths
from waygraph.model.trips import ENDS, Trips

_METRES_A_DEGREE = 111_195
_TOLERANCE_METRES = 2
_MAIN_ROADS = ("motorway", "trunk", "primary", "secondary", "tertiary", "unclassified", "residential")


@dataclass(frozen=True, eq=False)
class Shapes:
    """Place `p` is the line through `points[offsets[p]:offsets[p + 1]]`. A station is a line of no length.

    Places of a lower `rank` are drawn first, and `sizes` weigh their gaps.
    """

    points: Ints
    offsets: Ints
    names: "pd.Series[str]"
    rank: Ints
    sizes: Floats
    dots: bool

    def __len__(self) -> int:
        return len(self.names)


@dataclass(frozen=True, eq=False)
class Streets:
    """A network's roads, with the two directions of each as one place."""

    network: Network
    roads: Ints
    place_of_road: Ints

    @classmethod
    def of(cls, network: Network) -> Self:
        """Pair each road with its reverse."""
        of_edge, edge = network.roads.of_edge, np.empty(len(network.roads), np.int64)
        edge[of_edge] = np.arange(len(of_edge))
        back, road = network.find_edges(network.targets[edge], network.sources[edge]), np.arange(len(edge))
        first = np.where(back >= 0, np.minimum(road, of_edge[back]), road)
        return cls(network, *np.unique(first, return_inverse=True))

    def visits(self, detailed: Paths) -> tuple[Ints, Ints]:
        """The place and the path of each passage along a road, whole or in part."""
        edge = self.network.find_edges(detailed.nodes[detailed.steps], detailed.nodes[detailed.steps + 1])
        place = self.place_of_road[self.network.roads.of_edge[edge[edge >= 0]]]
        path = detailed.owner[detailed.steps[edge >= 0]]
        enters = (np.diff(place, prepend=-1) != 0) | (np.diff(path, prepend=-1) != 0)
        return place[enters], path[enters]

    def shapes(self) -> Shapes:
        """The roads without the bends that no zoom would show."""
        network, roads = self.network, self.network.roads
        nodes, offsets = roads.lines(self.roads)
        lines = shapely.linestrings(_metres(network.lon, network.lat)[nodes], indices=owners(offsets))
        lines = shapely.simplify(lines, _TOLERANCE_METRES, preserve_topology=False)
        kinds = network.streets["highway"].astype("str").str.removesuffix("_link")
        rank = pd.Index(_MAIN_ROADS).get_indexer(pd.Index(kinds)) % (len(_MAIN_ROADS) + 1)
        street = roads.street[self.roads]
        return Shapes(
            shapely.get_coordinates(lines).round().astype(np.int32),
            offsets_of(shapely.get_num_coordinates(lines)),
            network.streets["name"].iloc[street].reset_index(drop=True),
            rank[street],
            roads.length[self.roads],
            dots=False,
        )


def station_shapes(stations: pd.DataFrame) -> Shapes:
    """Stations that have coordinates, each named by its name or else its id."""
    points = _metres(stations["lon"].to_numpy(), stations["lat"].to_numpy()).round().astype(np.int32)
    names = stations["name"].fillna(stations.index.to_series()).reset_index(drop=True)
    count = len(stations)
    return Shapes(
        points.repeat(2, axis=0),
        2 * np.arange(count + 1),
        names,
        np.zeros(count, int),
        np.ones(count),
        dots=True,
    )


def station_visits(trips: Trips, stations: pd.DataFrame) -> tuple[Ints, Ints]:
    """The row of `stations` and the trip, for each start and end at one of them."""
    row = np.append(stations.index.get_indexer(trips.stations.index), -1)
    place = np.concatenate([row[trips.station(end)] for end in ENDS])
    return place[place >= 0], np.tile(np.arange(len(trips)), 2)[place >= 0]


def _metres(lon: Floats, lat: Floats) -> Floats:
    """East and north of the middle, which is true enough for a region."""
    east, middle = (lon - lon[0] + 180) % 360 - 180, np.median(lat)
    return (
        np.column_stack([(east - np.median(east)) * np.cos(np.radians(middle)), lat - middle])
        * _METRES_A_DEGREE
    )
