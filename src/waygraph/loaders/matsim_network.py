"""A simulation's own network: its links on the Earth, and its roads as a `Network`."""

from dataclasses import dataclass
from functools import cached_property
from math import isfinite

import numpy as np
import pandas as pd
import pyarrow as pa

from waygraph.loaders.cells import node_ids
from waygraph.loaders.coordinates import degrees_from
from waygraph.loaders.matsim_xml import Attributes, walk
from waygraph.loaders.osm_access import DEFAULT_MODES
from waygraph.loaders.sources import Source
from waygraph.model.arrays import Floats, Ids, Ints
from waygraph.model.errors import InputError
from waygraph.model.geometry import haversine
from waygraph.model.ledger import Ledger
from waygraph.model.modes import ANY_MODE, BICYCLE, BUS, CAR, WALK, mode_mask
from waygraph.model.network import Network

MODES = {
    **dict.fromkeys(("car", "car_passenger", "ride", "taxi", "drt"), "car"),
    **dict.fromkeys(("bike", "bicycle", "ebike"), "bicycle"),
    **dict.fromkeys(("walk", "transit_walk", "access_walk", "egress_walk", "non_network_walk"), "walk"),
    "bus": "bus",
}
"""Our mode for each of MATSim's."""

_STREET_TAGS = {"osm:way:name": "name", "osm:way:highway": "highway", "name": "name", "type": "highway"}
_TOY_METRES = 100_000


@dataclass(frozen=True, eq=False)
class Links:
    """Nodes, and a `table` of links, indexed by id.

    It has `source` and `target` (positions among the nodes), `length`, `modes` (a set of MATSim's names),
    `name` and `highway`. `crs` is the system that the file's coordinates were read in.
    """

    file: str
    crs: str
    nodes: Ids
    lon: Floats
    lat: Floats
    table: pd.DataFrame
    located: bool = True
    """False for a made-up plane, which is laid around longitude 0, latitude 0."""

    @cached_property
    def straight(self) -> Floats:
        """The metres between each link's ends."""
        source, target = self.table["source"].to_numpy(), self.table["target"].to_numpy()
        return haversine(self.lon[source], self.lat[source], self.lon[target], self.lat[target])

    @cached_property
    def road_modes(self) -> Ints:
        """The mask of our modes that each link names. It is 0 for rail and for lines drawn between stops."""
        code, sets = pd.factorize(self.table["modes"])
        masks = [
            0 if "artificial" in names else mode_mask(MODES[n] for n in names & MODES.keys())
            for names in sets
        ]
        return np.array(masks, np.uint8)[code]


def read_links(source: Source, crs: str | None = None, *, anywhere: bool = False) -> Links:
    """Read a network file. `crs` overrides the coordinate system that it declares.

    With `anywhere`, a plane of metres around the origin that declares none is accepted as a made-up town.
    """
    reader = _Reader()
    for _ in walk(source, "network", reader.start, reader.end):
        pass
    if not reader.links:
        raise InputError(f"{source.name} has no links. Name the network that the run used.")
    x, y = np.array(reader.places).T
    crs = crs or reader.crs
    toy = anywhere and not crs and 360 < np.abs([x, y]).max() <= _TOY_METRES
    crs = "EPSG:3857" if toy else crs
    lon, lat = _degrees(source, crs, x, y)
    table = pd.DataFrame(reader.links.values(), list(reader.links), ["source", "target", "length", "modes"])
    for column, values in reader.streets.items():
        table[column] = pd.Series(values, dtype="str")
    return Links(source.name, crs, np.array(list(reader.nodes), object), lon, lat, table, located=not toy)


