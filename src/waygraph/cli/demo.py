"""`waygraph demo`."""

import sys
from pathlib import Path
from shutil import which

import typer

import waygraph
from waygraph.cli.options import example
from waygraph.cli.output import say
from waygraph.cli.views import present

app = typer.Typer()

_NEXT = """\
Everything above is made up. It stays in Neo4j as the data sets demo-*.

Open the graph in Neo4j Browser:
  {run} db browser

Load real data:
  {run} load trips jc --citibike JC 2019
  {run} analyze mobility jc:young jc:elderly
  {run} load network streets --place "Jersey City, NJ"
  {run} load paths mine routes.csv --network streets

The server keeps running until: {run} db stop"""


@app.command(epilog=example("demo"))
def demo() -> None:
    """Load, analyse, generate and compare, on a made-up town."""
    with waygraph.connect() as store:
        for step in waygraph.run_demo(store):
            say(f"\n{step.title}", "bold cyan")
            say(f"$ waygraph {step.command}\n", "dim")
            present(step.table, step.command)
    script = Path(sys.argv[0])
    say("\n" + _NEXT.format(run="waygraph" if which("waygraph") or script.stem != "waygraph" else script))
