"""Networks and de Bruijn layers as NetworkX graphs and as GraphML."""

import json
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from waygraph.analysis.de_bruijn import usable_order
from waygraph.analysis.subpaths import de_bruijn_graph
from waygraph.frames import network_table, road_lines
from waygraph.model.files import whole_file
from waygraph.model.network import Network
from waygraph.model.paths import Paths


def to_networkx(network: Network, *, detailed: bool = False) -> "nx.MultiDiGraph[int]":
    """A graph in OSMnx's form: junctions and roads, or with `detailed` every node and edge.

    Nodes have `x`, `y` and `name`. Edges have `length`, `name`, `highway`, `modes` and `geometry`.
    """
    nodes = pd.DataFrame({"x": network.lon, "y": network.lat, "name": network.junction_names()})
    kept = np.flatnonzero(network.junction | detailed)
    roads = network_table(network, detailed=detailed).assign(geometry=road_lines(network, detailed=detailed))
    graph: nx.MultiDiGraph[int] = nx.MultiDiGraph(crs="epsg:4326", simplified=not detailed)
    graph.add_nodes_from(zip(network.ids[kept].tolist(), _known(nodes.iloc[kept]), strict=True))
    attributes = _known(roads[["length", "name", "highway", "modes", "geometry"]])
    graph.add_edges_from(zip(roads["source"].tolist(), roads["target"].tolist(), attributes, strict=True))
    return graph


def de_bruijn_digraph(paths: Paths, order: int = 2) -> "nx.DiGraph[tuple[Any, ...]]":
    """One de Bruijn layer. A node is a tuple of `order` node ids, and an edge has `count` and `probability`."""
    sequences, edges = de_bruijn_graph(paths, usable_order(paths, order, "the data"))
    states = list(map(tuple, sequences))
    graph: nx.DiGraph[tuple[Any, ...]] = nx.DiGraph(order=order)
    graph.add_edges_from(
        (states[source], states[target], {"count": count, "probability": probability})
        for source, target, count, probability in edges.itertuples(index=False)
    )
    return graph


def write_network_graphml(network: Network, file: Path, *, detailed: bool) -> int:
    """Write GraphML as OSMnx does, and return the number of edges."""
    import osmnx

    graph = to_networkx(network, detailed=detailed)
    with whole_file(file) as part:
        osmnx.save_graphml(graph, part)
    return graph.number_of_edges()


def write_layer_graphml(paths: Paths, file: Path, *, order: int) -> int:
    """Write a layer whose node ids are JSON lists, and return the number of edges."""
    layer = de_bruijn_digraph(paths, order)
    graph = nx.relabel_nodes(layer, {state: json.dumps(state, ensure_ascii=False) for state in layer})
    with whole_file(file) as part:
        nx.write_graphml(graph, part)
    return layer.number_of_edges()


def _known(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """Each row without its missing names."""
    return [
        {name: value for name, value in row.items() if value == value} for row in table.to_dict("records")
    ]
