"""The street network: a detailed directed graph, and the roads between its junctions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from waygraph.model.arrays import (
    Bools,
    Floats,
    Ids,
    Ints,
    filter_runs,
    offsets_of,
    owners,
    sorted_unique,
    take_runs,
)
from waygraph.model.geometry import haversine
from waygraph.model.junctions import mark_junctions, trace_roads
from waygraph.model.sorting import find_pairs, order_by


@dataclass(frozen=True, eq=False)
class Roads:
    """Road `r` runs from junction `source[r]` through `via[via_offsets[r]:via_offsets[r + 1]]` to `target[r]`.

    Nodes are positions in the network's `ids`, and roads are sorted by source. A road has the street of
    its longest edge. `of_edge` is the road that each edge of the detailed network belongs to.
    """

    source: Ints
    target: Ints
    length: Floats
    modes: Ints
    street: Ints
    via: Ints
    via_offsets: Ints
    of_edge: Ints

    def __len__(self) -> int:
        return len(self.source)

    def lines(self, roads: Ints) -> tuple[Ints, Ints]:
        """All nodes of some roads, from source to target, and their offsets."""
        inner, offsets = take_runs(self.via_offsets, roads)
        ends = np.column_stack([self.source[roads], self.target[roads]]).ravel()
        return np.insert(self.via[inner], np.repeat(offsets, 2)[1:-1], ends), offsets_of(np.diff(offsets) + 2)


@dataclass(frozen=True, eq=False)
class Network:
    """Nodes sorted by id, and their edges in CSR form: node `n` has edges `offsets[n]` to `offsets[n + 1]`.

    Each edge has a target, a length in metres, a mask of modes, and a row of `streets` (`name`, `highway`).
    """

    ids: Ids
    lon: Floats
    lat: Floats
    junction: Bools
    offsets: Ints
    targets: Ints
    length: Floats
    modes: Ints
    street: Ints
    streets: pd.DataFrame

    @classmethod
    def from_edges(cls, nodes: pd.DataFrame, edges: pd.DataFrame, streets: pd.DataFrame) -> Self:
        """Build a network and mark its junctions.

        `nodes` has `id`, `lon`, `lat` and optionally `keep`, which marks nodes that must be junctions.
        `edges` has `source` and `target` (rows of `nodes`), `modes`, `street` (a row of `streets`) and
        optionally `length`. Edges between the same two nodes become one, open to the modes of all. Edges
        with no mode or from a node to itself, and nodes with no edge, are left out.
        """
        edges = edges[(edges["modes"] != 0) & (edges["source"] != edges["target"])]
        source, target = edges["source"].to_numpy(), edges["target"].to_numpy()
        used = np.flatnonzero(np.bincount(np.concatenate([source, target]), minlength=len(nodes)))
        used = used[nodes["id"].iloc[used].argsort().to_numpy()]
        position = np.empty(len(nodes), np.int32)
        position[used] = np.arange(len(used))
        nodes = nodes.iloc[used]
        lon, lat = nodes["lon"].to_numpy(np.float64), nodes["lat"].to_numpy(np.float64)

        source, target = position[source], position[target]
        order = order_by(target, len(used))
        order = order[order_by(source[order], len(used))]
        source, target = source[order], target[order]
        first = np.flatnonzero(np.diff(source, prepend=-1) | np.diff(target, prepend=-1))
        source, target = source[first], target[first]
        modes = np.bitwise_or.reduceat(edges["modes"].to_numpy(np.uint8)[order], first)
        if "length" in edges:
            length = np.minimum.reduceat(edges["length"].to_numpy(np.float64)[order], first)
        else:
            length = haversine(lon[source], lat[source], lon[target], lat[target])

        offsets = offsets_of(np.bincount(source, minlength=len(used)))
        keep = nodes["keep"].to_numpy(np.bool_) if "keep" in nodes else np.zeros(len(used), np.bool_)
        junction = mark_junctions(offsets, target, modes, keep)
        street = edges["street"].to_numpy(np.int32)[order[first]]
        return cls(
            nodes["id"].to_numpy(), lon, lat, junction, offsets, target, length, modes, street, streets
        )

    @cached_property
    def sources(self) -> Ints:
        """The node that each edge leaves."""
        return owners(self.offsets)

    @cached_property
    def roads(self) -> Roads:
        """The junction graph. Two junctions may be joined by several roads, and a road may be a loop."""
        edges, starts = trace_roads(self.offsets, self.targets, self.junction)
        first, last, road = edges[starts[:-1]], edges[starts[1:] - 1], owners(starts)
        length, ends = self.length[edges], self.targets[edges]
        longest = length == np.maximum.reduceat(length, starts[:-1])[road]
        of_edge = np.empty(len(edges), np.int32)
        of_edge[edges] = road
        inner = ~self.junction[ends]
        return Roads(
            source=self.sources[first],
            target=self.targets[last],
            length=np.add.reduceat(length, starts[:-1]),
            modes=self.modes[first],
            street=np.maximum.reduceat(np.where(longest, self.street[edges], -1), starts[:-1]),
            via=ends[inner],
            via_offsets=filter_runs(starts, inner),
            of_edge=of_edge,
        )

    def junction_names(self) -> "pd.Series[str]":
        """For each node, up to two of the streets that meet there, as `A / B`; missing if none has a name."""
        code, names = pd.factorize(self.streets["name"], sort=True)
        code = np.tile(code[self.street], 2)
        node = np.concatenate([self.sources, self.targets])[code >= 0]
        first, last = np.full(len(self.ids), len(names)), np.full(len(self.ids), -1)
        np.minimum.at(first, node, code[code >= 0])
        np.maximum.at(last, node, code[code >= 0])
        texts = pd.Series([*names, None], dtype="str").array
        one, other = pd.Series(texts[first]), pd.Series(texts[last])
        return one.where(first == last, one + " / " + other)

    def out_degrees(self, *, detailed: bool) -> "pd.Series[int]":
        """By id, how many nodes each node leads to in one step; or how many junctions each junction does."""
        sources, kept = self.sources, np.ones(len(self.ids), np.bool_)
        if not detailed:
            pairs = sorted_unique(self.roads.source.astype(np.int64) << 32 | self.roads.target)
            sources, kept = pairs >> 32, self.junction
        return pd.Series(np.bincount(sources, minlength=len(kept))[kept], self.ids[kept]).astype("int64")

    def find_edges(self, source: Ints, target: Ints) -> Ints:
        """The edge from each source to its target, or -1."""
        return find_pairs(self.offsets, self.targets, source, target)
