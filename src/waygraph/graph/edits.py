"""Find the edits that leave two parts of a data set at odds."""

import math

from waygraph.graph.catalog import Dataset, edited
from waygraph.graph.drafts import MEMBERS
from waygraph.graph.store import Store

# Without the redundant nodes and repeats, both lists of a path must be the same.
_UNLIKE_LISTS = f"""{MEMBERS["Path"]} AND x.detail IS NOT NULL
WITH x, coalesce(x.nodes, []) AS short,
     [id IN x.detail WHERE EXISTS {{ (:Junction {{waygraph_key: $network, id: id}}) }}] AS long
WHERE [i IN range(0, size(short) - 1) WHERE i = 0 OR short[i] <> short[i - 1] | short[i]]
   <> [i IN range(0, size(long) - 1) WHERE i = 0 OR long[i] <> long[i - 1] | long[i]]
RETURN x.id AS id LIMIT 1"""
_STEPS = f"""RETURN COLLECT {{ {MEMBERS["FLOW"]} RETURN sum(x.count) }}[0] AS flowing, COLLECT {{
    {MEMBERS["Path"]} AND size(x.nodes) > 1 RETURN sum(coalesce(x.weight, 1) * (size(x.nodes) - 1)) }}[0] AS steps"""
# A station's number of relationships is known at once. It differs from its flows only after an edit, or if
# some of its trips have no station at their other end.
_UNLIKE_STATION = f"""{MEMBERS["Station"]}
WITH x, COLLECT {{ MATCH (x)-[flow:FLOW]->() RETURN sum(flow.count) }}[0] AS leaving,
        COLLECT {{ MATCH (x)<-[flow:FLOW]-() RETURN sum(flow.count) }}[0] AS coming
WHERE CASE WHEN leaving = COUNT {{ (x)<-[:FROM]-() }} AND coming = COUNT {{ (x)<-[:TO]-() }} THEN false
      ELSE leaving <> COUNT {{ (x)<-[:FROM]-()-[:TO]->() }} OR coming <> COUNT {{ (x)<-[:TO]-()-[:FROM]->() }} END
RETURN x.id AS id LIMIT 1"""


def check_lists(store: Store, paths: Dataset) -> None:
    """Refuse paths on a network if one's `nodes` are not the junctions of its `detail`."""
    for path in store.read(_UNLIKE_LISTS, key=paths.key, network=paths.network_key):
        raise edited(
            paths.name, f"the `nodes` of the path {path['id']!r} are not the junctions of its `detail`"
        )


def check_flows(store: Store, dataset: Dataset) -> None:
    """Refuse `FLOW` counts that no longer add up to a set's steps, or to each station's trips."""
    if dataset.kind == "trips":
        for station in store.read(_UNLIKE_STATION, key=dataset.key):
            raise edited(dataset.name, f"the FLOW counts of the station {station['id']!r} are not its trips")
    elif dataset.kind == "paths":
        flowing, steps = store.read(_STEPS, key=dataset.key)[0].values()
        if not math.isclose(flowing, steps):
            raise edited(
                dataset.name, f"its paths take {steps:,} steps, and its FLOW counts add up to {flowing:,}"
            )


def count_places(store: Store, dataset: Dataset) -> int:
    """How many stations or junctions a data set has now."""
    match = MEMBERS["Station" if dataset.kind == "trips" else "Junction"]
    return int(store.read(f"{match} RETURN count(x) AS found", key=dataset.key)[0]["found"])
