"""Constraints, indexes and the format version.

Every node and relationship that waygraph looks up has the property `waygraph_key`, and every constraint
includes a `waygraph_` property, so none binds the other nodes of a shared server.
"""

from waygraph.graph.store import Store
from waygraph.model.errors import ServerError

FORMAT = 1

_SCHEMA = {
    "waygraph_store": ("CONSTRAINT", "FOR (n:WaygraphStore) REQUIRE n.waygraph_id IS UNIQUE"),
    "waygraph_dataset_key": ("CONSTRAINT", "FOR (n:Dataset) REQUIRE n.waygraph_key IS UNIQUE"),
    "waygraph_dataset_name": ("CONSTRAINT", "FOR (n:Dataset) REQUIRE (n.waygraph_format, n.name) IS UNIQUE"),
    "waygraph_receipt": ("CONSTRAINT", "FOR (n:WaygraphReceipt) REQUIRE n.waygraph_batch IS UNIQUE"),
    "waygraph_junction": ("CONSTRAINT", "FOR (n:Junction) REQUIRE (n.waygraph_key, n.id) IS UNIQUE"),
    "waygraph_station": ("CONSTRAINT", "FOR (n:Station) REQUIRE (n.waygraph_key, n.id) IS UNIQUE"),
    "waygraph_trip": ("INDEX", "FOR (n:Trip) ON (n.waygraph_key, n.row)"),
    "waygraph_path": ("INDEX", "FOR (n:Path) ON (n.waygraph_key, n.row)"),
    "waygraph_state": ("INDEX", "FOR (n:State) ON (n.waygraph_key, n.row)"),
    "waygraph_flow": ("INDEX", "FOR ()-[r:FLOW]-() ON (r.waygraph_key)"),
}
# Keys go on from the highest in use, should a user have deleted this node.
_STORE = """OPTIONAL MATCH (d:Dataset|WaygraphDraft) WITH coalesce(max(d.waygraph_key), 0) AS last
    MERGE (s:WaygraphStore {waygraph_id: 1}) ON CREATE SET s.format = $format, s.last_key = last"""


def check_format(store: Store) -> bool:
    """Whether the graph has been set up. One that a later waygraph wrote is refused."""
    rows = store.read("MATCH (s:WaygraphStore) RETURN s.format AS format")
    if rows and not isinstance(rows[0]["format"], int):
        raise ServerError(
            "The `format` of the WaygraphStore node was edited and is no number. Undo the edit."
        )
    if rows and rows[0]["format"] > FORMAT:
        raise ServerError(
            f"This graph has format {rows[0]['format']}, and this waygraph reads up to {FORMAT}. Upgrade waygraph."
        )
    return bool(rows)


def ensure_schema(store: Store) -> None:
    """Set the graph up before the first write, and again if a user has removed an index."""
    ready = check_format(store)
    missing = _missing(store)
    if missing:
        statements = [
            f"CREATE {_SCHEMA[name][0]} {name} IF NOT EXISTS {_SCHEMA[name][1]}" for name in missing
        ]
        try:
            store.transaction(lambda run: list(map(run, statements)))
        except ServerError:
            if _missing(store):  # otherwise another command made them in the same instant
                raise
    for name in missing:
        store.read("CALL db.awaitIndex($name, 3600)", name=name)
    if not ready:
        store.write(_STORE, format=FORMAT)


def _missing(store: Store) -> list[str]:
    present = {row["name"] for row in store.read("SHOW INDEXES YIELD name")}
    return [name for name in _SCHEMA if name not in present]
