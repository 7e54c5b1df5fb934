"""`waygraph db browser`."""

import webbrowser
from typing import Annotated

import typer

import waygraph
from waygraph.cli.options import example
from waygraph.cli.output import print_fields

app = typer.Typer()


@app.command(epilog=example("db browser"))
def browser(
    launch: Annotated[bool, typer.Option("--open/--no-open", help="Open a web browser.")] = True,
) -> None:
    """Open Neo4j Browser on the local server."""
    server = waygraph.start_server()
    if not server["local"]:
        raise waygraph.ServerError(
            f"NEO4J_URI names your own server, {server['uri']}. Open that server's own Browser."
        )
    print_fields({name: server[name] for name in ("browser", "username", "password_file")})
    if launch:
        webbrowser.open(server["browser"])
