"""`waygraph db browser`, `db queries` and `db bloom`: Neo4j's own viewers."""

import webbrowser
from pathlib import Path
from typing import Annotated

import typer

import waygraph
from waygraph.cli.options import Replace, example
from waygraph.cli.output import print_fields, say

app = typer.Typer()


@app.command(epilog=example("db browser"))
def browser(
    launch: Annotated[bool, typer.Option("--open/--no-open", help="Open a web browser.")] = True,
) -> None:
    """Open Neo4j Browser on the local server, with a guide to the shipped queries."""
    server = waygraph.start_server()
    if not server["local"]:
        raise waygraph.ServerError(
            f"NEO4J_URI names your own server, {server['uri']}. Open that server's own Browser, and import "
            "what `waygraph db queries FOLDER` writes."
        )
    print_fields({name: server[name] for name in ("browser", "username", "password_file")})
    say("Log in with the password in that file, and the guide opens.")
    if launch:
        webbrowser.open(server["browser"])


@app.command(epilog=example("db queries for-browser"))
def queries(
    folder: Annotated[Path, typer.Argument(help="Where to write the files.", show_default=False)],
    replace: Replace = False,
) -> None:
    """Write the shipped queries and the style sheet, for the Browser of your own server to import."""
    for file in waygraph.export_queries(folder, replace=replace):
        say(f"Wrote {file}.")


@app.command(epilog=example("db bloom waygraph.json", "db bloom taxis.json --scale taxis"))
def bloom(
    file: Annotated[Path, typer.Argument(help="The .json file to write.", show_default=False)],
    scale: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Fit widths and colours to this data set.", show_default="all"),
    ] = None,
    replace: Replace = False,
) -> None:
    """Write a Neo4j Bloom perspective for the stored graph."""
    with waygraph.connect() as store:
        phrases = waygraph.export_perspective(store, file, scale=scale, replace=replace)
    say(f"Wrote {file}. Import it in Bloom's gallery of perspectives, and search for:")
    for phrase in phrases:
        say(f"  {phrase}")
