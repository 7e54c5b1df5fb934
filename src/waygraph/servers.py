"""Connect to Neo4j, and manage the local server."""

from pathlib import Path
from typing import Any

from waygraph.graph.server import USERNAME, LocalServer
from waygraph.graph.store import Address, Store
from waygraph.model.errors import ServerError


def connect(*, home: Path | str | None = None) -> Store:
    """The graph: the server that `NEO4J_URI` names, or else the local one, which starts on first use.

    With `home`, always the local server whose data is in that folder.
    """
    address = None if home else Address.from_environment()
    return Store(address or LocalServer(Path(home) if home else None))


def server_status() -> dict[str, Any]:
    """Whether the server that commands would use is `running`, and how to log in to it. Starts nothing."""
    if address := Address.from_environment():
        status = {
            "running": True,
            "uri": address.uri,
            "username": address.username,
            "password_file": None,
            "local": False,
        }
        try:
            with Store(address) as store:
                store.read("RETURN 1")
        except ServerError as error:
            status |= {"running": False, "problem": str(error)}
        return status
    server = LocalServer()
    launch = server.running()
    return {
        "running": launch is not None,
        "uri": launch and launch.uri,
        "username": USERNAME,
        "password_file": str(server.password_file),
        "local": True,
        "browser": launch and launch.browser_url,
        "home": str(server.home),
    }


def start_server() -> dict[str, Any]:
    """Start the local server unless it runs, or check the user's own, and return the status."""
    with connect() as store:
        store.read("RETURN 1")
    return server_status()


def stop_server() -> bool:
    """Stop the local server, and return whether it was running. A user's own server is never stopped."""
    return LocalServer().stop()
