"""Paths from files of node sequences, with or without a network."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from waygraph.loaders.cells import (
    attribute_values,
    distinct,
    labels,
    node_ids,
    number_column,
    numbers,
    thousands_or_decimal,
    without_points,
)
from waygraph.loaders.path_layouts import Sequences, read_sequences
from waygraph.loaders.sources import find_sources
from waygraph.loaders.tables import header_key
from waygraph.model.arrays import Bools, offsets_of
from waygraph.model.errors import InputError
from waygraph.model.ledger import Ledger
from waygraph.model.levels import fill_roads
from waygraph.model.network import Network
from waygraph.model.paths import Paths, with_ids

PATH_SUFFIXES = (".ngram", ".txt", ".csv", ".tsv", ".parquet")
WeightKind = Literal["copies", "survey"]


def read_paths(
    files: Iterable[Path],
    network: Network | None = None,
    *,
    lines: bool = False,
    weighted: bool = False,
    weights: WeightKind | None = None,
) -> tuple[Paths, Ledger]:
    """Read n-gram lines, CSV or Parquet. On a network, the paths come back at the detailed level.

    `lines` reads any text file as n-gram lines, and `weighted` takes each line's last field as its weight.
    Whole weights are copies of a path and others are survey weights, unless `weights` says which.
    """
    ledger = Ledger("paths")
    sources = find_sources(files, PATH_SUFFIXES)
    parts = [read_sequences(source, ledger, lines=lines, weighted=weighted) for source in sources]
    starts = offsets_of([len(part.nodes) for part in parts])
    ledger.read += int(starts[-1])

    def place(row: int) -> str:
        part = int(np.searchsorted(starts, row, "right")) - 1
        return parts[part].table.place(row - starts[part])

    codes, texts = distinct(pa.chunked_array([part.nodes.flatten() for part in parts], pa.string()))
    code, names = pd.factorize(without_points(texts).to_pandas())
    ids = node_ids(pa.array(names, pa.string()))
    order = np.argsort(ids)
    nodes = np.append(np.argsort(order), -1)[code][codes].astype(np.int32)
    offsets = offsets_of(np.concatenate([part.nodes.value_lengths().to_numpy() for part in parts]))
    paths = Paths(ids[order], nodes, offsets, _attributes(parts))

    keep = np.ones(len(paths), np.bool_)
    for reason, faulty in {
        "no nodes": paths.sizes == 0,
        "a node is blank": np.bincount(paths.owner[nodes < 0], minlength=len(paths)) > 0,
        "the weight is not a number above zero": ~(paths.table.get("weight", pd.Series(1.0)).to_numpy() > 0),
    }.items():
        ledger.drop(reason, (keep & faulty).sum(), map(place, np.flatnonzero(keep & faulty).tolist()))
        keep &= ~faulty
    rows = np.flatnonzero(keep)
    paths = paths.take(rows)
    named_survey = any("survey" in header_key(part.table.headers.get("weight", "")) for part in parts)
    paths = replace(
        paths, survey=weights == "survey" if weights else named_survey or bool((paths.weights % 1).any())
    )
    if network is not None:
        paths = lay_on_network(paths, network, ledger, lambda row: place(rows[row]))
    return paths, ledger


def lay_on_network(paths: Paths, network: Network, ledger: Ledger, place: Callable[[int], str]) -> Paths:
    """Keep the paths whose every step is an edge or a road of the network, with redundant nodes filled in.

    A step counts if any mode may take it: observed travellers do go the wrong way down one-way streets.
    """
    placed = paths.over(network.ids)
    filled, bad_steps = fill_roads(network, placed)
    unknown = np.flatnonzero(placed.nodes < 0)
    bad_steps = bad_steps[np.isin(paths.owner[bad_steps], paths.owner[unknown], invert=True)]

    def names(visit: int, count: int) -> str:
        return " -> ".join(map(str, paths.ids[paths.nodes[visit : visit + count]]))

    keep: Bools = np.ones(len(paths), np.bool_)
    for reason, visits, count in (
        ("a node is not in the network", unknown, 1),
        ("a step is no edge of the network", bad_steps, 2),
    ):
        rows, first = np.unique(paths.owner[visits], return_index=True)
        named = (
            f"{place(row)}: {names(visit, count)}" for row, visit in zip(rows, visits[first], strict=True)
        )
        ledger.drop(reason, len(rows), named)
        keep[rows] = False
    ledger.note("steps that are no edge of the network", len(bad_steps))
    return filled.take(np.flatnonzero(keep))


def _attributes(parts: list[Sequences]) -> pd.DataFrame:
    """One table for all files. Each column is typed as a whole, so that files agree."""
    tables = []
    for part in parts:
        data = part.table.data
        if "weight" in data.column_names and (cell := thousands_or_decimal(data["weight"])):
            raise InputError(
                f"{part.table.name}: the weight {cell} may have a decimal comma or a thousands comma. "
                "Write weights with a decimal point and no thousands sign."
            )
        if "weight" in data.column_names:
            weights = number_column(part.table, "weight")[0]
            data = data.drop_columns("weight").append_column("weight", pa.array(weights, from_pandas=True))
        flat = [name for name in data.column_names if not pa.types.is_nested(data[name].type)]
        columns = {name: data[name].cast(pa.string()) for name in flat}
        blank = pa.nulls(len(part.nodes), pa.string())
        tables.append(pa.table({"id": blank, "weight": blank.fill_null("1")} | columns))
    data = pa.concat_tables(tables, promote_options="default")
    table = pd.DataFrame(index=range(len(data)))
    for name in data.column_names:
        if name == "weight":
            table[name] = numbers(data[name])[0]
        elif name in ("id", "person", "mode"):
            table[name] = labels(data[name], lower=name == "mode")
        else:
            table[name] = attribute_values(data[name])
    table["id"] = table["id"].astype("str").fillna(pd.Series(table.index + 1).astype("str"))
    unused = [name for name in table if name not in ("id", "weight") and table[name].isna().all()]
    return with_ids(table.drop(columns=[*unused, *(["weight"] if (table["weight"] == 1).all() else [])]))
