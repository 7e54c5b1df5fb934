"""Find the junction at which a traveller enters a network."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from waygraph.model.arrays import Floats, Ints
from waygraph.model.geometry import EARTH_RADIUS, unit_vectors
from waygraph.model.network import Network


def usable_junctions(network: Network, modes: int) -> Ints:
    """The junctions of the largest part of the network in which these modes can get from any node to any other."""
    allowed, size = network.modes & modes > 0, len(network.ids)
    graph = csr_array(
        (np.ones(allowed.sum(), np.bool_), (network.sources[allowed], network.targets[allowed])), (size, size)
    )
    part = connected_components(graph, connection="strong")[1]
    sizes = np.bincount(part)
    return np.flatnonzero(network.junction & (part == sizes.argmax()) & (sizes.max() > 1))


def nearest(
    network: Network, junctions: Ints, lon: Floats, lat: Floats, within: float
) -> tuple[Ints, Floats]:
    """For each point, the nearest of `junctions` and its metres; -1 if none is `within` that many."""
    found, metres, known = np.full(len(lon), -1), np.full(len(lon), np.inf), ~np.isnan(lon)
    tree = KDTree(unit_vectors(network.lon[junctions], network.lat[junctions]) * EARTH_RADIUS)
    metres[known], index = tree.query(
        unit_vectors(lon[known], lat[known]) * EARTH_RADIUS, distance_upper_bound=within
    )
    found[known] = np.append(junctions, -1)[index]
    return found, metres
