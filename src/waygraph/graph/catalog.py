"""The `Dataset` nodes: what is in the graph, under which name."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from waygraph.graph.schema import check_format
from waygraph.graph.store import Row, Run, Store
from waygraph.model.errors import DatasetError, InputError

Kind = Literal["network", "paths", "trips", "layer"]
MAX_NAME_LENGTH = 200
_DETAILS = {
    "network": ["ids"],
    "paths": ["properties", "survey"],
    "trips": ["properties", "zone"],
    "layer": [],
}


@dataclass(frozen=True)
class Dataset:
    """A data set's entry. Its nodes are those whose `waygraph_key` is `key`; a replacement gets a new key."""

    name: str
    kind: Kind
    key: int
    count: int
    """Junctions of a network, states of a layer, or else paths or trips."""
    texts: Mapping[str, Any]
    """The node's JSON properties. Each is parsed when it is needed, so a damaged data set can still be dropped."""
    network: str | None = None
    network_key: int | None = None
    derived_from: tuple[str, ...] = ()

    @cached_property
    def ledger(self) -> dict[str, Any]:
        """What was read, stored and left out."""
        return self._parsed("ledger", "read", "stored", "dropped")

    @cached_property
    def provenance(self) -> dict[str, Any]:
        """How it came to be."""
        return self._parsed("provenance")

    @cached_property
    def details(self) -> dict[str, Any]:
        """What it takes to read the nodes back, and further sizes."""
        if self.kind not in _DETAILS or not isinstance(self.count, int) or self.count < 0:
            raise edited(self.name, "its `kind` or `count` is not as it was written")
        return self._parsed("details", "sizes", *_DETAILS[self.kind])

    @cached_property
    def groups(self) -> dict[str, str]:
        """The condition of each group."""
        groups = self._parsed("groups")
        if not all(isinstance(condition, str) for condition in groups.values()):
            raise edited(self.name, "a group's condition is not text")
        return groups

    @property
    def synthetic(self) -> bool:
        """Whether the data was generated or made up, and not observed."""
        return bool(self.provenance.get("synthetic"))

    def _parsed(self, name: str, *needed: str) -> dict[str, Any]:
        with suppress(TypeError, ValueError):
            value = json.loads(self.texts.get(name, ""))
            if isinstance(value, dict) and value.keys() >= set(needed):
                return value
        raise edited(self.name, f"its `{name}` is no longer the JSON that was written")


def edited(name: str, fault: str) -> DatasetError:
    """The error for a data set that an edit has made inconsistent."""
    return DatasetError(f"{name!r} was edited: {fault}. Undo the edit, or drop it and load it again.")


_ENTRIES = """
MATCH (d:Dataset) WHERE d.waygraph_key IS NOT NULL AND ($name IS NULL OR d.name = $name)
OPTIONAL MATCH (d)-[:ON_NETWORK]->(network:Dataset) WHERE network.waygraph_key IS NOT NULL
RETURN properties(d) AS entry, network.name AS network, network.waygraph_key AS network_key,
       COLLECT { MATCH (d)-[:DERIVED_FROM]->(source:Dataset) RETURN source.name ORDER BY source.name } AS sources
ORDER BY d.name
"""


def list_datasets(store: Store) -> list[Dataset]:
    """Every data set that is whole, by name."""
    check_format(store)
    return list(map(_dataset, store.read(_ENTRIES, name=None)))


def find_dataset(store: Store, name: str) -> Dataset | None:
    """The data set of this name, if there is one."""
    check_format(store)
    return next(map(_dataset, store.read(_ENTRIES, name=name)), None)


def get_dataset(store: Store, name: str, *kinds: Kind) -> Dataset:
    """The data set of this name, which must be of one of `kinds` if any are given."""
    dataset = find_dataset(store, name)
    if dataset is None:
        names = ", ".join(other.name for other in list_datasets(store))
        hint = f"There are: {names}." if names else "Load one, or run `waygraph demo`."
        raise DatasetError(f"There is no data set {name!r}. {hint}")
    if kinds and dataset.kind not in kinds:
        raise DatasetError(f"{name!r} is of kind {dataset.kind}, and this needs {' or '.join(kinds)}.")
    return dataset


def group_condition(dataset: Dataset, group: str) -> str:
    """The condition of one of a data set's groups."""
    if group not in dataset.groups:
        hint = (
            f"It has: {', '.join(dataset.groups)}."
            if dataset.groups
            else "Define one with `waygraph group add`."
        )
        raise DatasetError(f"{dataset.name!r} has no group {group!r}. {hint}")
    return dataset.groups[group]


def check_name(name: str, what: str) -> None:
    """Refuse a name that could not be typed, shown, or told apart in a selection."""
    if not name or name != name.strip() or not name.isprintable() or len(name) > MAX_NAME_LENGTH:
        raise InputError(
            f"{name[:MAX_NAME_LENGTH]!r} cannot name a {what}. Use 1 to {MAX_NAME_LENGTH} printable characters, "
            "with no space at either end."
        )
    if what == "data set" and ":" in name:
        raise InputError(
            f"{name!r} cannot name a data set: a colon starts the group in NAME:GROUP. Leave it out."
        )


@contextmanager
def reading(store: Store, *datasets: Dataset) -> Iterator[None]:
    """Discard what was read if one of the data sets was dropped or replaced meanwhile, as it may be partial."""

    def check() -> None:
        for dataset in datasets:
            if not store.read("MATCH (d:Dataset {waygraph_key: $key}) RETURN 1", key=dataset.key):
                raise DatasetError(
                    f"{dataset.name!r} was dropped or replaced while it was being read. Try again."
                )

    try:
        yield
    except DatasetError:
        check()
        raise
    check()


def set_group(store: Store, dataset: Dataset, group: str, condition: str | None) -> None:
    """Define a group, or with no condition remove it."""

    def work(run: Run) -> None:
        # The SET takes the node's lock before the groups are read.
        rows = run(
            "MATCH (d:Dataset {waygraph_key: $key}) SET d.name = d.name RETURN d.groups AS groups",
            key=dataset.key,
        )
        if not rows:
            raise DatasetError(f"{dataset.name!r} was dropped or replaced just now. Try again.")
        groups = replace(dataset, texts=rows[0]).groups | {group: condition}
        kept = {name: text for name, text in groups.items() if text is not None}
        run(
            "MATCH (d:Dataset {waygraph_key: $key}) SET d.groups = $groups",
            key=dataset.key,
            groups=json.dumps(kept),
        )

    store.transaction(work)


def _dataset(row: Row) -> Dataset:
    entry = row["entry"]
    name, kind, count = (entry.get(field) for field in ("name", "kind", "count"))
    key, sources = entry["waygraph_key"], tuple(row["sources"])
    return Dataset(name, kind, key, count, entry, row["network"], row["network_key"], sources)
