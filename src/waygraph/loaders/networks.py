"""A street network from a file or an OSMnx graph."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from waygraph.loaders.sources import existing_file
from waygraph.model.errors import InputError
from waygraph.model.ledger import Ledger
from waygraph.model.modes import ANY_MODE
from waygraph.model.network import Network

if TYPE_CHECKING:
    import networkx as nx


def read_network(
    source: "str | os.PathLike[str] | nx.Graph[Any]", *, modes: int = ANY_MODE
) -> tuple[Network, Ledger]:
    """Read `.osm.pbf`, OSM XML (plain, `.gz` or `.bz2`) or an OSMnx graph or GraphML, keeping what `modes` may use."""
    if not isinstance(source, str | os.PathLike):
        from waygraph.loaders.osmnx_graphs import convert_graph

        return convert_graph(source, modes)
    path = Path(source)
    suffix = existing_file(path).suffix
    if suffix == ".graphml":
        from waygraph.loaders.osmnx_graphs import read_graphml

        return read_graphml(path, modes)
    if suffix not in (".pbf", ".osm", ".xml"):
        raise InputError(
            f"{path} is not a kind of network file that can be read. Give .osm.pbf, .osm or .graphml."
        )
    from waygraph.loaders.osm import read_osm

    packing = path.suffix.lower().removeprefix(suffix)
    return read_osm(path, "pbf" if suffix == ".pbf" else f"osm{packing}", modes)
