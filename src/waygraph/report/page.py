"""The parts of a report, and the one self-contained page that they make."""

import base64
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

import jinja2
import pandas as pd
from plotly.offline import get_plotlyjs

OPENING = '<!doctype html>\n<html lang="en" data-generator="waygraph">'
"""How every report begins, which tells it from a user's own file."""


@dataclass(frozen=True)
class Finding:
    """One of the opening statements. Its `tone` is a verdict, or `note`."""

    tone: str
    lead: str
    text: str = ""
    points: Sequence[str] = ()


@dataclass(frozen=True)
class Figure:
    """A Plotly figure as JSON, or with the kind `map` what `map.js` draws."""

    title: str
    caption: str
    spec: dict[str, Any]
    kind: str = "plot"


@dataclass(frozen=True)
class Table:
    """`data` is what downloads as CSV. The page has `shown` if there is one, each cell styled by its `tones`."""

    title: str
    data: pd.DataFrame
    caption: str = ""
    shown: pd.DataFrame | None = None
    tones: pd.DataFrame | None = None
    folded: bool = False
    kind: str = "table"


Block = Figure | Table | str


@dataclass(frozen=True)
class Section:
    """Figures, tables and paragraphs under a heading."""

    title: str
    blocks: Sequence[Block] = field(default_factory=list)


def render(
    title: str,
    subtitle: str,
    findings: Sequence[Finding],
    sections: Sequence[Section],
    as_csv: Callable[[pd.DataFrame], bytes],
) -> str:
    """The page. Its policy lets only its own scripts run, and forbids every request."""
    assets = {
        name: files(__package__).joinpath(name).read_text("utf-8")
        for name in ("page.html", "page.css", "page.js", "map.js")
    }
    scripts = [get_plotlyjs(), assets["map.js"] + assets["page.js"]]
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters |= {"cell": cell, "csv": lambda table: base64.b64encode(as_csv(table)).decode()}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return OPENING + environment.from_string(assets["page.html"]).render(
        title=title,
        subtitle=subtitle,
        findings=findings,
        sections=[section for section in sections if section.blocks],
        style=assets["page.css"],
        scripts=scripts,
        digests=[base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts],
    )


def cell(value: Any) -> str:
    """A value as a planner would write it: three significant digits, or a whole number."""
    if pd.isna(value):
        return ""
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return str(value)


def listed(items: Sequence[str], most: int = 8) -> str:
    """`a, b and c`, with a count in the place of those past the first `most`."""
    items = [*items[:most], f"{len(items) - most} more"] if len(items) > most else items
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
