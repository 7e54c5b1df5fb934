"""Commands that make data sets from others: generate and route."""

from pathlib import Path
from typing import Annotated

import typer

import waygraph
from waygraph.cli.options import Json, NewName, Replace, Seed, Selection, Settings, example, pairs
from waygraph.cli.views import present_dataset

app = typer.Typer()


@app.command(
    epilog=example(
        "generate cohort jc:elderly --as riders --save elderly-model",
        "generate multi-order taxis --as routes --set order=3",
        "generate llm jc:elderly --as written --set recipe=paper --set epochs=1",
    )
)
def generate(
    model: Annotated[
        str,
        typer.Argument(
            help="For trips: cohort, markov or llm. For paths: route-choice, multi-order, shortest or random-walk. "
            "Or a folder that --save wrote.",
            show_default=False,
        ),
    ],
    selection: Annotated[
        str, typer.Argument(help="NAME or NAME:GROUP to learn from, or a network to walk on.")
    ],
    name: NewName,
    like: Annotated[
        str | None, typer.Option(help="The selection whose size, lengths and endpoints to copy.")
    ] = None,
    count: Annotated[int | None, typer.Option(help="Make this many paths or trajectories instead.")] = None,
    steps: Annotated[
        int | None, typer.Option(help="Steps of each walk on a bare network.", show_default="200")
    ] = None,
    settings: Settings = None,
    save: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Save the fitted model there.")] = None,
    seed: Seed = 0,
    replace: Replace = False,
    as_json: Json = False,
) -> None:
    """Generate synthetic paths or trips as a new data set."""
    with waygraph.connect() as store:
        shown = waygraph.generate(
            store, model, selection, name, like=like, count=count, steps=steps, settings=pairs(settings, "--set"),
            save_to=save, seed=seed, replace=replace,
        )  # fmt: skip
    present_dataset(shown, as_json=as_json)


@app.command(epilog=example("route jc:elderly --network jersey-city --as elderly-routes"))
def route(
    selection: Selection,
    network: Annotated[str, typer.Option(help="The stored network to route over.", show_default=False)],
    name: NewName,
    mode: Annotated[str, typer.Option(help="car, bicycle, walk or bus.")] = "bicycle",
    within: Annotated[
        float, typer.Option(min=1, help="The most metres from a station to its junction.")
    ] = 250,
    replace: Replace = False,
    as_json: Json = False,
) -> None:
    """Put trips onto streets by their shortest routes, as a new data set of paths."""
    with waygraph.connect() as store:
        shown = waygraph.route(
            store, selection, name, network=network, mode=mode, within=within, replace=replace
        )
    present_dataset(shown, as_json=as_json)
