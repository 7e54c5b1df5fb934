"""Columns of cells to text and numbers. Each distinct cell is looked at once."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from waygraph.loaders.tables import Table
from waygraph.model.arrays import Bools, Floats, Ids, Ints
from waygraph.model.errors import InputError

BLANKS = ("", "NULL", "null", "Null", "\\N", "NaN", "nan", "N/A", "n/a", "#N/A", "<NA>")
"""Cells that stand for no value. `NA` and `None` are not among them: both are also names."""

_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_INTEGER = r"^(0|-?[1-9]\d{0,18})$"


def distinct(column: pa.Array | pa.ChunkedArray) -> tuple[Ints, pa.Array]:
    """A code for each cell, and the tidy text of each code: trimmed, composed, null if blank."""
    if not pa.types.is_dictionary(column.type):
        column = pc.dictionary_encode(column)
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    texts = pa.concat_arrays([column.dictionary.cast(pa.string()), pa.nulls(1, pa.string())])
    return column.indices.fill_null(len(texts) - 1).to_numpy(), tidy(texts)


def tidy(texts: pa.Array) -> pa.Array:
    """Text without the space and quotes around it, or the apostrophe that guards it in a spreadsheet."""
    if not pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        texts = pc.replace_substring(pc.utf8_normalize(texts, "NFC"), "\u00a0", " ")
    texts = pc.utf8_trim_whitespace(texts)
    texts = pc.replace_substring_regex(texts, r"""^"(.*)"$|^'([=+@-].*)$""", r"\1\2")
    return pc.if_else(pc.is_in(texts, pa.array(BLANKS, texts.type)), None, texts)


def categories(codes: Ints, texts: pa.Array) -> "pd.Categorical[Any]":
    """The result of `distinct` as a categorical with sorted categories."""
    merged, names = pd.factorize(texts.to_pandas().astype("str"), sort=True)
    return pd.Categorical.from_codes(merged[codes], dtype=pd.CategoricalDtype(names), validate=False)


def without_points(texts: pa.Array) -> pa.Array:
    """Ids as they were before a program wrote them all as numbers: `12.0`, `1,005`. Others are left alone."""
    for shape, added in ((r"^(-?\d+\.0)?$", r"\.0$"), (r"^(\d{1,3}([, \x{a0}\x{202f}]\d{3})*)?$", r"\D")):
        if pc.all(pc.match_substring_regex(texts, shape)).as_py():
            return pc.replace_substring_regex(texts, added, "")
    return texts


def labels(column: pa.Array | pa.ChunkedArray, *, lower: bool = False) -> "pd.Categorical[Any]":
    """A column of ids or names, as text; or with `lower`, of keywords, however they were typed."""
    codes, texts = distinct(column)
    if lower:
        return categories(codes, pc.utf8_rtrim(pc.utf8_lower(pc.utf8_normalize(texts, "NFKC")), "."))
    return categories(codes, without_points(texts))


def numbers(column: pa.Array | pa.ChunkedArray) -> tuple[Floats, Bools]:
    """A column of numbers, NaN where there is none, and which cells are filled but no number.

    A comma is the decimal sign unless the column shows otherwise; `thousands_or_decimal` finds those in doubt.
    """
    codes, texts = distinct(column)
    plain = pc.match_substring_regex(texts, _NUMBER)
    if not pc.all(plain).as_py():
        texts = _with_decimal_point(texts)
        plain = pc.match_substring_regex(texts, _NUMBER)
    values = pc.if_else(plain, texts, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
    values = np.where(np.isfinite(values), values, np.nan)
    unreadable = np.isnan(values) & texts.is_valid().to_numpy(zero_copy_only=False)
    return values[codes], unreadable[codes]


def _with_decimal_point(texts: pa.Array) -> pa.Array:
    texts = pc.replace_substring(pc.utf8_normalize(texts, "NFKC"), "\u2212", "-")
    texts = pc.replace_substring_regex(texts, r" (\d{3})", r"\1")
    if _groups_with_commas(texts):
        return pc.replace_substring_regex(texts, r",(\d{3})", r"\1")
    pointed = texts.filter(pc.match_substring(texts, "."))
    grouped = pc.all(pc.match_substring_regex(pointed, r"^-?[1-9]\d{0,2}(\.\d{3})+(,\d+)?$")).as_py()
    if grouped and pc.any(pc.match_substring(texts, ",")).as_py():
        texts = pc.replace_substring(texts, ".", "")
    return pc.replace_substring(texts, ",", ".")


def _groups_with_commas(texts: pa.Array) -> bool:
    return bool(pc.any(pc.match_substring_regex(texts, r"\d,\d{3}(\.\d|,\d{3})")).as_py())


def number_column(table: Table, field: str) -> tuple[Floats, Bools]:
    """`numbers` for a column of a file, which is refused if most of its filled cells are no number."""
    values, unreadable = numbers(table.data[field])
    if unreadable.sum() > np.isfinite(values).sum():
        row = int(unreadable.argmax())
        raise InputError(
            f"{table.place(row)}, column {table.headers[field]!r}: {str(table.data[field][row])!r} is not a "
            "number. Write it like -74.04."
        )
    return values, unreadable


def thousands_or_decimal(column: pa.Array | pa.ChunkedArray) -> str | None:
    """A cell such as `1,234`, if no other cell of the column shows what its comma means."""
    texts = distinct(column)[1]
    texts = texts.filter(pc.match_substring(texts, ","))
    in_doubt = pc.all(pc.match_substring_regex(texts, r"^-?[1-9]\d{0,2},\d{3}$")).as_py()
    return str(texts[0]) if in_doubt else None


def node_ids(texts: pa.Array) -> Ids:
    """Ids as 64-bit integers if each one is written exactly as such an integer, else as text."""
    if pc.all(pc.match_substring_regex(texts, _INTEGER)).as_py():
        try:
            return np.asarray(texts.cast(pa.int64()))
        except pa.ArrowInvalid:  # 19 digits, but beyond 64 bits
            pass
    return np.asarray(texts.to_numpy(zero_copy_only=False))


def attribute_values(column: pa.ChunkedArray) -> "pd.Series[Any]":
    """A column of unknown meaning: whole numbers, numbers or else text. `007` and `1,234` stay text."""
    if pa.types.is_floating(column.type):
        return pd.Series(column.to_numpy(), dtype="float64")
    codes, texts = distinct(column)
    texts = texts if thousands_or_decimal(column) else without_points(texts)
    known = texts.drop_null()
    ids = node_ids(known)
    if ids.dtype == np.int64:
        return pd.Series(texts.cast(pa.int64()).take(codes), dtype="int64[pyarrow]").astype("Int64")
    values, unreadable = numbers(column)
    padded = pc.any(pc.match_substring_regex(known, r"^(\+|0\d|\d{16})")).as_py()
    if len(known) and not (unreadable.any() or padded or thousands_or_decimal(column)):
        return pd.Series(values)
    return pd.Series(categories(codes, texts))
