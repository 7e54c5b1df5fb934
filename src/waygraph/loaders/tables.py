"""Tables as people save them: any common separator, titles above the header, empty rows."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from waygraph.loaders.sources import Source
from waygraph.model.arrays import Bools, Ints
from waygraph.model.errors import InputError

Aliases = Mapping[str, Iterable[str]]
"""The headers under which each field is found, best first."""

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 50
_LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n|$)")
RAGGED = "the row has more or fewer cells than the header"


@dataclass(frozen=True)
class Table:
    """The rows of one file. Columns that an alias matched are named by their field, the others in snake case."""

    name: str
    data: pa.Table
    rows: Ints
    """Each row's number in the file, as a spreadsheet shows it."""
    headers: dict[str, str]
    """The file's own header of each column."""
    ragged: list[tuple[int, str]]
    """The number and the text of each row that does not fit the header."""

    def place(self, row: int) -> str:
        """Where a row is, for a message."""
        return f"{self.name}, row {self.rows[row]}"


@lru_cache(4096)
def header_key(header: str) -> str:
    """A header without its letter case, accents, spaces and punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", header).casefold()))


def decode(name: str, data: bytes) -> str:
    """The text of a UTF-8 file."""
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{name}, line {line}: this is not UTF-8 text. Save the file as CSV UTF-8."
        ) from error


def read_table(source: Source, aliases: Aliases) -> Table:
    """Read Parquet with its own types, or delimited text with every cell as text."""
    data = source.read()
    if source.suffix == ".parquet":
        return _read_parquet(source, data, aliases)
    return parse_table(source.name, data, aliases)


def parse_table(name: str, data: bytes, aliases: Aliases) -> Table:
    """Parse delimited text. The header is the line, split by the separator, that matches most aliases."""
    if not data.isascii():
        data = decode(name, data).encode()
    if not data or data.isspace():
        raise InputError(f"{name} is empty. Download or save it again.")
    line, end, separator, headers = find_header(data, aliases)
    names = _column_names(name, headers, aliases)
    odd: list[tuple[int, str]] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        odd.append((row.number, row.text))
        return "skip"

    parsing = pyarrow.csv.ParseOptions(
        delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
    )
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(data)[end:] if end < len(data) else pa.py_buffer(b"\n"),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 26),
            parsing,
            pyarrow.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        raise InputError(
            f"{name} cannot be read as a table ({error}). Look for an unclosed quote."
        ) from error
    rows: Ints = np.delete(np.arange(1, len(table) + len(odd) + 1), [number - 1 for number, _ in odd]) + line
    table, rows, ragged = _mend_rows(table, rows, [(number + line, text) for number, text in odd], separator)
    filled = _filled(table)
    if not filled.all():
        table, rows = table.filter(filled), rows[filled]
    return Table(name, table, rows, dict(zip(names, map(str.strip, headers), strict=True)), ragged)


def find_header(data: bytes, aliases: Aliases) -> tuple[int, int, str, list[str]]:
    """The header's line number, the byte after it, the separator and the header's cells."""
    known = {header_key(alias) for alias in chain(aliases, *aliases.values())}
    best: tuple[tuple[int, int], tuple[int, int, str, list[str]]] = (-1, 0), (0, 0, ",", [])
    for number, line in enumerate(islice(_LINE.finditer(data), _HEADER_WITHIN_LINES), 1):
        text = line.group()[: 1 << 16].decode(errors="replace").rstrip("\r\n")
        for separator in [separator for separator in _SEPARATORS if separator in text] or [","]:
            cells = _cells(text, separator)
            score = len(known.intersection(map(header_key, cells))), len(cells)
            if score[0] > best[0][0] or (number == best[1][0] and score > best[0]):
                best = score, (number, line.end(), separator, cells)
        if best[0][0] > 3:
            break
    return best[1]


def _cells(text: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return [text]


def _column_names(name: str, headers: list[str], aliases: Aliases) -> list[str]:
    keys = [header_key(header) for header in headers]
    names = [
        re.sub(r"\W+", "_", unicodedata.normalize("NFKC", header).lower()).strip("_") for header in headers
    ]
    taken: set[int] = set()
    for field, spellings in aliases.items():
        for key in map(header_key, [*spellings, field]):
            if keys.count(key) > 1:
                raise InputError(f"{name} has two columns named {headers[keys.index(key)]!r}. Rename one.")
            if key in keys and keys.index(key) not in taken:
                taken.add(keys.index(key))
                names[keys.index(key)] = field
                break
    for index, column in enumerate(names):
        if index not in taken and (not column or column in aliases or column in names[:index]):
            names[index] = f"{column or 'column'}_{index + 1}"
    return names or ["column_1"]


def _mend_rows(
    table: pa.Table, rows: Ints, odd: list[tuple[int, str]], separator: str
) -> tuple[pa.Table, Ints, list[tuple[int, str]]]:
    """Take back the rows that differ from the header only by empty cells at the end, or a space before a quote."""
    width, mended, ragged = table.num_columns, {}, []
    named = max(
        (index + 1 for index, name in enumerate(table.column_names) if name != f"column_{index + 1}"),
        default=1,
    )
    for number, text in odd:
        cells = _cells(text, separator)
        if len(cells) >= named and not "".join(cells[width:]).strip():
            mended[number] = (cells + [""] * width)[:width]
        elif "".join(cells).strip():
            ragged.append((number, text))
    if mended:
        rows = np.concatenate([rows, list(mended)])
        columns = [pa.array(column, pa.string()) for column in zip(*mended.values(), strict=True)]
        table = pa.concat_tables([table, pa.table(columns, table.column_names)]).take(np.argsort(rows))
    return table, np.sort(rows), ragged


def _filled(table: pa.Table) -> Bools:
    filled = np.zeros(len(table), np.bool_)
    for column in table.columns:
        filled |= pc.binary_length(pc.ascii_trim_whitespace(column)).to_numpy() > 0
        if filled.all():
            break
    return filled


def _read_parquet(source: Source, data: bytes, aliases: Aliases) -> Table:
    name = source.name
    try:
        layout = pyarrow.parquet.read_metadata(pa.BufferReader(data))
        encoded = sum(layout.row_group(index).total_byte_size for index in range(layout.num_row_groups))
        source.check_ratio(max(encoded, 4 * layout.num_rows * layout.num_columns))
        table = pyarrow.parquet.read_table(pa.BufferReader(data))
        table.validate(full=True)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{name} is not a whole Parquet file ({error}). Save it again.") from error
    table = table.select([column for column in table.column_names if not column.startswith("__index_level_")])
    names = _column_names(name, table.column_names, aliases)
    headers = dict(zip(names, table.column_names, strict=True))
    return Table(name, table.rename_columns(names), np.arange(1, len(table) + 1), headers, [])
