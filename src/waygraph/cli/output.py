"""Results as Rich tables or as JSON. Users' text is printed as it is, never as markup or terminal codes."""

import json
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    import pandas as pd

Row = Mapping[str, Any]
_PIPE_WIDTH = 100_000


def console() -> Console:
    """Standard output. Outside a terminal, lines are never wrapped."""
    return Console(
        width=None if sys.stdout.isatty() else _PIPE_WIDTH, highlight=False, markup=False, emoji=False
    )


def say(text: str = "", style: str = "") -> None:
    """Print one line."""
    console().print(Text(printable(text), style), soft_wrap=True)


def printable(text: str) -> str:
    """Text with its control characters spelled out."""
    return "".join(char if char.isprintable() or char == "\n" else repr(char)[1:-1] for char in text)


def records(table: "pd.DataFrame") -> list[dict[str, Any]]:
    """A table's rows with plain values, and None for whatever is missing."""
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    return [{str(name): _plain(value) for name, value in row.items()} for row in rows]


def print_json(value: Any) -> None:
    """Print strict JSON."""
    sys.stdout.write(json.dumps(value, indent=2, allow_nan=False, default=str) + "\n")


def print_outcome(fields: Row, sentence: str, *, as_json: bool) -> None:
    """Say what a command did."""
    if as_json:
        print_json(fields)
    else:
        say(sentence)


def say_report(file: Path | None, *, as_json: bool) -> None:
    """Say where the report is, if one was written."""
    if file and not as_json:
        say(f"The report is in {file}.")


def print_result(table: "pd.DataFrame", *, as_json: bool, empty: str = "No rows.") -> None:
    """Print any table."""
    rows = records(table)
    if as_json:
        print_json(rows)
    elif rows:
        print_rows(rows)
    else:
        say(empty)


def print_rows(
    rows: Sequence[Row], columns: Iterable[str] | None = None, *, by: str | None = "dataset"
) -> None:
    """Print rows, leaving out empty columns. Those too wide for the terminal go on in another table."""
    names = [name for name in columns or rows[0] if any(row.get(name) is not None for row in rows)] or list(
        rows[0]
    )
    if by in names and len(names) > 1 and columns is None:
        for label in dict.fromkeys(row[by] for row in rows):
            say(cell(label), "bold")
            print_rows([row for row in rows if row[by] == label], [name for name in names if name != by])
        return
    cells = {name: [cell(row.get(name)) for row in rows] for name in names}
    widths = {name: min(max(map(len, [*texts, *name.split("_")])), 40) + 3 for name, texts in cells.items()}
    parts = [names[:1]]
    for name in names[1:]:
        if len(parts[-1]) > 1 and sum(widths[other] for other in [*parts[-1], name]) > console().width:
            parts.append(names[:1])
        parts[-1].append(name)
    for part in parts:
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        for name in part:
            numeric = all(isinstance(row.get(name), int | float | None) for row in rows)
            header = (
                name if widths[name] - 3 >= len(name) or not sys.stdout.isatty() else name.replace("_", "\n")
            )
            table.add_column(Text(printable(header)), justify="right" if numeric else "left", overflow="fold")
        for texts in zip(*(cells[name] for name in part), strict=True):
            table.add_row(*map(Text, texts))
        console().print(table)
        say()


def print_fields(fields: Row) -> None:
    """Print names and values in two columns, leaving out empty values."""
    shown = {name: cell(value) for name, value in fields.items() if value is not None and cell(value)}
    for name, text in shown.items():
        say(f"{name.replace('_', ' '):<{max(map(len, shown))}}  {text}")


def cell(value: Any) -> str:
    """A value as short text: numbers to four significant digits, with thousands marked."""
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return f"{value:,.1f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
        case list():
            return ", ".join("-" if item is None else printable(str(item)) for item in value)
        case dict():
            return ", ".join(
                f"{printable(str(name))}: {cell(item)}" for name, item in value.items() if cell(item)
            )
    return printable(str(value))


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return (
            None
            if not math.isfinite(value)
            else int(value)
            if value.is_integer() and abs(value) < 2**53
            else value
        )
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list) else value
