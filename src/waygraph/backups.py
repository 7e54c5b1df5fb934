"""Back up and restore the local server's whole graph."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from waygraph.graph.drafts import is_changing
from waygraph.graph.dumps import check_backup, read_backup, write_backup
from waygraph.graph.schema import check_format
from waygraph.graph.server import LocalServer
from waygraph.graph.store import Address, Store
from waygraph.model.errors import DatasetError, InputError, ServerError

_CONTENTS = """RETURN
    COLLECT { MATCH (d:Dataset) WHERE d.waygraph_key IS NOT NULL RETURN d.name ORDER BY d.name } AS datasets,
    COUNT { () } - COUNT { (:WaygraphStore) } AS nodes, COUNT { ()-->() } AS relationships"""


def backup(file: Path | str, *, home: Path | str | None = None, replace: bool = False) -> dict[str, Any]:
    """Write the whole graph to one file, with your own nodes and indexes, and return what it holds.

    The server pauses meanwhile. `home` is as in `connect`.
    """
    file, server = Path(file), _local_server(home, "dump")
    if file.is_dir() or not file.parent.is_dir():
        raise InputError(f"{file} cannot be written. Name a file in a folder that exists.")
    if file.exists() and not replace:
        raise InputError(f"{file} exists. Choose another name, or add --replace.")
    with _alone(server):
        if not server.data.exists():
            raise InputError(f"There is no graph in {server.home} to back up. Check WAYGRAPH_HOME.")
        with Store(server) as store:  # starting also recovers from a kill, which a dump needs
            check_format(store)
            contents = store.read(_CONTENTS)[0]
        contents["created_at"] = datetime.now(UTC).isoformat(timespec="seconds")
        server.stop()
        write_backup(server, file, contents)
    return {"file": str(file)} | contents


def restore(file: Path | str, *, home: Path | str | None = None, replace: bool = False) -> dict[str, Any]:
    """Make a backup the whole graph, and return what it holds. A graph with any data needs `replace`.

    The graph stays as it was unless the backup is whole and has been unpacked.
    """
    file, server = Path(file), _local_server(home, "load")
    manifest = check_backup(file)
    with _alone(server):
        if server.data.exists() and not replace:
            with Store(server) as store:
                nodes = store.read(_CONTENTS)[0]["nodes"]
            if nodes:
                raise DatasetError(
                    f"The graph holds {nodes:,} nodes, which a restore would destroy. Add --replace, or set "
                    "WAYGRAPH_HOME to a new folder."
                )
        server.stop()
        read_backup(server, file)
    return {"file": str(file)} | {
        name: manifest[name] for name in manifest if name not in ("format", "neo4j")
    }


def _local_server(home: Path | str | None, command: str) -> LocalServer:
    if not home and (address := Address.from_environment()):
        raise ServerError(
            f"NEO4J_URI names your own server, {address.uri}, whose files waygraph cannot reach. Use "
            f"`neo4j-admin database {command}` there, or Aura's snapshots; or unset NEO4J_URI for the local server."
        )
    return LocalServer(Path(home) if home else None)


@contextmanager
def _alone(server: LocalServer) -> Iterator[None]:
    """Keep new commands waiting, cut short no load or drop, and start the server again if it ran."""
    with server.lock():
        running = server.running()
        if running:
            with Store(server) as store:
                if is_changing(store):
                    raise DatasetError("A load or drop is under way. Try again when it has ended.")
        yield
        if running:
            server.start()
