"""`waygraph study`: a paper's whole experiment in one command."""

from typing import Annotated

import typer

import waygraph
from waygraph.cli.options import Detailed, Json, MaxOrder, Seed, example, group
from waygraph.cli.output import print_json, records, say
from waygraph.cli.views import present

app = group("Run a whole study.")
_TITLES = {
    "lengths": "Path lengths",
    "orders": "De Bruijn layers and the optimal order",
    "coverage": "Coverage and overlap, at the data's own sizes",
    "predict": "Next-step accuracy by order",
    "curve": "Next-step accuracy by training share",
    "compare": "Against the observed paths, at equal sizes",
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
    as_json: Json = False,
) -> None:
    """Compare observed and simulated paths in every higher-order measure, beside random walks."""
    with waygraph.connect() as store:
        tables = waygraph.study_routes(
            store, observed, simulated, max_order=max_order, detailed=detailed, seed=seed
        )
    if as_json:
        print_json([{"table": name} | row for name, table in tables.items() for row in records(table)])
        return
    for name, table in tables.items():
        say(f"\n{_TITLES[name]}\n", "bold cyan")
        present(table, name)
