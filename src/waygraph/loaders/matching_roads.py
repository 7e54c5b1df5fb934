"""The roads of one mode in a flat plane, with a grid that finds those near a fix."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from waygraph.model.arrays import Floats, Ints, offsets_of, owners, take_runs
from waygraph.model.geometry import EARTH_RADIUS, unit_vectors
from waygraph.model.modes import BICYCLE, WALK
from waygraph.model.network import Network

Records = NDArray[Any]
"""A structured array."""

CELL = 80.0
"""The side of a grid cell in metres."""

_SLOW_STREETS = {"service": 1.3, "living_street": 1.3, "track": 1.3, "residential": 1.1}
"""How much longer a metre seems to a driver. It decides between routes that fit the fixes alike."""


def record(integers: str, floats: str) -> np.dtype[Any]:
    """The type of a structured array with these space-separated fields."""
    fields = [(name, "f8") for name in floats.split()] + [(name, "i4") for name in integers.split()]
    return np.dtype(fields, align=True)


ROAD = record("first last twin next_first next_end", "length rate x y in_x in_y out_x out_y")
"""Vertices `first` to `last`, ending at `x`, `y`, with unit headings at both ends and a cost `rate` a metre.

`twin` is the same road the other way, or -1. Roads `next_first` up to `next_end` leave its end.
"""
VERTEX = record("node", "x y along")
SEGMENT = record("road", "x y dx dy length along")
CANDIDATE = record("road source via", "along x y distance across_x across_y cost")
"""The point of a road that is nearest to a fix, and the cheapest known way to get there."""


class RoadIndex(NamedTuple):
    """Bucket `b` of the hashed grid holds the segments `members[buckets[b]:buckets[b + 1]]`."""

    roads: Records
    vertices: Records
    segments: Records
    buckets: Ints
    members: Ints


def to_plane(network: Network, lon: Floats, lat: Floats) -> tuple[Floats, Floats]:
    """Metres east and north of the network's middle. Stereographic: 0.6% too long at 1,000 km from it."""
    some = slice(None, None, len(network.ids) // 1000 + 1)
    up = unit_vectors(network.lon[some], network.lat[some]).sum(axis=0)
    up /= np.linalg.norm(up)
    meridian = np.arctan2(up[1], up[0])
    east = np.array([-np.sin(meridian), np.cos(meridian), 0])
    x, y, z = np.einsum("ij,kj->ik", np.stack([east, np.cross(up, east), up]), unit_vectors(lon, lat))
    scale = 2 * EARTH_RADIUS / np.maximum(1 + z, 1e-3)
    return x * scale, np.where(z > -0.99, y * scale, 100 * EARTH_RADIUS)


def index_roads(network: Network, modes: int) -> RoadIndex:
    """Index the roads that are open to any of `modes`."""
    whole = network.roads
    chosen = np.flatnonzero(whole.modes & modes)
    via, via_offsets = take_runs(whole.via_offsets, chosen)
    offsets = offsets_of(np.diff(via_offsets) + 2)
    first, last = offsets[:-1], offsets[1:] - 1
    source, target = whole.source[chosen], whole.target[chosen]
    nodes = np.empty(offsets[-1], np.int32)
    nodes[first], nodes[last] = source, target
    nodes[np.arange(len(via)) + 2 * owners(via_offsets) + 1] = whole.via[via]

    vertices, road = np.empty(len(nodes), VERTEX), owners(offsets)
    x, y = (values[nodes] for values in to_plane(network, network.lon, network.lat))
    dx, dy = np.diff(x, append=0), np.diff(y, append=0)
    step = np.maximum(np.hypot(dx, dy), 1e-3)
    step[last] = 1
    along = np.cumsum(step) - step
    along -= along[first][road]
    dx, dy = dx / step, dy / step
    _fill(vertices, node=nodes, x=x, y=y, along=along)

    roads, position = np.empty(len(chosen), ROAD), np.full(len(whole), -1)
    position[chosen] = np.arange(len(chosen))
    back = network.find_edges(nodes[first + 1], source)
    twin = np.where(back >= 0, position[whole.of_edge[back]], -1)
    rate = network.streets["highway"].astype("str").map(_SLOW_STREETS).to_numpy(np.float64, na_value=1.0)
    _fill(roads, first=first, last=last, twin=twin, length=along[last], x=x[last], y=y[last])
    _fill(roads, in_x=dx[first], in_y=dy[first], out_x=dx[last - 1], out_y=dy[last - 1])
    _fill(
        roads, next_first=np.searchsorted(source, target), next_end=np.searchsorted(source, target, "right")
    )
    roads["rate"] = 1.0 if modes & (WALK | BICYCLE) else rate[whole.street[chosen]]

    indexed = (twin < np.arange(len(roads)))[road]
    indexed[last] = False
    segments = np.empty(indexed.sum(), SEGMENT)
    columns = {"road": road, "x": x, "y": y, "dx": dx, "dy": dy, "length": step, "along": along}
    _fill(segments, **{name: values[indexed] for name, values in columns.items()})
    return RoadIndex(roads, vertices, segments, *_fill_grid(segments))


def _fill(records: Records, **columns: NDArray[Any]) -> None:
    for name, values in columns.items():
        records[name] = values


@njit(cache=True, inline="always")
def _bucket(column: int, row: int, count: int) -> int:
    return (column * 92_821 + row) & (count - 1)


@njit(cache=True, nogil=True)
def _fill_grid(segments: Records) -> tuple[Ints, Ints]:
    """A counting sort of the segments into every cell that they cross: one pass counts, the next places."""
    count = 1024
    while count < 2 * len(segments):
        count *= 2
    buckets, members = np.zeros(count + 1, np.int64), np.empty(0, np.int32)
    for placing in range(2):
        for number in range(len(segments)):
            segment = segments[number]
            start, end = segment.x, segment.x + segment.dx * segment.length
            west, east = min(start, end), max(start, end)
            for column in range(int(west // CELL), int(east // CELL) + 1):
                enters, leaves = 0.0, segment.length
                if east - west > 1:
                    enters = (max(west, column * CELL) - start) / segment.dx
                    leaves = (min(east, (column + 1) * CELL) - start) / segment.dx
                one, other = segment.y + segment.dy * enters, segment.y + segment.dy * leaves
                for row in range(int(min(one, other) // CELL), int(max(one, other) // CELL) + 1):
                    bucket = _bucket(column, row, count)
                    buckets[bucket] += 1 - 2 * placing
                    if placing:
                        members[buckets[bucket]] = number
        if not placing:
            for bucket in range(count):
                buckets[bucket + 1] += buckets[bucket]
            members = np.empty(buckets[count], np.int32)
    return buckets, members


@njit(cache=True, nogil=True)
def find_candidates(index: RoadIndex, x: float, y: float, radius: float, found: Records, slots: Ints) -> int:
    """Put the nearest point of each road within `radius` into `found`, and return how many there are.

    `slots` has -1 for every road beforehand, and afterwards the place of each road that was found.
    """
    roads, _, segments, buckets, members = index
    count = 0
    for column in range(int(np.floor((x - radius) / CELL)), int(np.floor((x + radius) / CELL)) + 1):
        for row in range(int(np.floor((y - radius) / CELL)), int(np.floor((y + radius) / CELL)) + 1):
            bucket = _bucket(column, row, len(buckets) - 1)
            for member in range(buckets[bucket], buckets[bucket + 1]):
                segment = segments[members[member]]
                along = (x - segment.x) * segment.dx + (y - segment.y) * segment.dy
                along = min(max(along, 0.0), segment.length)
                near_x, near_y = segment.x + segment.dx * along, segment.y + segment.dy * along
                square = (x - near_x) ** 2 + (y - near_y) ** 2
                if square > radius * radius:
                    continue
                if slots[segment.road] < 0:
                    slots[segment.road], found[count].distance = count, np.inf
                    count += 1
                best = found[slots[segment.road]]
                if square < best.distance:
                    best.road, best.along, best.distance = segment.road, segment.along + along, square
                    best.x, best.y, best.across_x, best.across_y = near_x, near_y, -segment.dy, segment.dx
    for slot in range(count):
        one = found[slot]
        one.distance = np.sqrt(one.distance)
        if one.distance > 1e-3:  # beyond a segment's end, the error is not at right angles to it
            one.across_x, one.across_y = (x - one.x) / one.distance, (y - one.y) / one.distance
        road = roads[one.road]
        if road.twin >= 0:
            slots[road.twin], found[count] = count, one
            found[count].road, found[count].along = road.twin, road.length - one.along
            count += 1
    return count
