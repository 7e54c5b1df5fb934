"""What the costs of roads and turns are made of. Shared features carry over to roads that no path has used."""

import numpy as np
import pandas as pd

from waygraph.generators.route_search import RoadGraph
from waygraph.model.arrays import Floats, Ints
from waygraph.model.network import Network

_CELL_DEGREES = 0.005
_ANGLES = (-179, -135, -60, -25, 25, 60, 135, 179)


def stretches(network: Network) -> Ints:
    """A number for each road that it shares with the same street nearby, within about 500 m."""
    roads = network.roads
    cells = [
        np.floor((axis[roads.source] + axis[roads.target]) / 2 / _CELL_DEGREES)
        for axis in (network.lon, network.lat)
    ]
    return _numbered((cells[0] * 1e5 + cells[1]).astype(np.int64) * len(network.streets) + roads.street)


def road_features(network: Network) -> list[Ints]:
    """Each road's class, its class with the modes that it is open to, its stretch, and itself."""
    highway = _highways(network)
    return [
        highway,
        _numbered(highway * 256 + network.roads.modes),
        stretches(network),
        np.arange(len(highway)),
    ]


def turn_features(graph: RoadGraph) -> list[Ints]:
    """Each turn's angle; that with whether it keeps to the street; the two roads' classes; and itself."""
    network, (before, after) = graph.network, graph.turns()
    roads, highway = network.roads, _highways(network)
    arriving, leaving = graph.edges[graph.first_edge[1:] - 1], graph.edges[graph.first_edge[:-1]]
    degrees = (_bearings(network, leaving)[after] - _bearings(network, arriving)[before] + 180) % 360 - 180
    angle = np.digitize(degrees, _ANGLES) % len(_ANGLES)  # both extremes are U-turns
    classes = highway[before] * (highway.max() + 1) + highway[after]
    return [angle, 2 * angle + (roads.street[before] == roads.street[after]), classes, np.arange(len(before))]


def _highways(network: Network) -> Ints:
    return pd.factorize(network.streets["highway"], use_na_sentinel=False)[0][network.roads.street]


def _numbered(keys: Ints) -> Ints:
    return pd.factorize(keys)[0]


def _bearings(network: Network, edges: Ints) -> Floats:
    here, there = network.sources[edges], network.targets[edges]
    east = ((network.lon[there] - network.lon[here] + 180) % 360 - 180) * np.cos(
        np.radians(network.lat[here])
    )
    return np.degrees(np.arctan2(east, network.lat[there] - network.lat[here]))
