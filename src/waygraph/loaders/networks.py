"""A street network from a file or a place name."""

from pathlib import Path

from waygraph.loaders.sources import existing_file
from waygraph.model.errors import InputError
from waygraph.model.ledger import Ledger
from waygraph.model.modes import ANY_MODE
from waygraph.model.network import Network


def read_network(path: Path, *, modes: int = ANY_MODE) -> tuple[Network, Ledger]:
    """Read `.osm.pbf`, OSM XML (plain, `.gz` or `.bz2`) or OSMnx's GraphML, keeping the ways open to `modes`."""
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
