"""Paths: node sequences with a table of attributes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from waygraph.model.arrays import (
    Bools,
    Floats,
    Ids,
    Ints,
    filter_runs,
    offsets_of,
    owners,
    sorted_unique,
    split_runs,
    take_runs,
)
from waygraph.model.errors import InputError


@dataclass(frozen=True, eq=False)
class Paths:
    """Path `p` visits `ids[nodes[offsets[p]:offsets[p + 1]]]` and is described by row `p` of `table`.

    The table has `id`, and may have `weight`, `mode`, `person`, `metres` and any other attribute.
    A weight is a number of copies of the path, or with `survey` a sampling weight of one observation.
    """

    ids: Ids
    nodes: Ints
    offsets: Ints
    table: pd.DataFrame
    survey: bool = False

    @classmethod
    def from_sequences(
        cls, sequences: Sequence[Sequence[Any]], table: pd.DataFrame | None = None, *, survey: bool = False
    ) -> Self:
        """Build paths from lists of node ids, all integers or all text."""
        try:
            lists = pa.array(sequences)
        except (pa.ArrowException, OverflowError) as error:
            raise InputError(f"Node ids must be all 64-bit integers or all text ({error}).") from error
        table = pd.DataFrame(index=range(len(lists))) if table is None else table.reset_index(drop=True)
        if len(table) != len(lists):
            raise InputError(f"There are {len(lists)} paths, but their table has {len(table)} rows.")
        return cls(*number_nodes(lists.flatten()), offsets_of(lists.value_lengths()), with_ids(table), survey)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def sizes(self) -> Ints:
        """The number of nodes in each path."""
        return np.diff(self.offsets)

    @cached_property
    def owner(self) -> Ints:
        """The path that each visit belongs to."""
        return owners(self.offsets)

    @cached_property
    def steps(self) -> Ints:
        """The visits that are followed by another of the same path."""
        return np.flatnonzero(self.owner[:-1] == self.owner[1:])

    @cached_property
    def weights(self) -> Floats:
        """Each path's weight, 1 where there is none."""
        if "weight" not in self.table:
            return np.ones(len(self))
        return self.table["weight"].to_numpy(np.float64, na_value=1.0)

    def sequences(self) -> list[list[Any]]:
        """The node ids of each path."""
        return split_runs(self.ids[self.nodes], self.offsets)

    def take(self, rows: Ints) -> Self:
        """The paths in the given rows."""
        visits, offsets = take_runs(self.offsets, rows)
        table = self.table.iloc[rows].reset_index(drop=True)
        return replace(self, nodes=self.nodes[visits], offsets=offsets, table=table)

    def visiting(self) -> Self:
        """The paths that have at least one node."""
        return self if self.sizes.all() else self.take(np.flatnonzero(self.sizes))

    def over(self, ids: Ids) -> Self:
        """The same paths with their nodes as positions in other `ids`; -1 for a node that is not there."""
        if ids is self.ids:
            return self
        return replace(self, ids=ids, nodes=positions_of(self.ids, ids)[self.nodes].astype(np.int32))

    def compact(self) -> Self:
        """The same paths with only the `ids` that they visit."""
        seen = np.bincount(self.nodes, minlength=len(self.ids)) > 0
        return replace(self, ids=self.ids[seen], nodes=(np.cumsum(seen, dtype=np.int32) - 1)[self.nodes])

    def keep_visits(self, keep: Bools) -> Self:
        """The same paths with only the marked visits; a path may become empty."""
        return replace(self, nodes=self.nodes[keep], offsets=filter_runs(self.offsets, keep))

    def flows(self) -> pd.DataFrame:
        """The weighted `count` of each step from `source` to `target`, as positions in `ids`."""
        steps = pd.DataFrame({"source": self.nodes[self.steps], "target": self.nodes[self.steps + 1]})
        steps["count"] = self.weights[self.owner[self.steps]]
        return steps.groupby(["source", "target"], as_index=False).sum()


def number_nodes(visits: pa.Array) -> tuple[Ids, Ints]:
    """The distinct ids in order, and each visit as a position among them."""
    kind = visits.type
    if visits.null_count or not (pa.types.is_integer(kind) or pa.types.is_string(kind) or not len(visits)):
        raise InputError("Node ids must be all 64-bit integers or all text.")
    encoded = visits.cast(kind if pa.types.is_string(kind) else pa.int64()).dictionary_encode()
    order = pc.sort_indices(encoded.dictionary).to_numpy()
    rank = np.empty(len(order), np.int32)
    rank[order] = np.arange(len(order))
    return encoded.dictionary.take(order).to_numpy(zero_copy_only=False, writable=True), rank[
        encoded.indices.to_numpy()
    ]


def join_paths(parts: Sequence[Paths]) -> Paths:
    """The paths of several sets, one after the other, with no attributes."""
    mixed = len({part.ids.dtype for part in parts}) > 1
    ids = sorted_unique(np.concatenate([as_text(part.ids) if mixed else part.ids for part in parts]))
    nodes = np.concatenate([part.over(ids).nodes for part in parts])
    offsets = offsets_of(np.concatenate([part.sizes for part in parts]))
    return Paths(ids, nodes, offsets, pd.DataFrame(index=range(len(offsets) - 1)))


def with_ids(table: pd.DataFrame) -> pd.DataFrame:
    """The table with an `id` column first; paths without one are numbered from 1."""
    ids = table["id"] if "id" in table else pd.Series(range(1, len(table) + 1), index=table.index)
    return table.assign(id=ids.astype("str"))[["id", *table.columns.drop("id", errors="ignore")]]


def positions_of(ids: Ids, among: Ids) -> Ints:
    """The position of each id in `among`, or -1. The integer 7 and the text "7" are one id."""
    if ids.dtype != among.dtype:
        ids, among = as_text(ids), as_text(among)
    return pd.Index(among).get_indexer(pd.Index(ids))


def as_text(ids: Ids) -> Ids:
    """Ids as text."""
    return pd.Index(ids).astype("str").to_numpy(object)
