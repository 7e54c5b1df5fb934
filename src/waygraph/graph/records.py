"""Bulk writes and reads of the two shapes that data sets share.

*Places* (junctions, stations) are found by `id`. *Records* (trips, paths, states) are numbered by `row`
and may point at places.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from waygraph.graph.batches import READ_BATCH, WRITE_BATCH, in_batches, write_once
from waygraph.graph.catalog import Dataset
from waygraph.graph.columns import Parameters, Property, to_arrow, to_series
from waygraph.graph.store import MistypedError, Row, Store
from waygraph.model.arrays import Ids, Ints
from waygraph.model.errors import DatasetError
from waygraph.model.trips import NO_TIME, zoned

Lists = Callable[[Ints], Mapping[str, list[Any]]]
"""Further parameters of a batch, one item for each of its rows."""

_RECORD_LABELS = {"trips": "Trip", "paths": "Path"}
_LAST_ROW = 1 << 62
_EACH_ROW = "WITH *, datetime({epochMillis: 0, timezone: $zone}) AS epoch UNWIND range(0, $size - 1) AS i"


class Anchors(NamedTuple):
    """Neo4j's own ids of some nodes of one data set, by which later batches find them fastest.

    `id()` is deprecated, but a tenth of the size of an `elementId`, and needs no parsing.
    """

    label: str
    key: int
    ids: Ints
    tiles: Ints | None = None
    """Where they lie, as `geometry.tiles` numbers it. A batch within few tiles locks and changes few nodes."""

    @property
    def found(self) -> str:
        """Cypher that lists a batch's anchors as `places`.

        Neo4j may give a deleted node's id to another. Such a place is null, which fails the batch.
        """
        return f"""WITH COLLECT {{ UNWIND $anchors AS anchor OPTIONAL MATCH (n) WHERE id(n) = anchor
            RETURN CASE WHEN n:{self.label} AND n.waygraph_key = $anchor_key THEN n END }} AS places"""

    def parameters(self, ends: Mapping[str, Ints]) -> dict[str, Any]:
        """Only the anchors that a batch uses, and its ends as positions among those; past the last for -1."""
        positions = np.stack(list(ends.values()))
        local = np.full(positions.shape, -1)
        local[positions >= 0], used = pd.factorize(positions[positions >= 0])
        local[positions < 0] = len(used)
        return dict(
            zip(ends, local.tolist(), strict=True), anchors=self.ids[used].tolist(), anchor_key=self.key
        )


def write_nodes(
    store: Store,
    label: str,
    key: int,
    table: pd.DataFrame,
    properties: Sequence[Property],
    *,
    numbered: bool = False,
    links: Mapping[str, Ints] | None = None,
    anchors: Anchors | None = None,
    lists: Mapping[str, Callable[[slice], list[Any]]] | None = None,
    batch: int = WRITE_BATCH,
) -> Anchors:
    """Create a node for each row. Returns them as anchors, unless they have `links`.

    `links` gives, for each relationship type, the position among `anchors` that each node
    points at, or -1. `lists` gives list-valued properties.
    """
    links, lists = links or {}, lists or {}
    values = Parameters(table, properties)
    zone = next((str(table[item.name].dt.tz) for item in properties if item.kind == "time"), "UTC")
    entries = [
        "waygraph_key: $key",
        *(["row: $first + i"] * numbered),
        *(item.written() for item in properties),
    ]
    entries += [f"{name}: ${name}[i]" for name in lists]
    node = f"(x:{label} {{{', '.join(entries)}}})"

    def write(rows: slice) -> list[int]:
        parameters = values.lists(rows) | {name: make(rows) for name, make in lists.items()}
        query = f"{_EACH_ROW} CREATE {node} RETURN collect(id(x)) AS made"
        if anchors is not None:
            ends = {kind: positions[rows] for kind, positions in links.items()}
            parameters |= anchors.parameters(ends)
            query = f"{anchors.found} {_EACH_ROW} {_create_linked(node, ends)}"
        made = write_once(
            store, query, key=key, first=rows.start, size=rows.stop - rows.start, zone=zone, **parameters
        )
        return made[0]["made"] if made else []

    pages = in_batches(f"Writing {label} nodes", len(table), batch, write)
    return Anchors(label, key, np.fromiter(chain.from_iterable(pages), np.int64))


def _create_linked(node: str, ends: Mapping[str, Ints]) -> str:
    """One CREATE for the node and its relationships; a loop over none or one place where some are missing."""
    always = [kind for kind in ends if ends[kind].min() >= 0]
    found = "".join(f", places[${kind}[i]] AS {kind}_place" for kind in always)
    created = "".join(f", (x)-[:{kind}]->({kind}_place)" for kind in always)
    return f"WITH *{found} CREATE {node}{created}" + "".join(
        f" FOREACH (place IN places[${kind}[i]..${kind}[i] + 1] | CREATE (x)-[:{kind}]->(place))"
        for kind in ends
        if kind not in always
    )


def write_relationships(
    store: Store,
    kind: str,
    key: int,
    anchors: Anchors,
    ends: tuple[Ints, Ints],
    entries: str,
    lists: Lists,
    **constants: Any,
) -> None:
    """Create a relationship for each pair of positions among `anchors`. `entries` sets item `i` of `lists`."""
    query = f"""{anchors.found} UNWIND range(0, size($source) - 1) AS i
        WITH i, places[$source[i]] AS a, places[$target[i]] AS b CREATE (a)-[:{kind} {{{entries}}}]->(b)"""

    order = (
        np.arange(len(ends[0]))
        if anchors.tiles is None
        else np.argsort(anchors.tiles[ends[0]], kind="stable")
    )

    def write(batch: slice) -> None:
        rows = order[batch]
        places = anchors.parameters({"source": ends[0][rows], "target": ends[1][rows]})
        write_once(store, query, key=key, **places, **lists(rows), **constants)

    # Writers of neighbouring tiles wait for the nodes on their border, and a third one fills that time.
    threads = 2 if anchors.tiles is None else 3
    in_batches(f"Writing {kind} relationships", len(ends[0]), WRITE_BATCH, write, threads=threads)


def write_flows(store: Store, key: int, name: str, anchors: Anchors, flows: pd.DataFrame) -> None:
    """Create a `FLOW` for each row of `source`, `target` and `count`."""
    counts = flows["count"].to_numpy()
    counts = counts if (counts % 1).any() else counts.astype(np.int64)
    ends = flows["source"].to_numpy(), flows["target"].to_numpy()
    entries = "waygraph_key: $key, dataset: $name, count: $count[i]"
    write_relationships(
        store, "FLOW", key, anchors, ends, entries, lambda rows: {"count": counts[rows].tolist()}, name=name
    )


def find_anchors(store: Store, label: str, key: int, ids: Ids) -> Anchors:
    """The places with these ids."""
    query = (
        f"UNWIND $ids AS id MATCH (x:{label} {{waygraph_key: $key, id: id}}) RETURN collect(id(x)) AS found"
    )
    pages = in_batches(
        f"Finding {label} nodes",
        len(ids),
        READ_BATCH,
        lambda rows: store.read(query, key=key, ids=ids[rows].tolist()),
    )
    found = np.array([anchor for page in pages for anchor in page[0]["found"]], np.int64)
    if len(found) != len(ids):
        raise DatasetError(
            f"{len(ids) - len(found):,} {label} nodes have been deleted. Load their data set again."
        )
    return Anchors(label, key, found)


def read_places(
    store: Store, label: str, key: int, properties: Sequence[Property], **extras: str
) -> pd.DataFrame:
    """Every place of a data set. `extras` are further columns: expressions, never null, over the place `x`."""
    match = f"MATCH (x:{label} {{waygraph_key: $key}}) WHERE x.id IS NOT NULL"
    page = _page(store, match, properties, extras, key=key)
    return _table([page], properties).assign(**{name: page[f"+{name}"] for name in extras})


def read_records(
    store: Store,
    dataset: Dataset,
    properties: Sequence[Property],
    *,
    rows: Ints | None = None,
    extras: Mapping[str, str] | None = None,
    expand: str = "",
    batch: int = READ_BATCH,
) -> tuple[pd.DataFrame, dict[str, list[list[Any]]]]:
    """The records of a data set in order, or the given `rows` of them, which rise.

    `extras` are further expressions, never null, over the record `x` and whatever `expand` matches. Their
    values come back as one list a page.
    """
    label, key, count = _RECORD_LABELS[dataset.kind], dataset.key, dataset.count
    node = f"(x:{label} {{waygraph_key: $key}})"

    def read(part: slice) -> Row:
        if rows is not None:
            # Scanning a range of the index and testing each row is much faster than seeking each.
            first, end, only = (
                int(rows[part.start]),
                int(rows[part.stop - 1]) + 1,
                "AND $wanted[x.row - $first]",
            )
            wanted = np.zeros(end - first, np.bool_)
            wanted[rows[part] - first] = True
            parameters = {"first": first, "end": end, "wanted": wanted.tolist()}
        else:
            only, parameters = "", {"first": part.start, "end": part.stop if part.stop < count else _LAST_ROW}
        match = (
            f"MATCH {node} WHERE $first <= x.row < $end {only} WITH x ORDER BY x.waygraph_key, x.row {expand}"
        )
        return _page(store, match, properties, extras or {}, key=key, **parameters)

    pages = in_batches(f"Reading {label} nodes", count if rows is None else len(rows), batch, read, threads=3)
    table = _table(pages, properties, dataset.details.get("zone", "UTC"))
    return table, {name: [page[f"+{name}"] for page in pages] for name in extras or {}}


def read_page(store: Store, query: str, /, **parameters: Any) -> Row:
    """The one row of a query that takes stored values apart."""
    try:
        return store.read(query, **parameters)[0]
    except MistypedError as error:
        raise DatasetError(
            f"A property was edited to a value of another type. Undo the edit, or load the data again. {error}"
        ) from error


def _page(
    store: Store, match: str, properties: Sequence[Property], extras: Mapping[str, str], **parameters: Any
) -> Row:
    # `collect` skips nulls, which would shift a column; a list comprehension keeps them.
    # Taking all of a node's properties at once is faster than asking for three of them.
    holder = "properties(x)" if len(properties) > 2 else "x"
    collected = [
        f"collect({holder}) AS records",
        *(f"collect({value}) AS `+{name}`" for name, value in extras.items()),
    ]
    columns = [
        f"[r IN records | {value}] AS `{column}`"
        for item in properties
        for column, value in item.read("r").items()
    ]
    returned = ["size(records) AS `+`", *columns, *(f"`+{name}`" for name in extras)]
    page = read_page(store, f"{match} WITH {', '.join(collected)} RETURN {', '.join(returned)}", **parameters)
    for item in properties:
        for column in item.columns:
            page[column] = to_arrow(page[column], item.kind, item.name)
    return page


def _table(pages: list[Row], properties: Sequence[Property], zone: str = "UTC") -> pd.DataFrame:
    columns = {
        column: to_series([page[column] for page in pages], item.kind)
        for item in properties
        for column in item.columns
    }
    table = pd.DataFrame(columns, index=range(sum(page["+"] for page in pages)), copy=False)
    for item in properties:
        if item.kind == "time":
            table[item.name] = zoned(table[item.name].to_numpy(np.int64, na_value=NO_TIME), zone)
    return table


def flatten(pages: list[list[Any]], what: str) -> tuple[pa.Array, Ints]:
    """Pages of lists as one flat array, and the size of each list."""
    try:
        lists = pa.array(list(chain.from_iterable(pages)))
        if not len(lists):
            return pa.array([], pa.int64()), np.zeros(0, np.int64)
        return lists.flatten(), lists.value_lengths().to_numpy()
    except (pa.ArrowException, AttributeError) as error:
        raise DatasetError(
            f"{what} were edited and are no longer lists of one type. Load the data again."
        ) from error
