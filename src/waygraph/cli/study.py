"""`waygraph study`: a paper's whole experiment in one command."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated

import typer

import waygraph
from waygraph.cli.options import (
    Detailed,
    Json,
    MaxOrder,
    MinTravellers,
    Report,
    Scheduler,
    Seed,
    Settings,
    example,
    group,
    pairs,
)
from waygraph.cli.output import print_json, records, say, say_report
from waygraph.cli.views import present

if TYPE_CHECKING:
    import pandas as pd

app = group("Run a whole study.")
_TITLES = {
    "lengths": "Path lengths",
    "orders": "De Bruijn layers and the optimal order",
    "coverage": "Coverage and overlap, at the data's own sizes",
    "predict": "Next-step accuracy by order",
    "curve": "Next-step accuracy by training share",
    "compare": "Against the observed paths, at equal sizes",
    "mobility": "The real groups",
    "scores": "Synthetic trips against the target group",
}


@app.command(epilog=example("study routes taxis commuters"))
def routes(
    observed: Annotated[
        str, typer.Argument(help="The observed paths, as NAME or NAME:GROUP.", show_default=False)
    ],
    simulated: Annotated[
        str, typer.Argument(help="The simulated paths, on the same network.", show_default=False)
    ],
    max_order: MaxOrder = None,
    detailed: Detailed = False,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    report: Report = None,
    min_travellers: MinTravellers = 5,
    as_json: Json = False,
) -> None:
    """Compare observed and simulated paths in every higher-order measure, beside random walks."""
    with waygraph.connect() as store:
        tables = waygraph.study_routes(
            store, observed, simulated, max_order=max_order, detailed=detailed, seed=seed, scheduler=scheduler
        )
        if report:
            waygraph.report_routes(
                store,
                report,
                tables,
                observed,
                simulated,
                detailed=detailed,
                seed=seed,
                min_travellers=min_travellers,
            )
    _present(tables, as_json=as_json)
    say_report(report, as_json=as_json)


@app.command(
    epilog=example(
        "study cohorts jc --target elderly", "study cohorts jc --model llm --train-on elderly --seeds 1"
    )
)
def cohorts(
    name: Annotated[str, typer.Argument(help="A data set of trips.", show_default=False)],
    target: Annotated[str, typer.Option(help="The group to imitate.")] = "elderly",
    model: Annotated[
        list[str] | None,
        typer.Option(help="cohort, markov or llm. Repeat for more.", show_default="markov, cohort"),
    ] = None,
    train_on: Annotated[
        list[str] | None,
        typer.Option(help="A group, or all. Repeat for more.", show_default="all, young, the target"),
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, max=1000, help="How many repeats.")] = 5,
    held_out: Annotated[
        bool, typer.Option("--held-out/--in-sample", help="Score on bikes that the model has not seen.")
    ] = True,
    settings: Settings = None,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    report: Report = None,
    min_travellers: MinTravellers = 5,
    as_json: Json = False,
) -> None:
    """Train generators on several groups, and score each against the target group."""
    with waygraph.connect() as store:
        tables = waygraph.study_cohorts(
            store, name, target=target, train_on=train_on, models=model, seeds=seeds, held_out=held_out,
            settings=pairs(settings, "--set"), seed=seed, scheduler=scheduler,
        )  # fmt: skip
        if report:
            waygraph.report_cohorts(
                store, report, tables, name, target=target, seed=seed, min_travellers=min_travellers
            )
    _present(tables, as_json=as_json)
    say_report(report, as_json=as_json)


def _present(tables: Mapping[str, "pd.DataFrame"], *, as_json: bool) -> None:
    if as_json:
        print_json([{"table": name} | row for name, table in tables.items() for row in records(table)])
        return
    for name, table in tables.items():
        say(f"\n{_TITLES[name]}\n", "bold cyan")
        present(table, name)
