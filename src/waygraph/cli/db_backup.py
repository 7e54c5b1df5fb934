"""`waygraph db backup` and `restore`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import waygraph
from waygraph.cli.options import Json, example
from waygraph.cli.output import print_outcome

app = typer.Typer()
File = Annotated[Path, typer.Argument(help="The backup, a zip file.", show_default=False)]


@app.command(epilog=example("db backup graph.zip"))
def backup(
    file: File,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace the file, once the new is whole.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Write the local server's whole graph to one file. The server pauses meanwhile."""
    made = waygraph.backup(file, replace=replace)
    print_outcome(made, f"Wrote {_contents(made)} to {file}.", as_json=as_json)


@app.command(epilog=example("db restore graph.zip"))
def restore(
    file: File,
    replace: Annotated[bool, typer.Option("--replace", help="Destroy all that the graph holds now.")] = False,
    as_json: Json = False,
) -> None:
    """Make a backup the local server's whole graph."""
    made = waygraph.restore(file, replace=replace)
    print_outcome(made, f"Restored {_contents(made)}, as of {made['created_at']}.", as_json=as_json)


def _contents(made: dict[str, Any]) -> str:
    names = ", ".join(map(str, made["datasets"])) or "none"
    return f"{made['nodes']:,} nodes and {made['relationships']:,} relationships (data sets: {names})"
