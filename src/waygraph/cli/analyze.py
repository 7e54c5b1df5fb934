"""`waygraph analyze`: measure selections."""

from typing import Annotated, Literal

import typer

import waygraph
from waygraph.cli.options import (
    By,
    Detailed,
    Json,
    MaxOrder,
    Order,
    Replace,
    Scheduler,
    Seed,
    Selections,
    Top,
    example,
    group,
)
from waygraph.cli.views import present, present_dataset

app = group("Measure paths and trips.")


@app.command(epilog=example("analyze lengths taxis --by mode"))
def lengths(
    selections: Selections,
    histogram: Annotated[bool, typer.Option("--histogram", help="Give shares in bins that double.")] = False,
    detailed: Detailed = False,
    by: By = None,
    as_json: Json = False,
) -> None:
    """Path lengths in nodes and metres, with their tails."""
    with waygraph.connect() as store:
        table = waygraph.analyze_lengths(store, *selections, histogram=histogram, detailed=detailed, by=by)
    present(table, "lengths", as_json=as_json)


@app.command(epilog=example("analyze orders flights --max-order 3"))
def orders(
    selections: Selections,
    max_order: MaxOrder = None,
    detailed: Detailed = False,
    by: By = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """De Bruijn layers, the test for the optimal order, and held-out log-loss."""
    with waygraph.connect() as store:
        table = waygraph.analyze_orders(
            store, *selections, max_order=max_order, detailed=detailed, by=by, seed=seed
        )
    present(table, "orders", as_json=as_json)


@app.command(epilog=example('analyze subpaths taxis --order 3 --street "Rua de Cedofeita"'))
def subpaths(
    selections: Selections,
    order: Order = 2,
    top: Top = 20,
    through: Annotated[str | None, typer.Option(help="Only those that visit the node with this id.")] = None,
    street: Annotated[str | None, typer.Option(help="Only those that go along this street.")] = None,
    write_layer: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Also store this order's whole layer as State and NEXT."),
    ] = None,
    replace: Replace = False,
    detailed: Detailed = False,
    by: By = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """The most used subpaths."""
    if write_layer is not None and (len(selections) > 1 or by):
        raise typer.BadParameter("a layer is written for one selection", param_hint="--write-layer")
    with waygraph.connect() as store:
        table = waygraph.analyze_subpaths(
            store,
            *selections,
            order=order,
            top=top,
            through=through,
            street=street,
            detailed=detailed,
            by=by,
            scheduler=scheduler,
        )
        if write_layer is not None:
            shown = waygraph.write_layer(
                store, selections[0], write_layer, order=order, detailed=detailed, replace=replace
            )
    present(table, "subpaths", as_json=as_json)
    if write_layer is not None and not as_json:
        present_dataset(shown, as_json=False)


@app.command(epilog=example("analyze coverage taxis simulated"))
def coverage(
    selections: Selections,
    max_order: Annotated[int, typer.Option(help="The longest subpaths to give a Jaccard index for.")] = 2,
    top: Top = 10,
    detailed: Detailed = False,
    by: By = None,
    as_json: Json = False,
) -> None:
    """The share of the network visited, and where selections overlap or disagree."""
    with waygraph.connect() as store:
        table = waygraph.analyze_coverage(
            store, *selections, max_order=max_order, top=top, detailed=detailed, by=by
        )
    present(table, "coverage", as_json=as_json)


@app.command(epilog=example("analyze predict taxis", "analyze predict taxis --curve --max-order 2"))
def predict(
    selections: Selections,
    max_order: MaxOrder = None,
    rule: Annotated[
        Literal["most-probable", "sample"], typer.Option(help="How the next step is chosen.")
    ] = "most-probable",
    train_share: Annotated[
        list[float] | None,
        typer.Option(help="The share of paths to train on; repeatable.", show_default="0.5"),
    ] = None,
    curve: Annotated[bool, typer.Option("--curve", help="Train on shares from 0 to 0.99.")] = False,
    splits: Annotated[int, typer.Option(min=1, max=10_000, help="How many random splits.")] = 10,
    size: Annotated[
        int | None, typer.Option(help="First cut each selection down to this many paths.")
    ] = None,
    detailed: Detailed = False,
    by: By = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """How well each order predicts the next step of held-out paths."""
    with waygraph.connect() as store:
        table = waygraph.analyze_predict(
            store,
            *selections,
            max_order=max_order,
            rule=rule,
            train_shares=train_share or (waygraph.TRAINING_CURVE if curve else (0.5,)),
            splits=splits,
            size=size,
            detailed=detailed,
            by=by,
            seed=seed,
        )
    present(table, "predict", as_json=as_json)


@app.command(epilog=example("analyze anomalies flights", "analyze anomalies simulated --against taxis"))
def anomalies(
    selections: Selections,
    against: Annotated[
        str | None, typer.Option(help="Test against this selection, not the order below.")
    ] = None,
    order: Order = 2,
    fdr: Annotated[float, typer.Option(help="The share of false discoveries to allow.")] = 0.05,
    top: Annotated[
        int | None, typer.Option(min=1, help="How many to list.", show_default="20, or all with --json")
    ] = None,
    detailed: Detailed = False,
    by: By = None,
    as_json: Json = False,
) -> None:
    """Subpaths used more or less than expected."""
    with waygraph.connect() as store:
        table = waygraph.analyze_anomalies(
            store,
            *selections,
            against=against,
            order=order,
            fdr=fdr,
            top=top or (None if as_json else 20),
            detailed=detailed,
            by=by,
        )
    present(table, "anomalies", as_json=as_json)


@app.command(epilog=example("analyze mobility jc jc:young jc:elderly", "analyze mobility jc --by gender"))
def mobility(selections: Selections, by: By = None, seed: Seed = 0, as_json: Json = False) -> None:
    """The five mobility metrics and the hourly profile, also at equal group size."""
    with waygraph.connect() as store:
        table = waygraph.analyze_mobility(store, *selections, by=by, seed=seed)
    present(table, "mobility", as_json=as_json)
