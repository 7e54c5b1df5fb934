"""How data sets come and go, all or nothing to their readers.

A load writes its nodes under a fresh key that no `Dataset` node has, noted in a `WaygraphDraft` node. One
last transaction swaps the draft for the `Dataset`. A drop is the reverse: the `Dataset` becomes a draft,
and then its nodes are deleted. The next write deletes the nodes of any draft whose process has died.
"""

import json
import os
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from waygraph.graph.batches import WRITE_BATCH, in_batches
from waygraph.graph.catalog import Dataset, Kind, check_name, find_dataset
from waygraph.graph.processes import find_process, process_mark
from waygraph.graph.schema import FORMAT, ensure_schema
from waygraph.graph.store import Run, Store
from waygraph.model.errors import DatasetError, ServerError
from waygraph.model.ledger import Ledger
from waygraph.model.progress import progress

_ABANDONED_AFTER_HOURS = 24
_RECORDS = ("Trip", "Path", "State")
_MEMBERS = {
    "FLOW": "MATCH ()-[x:FLOW {waygraph_key: $key}]->()",
    **{label: f"MATCH (x:{label} {{waygraph_key: $key}}) WHERE x.row IS NOT NULL" for label in _RECORDS},
    **{
        label: f"MATCH (x:{label} {{waygraph_key: $key}}) WHERE x.id IS NOT NULL"
        for label in ("Station", "Junction")
    },
}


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
    sweep(store)
    draft = Draft(store.transaction(_new_draft))
    try:
        yield draft
        _check_written(store, entry.name, draft)
        replaced = store.transaction(lambda run: _publish(run, kind, entry, draft))
    except BaseException:
        with suppress(ServerError):  # if the server is gone, a later sweep cleans up
            _discard(store, draft.key)
        raise
    if replaced is not None:
        _purge(store, replaced)


def drop_dataset(store: Store, dataset: Dataset) -> None:
    """Remove a data set. A network that other data sets lie on is refused."""

    def work(run: Run) -> None:
        _lock_catalog(run)
        if _holder(run, dataset.name, replace=True) == dataset.key:
            _condemn(run, dataset.key)

    sweep(store)
    store.transaction(work)
    _purge(store, dataset.key)


def sweep(store: Store) -> None:
    """Delete what interrupted loads and drops left behind."""
    drafts = store.read(
        """MATCH (d:WaygraphDraft)
        RETURN d.waygraph_key AS key, d.host AS host, d.process AS process,
               d.since < datetime() - duration({hours: $hours}) AS old""",
        hours=_ABANDONED_AFTER_HOURS,
    )
    for draft in drafts:
        dead = (
            find_process(draft["process"]) is None if draft["host"] == socket.gethostname() else draft["old"]
        )
        if dead:
            _discard(store, draft["key"])


def _discard(store: Store, key: int) -> None:
    """Delete a draft's nodes, unless it has been published after all."""

    def unpublished(run: Run) -> bool:
        _lock_catalog(run)
        # The mark stops an owner that was wrongly taken for dead from publishing half of its nodes.
        run("MATCH (d:WaygraphDraft {waygraph_key: $key}) SET d.condemned = true", key=key)
        return not run("MATCH (d:Dataset {waygraph_key: $key}) RETURN 1", key=key)

    if store.transaction(unpublished):
        _purge(store, key)


def _lock_catalog(run: Run) -> None:
    """Changes to the set of data sets take turns, through the write lock of one node."""
    run("MATCH (s:WaygraphStore) SET s.changed_at = datetime()")


def _new_draft(run: Run) -> int:
    _lock_catalog(run)
    key: int = run("MATCH (s:WaygraphStore) SET s.last_key = s.last_key + 1 RETURN s.last_key AS key")[0][
        "key"
    ]
    _note_draft(run, key, condemned=False)
    return key


def _note_draft(run: Run, key: int, *, condemned: bool) -> None:
    run(
        """CREATE (:WaygraphDraft {
            waygraph_key: $key, host: $host, process: $process, since: datetime(), condemned: $condemned})""",
        key=key, host=socket.gethostname(), process=process_mark(os.getpid()), condemned=condemned,
    )  # fmt: skip


def _condemn(run: Run, key: int) -> None:
    run("MATCH (d:Dataset {waygraph_key: $key}) DETACH DELETE d", key=key)
    _note_draft(run, key, condemned=True)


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
    """A batch whose commit went unanswered is retried, and so could be there twice."""
    for label, expected in draft.written.items():
        found = store.read(f"{_MEMBERS[label]} RETURN count(x) AS found", key=draft.key)[0]["found"]
        if found != expected:
            raise ServerError(
                f"{name!r} has {found:,} {label} nodes where {expected:,} were sent. Load it again."
            )


def _publish(run: Run, kind: Kind, entry: Entry, draft: Draft) -> int | None:
    _lock_catalog(run)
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
        _condemn(run, old)
    run("CREATE (d:Dataset) SET d = $properties", properties=properties)
    for source in entry.sources:
        _link(run, draft.key, "DERIVED_FROM", source.key)
    for heir in heirs:
        _link(run, heir["key"], "DERIVED_FROM", draft.key)
    if entry.network and not _link(run, draft.key, "ON_NETWORK", entry.network.key):
        raise DatasetError(
            f"The network {entry.network.name!r} would be gone or replaced. Use another name, or try again."
        )
    return old


def _link(run: Run, start: int, kind: str, end: int) -> bool:
    match = "MATCH (a:Dataset {waygraph_key: $start}), (b:Dataset {waygraph_key: $end})"
    return bool(run(f"{match} MERGE (a)-[:{kind}]->(b) RETURN 1", start=start, end=end))


def _purge(store: Store, key: int) -> None:
    for label, match in _MEMBERS.items():
        delete = partial(_delete, store, match, key)
        if label in _RECORDS:  # numbered, so two writers can each take their own range
            first, last = store.read(f"{match} RETURN [min(x.row), max(x.row)] AS span", key=key)[0]["span"]
            if last is not None:
                in_batches(f"Deleting {label} nodes", last - first + 1, WRITE_BATCH, partial(delete, first))
        else:
            with progress(f"Deleting {label}"):
                while delete():
                    pass
    store.write("MATCH (d:WaygraphDraft {waygraph_key: $key}) DELETE d", key=key)


def _delete(store: Store, match: str, key: int, first: int = 0, rows: slice | None = None) -> int:
    """Delete one batch: the given rows, counted from `first`, or else any."""
    some = f"WITH x LIMIT {WRITE_BATCH}" if rows is None else "AND $start <= x.row < $stop"
    span = {} if rows is None else {"start": first + rows.start, "stop": first + rows.stop}
    return int(
        store.write(f"{match} {some} DETACH DELETE x RETURN count(*) AS deleted", key=key, **span)[0][
            "deleted"
        ]
    )
