"""Run Cypher: a shipped query, a file, or text."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from waygraph.graph.catalog import get_dataset, reading
from waygraph.graph.edits import check_flows
from waygraph.graph.queries import Query, run_query, shipped_queries
from waygraph.graph.schema import check_format
from waygraph.graph.store import Store
from waygraph.loaders.sources import existing_file
from waygraph.loaders.tables import decode
from waygraph.model.errors import InputError
from waygraph.model.progress import progress
from waygraph.selection import select

_SELECTIONS = {"dataset": "rows", "other": "other_rows"}


def list_queries() -> pd.DataFrame:
    """The shipped queries, with the parameters that each needs and may take, and the kinds of data that it is for."""
    rows = [
        (
            query.name,
            query.description,
            [name for name in query.parameters if name not in query.defaults],
            list(query.defaults),
            query.kinds,
        )
        for query in shipped_queries().values()
    ]
    return pd.DataFrame(rows, columns=["name", "description", "needs", "takes", "kinds"])


def find_query(source: str | os.PathLike[str]) -> Query:
    """The shipped query of this name; else the file; else, if it has a space, the text itself."""
    shipped, text = shipped_queries(), os.fspath(source)
    if text in shipped:
        return shipped[text]
    if os.path.isfile(text) or text.lower().endswith((".cypher", ".cql")):  # noqa: PTH113 (Path raises on long text)
        return Query(text, decode(text, existing_file(Path(text)).read()))
    if len(text.split()) > 1:
        return Query("The query", text)
    raise InputError(f"There is no query or file {text!r}. The shipped queries are: {', '.join(shipped)}.")


def query(
    store: Store,
    source: str | os.PathLike[str],
    parameters: Mapping[str, Any] | None = None,
    *,
    write: bool = False,
) -> pd.DataFrame:
    """Run a shipped query, a `.cypher` file or Cypher text. Without `write` it cannot change the graph.

    A shipped query's `dataset` and `other` may be `NAME:GROUP` if it takes `rows`.
    """
    found, given, datasets = find_query(source), dict(parameters or {}), []
    check_format(store)
    if found.name in shipped_queries():
        for name, rows in _SELECTIONS.items():
            if name in given and ":" in str(given[name]) and rows in found.parameters:
                given[name], given[rows] = select(store, given[name]).parameters.values()
            if given.get(name) is not None:
                given[name] = str(given[name])
                datasets.append(get_dataset(store, given[name], *found.kinds))
    with reading(store, *datasets), progress("Running the query"):
        for dataset in datasets if ":FLOW" in found.text else ():
            check_flows(store, dataset)
        columns, records = run_query(store, found, given, write=write)
    return pd.DataFrame(records, columns=columns, dtype=object).convert_dtypes()
