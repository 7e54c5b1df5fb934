"""Every measure of a comparison beside the noise, as a table and a figure."""

import numpy as np
import pandas as pd

from waygraph.report.measures import COPIES
from waygraph.report.page import Block, Figure, Table
from waygraph.report.plots import BAND, SYMBOLS, Marks, finished, panels, text
from waygraph.report.verdicts import BORDERLINE, amount

_LEAST, _MOST = 0.05, 200
_TICKS = [0.1, 0.3, 1, 3, 10, 30, 100]


def scorecard(judged: pd.DataFrame, marks: Marks) -> list[Block]:
    """The figure and the table, from `judge`'s rows."""
    rows = judged.iloc[np.argsort(pd.factorize(judged["theme"])[0], kind="stable")]
    return [] if rows.empty else [_excesses(rows[rows["metric"] != COPIES], marks), _verdicts(rows)]


def _excesses(judged: pd.DataFrame, marks: Marks) -> Figure:
    names = list(judged["name"].unique())
    figure = panels([""], height=20 * len(names))
    groups = list(judged["group"].unique())
    apart = 1 < len(groups) <= len(SYMBOLS)  # then each group has a symbol, and else each candidate
    for label, rows in judged.groupby("label" if apart else "candidate", sort=False):
        mark = marks[rows["candidate"].iloc[0]] | {"size": 9}
        mark |= {"symbol": SYMBOLS[groups.index(rows["group"].iloc[0])]} if apart else {}
        fills = np.where(rows["verdict"] == BORDERLINE, "white", mark["color"]).tolist()
        facts = [
            text(f"{row.label}: {amount(row)}, noise {amount(row, 'floor_high')}")
            for row in rows.itertuples()
        ]
        named = {"name": text(str(label)), "legendgroup": label, "mode": "markers"}
        figure.add_scatter(**named, x=[None], marker=mark)  # so that the legend's mark is a full one
        marker = mark | {"color": fills, "line": {"color": mark["color"], "width": 1.5}}
        where = {"x": rows["excess"].clip(_LEAST, _MOST), "y": rows["name"]}
        figure.add_scatter(**named, **where, marker=marker, text=facts, hoverinfo="text")
    figure.add_vrect(_LEAST / 2, 1, fillcolor=BAND, line_width=0, layer="below")
    figure.update_xaxes(
        type="log",
        range=np.log10([_LEAST / 1.2, 1.3 * np.clip(judged["excess"].fillna(0).max(), 10, _MOST)]),
        tickvals=_TICKS,
        ticksuffix="×",
        title="size of the difference, in multiples of the noise",
    )
    figure.update_yaxes(categoryorder="array", categoryarray=names, range=[len(names) - 0.5, -0.5])
    return finished(
        "Each difference against the noise",
        "Noise is how much two random halves of the observed data differ, at the 95th percentile. A mark in the "
        f"grey band is within it, and a hollow one is too close to call. Marks stop at {_LEAST}× and {_MOST}×.",
        figure.update_layout(margin_t=50),
    )


def _verdicts(judged: pd.DataFrame) -> Table:
    rows = judged.assign(
        cell=[f"{amount(row)} (noise\xa0{amount(row, 'floor_high')})" for row in judged.itertuples()],
    )
    order = {"index": rows["name"].unique(), "columns": rows["label"].unique()}
    shown, tones = (
        rows.pivot(index="name", columns="label", values=values)
        .reindex(**order)
        .fillna("")
        .rename_axis("measure")
        .reset_index(allow_duplicates=True)
        for values in ("cell", "verdict")
    )
    tones.iloc[:, 0] = ""
    return Table(
        "All measures",
        judged.drop(columns=["label", "theme", "distance", "excess"]),
        "● within the noise, ○ past it by no more than chance explains among this many measures, ▲ clearly beyond "
        "it. A signed percentage is the difference from the observed figure. A mismatch or a divergence runs from "
        "0, for the same, to 1, for nothing in common.",
        shown,
        tones,
    )
