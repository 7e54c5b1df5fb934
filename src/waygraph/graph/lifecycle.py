"""How data sets come and go, all or nothing to their readers.

A load writes its nodes under a fresh key that no `Dataset` node has, noted in a `WaygraphDraft` node. One
last transaction swaps the draft for the `Dataset`. A drop is the reverse: the `Dataset` becomes a draft,
and then its nodes are deleted.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from waygraph.graph.catalog import Dataset, Kind, check_name, find_dataset
from waygraph.graph.drafts import MEMBERS, Owner, discard, lock_catalog, new_draft, note_draft, owning
from waygraph.graph.schema import FORMAT, ensure_schema
from waygraph.graph.store import Run, ServerLostError, Store
from waygraph.model.errors import DatasetError, ServerError
from waygraph.model.ledger import Ledger


@dataclass(frozen=True)
class Entry:
    """What is to be recorded about a new data set."""

    name: str
    ledger: Ledger
    provenance: Mapping[str, Any]
    replace: bool = False
    groups: Mapping[str, str] = field(default_factory=dict)
    network: Dataset | None = None
    sources: tuple[Dataset, ...] = ()
    extends: Dataset | None = None
    """The data set that this is a longer version of. It must still be the one with this name."""


@dataclass
class Draft:
    """A data set being written. The writer says what it wrote, and that is checked before anyone sees it."""

    key: int
    written: dict[str, int] = field(default_factory=dict)
    """The number of nodes of each label. The first is the data set's count."""
    details: dict[str, Any] = field(default_factory=dict)


def check_available(store: Store, name: str, *, replace: bool) -> None:
    """Refuse a name at once, before the work of a load, if the load could not be published under it."""
    check_name(name, "data set")
    if find_dataset(store, name):
        _holder(store.read, name, replace=replace)


@contextmanager
def drafting(store: Store, kind: Kind, entry: Entry) -> Iterator[Draft]:
    """Yield a draft to write nodes under, and publish it if the block ends well."""
    check_available(store, entry.name, replace=entry.replace)
    ensure_schema(store)
    with owning(store) as owner:
        draft = Draft(store.transaction(partial(new_draft, owner)))
        try:
            yield draft
            _check_written(store, entry.name, draft)
            store.transaction(lambda run: _publish(run, owner, kind, entry, draft))
        except ServerLostError:  # the next load or drop cleans up
            raise
        except BaseException:
            with suppress(ServerError):
                discard(store, owner)
            raise
        discard(store, owner)


def drop_dataset(store: Store, dataset: Dataset) -> None:
    """Remove a data set. A network that other data sets lie on is refused."""

    def work(run: Run) -> None:
        lock_catalog(run)
        if _holder(run, dataset.name, replace=True) == dataset.key:
            _condemn(run, owner, dataset.key)

    with owning(store) as owner:
        store.transaction(work)
        discard(store, owner)


def _condemn(run: Run, owner: Owner, key: int) -> None:
    run("MATCH (d:Dataset {waygraph_key: $key}) DETACH DELETE d", key=key)
    note_draft(run, owner, key, condemned=True)


def _holder(run: Run, name: str, *, replace: bool) -> int | None:
    """The key of the data set that has this name and may be removed, if any has it."""
    rows = run(
        """MATCH (d:Dataset {name: $name}) WHERE d.waygraph_key IS NOT NULL
        RETURN d.waygraph_key AS key,
               COLLECT { MATCH (d)<-[:ON_NETWORK]-(user:Dataset) RETURN user.name ORDER BY user.name } AS users""",
        name=name,
    )
    if rows and not replace:
        raise DatasetError(f"The name {name!r} is taken. Choose another, or add --replace.")
    if rows and rows[0]["users"]:
        raise DatasetError(
            f"Paths lie on the network {name!r}: {', '.join(rows[0]['users'])}. Drop them first."
        )
    return rows[0]["key"] if rows else None


def _check_written(store: Store, name: str, draft: Draft) -> None:
    """Someone may have deleted nodes while they were being written."""
    for label, expected in draft.written.items():
        found = store.read(f"{MEMBERS[label]} RETURN count(x) AS found", key=draft.key)[0]["found"]
        if found != expected:
            raise ServerError(
                f"{name!r} has {found:,} {label} nodes where {expected:,} were sent. Load it again."
            )


def _publish(run: Run, owner: Owner, kind: Kind, entry: Entry, draft: Draft) -> None:
    lock_catalog(run)
    if run("MATCH (d:Dataset {waygraph_key: $key}) RETURN 1", key=draft.key):
        return  # an attempt whose commit went unanswered has held
    run("MATCH (r:WaygraphReceipt {waygraph_key: $key}) DELETE r", key=draft.key)
    if not run(
        "MATCH (d:WaygraphDraft {waygraph_key: $key, condemned: false}) DELETE d RETURN 1", key=draft.key
    ):
        raise DatasetError(
            f"The load of {entry.name!r} was taken for abandoned and cleaned up. Load it again."
        )
    old = _holder(run, entry.name, replace=entry.replace)
    if entry.extends and old != entry.extends.key:
        raise DatasetError(f"{entry.name!r} was changed by another command meanwhile. Try again.")
    texts = {
        "ledger": entry.ledger.as_dict(),
        "provenance": entry.provenance,
        "details": draft.details,
        "groups": entry.groups,
    }
    properties = {
        "name": entry.name,
        "kind": kind,
        "count": next(iter(draft.written.values())),
        "synthetic": bool(entry.provenance.get("synthetic")),
        "waygraph_key": draft.key,
        "waygraph_format": FORMAT,
    } | {name: json.dumps(value) for name, value in texts.items()}
    heirs = run(
        "MATCH (:Dataset {waygraph_key: $key})<-[:DERIVED_FROM]-(heir:Dataset) RETURN heir.waygraph_key AS key",
        key=entry.extends and old,
    )
    if old is not None:
        _condemn(run, owner, old)
    run("CREATE (d:Dataset) SET d = $properties", properties=properties)
    for source in entry.sources:
        _link(run, draft.key, "DERIVED_FROM", source.key)
    for heir in heirs:
        _link(run, heir["key"], "DERIVED_FROM", draft.key)
    if entry.network and not _link(run, draft.key, "ON_NETWORK", entry.network.key):
        raise DatasetError(
            f"The network {entry.network.name!r} would be gone or replaced. Use another name, or try again."
        )


def _link(run: Run, start: int, kind: str, end: int) -> bool:
    match = "MATCH (a:Dataset {waygraph_key: $start}), (b:Dataset {waygraph_key: $end})"
    return bool(run(f"{match} MERGE (a)-[:{kind}]->(b) RETURN 1", start=start, end=end))
