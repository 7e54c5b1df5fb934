"""`waygraph compare`."""

from typing import Annotated, Any

import typer

import waygraph
from waygraph.cli.options import By, Detailed, Json, MinTravellers, Report, Seed, example
from waygraph.cli.output import say_report
from waygraph.cli.views import present

app = typer.Typer()


@app.command(
    epilog=example("compare jc:elderly chain --report chain.html", "compare taxis simulated walks --by mode")
)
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
    report: Report = None,
    min_travellers: MinTravellers = 5,
    as_json: Json = False,
) -> None:
    """Compare data sets metric by metric, each difference beside the real data's own noise."""
    options: dict[str, Any] = {
        "max_order": max_order, "match_size": match_size, "detailed": detailed, "by": by, "seed": seed,
    }  # fmt: skip
    with waygraph.connect() as store:
        table = waygraph.compare(store, observed, *candidates, repeats=repeats, **options)
        if report:
            waygraph.report_comparison(
                store, report, table, observed, *candidates, min_travellers=min_travellers, **options
            )
    present(table, "compare", as_json=as_json)
    say_report(report, as_json=as_json)
