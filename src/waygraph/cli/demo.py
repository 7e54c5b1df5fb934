"""`waygraph demo`."""

import sys
from pathlib import Path
from shutil import which
from typing import Annotated

import typer

import waygraph
from waygraph.cli.options import example
from waygraph.cli.output import say
from waygraph.cli.views import present

app = typer.Typer()

_NEXT = """\
Everything above is made up. It stays in Neo4j as the data sets demo-*.

Open the report, with its figures and map, in a web browser:
  {report}

Open the graph in Neo4j Browser:
  {run} db browser

Load real data:
  {run} load trips jc --citibike JC 2019
  {run} analyze mobility jc:young jc:elderly
  {run} load network streets --place "Jersey City, NJ"
  {run} load paths mine routes.csv --network streets

The server keeps running until: {run} db stop"""


@app.command(epilog=example("demo", "demo --report demo.html"))
def demo(
    report: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.html", help="Where to write the report.", show_default="waygraph's home folder"
        ),
    ] = None,
) -> None:
    """Load, analyse, generate, compare and report, on a made-up town."""
    with waygraph.connect() as store:
        for step in waygraph.run_demo(store, report=report):
            say(f"\n{step.title}", "bold cyan")
            say(f"$ waygraph {step.command}\n", "dim")
            present(step.table, step.command)
            report = step.report or report
    script = Path(sys.argv[0])
    run = "waygraph" if which("waygraph") or script.stem != "waygraph" else script
    say("\n" + _NEXT.format(run=run, report=report))
