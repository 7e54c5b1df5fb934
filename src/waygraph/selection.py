"""Selections, written `NAME` or `NAME:GROUP`, and reading them from the graph as values."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from waygraph.graph import network_io, path_io, trip_io
from waygraph.graph.attributes import read_attributes
from waygraph.graph.catalog import Dataset, get_dataset, group_condition
from waygraph.graph.store import Store
from waygraph.model.arrays import Ints
from waygraph.model.conditions import attribute, parse_condition
from waygraph.model.errors import DatasetError, InputError
from waygraph.model.network import Network
from waygraph.model.paths import Paths
from waygraph.model.trips import Trips

MAX_SPLIT = 200
ANALYSED = ("weight", "person", "vehicle", "metres")
"""The attributes that the analyses of paths use."""


@dataclass(frozen=True, eq=False)
class Selection:
    """Some `rows` of a data set of paths or trips, or with None all of it."""

    label: str
    dataset: Dataset
    rows: Ints | None = None

    @property
    def parameters(self) -> dict[str, object]:
        """What the shipped queries take to select it."""
        return {"dataset": self.dataset.name, "rows": None if self.rows is None else self.rows.tolist()}

    def paths(
        self, store: Store, *, detailed: bool = False, attributes: Collection[str] | None = None
    ) -> Paths:
        """The paths; or for trips, their paths over stations."""
        if self.dataset.kind == "trips":
            return self.trips(store, attributes=["vehicle"]).station_paths()
        return path_io.read_paths(
            store, self.dataset, rows=self.rows, detailed=detailed, attributes=attributes
        )

    def detailed_paths(self, store: Store, network: Network | None) -> Paths:
        """The paths with every node, as positions in their network if they lie on one."""
        paths = self.paths(store, detailed=True)
        if network is None:
            return paths
        paths = paths.over(network.ids)
        if (paths.nodes < 0).any():
            raise DatasetError(
                f"{self.label} visits nodes that its network no longer has. Undo the edit, or load both again."
            )
        return paths

    def analysed(self, store: Store, *, detailed: bool) -> Paths:
        """The paths as the analyses take them: none is empty, and there is at least one."""
        paths = self.paths(store, detailed=detailed, attributes=ANALYSED).visiting()
        if not len(paths):
            what = (
                "trip from one station to another"
                if self.dataset.kind == "trips"
                else "path that passes a junction"
            )
            raise InputError(
                f"{self.label} has no {what}. Select other data{', or add --detailed' * bool(self.dataset.network)}."
            )
        return paths

    def trips(self, store: Store, *, attributes: Collection[str] | None = None) -> Trips:
        """The trips."""
        if self.dataset.kind != "trips":
            raise DatasetError(f"{self.dataset.name!r} is of kind {self.dataset.kind}, and this needs trips.")
        return trip_io.read_trips(store, self.dataset, rows=self.rows, attributes=attributes)

    def network(self, store: Store) -> Network | None:
        """The network that the paths lie on."""
        return None if self.dataset.network is None else read_network(store, self.dataset.network)


def select(store: Store, text: str) -> Selection:
    """Resolve `NAME` or `NAME:GROUP`. A group's condition is applied to the data as it is now."""
    name, colon, group = text.partition(":")
    dataset = get_dataset(store, name, "paths", "trips")
    if not colon:
        return Selection(text, dataset)
    condition = group_condition(dataset, group)
    rows = matching_rows(store, dataset, condition)
    if not len(rows):
        raise InputError(
            f"{text} is empty: none of the {dataset.kind} has {condition}. Select another group."
        )
    return Selection(text, dataset, rows)


def select_all(store: Store, texts: Iterable[str], by: str | None = None) -> list[Selection]:
    """Resolve several selections, each split by the values of the attribute `by` if one is named."""
    selections = [select(store, text) for text in dict.fromkeys(texts)]
    if not selections:
        raise InputError("Name at least one selection, as NAME or NAME:GROUP.")
    return (
        selections
        if by is None
        else [part for whole in selections for part in split(store, whole, by.lower())]
    )


def split(store: Store, whole: Selection, by: str) -> list[Selection]:
    """One selection for each value of an attribute, and one for where it is unknown."""
    values = attribute(read_attributes(store, whole.dataset, [by]), by)
    values = values if whole.rows is None else values.reindex(whole.rows)
    codes, names = pd.factorize(values, sort=True, use_na_sentinel=False)
    if len(names) > MAX_SPLIT:
        raise InputError(
            f"{by} has {len(names):,} values, and at most {MAX_SPLIT} can be split by. Add groups for ranges."
        )
    return [
        Selection(
            f"{whole.label}[{by}={'unknown' if pd.isna(name) else name}]",
            whole.dataset,
            values.index[codes == code].to_numpy(),
        )
        for code, name in enumerate(names)
    ]


def matching_rows(store: Store, dataset: Dataset, condition: str) -> Ints:
    """The rows of a data set that meet a condition."""
    parsed = parse_condition(condition)
    table = read_attributes(store, dataset, parsed.attributes)
    return table.index.to_numpy(np.int64)[parsed.matches(table)]


def check_comparable(selections: Iterable[Selection]) -> None:
    """Refuse paths whose node ids need not mean the same places."""
    first, *others = selections
    for other in others:
        if other.dataset.network_key != first.dataset.network_key:
            on = [
                f"on the network {part.dataset.network!r}" if part.dataset.network else "on no network"
                for part in (first, other)
            ]
            raise InputError(
                f"{first.label} is {on[0]} and {other.label} is {on[1]}. Load both onto one network."
            )


def read_network(store: Store, name: str) -> Network:
    """A stored network, with its redundant nodes."""
    return network_io.read_network(store, get_dataset(store, name, "network"))


def read_paths(store: Store, selection: str, *, detailed: bool = False) -> Paths:
    """Stored paths over junctions, or with `detailed` over every node. Trips give their paths over stations."""
    return select(store, selection).paths(store, detailed=detailed)


def read_trips(store: Store, selection: str) -> Trips:
    """Stored trips, with their stations."""
    return select(store, selection).trips(store)
