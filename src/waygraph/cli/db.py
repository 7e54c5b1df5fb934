"""`waygraph db`: the server."""

import webbrowser
from typing import Annotated

import typer

import waygraph
from waygraph.cli.options import Json, example, group
from waygraph.cli.output import print_fields, print_json, say

app = group("Manage the local Neo4j server.")


@app.command(epilog=example("db start"))
def start(as_json: Json = False) -> None:
    """Start the server. Any command that needs it does so too."""
    (print_json if as_json else print_fields)(waygraph.start_server())


@app.command(epilog=example("db stop"))
def stop() -> None:
    """Stop the local server. Its data stays."""
    say("Stopped the local server." if waygraph.stop_server() else "The local server is not running.")


@app.command(epilog=example("db status --json"))
def status(as_json: Json = False) -> None:
    """Say whether the server runs, and how to log in."""
    (print_json if as_json else print_fields)(waygraph.server_status())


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
