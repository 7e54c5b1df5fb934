"""What all plots share: colours, layout, and users' text kept as text."""

import html
import json
from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import Any

import plotly.graph_objects as go
from plotly.subplots import make_subplots

from waygraph.report.page import Figure

# Okabe and Ito's palette, which holds under the common kinds of colour blindness. Symbols repeat its message.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
SYMBOLS = ("square", "diamond", "triangle-up", "triangle-down", "star", "cross", "x")
INK = "#24292f"
_OBSERVED = "#555e68"
BAND = "rgba(120, 130, 140, 0.2)"

Marks = dict[str, dict[str, Any]]
"""The marker of each data set, by label."""


def marks_for(observed: str, others: Iterable[str]) -> Marks:
    """Dark circles for the observed data, and a colour and symbol for each of the others."""
    styles = zip(dict.fromkeys(others), cycle(_COLOURS), cycle(SYMBOLS))
    return {observed: {"color": _OBSERVED, "symbol": "circle"}} | {
        label: {"color": colour, "symbol": symbol} for label, colour, symbol in styles if label != observed
    }


def text(words: str) -> str:
    """Plotly reads tags in its labels."""
    return html.escape(words, quote=False)


def panels(
    titles: Sequence[str], columns: int | None = None, *, height: int = 250, **options: Any
) -> go.Figure:
    """An empty figure with one panel a title, in rows of `columns` that are `height` pixels high."""
    columns = columns or len(titles)
    rows = -(-len(titles) // columns)
    spacing = {
        "horizontal_spacing": min(0.075, 0.3 / columns),
        "vertical_spacing": 110 / (rows * (height + 110)),
    }
    figure = make_subplots(
        rows,
        columns,
        subplot_titles=list(map(text, titles)),
        figure=go.Figure(layout={"template": "none"}),
        **spacing | options,
    )
    figure.update_annotations(font_size=13, yshift=4)
    axes = {"gridcolor": "#eceef1", "linecolor": "#aab1b9", "showline": True, "zeroline": False}
    for update in (figure.update_xaxes, figure.update_yaxes):
        update(**axes, hoverformat=",.4~r", automargin=True, title_font_size=12, title_standoff=6)
    return figure.update_layout(
        height=rows * (height + 110) + 10,
        margin={"l": 50, "r": 15, "t": 70, "b": 45},
        font={"family": "system-ui, sans-serif", "size": 12, "color": INK},
        legend={"orientation": "h", "x": 0, "yref": "container", "y": 1, "yanchor": "top"},
        showlegend=True,
        hoverlabel_namelength=-1,
    )


def series(label: str, marks: Marks, **options: Any) -> go.Scatter:
    """A line with markers for one data set."""
    style = {"mode": "lines+markers", "marker": marks[label] | {"size": 7}, "line_width": 1.5}
    return go.Scatter(name=text(label), legendgroup=label, **style | options)


def bars(label: str, marks: Marks, **options: Any) -> go.Bar:
    """Bars for one data set."""
    return go.Bar(name=text(label), legendgroup=label, marker_color=marks[label]["color"], **options)


def finished(title: str, caption: str, figure: go.Figure) -> Figure:
    """The figure for the page, with each data set once in its legend."""
    named = set()
    for trace in figure.data:
        trace.showlegend = trace.legendgroup is not None and trace.legendgroup not in named
        named.add(trace.legendgroup)
    return Figure(title, caption, json.loads(figure.to_json()))
