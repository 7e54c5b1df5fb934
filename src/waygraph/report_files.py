"""Where a report goes, and writing it whole."""

import os
import tempfile
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from waygraph.exporting import check_target, write_table
from waygraph.model.errors import InputError
from waygraph.model.files import whole_file
from waygraph.report.page import OPENING, Finding, Section, render

File = str | os.PathLike[str]


def check_report(file: File) -> Path:
    """Refuse a path that a report cannot take, before the work. An earlier report is replaced, and no other file."""
    target, earlier = Path(file), False
    if target.is_file():
        with target.open("rb") as stream:
            earlier = stream.read(len(OPENING)) == OPENING.encode()
    check_target(target, (".html", ".htm"), replace=earlier)
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"The folder {target.parent} cannot be written to. Choose another.")
    return target


def write_report(file: File, title: str, findings: Sequence[Finding], sections: Sequence[Section]) -> Path:
    """Write the page, which appears only once it is whole."""
    subtitle = (
        f"Made on {datetime.now(UTC):%Y-%m-%d} with waygraph {version('waygraph')}. This page works offline."
    )
    page = render(title, subtitle, findings, sections, _csv)
    with whole_file(target := check_report(file)) as part:
        part.write_bytes(page.encode())
    return target


def _csv(table: pd.DataFrame) -> bytes:
    """As `export` writes it, after the mark by which spreadsheets know UTF-8."""
    with tempfile.TemporaryDirectory() as folder:
        write_table(table.reset_index(drop=True), file := Path(folder, "table.csv"))
        return "\N{ZERO WIDTH NO-BREAK SPACE}".encode() + file.read_bytes()
