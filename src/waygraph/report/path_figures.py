"""The figures of the higher-order paper, but for its map."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from waygraph.model.arrays import Floats, Ints
from waygraph.report.page import Figure
from waygraph.report.plots import INK, Marks, bars, finished, panels, series, text
from waygraph.report.travellers import Travellers

_BINS_A_DECADE = 6
_TICKS = np.outer(10 ** np.arange(8), [1, 3]).ravel()


def length_figure(
    lengths: Mapping[str, Mapping[str, Floats]],
    travellers: Mapping[str, Travellers],
    marks: Marks,
    least: int,
) -> Figure:
    """Figure 2, with cells of `least` travellers or more in the place of a point for each path."""
    units = [unit for unit in ("nodes", "metres") if all(unit in found for found in lengths.values())]
    joint = list(lengths) if len(units) == 2 else []
    titles = [f"Length in {unit}" for unit in units] + [f"{label}: nodes against metres" for label in joint]
    figure = panels(titles, len(units), height=220, horizontal_spacing=0.09)
    for position, (label, found) in enumerate(lengths.items()):
        bins = [(np.log10(found[unit].clip(1)) * _BINS_A_DECADE).astype(np.int64) for unit in units]
        for column, values in enumerate(bins, 1):
            share = _shares([values], travellers[label], least)
            known = ~np.isnan(share)
            figure.add_trace(series(label, marks, x=_middles(len(share))[known], y=share[known]), 1, column)
        if joint:
            share, cell = _shares(bins, travellers[label], least), (position // 2 + 2, position % 2 + 1)
            filled = np.argwhere(~np.isnan(share))
            spans = [slice(at.min(), at.max() + 1) if len(at) else slice(0, 0) for at in filled.T]
            x, y = (10 ** (np.arange(span.start, span.stop + 1) / _BINS_A_DECADE) for span in spans)
            hover = "about %{x:,.0f} nodes and %{y:,.0f} m: %{z:.2~%} of paths<extra></extra>"
            heat = go.Heatmap(
                x=x, y=y, z=share[*spans].T, coloraxis="coloraxis", hoverongaps=False, hovertemplate=hover
            )
            figure.add_trace(heat, *cell)
            figure.update_xaxes(title="nodes", matches="x3" if position else None, row=cell[0], col=cell[1])
            figure.update_yaxes(title="metres", matches="y3" if position else None, row=cell[0], col=cell[1])
    percents = [f"{tick / 1e4:g}%" for tick in _TICKS]
    for update in (figure.update_xaxes, figure.update_yaxes):
        update(type="log", tickvals=_TICKS, ticktext=[f"{tick:,}" for tick in _TICKS])
    figure.update_yaxes(
        title="share of paths", tickvals=_TICKS / 1e6, ticktext=percents, hoverformat=".3~%", row=1
    )
    scale = {
        "title": "share of paths",
        "tickformat": ".0%",
        "thickness": 12,
        "len": 0.4,
        "y": 0,
        "yanchor": "bottom",
    }
    return finished(
        "Path lengths",
        "The right end of a curve is the tail of very long paths, which simulations tend to miss. Lengths that fewer "
        f"than {least} travellers share are left out.",
        figure.update_layout(coloraxis={"colorscale": "Viridis", "colorbar": scale}),
    )


def _shares(bins: list[Ints], travellers: Travellers, least: int) -> Floats:
    shape = [int(values.max()) + 1 for values in bins]
    usage = travellers.usage(np.ravel_multi_index(bins, shape), np.arange(len(bins[0])), int(np.prod(shape)))
    rounded = [float(f"{share:.2g}") for share in usage.share]
    return np.where(usage.travellers >= least, rounded, np.nan).reshape(shape)


def _middles(count: int) -> Floats:
    return 10 ** ((np.arange(count) + 0.5) / _BINS_A_DECADE)


def order_figure(orders: pd.DataFrame, marks: Marks) -> Figure:
    """Figure 3."""
    columns = {"nodes": "Nodes", "edges": "Edges", "mean_degree": "Mean degree", "density": "Density"}
    figure, optimal = panels(list(columns.values()), height=220), []
    for label in filter(set(orders["dataset"]).__contains__, marks):
        rows = orders[orders["dataset"] == label]
        optimal += [f"{label} {order}" for order in rows.loc[rows["optimal"], "order"]]
        for position, column in enumerate(columns, 1):
            figure.add_trace(series(label, marks, x=rows["order"], y=rows[column]), 1, position)
    figure.update_xaxes(title="order", dtick=1).update_yaxes(rangemode="tozero")
    return finished(
        "The network of subpaths, by order",
        "At order k, a node is k places in a row and an edge is a step from there. More edges mean more varied "
        f"routes, or just more data. The optimal order, or how far back routes remember: {', '.join(optimal)}.",
        figure,
    )


def coverage_figure(coverage: pd.DataFrame, visits: pd.DataFrame, marks: Marks) -> Figure:
    """Figure 4. `visits` has a column for the observed data and for each candidate, and a row for each node."""
    observed, *others = visits.columns
    whole = "coverage" if (coverage["metric"] == "coverage").any() else "visited"
    titles = [
        "Share of all nodes visited" if whole == "coverage" else "Nodes visited",
        "Nodes in common (Jaccard)",
    ]
    figure = panels(
        [*titles, *["Visits to each node"] * len(others)],
        3 if len(others) == 1 else 2,
        horizontal_spacing=0.1,
    )
    for found in coverage[coverage["metric"] == whole].to_dict("records"):
        label, form = found["dataset"], "%{y:.0%}" if whole == "coverage" else "%{y:,}"
        figure.add_trace(bars(label, marks, x=[text(label)], y=[found["value"]], texttemplate=form), 1, 1)
    pairs = coverage[coverage["metric"] == "jaccard_nodes"]
    names = [
        f"{text(one)}<br>and {text(other)}"
        for one, other in zip(pairs["dataset"], pairs["other"], strict=True)
    ]
    figure.add_bar(
        x=names, y=pairs["value"], marker_color="#c4cad1", texttemplate="%{y:.2f}", name="", row=1, col=2
    )
    figure.update_xaxes(type="category", tickfont_size=11, row=1)
    figure.update_yaxes(tickformat=".0%" if whole == "coverage" else ",", row=1, col=1)
    figure.update_yaxes(range=[0, 1], row=1, col=2)
    doublings = np.frexp(np.ceil(visits.to_numpy()))[1]
    size = int(doublings.max()) + 1
    ticks = ["0", *(f"{2**power:,}" for power in range(size - 1))]
    for position, label in enumerate(others):
        row, col = (1, 3) if len(others) == 1 else (position // 2 + 2, position % 2 + 1)
        nodes = np.bincount(doublings[:, position + 1] * size + doublings[:, 0], minlength=size**2).astype(
            float
        )
        nodes[0] = 0
        nodes = np.where(nodes > 0, nodes, np.nan).reshape(size, size)
        hover = "%{customdata:,} nodes<extra></extra>"
        heat = {"z": np.log10(nodes), "customdata": nodes, "coloraxis": "coloraxis", "hoverongaps": False}
        figure.add_heatmap(**heat, hovertemplate=hover, row=row, col=col)
        diagonal = {"mode": "lines", "line": {"color": INK, "width": 1, "dash": "dot"}, "hoverinfo": "skip"}
        shift = np.log2(visits[label].sum() / visits[observed].sum())
        figure.add_scatter(x=[1, size], y=[1 + shift, size + shift], **diagonal, row=row, col=col)
        axis = {"type": "linear", "range": [-0.5, size - 0.5], "showgrid": False, "row": row, "col": col}
        axis |= {"tickvals": list(range(size))[:: 1 + size // 7], "ticktext": ticks[:: 1 + size // 7]}
        figure.update_xaxes(title=text(observed), **axis).update_yaxes(title=text(label), **axis)
    scale = {
        "title": "nodes",
        "tickvals": list(range(7)),
        "ticktext": [f"{10**n:,}" for n in range(7)],
        "thickness": 12,
    }
    scale |= {"lenmode": "pixels", "len": 250, "y": 0, "yanchor": "bottom"}
    return finished(
        "Coverage and overlap",
        "At the data's own sizes, so a larger set covers more. Where two sets use the same places equally "
        "often, their nodes lie along the dotted line.",
        figure.update_layout(coloraxis={"colorscale": "Viridis", "colorbar": scale}, barmode="overlay"),
    )


def prediction_figure(
    predict: pd.DataFrame, curve: pd.DataFrame, orders: pd.DataFrame, marks: Marks
) -> Figure:
    """Figure 5: a row for all paths, and one for each group, whose labels end like `[mode=car]`."""
    labels = list(predict["dataset"].unique())
    groups = list(dict.fromkeys(["", *(label[label.rfind("[") :] for label in labels if label not in marks)]))
    columns = [
        ("Accuracy by order", predict, "order", "accuracy"),
        (f"Accuracy at order {curve['order'].max()}", curve, "train_share", "accuracy"),
        ("Entropy in bits", orders, "order", "entropy"),
    ]
    figure = panels([f"{title} {group}" for group in groups for title, *_ in columns], 3, height=200)
    for row, group in enumerate(groups, 1):
        for label in (label for label in marks if label + group in labels):
            for column, (_, table, x, y) in enumerate(columns, 1):
                part = table[table["dataset"] == label + group]
                spread = {"array": part.get("sd"), "thickness": 1, "width": 2, "color": marks[label]["color"]}
                figure.add_trace(series(label, marks, x=part[x], y=part[y], error_y=spread), row, column)
    figure.update_xaxes(title="order", dtick=1).update_yaxes(tickformat=".0%")
    figure.update_xaxes(title="share of paths trained on", dtick=0.25, tickformat=".0%", col=2)
    return finished(
        "Predicting the next step",
        "How often the most probable next step is the one that a held-out path takes, given its last k places. "
        "Synthetic paths that are easier to predict than real ones are too regular. Whiskers are standard "
        "deviations over splits. Each set is at its own size.",
        figure.update_yaxes(tickformat=".2~f", rangemode="tozero", col=3),
    )


def matched_figure(judged: pd.DataFrame, marks: Marks) -> Figure:
    """Figure 8, from the rows of a comparison at equal sizes: a panel for each candidate and group."""
    rows = judged[judged["metric"].str.startswith("accuracy_")]
    parts = list(rows.groupby(["candidate", "group"], sort=False))[:12]
    columns = min(len(parts), 3)
    titles = [f"{group} {part['size'].iloc[0]:,.0f} paths each" for (_, group), part in parts]
    figure = panels(titles, columns, height=190)
    for position, ((candidate, _), part) in enumerate(parts):
        order = part["metric"].str.removeprefix("accuracy_").astype(int)
        for label, column in ((next(iter(marks)), "observed"), (str(candidate), "value")):
            line = series(label, marks, x=order, y=part[column])
            figure.add_trace(line, position // columns + 1, position % columns + 1)
    return finished(
        "Next-step accuracy at equal size",
        "More paths make prediction easier. Here the larger set is cut down to the smaller, so a gap that is left is "
        "not one of size.",
        figure.update_xaxes(title="order", dtick=1).update_yaxes(tickformat=".1~%"),
    )
