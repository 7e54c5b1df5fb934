"""Drafts: the keys of nodes that no data set has, because they are being written or deleted.

A `WaygraphDraft` node names the process that owns it. When that has died or given up, the next load or drop
takes the draft over and deletes its nodes. Every transaction here may be repeated.
"""

import os
import socket
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from waygraph.graph.batches import WRITE_BATCH, in_batches
from waygraph.graph.processes import find_process, process_mark
from waygraph.graph.schema import check_format
from waygraph.graph.store import Row, Run, Store
from waygraph.model.progress import progress

_ABANDONED_AFTER_HOURS = 24
_RECORDS = ("Trip", "Path", "State")
MEMBERS = {
    "FLOW": "MATCH ()-[x:FLOW {waygraph_key: $key}]->()",
    **{label: f"MATCH (x:{label} {{waygraph_key: $key}}) WHERE x.row IS NOT NULL" for label in _RECORDS},
    **{
        label: f"MATCH (x:{label} {{waygraph_key: $key}}) WHERE x.id IS NOT NULL"
        for label in ("Station", "Junction")
    },
}
Owner = dict[str, Any]
_jobs: set[str] = set()
"""This process's loads and drops that are under way. A notebook outlives those that failed."""


@contextmanager
def owning(store: Store) -> Iterator[Owner]:
    """Clean up after interrupted commands, and yield the mark for the drafts of one load or drop."""
    check_format(store)
    owner = {"host": socket.gethostname(), "process": process_mark(os.getpid()), "job": uuid.uuid4().hex}
    _jobs.add(owner["job"])
    try:
        for draft in filter(_abandoned, _drafts(store)):
            store.transaction(partial(_take_over, draft, owner))
        discard(store, owner)
        yield owner
    finally:
        _jobs.remove(owner["job"])


def is_changing(store: Store) -> bool:
    """Whether a load or drop is under way."""
    return not all(map(_abandoned, _drafts(store)))


def lock_catalog(run: Run) -> None:
    """Changes to the set of data sets take turns, through the write lock of one node."""
    run("MATCH (s:WaygraphStore) SET s.changed_at = datetime()")


def new_draft(owner: Owner, run: Run) -> int:
    """The key of the owner's draft, which no node has had before."""
    lock_catalog(run)
    noted = run("MATCH (d:WaygraphDraft {job: $job}) RETURN d.waygraph_key AS key", job=owner["job"])
    if not noted:
        noted = run("MATCH (s:WaygraphStore) SET s.last_key = s.last_key + 1 RETURN s.last_key AS key")
        note_draft(run, owner, noted[0]["key"], condemned=False)
    return int(noted[0]["key"])


def note_draft(run: Run, owner: Owner, key: int, *, condemned: bool) -> None:
    """Record that the nodes of a key are the owner's to publish or, if `condemned`, to delete."""
    run(
        "CREATE (d:WaygraphDraft {waygraph_key: $key, since: datetime(), condemned: $condemned}) SET d += $owner",
        key=key, condemned=condemned, owner=owner,
    )  # fmt: skip


def discard(store: Store, owner: Owner) -> None:
    """Delete the nodes of the owner's drafts."""

    def condemned(run: Run) -> list[Row]:
        lock_catalog(run)  # waits for a publication whose commit went unanswered
        return run(
            "MATCH (d:WaygraphDraft {job: $job}) SET d.condemned = true RETURN d.waygraph_key AS key",
            job=owner["job"],
        )

    for draft in store.transaction(condemned):
        _purge(store, draft["key"])


def _drafts(store: Store) -> list[Row]:
    return store.read(
        """MATCH (d:WaygraphDraft)
        RETURN d.waygraph_key AS key, d.host AS host, d.process AS process, d.job AS job,
               d.since < datetime() - duration({hours: $hours}) AS old""",
        hours=_ABANDONED_AFTER_HOURS,
    )


def _abandoned(draft: Row) -> bool:
    if draft["host"] != socket.gethostname():
        return bool(draft["old"])
    process = find_process(draft["process"])
    return process is None or (process.pid == os.getpid() and draft["job"] not in _jobs)


def _take_over(draft: Row, owner: Owner, run: Run) -> None:
    """Of two commands that find a draft abandoned, one gets it. Its old owner can no longer publish it."""
    lock_catalog(run)
    run(
        """MATCH (d:WaygraphDraft {waygraph_key: $key}) WHERE coalesce(d.job, '') = coalesce($job, '')
        SET d += $owner, d.condemned = true, d.since = datetime()""",
        key=draft["key"], job=draft["job"], owner=owner,
    )  # fmt: skip


def _purge(store: Store, key: int) -> None:
    for label, match in MEMBERS.items():
        delete = partial(_delete, store, match, key)
        if label in _RECORDS:  # numbered, so two writers can each take their own range
            query = f"{match} AND x.row >= 0 RETURN toInteger(min(x.row)) AS first, count(x) AS count"
            first, count = store.read(query, key=key)[0].values()
            in_batches(f"Deleting {label} nodes", count, WRITE_BATCH, partial(delete, first))
        with progress(f"Deleting {label}"):
            while delete():
                pass
    store.write("MATCH (d:WaygraphDraft|WaygraphReceipt {waygraph_key: $key}) DELETE d", key=key)


def _delete(store: Store, match: str, key: int, first: int = 0, rows: slice | None = None) -> int:
    """Delete one batch: the given rows, counted from `first`, or else any."""
    some = f"WITH x LIMIT {WRITE_BATCH}" if rows is None else "AND $start <= x.row < $stop"
    span = {} if rows is None else {"start": first + rows.start, "stop": first + rows.stop}
    (result,) = store.write(f"{match} {some} DETACH DELETE x RETURN count(*) AS deleted", key=key, **span)
    return int(result["deleted"])
