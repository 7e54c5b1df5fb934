"""The figures of the cohort paper."""

import pandas as pd

from waygraph.report.measures import TRIP_MEASURES, titled
from waygraph.report.page import Figure
from waygraph.report.plots import BAND, INK, Marks, bars, finished, panels, series, text


def signature_figure(mobility: pd.DataFrame, marks: Marks) -> Figure:
    """Figure 1, from the table of `analyze mobility`: the five metrics, and the hours of the day."""
    known = mobility.dropna(subset="value")
    metrics = [metric for metric in TRIP_MEASURES if (known["metric"] == metric).any()] or ["step_length"]
    wide = [{"colspan": len(metrics)}, *[None] * (len(metrics) - 1)]
    titles = [*map(titled, metrics), "Trips by the hour in which they start"]
    figure = panels(
        titles, len(metrics), height=200, specs=[[{}] * len(metrics), wide], vertical_spacing=0.14
    )
    for label, rows in known.groupby("dataset", sort=False):
        label = str(label)  # noqa: PLW2901
        for column, metric in enumerate(metrics, 1):
            row = rows[rows["metric"] == metric]
            where = {"x": [text(label)] * len(row)}
            figure.add_trace(bars(label, marks, **where, y=row["size_matched"]), 1, column)
            interval = {
                "array": row["high"] - row["value"],
                "arrayminus": row["value"] - row["low"],
                "color": INK,
            }
            raw = {"color": "white", "size": 7, "line": {"color": INK, "width": 1.5}}
            figure.add_scatter(
                **where, y=row["value"], mode="markers", marker=raw, error_y=interval | {"thickness": 1},
                name="at its own size", legendgroup=":raw", legendrank=2000, row=1, col=column,
            )  # fmt: skip
        hours = rows[rows["section"] == "hours"]
        figure.add_trace(
            series(label, marks, x=list(range(len(hours))), y=hours["value"], yhoverformat=".1%"), 2, 1
        )
    figure.update_xaxes(type="category", showticklabels=False, showgrid=False, row=1)
    figure.update_xaxes(title="hour", dtick=2, range=[-0.3, 23.3], row=2).update_yaxes(
        tickformat=".0%", rangemode="tozero", row=2
    )
    return finished(
        "Mobility signatures",
        "Bars are at equal size, with each set thinned to the smallest. Circles are the raw figures, with 95% "
        "intervals. Where a circle is far from its bar, the raw figure mostly reflects how many trips there are.",
        figure.update_layout(barmode="overlay", bargap=0.35),
    )


def evaluation_figure(judged: pd.DataFrame, marks: Marks) -> Figure:
    """Figure 2: each synthetic set's five metrics beside the real ones, and their relative errors."""
    rows = judged[judged["metric"].isin(list(TRIP_MEASURES))]
    metrics, labels = list(rows["metric"].unique()), list(rows["label"].unique())
    observed = next(iter(marks))
    titles = [*map(titled, metrics), *["relative error"] * len(metrics)]
    figure = panels(
        titles, len(metrics), height=max(26 * len(labels), 70), shared_yaxes=True, horizontal_spacing=0.03
    )
    for column, metric in enumerate(metrics, 1):
        part = rows[rows["metric"] == metric]
        flat = {"y": part["label"].map(text), "orientation": "h"}
        real = {"symbol": "line-ns", "size": 16, "line": {"color": INK, "width": 2}}
        noise = {
            "x": 2 * part["floor_high"],
            "base": -part["floor_high"],
            "marker_color": BAND,
            "hoverinfo": "skip",
        }
        figure.add_bar(
            **flat, **noise, width=0.9, name="noise", legendgroup=":noise", legendrank=2000, row=2, col=column
        )
        for candidate, own in part.groupby("candidate", sort=False):
            for row, value, low, high in (
                (1, "value", "low", "high"),
                (2, "error", "error_low", "error_high"),
            ):
                whisker = (
                    {"array": own[high] - own[value], "arrayminus": own[value] - own[low]}
                    if low in own
                    else {}
                )
                placed = {"x": own[value], "y": own["label"].map(text), "orientation": "h", "width": 0.55}
                trace = bars(str(candidate), marks, **placed, error_x=whisker | {"thickness": 1, "width": 2})
                figure.add_trace(trace, row, column)
        figure.add_scatter(
            **flat, x=part["observed"], mode="markers", marker=real, name=text(observed), legendgroup=observed,
            row=1, col=column,
        )  # fmt: skip
    figure.update_yaxes(type="category", categoryarray=list(map(text, labels)), autorange="reversed")
    figure.update_xaxes(nticks=4, tickangle=0)
    figure.update_xaxes(tickformat=".1~%", hoverformat="+.1%", zeroline=True, zerolinecolor=INK, row=2)
    whiskers = " Whiskers span the runs with different seeds." * ("low" in rows)
    return finished(
        "Synthetic against real trips",
        f"Above, each figure beside that of {observed}. Below, its error, over the grey band of the noise.{whiskers}",
        figure.update_layout(barmode="overlay"),
    )
