"""One de Bruijn layer as `State` nodes and `NEXT` relationships."""

from typing import Any

import pandas as pd

from waygraph.graph.columns import properties_of
from waygraph.graph.lifecycle import Entry, drafting
from waygraph.graph.records import write_nodes, write_relationships
from waygraph.graph.store import Store


def write_layer(store: Store, entry: Entry, states: list[list[Any]], edges: pd.DataFrame) -> None:
    """Store states, each a list of node ids, and edges with `source`, `target`, `count` and `probability`."""
    table = pd.DataFrame({"dataset": entry.name, "order": len(states[0])}, index=range(len(states)))
    with drafting(store, "layer", entry) as draft:
        lists = {"nodes": states.__getitem__}
        anchors = write_nodes(
            store, "State", draft.key, table, properties_of(table), numbered=True, lists=lists
        )
        write_relationships(
            store, "NEXT", draft.key, anchors, (edges["source"].to_numpy(), edges["target"].to_numpy()),
            "count: $count[i], probability: $probability[i]",
            lambda rows: {name: edges[name].iloc[rows].tolist() for name in ("count", "probability")},
        )  # fmt: skip
        draft.written["State"] = len(states)
        draft.details = {"sizes": {"states": len(states), "edges": len(edges)}}
