"""`waygraph compare`."""

from typing import Annotated

import typer

import waygraph
from waygraph.cli.options import By, Detailed, Json, Seed, example
from waygraph.cli.views import present

app = typer.Typer()


@app.command(epilog=example("compare jc:elderly chain", "compare taxis simulated walks --by mode"))
def compare(
    observed: Annotated[
        str, typer.Argument(help="The real data, as NAME or NAME:GROUP.", show_default=False)
    ],
    candidates: Annotated[list[str], typer.Argument(help="The data to judge.", show_default=False)],
    max_order: Annotated[
        int | None, typer.Option(help="The highest order, for paths.", show_default="3")
    ] = None,
    match_size: Annotated[bool, typer.Option(help="Cut the larger set down to the smaller.")] = True,
    repeats: Annotated[int, typer.Option(min=1, max=10_000, help="How many samples to average.")] = 10,
    detailed: Detailed = False,
    by: By = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Compare data sets metric by metric, each difference beside the real data's own noise."""
    with waygraph.connect() as store:
        table = waygraph.compare(
            store,
            observed,
            *candidates,
            max_order=max_order,
            match_size=match_size,
            repeats=repeats,
            detailed=detailed,
            by=by,
            seed=seed,
        )
    present(table, "compare", as_json=as_json)
