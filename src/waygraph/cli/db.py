"""`waygraph db`: the server."""

import waygraph
from waygraph.cli import db_backup, db_browser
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


app.add_typer(db_browser.app)
app.add_typer(db_backup.app)