def road_network(links: Links) -> tuple[Network, Ledger]:
    """The links that are roads, with their declared lengths.

    MATSim mostly teleports walkers and cyclists, so its links seldom name them. They may use any road for
    cars but a motorway, and walkers may go either way. So may buses, in the direction of cars.
    """
    table, named = links.table, links.road_modes
    ledger, loop = Ledger("links", read=len(table)), (table["source"] == table["target"]).to_numpy()
    for reason, left_out in {
        "not a road: rail, or a line drawn between stops": named == 0,
        "leads from a node to itself": loop & (named > 0),
    }.items():
        ledger.drop(reason, left_out.sum(), table.index[left_out])
    if not links.located:
        ledger.note(
            "in no coordinate system, so laid in metres around longitude 0, latitude 0", ledger.stored
        )
    table, named = table[~loop & (named > 0)], named[~loop & (named > 0)]
    if table.empty:
        raise InputError(
            f"{links.file} has no road: {ledger.why_empty()}. Name a street network with --network."
        )

    usual = table["highway"].map(DEFAULT_MODES).fillna(ANY_MODE).to_numpy(np.uint8)
    modes = named | np.where(named & CAR, BUS | usual & (BICYCLE | WALK), 0)
    streets = table[["name", "highway"]].groupby(["name", "highway"], dropna=False, sort=False)
    forward = table[["source", "target", "length"]].assign(modes=modes, street=streets.ngroup())
    backward = forward.rename(columns={"source": "target", "target": "source"}).assign(modes=modes & WALK)
    pairs = pd.MultiIndex.from_frame(forward[["source", "target"]])
    # Where both directions are links, each keeps its own length.
    own = forward.groupby(["source", "target"])["length"].min().reindex(pairs.swaplevel()).to_numpy()
    backward["length"] = np.where(np.isnan(own), backward["length"], own)
    edges = pd.concat([forward, backward], ignore_index=True)

    used, ends = np.unique(edges[["source", "target"]], return_inverse=True)
    edges[["source", "target"]] = ends.reshape(-1, 2)
    ids = node_ids(pa.array(links.nodes[used], pa.string()))
    nodes = pd.DataFrame({"id": ids, "lon": links.lon[used], "lat": links.lat[used]})
    return Network.from_edges(nodes, edges, streets.head(1).reset_index(drop=True)), ledger


def _degrees(source: Source, crs: str, x: Floats, y: Floats) -> tuple[Floats, Floats]:
    remedy = f"Name the one that its coordinates, such as x={x[0]:.0f} y={y[0]:.0f}, are in: --crs EPSG:n."
    if not crs:
        raise InputError(f"{source.name} declares no coordinate system. {remedy}")
    transformer = degrees_from(crs)
    if transformer is None:
        raise InputError(f"{source.name}: the coordinate system {crs!r} is unknown. {remedy}")
    lon, lat = transformer.transform(x, y)
    if not ((np.abs(lon) <= 180) & (np.abs(lat) <= 90)).all():
        raise InputError(
            f"{source.name}: in the coordinate system {crs!r} some nodes are off the Earth. {remedy}"
        )
    return lon, lat


class _Reader:
    def __init__(self) -> None:
        self.nodes: dict[str, int] = {}
        self.places: list[tuple[float, float]] = []
        self.links: dict[str, tuple[int, int, float, frozenset[str]]] = {}
        self.streets: dict[str, dict[str, str]] = {"name": {}, "highway": {}}
        self.mode_sets: dict[str, frozenset[str]] = {}
        self.crs = self.link = self.attribute = ""

    def start(self, tag: str, attributes: Attributes) -> None:
        if tag == "attribute":
            self.attribute = attributes["name"]
        elif tag == "node":
            if self.nodes.setdefault(attributes["id"], len(self.places)) != len(self.places):
                raise ValueError(f"there are two nodes {attributes['id']!r}")
            self.places.append((_number(attributes, "x"), _number(attributes, "y")))
        elif tag == "link":
            self._link(attributes)

    def end(self, tag: str, text: str) -> None:
        if tag != "attribute":
            return
        if self.attribute == "coordinateReferenceSystem":
            self.crs = text
        elif self.link and (column := _STREET_TAGS.get(self.attribute)):
            self.streets[column][self.link] = text.removeprefix("highway.")

    def _link(self, attributes: Attributes) -> None:
        self.link, ends, length = (
            attributes["id"],
            (attributes["from"], attributes["to"]),
            _number(attributes, "length"),
        )
        if self.link in self.links:
            raise ValueError(f"there are two links {self.link!r}")
        if length < 0:
            raise ValueError(f"the link {self.link!r} has a negative length")
        for node in ends:
            if node not in self.nodes:
                raise ValueError(f"the link {self.link!r} joins the node {node!r}, which is not in the file")
        if (modes := attributes.get("modes", "car")) not in self.mode_sets:
            self.mode_sets[modes] = frozenset(map(str.strip, modes.lower().split(",")))
        self.links[self.link] = self.nodes[ends[0]], self.nodes[ends[1]], length, self.mode_sets[modes]
        if "type" in attributes:
            self.streets["highway"][self.link] = attributes["type"].removeprefix("highway.")


def _number(attributes: Attributes, name: str) -> float:
    try:
        if isfinite(value := float(attributes[name])):
            return value
    except ValueError:
        pass
    raise ValueError(f"{name}={attributes[name][:40]!r} is not a number like 1250.5")
