"""Table columns to lists of parameters and back. Moving one list a column is many times faster than rows."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from waygraph.model.errors import DatasetError, InputError

Kind = Literal["integer", "float", "boolean", "text", "time", "point"]
_ARROW = {
    "integer": pa.int64(), "float": pa.float64(), "boolean": pa.bool_(), "text": pa.string(), "time": pa.int64(),
    "point": pa.float64(),
}  # fmt: skip
RESERVED = frozenset({"row", "nodes", "detail", "waygraph_key"})
MAX_ATTRIBUTES = 500


@dataclass(frozen=True)
class Property:
    """A property of nodes. A point `x_location` is the table's `x_lon` and `x_lat`; any other is one column."""

    name: str
    kind: Kind

    def __post_init__(self) -> None:
        # Names are the only thing of a user's that stands in a query's text, so they hold no sign at all.
        if not re.fullmatch(r"\w{1,200}", self.name):
            raise InputError(
                f"The column {self.name[:200]!r} cannot be stored. Name it with letters, digits and _."
            )

    @property
    def columns(self) -> list[str]:
        """The table's columns that hold it."""
        if self.kind == "point":
            return [self.name.removesuffix("location") + axis for axis in ("lon", "lat")]
        return [self.name]

    def written(self) -> str:
        """The entry of a Cypher map that sets it from item `i` of the parameter lists."""
        first, *second = (f"$`c_{column}`[i]" for column in self.columns)
        if self.kind == "point":
            value = f"point({{longitude: {first}, latitude: {second[0]}}})"
        elif self.kind == "time":  # adding to a zoned `epoch` spares parsing the zone's name for every value
            value = f"epoch + duration({{milliseconds: {first}}})"
        else:
            return f"`{self.name}`: {first}"
        return f"`{self.name}`: CASE WHEN {first} IS NOT NULL THEN {value} END"

    def read(self, holder: str) -> dict[str, str]:
        """The Cypher expression of each column."""
        parts = {"point": (".x", ".y"), "time": (".epochMillis",)}.get(self.kind, ("",))
        return {
            column: f"{holder}.`{self.name}`{part}" for column, part in zip(self.columns, parts, strict=True)
        }


def properties_of(table: pd.DataFrame, points: Iterable[str] = ()) -> list[Property]:
    """A property for each column, and for those of the named points that the table has."""
    if clash := RESERVED.intersection(table.columns):
        raise InputError(f"The column name {min(clash)!r} is reserved. Rename the column.")
    if len(table.columns) > MAX_ATTRIBUTES:
        raise InputError(
            f"There are {len(table.columns)} columns, and at most {MAX_ATTRIBUTES} can be stored."
        )
    located = [point for point in (Property(name, "point") for name in points) if point.columns[0] in table]
    taken = {column for point in located for column in point.columns}
    return [Property(name, _kind(table[name])) for name in table.columns if name not in taken] + located


def stored_properties(details: Mapping[str, Any]) -> list[Property]:
    """The properties that a data set's details list."""
    return [Property(name, kind) for name, kind in details["properties"].items()]


def _kind(column: "pd.Series[Any]") -> Kind:
    if isinstance(column.dtype, pd.DatetimeTZDtype) and column.name in ("started_at", "ended_at"):
        return "time"
    kinds: dict[str, Kind] = {"i": "integer", "u": "integer", "f": "float", "b": "boolean"}
    return kinds.get(column.dtype.kind, "text")


class Parameters:
    """The columns of a table, ready to be cut into lists."""

    def __init__(self, table: pd.DataFrame, properties: Sequence[Property]) -> None:
        self._columns = {
            f"c_{column}": _coded(table[column], item.kind) for item in properties for column in item.columns
        }

    def lists(self, rows: slice) -> dict[str, list[Any]]:
        """The parameters for some rows, with None where a value is missing."""
        return {
            name: (values[rows] if codes is None else values[codes[rows]]).tolist()
            for name, (values, codes) in self._columns.items()
        }


def _coded(column: "pd.Series[Any]", kind: Kind) -> tuple[np.ndarray, np.ndarray | None]:
    """Plain values; or, for text and columns with gaps, distinct Python objects and a code for each row."""
    if kind == "time":
        instants = column.to_numpy("datetime64[ms]").view(np.int64)
        column = pd.Series(pd.arrays.IntegerArray(instants, column.isna().to_numpy()))
    if kind != "text" and not column.hasnans:
        return column.to_numpy(np.int64 if kind == "time" else None), None
    codes, values = pd.factorize(column)
    return np.array([*(values.astype("str") if kind == "text" else values).tolist(), None], object), codes


def to_arrow(values: list[Any], kind: Kind, name: str) -> pa.Array:
    """A list that the server sent. A value of another type was put there by hand."""
    try:
        if kind == "text":
            return pa.array(values, pa.string()).dictionary_encode()
        return pa.array(values).cast(_ARROW[kind])
    except (pa.ArrowException, OverflowError) as error:
        raise DatasetError(
            f"The property {name!r} was edited to a value that is not of type {kind} ({error}). "
            "Undo the edit, or load the data again."
        ) from error


def to_series(chunks: list[pa.Array], kind: Kind) -> "pd.Series[Any]":
    """The pages of one column as one series: text as a categorical, whole numbers with gaps as `Int64`."""
    if kind == "text":
        whole = pa.chunked_array(chunks, pa.dictionary(pa.int32(), pa.string())).to_pandas()
        column: pd.Series[Any] = whole.cat.set_categories(whole.cat.categories.astype("str").sort_values())
        return column
    nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    return pd.Series(pa.chunked_array(chunks, _ARROW[kind]).to_pandas(types_mapper=nullable.get))
