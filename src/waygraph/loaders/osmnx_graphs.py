"""Graphs made by OSMnx: in memory, saved as GraphML, or downloaded for a place."""

import os
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import networkx as nx
import numpy as np
import osmnx
import pandas as pd
import pyproj
import requests

from waygraph.loaders.osm_access import KEYS, way_modes
from waygraph.loaders.sources import existing_file
from waygraph.loaders.tables import decode
from waygraph.model.errors import InputError
from waygraph.model.geometry import haversine
from waygraph.model.ledger import Ledger
from waygraph.model.modes import mode_mask
from waygraph.model.network import Network


def read_graphml(path: Path, modes: int) -> tuple[Network, Ledger]:
    """Read a file that `osmnx.save_graphml` wrote."""
    text = decode(str(path), existing_file(path).read())
    try:
        graph = osmnx.load_graphml(graphml_str=text, edge_dtypes={"oneway": str})
    except (ParseError, nx.NetworkXError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is cut off or is not OSMnx's GraphML ({error}). Save it again from OSMnx."
        ) from error
    return convert_graph(graph, modes, str(path))


def download_place(place: str, modes: int) -> tuple[Network, Ledger]:
    """Look a place up with Nominatim and fetch its highways from Overpass."""
    with _osmnx_settings(
        all_oneway=True,  # one edge a segment, with its own tags, so that our rules apply as to an extract
        useful_tags_way=[*KEYS, "name"],
        use_cache=False,
        doh_url_template=None,
        overpass_url=os.environ.get("WAYGRAPH_OVERPASS_URL") or osmnx.settings.overpass_url,
        nominatim_url=os.environ.get("WAYGRAPH_NOMINATIM_URL") or osmnx.settings.nominatim_url,
    ):
        try:
            graph = osmnx.graph_from_place(
                place, custom_filter='["highway"]', simplify=False, retain_all=True, truncate_by_edge=True
            )
        except requests.RequestException as error:
            raise InputError(
                f"OpenStreetMap's servers cannot be reached ({type(error).__name__}). "
                "Try again, or load an .osm.pbf extract."
            ) from error
        except (ValueError, TypeError) as error:
            raise InputError(
                f"No streets were found for {place!r} ({error}). Add the region or country."
            ) from error
    return convert_graph(graph, modes, place)


def convert_graph(graph: "nx.Graph[Any]", modes: int, name: str = "The graph") -> tuple[Network, Ledger]:
    """Turn an OSMnx graph into a network.

    Every node of a simplified graph stays a junction. OSMnx has forgotten the ids of the nodes between
    them, so the points of each edge's geometry become redundant nodes with negative ids.
    """
    if not isinstance(graph, nx.Graph):
        raise InputError(f"A {type(graph).__name__} is no graph. Make one with `osmnx.graph_from_gdfs`.")
    for node, data in graph.nodes(data=True):
        if not isinstance(node, int | np.integer) or "x" not in data or "y" not in data:
            raise InputError(f"{name}: node {node!r} lacks an integer id, x or y, which OSMnx's nodes have.")
    places = [(data["x"], data["y"]) for _, data in graph.nodes(data=True)]
    row = {node: index for index, node in enumerate(graph)}
    inner: dict[tuple[Any, ...], range] = {}
    streets: dict[tuple[str | None, ...], int] = {}
    segments, ledger = [], Ledger("edges", read=graph.number_of_edges())
    for number, (start, end, data) in enumerate(graph.edges(data=True)):
        forward, backward = (mask & modes for mask in _edge_modes(data))
        stated = not graph.is_directed() and {"from", "to"} <= data.keys()
        ends = (int(data["from"]), int(data["to"])) if stated else (start, end)
        chain = _chain(row[ends[0]], row[ends[1]], data, places, inner)
        if not forward | backward:
            ledger.drop("closed to every mode that is loaded", 1, [f"{start} -> {end}"])
        elif len(set(chain)) < 2:
            ledger.drop("a loop with no geometry", 1, [f"{start} -> {end}"])
        else:
            street = tuple(next(iter(_values(data, key)), None) for key in ("name", "highway"))
            details = (
                forward,
                backward,
                streets.setdefault(street, len(streets)),
                number,
                data.get("length", np.nan),
            )
            segments += [(*pair, *details) for pair in pairwise(chain)]

    x, y = np.array(places, np.float64).reshape(-1, 2).T
    lon, lat = pyproj.Transformer.from_crs(graph.graph.get("crs", 4326), 4326, always_xy=True).transform(x, y)
    if not ((np.abs(lon) <= 180) & (np.abs(lat) <= 90)).all():
        raise InputError(f"{name}: the coordinates are not degrees. Give the graph its `crs` attribute.")
    ids = np.array(
        [*graph, *(min(0, min(graph, default=0)) - 1 - np.arange(len(places) - len(graph)))], np.int64
    )
    keep = (np.arange(len(ids)) < len(graph)) & bool(graph.graph.get("simplified"))
    nodes = pd.DataFrame({"id": ids, "lon": lon, "lat": lat, "keep": keep})
    names = pd.DataFrame(list(streets), columns=["name", "highway"], dtype="str")
    return Network.from_edges(nodes, _both_ways(segments, nodes), names), ledger


def _values(data: dict[str, Any], key: str) -> list[str]:
    """An edge that OSMnx merged from several ways has a list of their values."""
    values = data[key] if isinstance(data.get(key), list) else [data.get(key)]
    return sorted(unicodedata.normalize("NFC", str(value)) for value in values if pd.notna(value))


def _edge_modes(data: dict[str, Any]) -> tuple[int, int]:
    """The modes that every merged way allows; if that is none, those that any allows.

    A graph that waygraph wrote lists the `modes` of each direction.
    """
    if isinstance(data.get("modes"), list):
        return mode_mask(data["modes"]), 0
    values = {key: _values(data, key) for key in KEYS.intersection(data)}
    tags = {key: ";".join(texts).lower() for key, texts in values.items()}
    if tags.get("oneway") in ("-1", "reverse"):  # OSMnx has already turned such an edge round
        tags["oneway"] = "yes"
    masks = np.array(
        [way_modes(tags | {"highway": highway}) for highway in values.get("highway") or ["road"]]
    )
    forward, backward = np.bitwise_and.reduce(masks)
    if not forward | backward:
        forward, backward = np.bitwise_or.reduce(masks)
    return int(forward), int(backward)


def _chain(
    start: int, end: int, data: dict[str, Any], places: list[Any], inner: dict[tuple[Any, ...], range]
) -> list[int]:
    """The rows of an edge's nodes. New inner points are added to `places`; both directions share them."""
    points = list(data["geometry"].coords) if "geometry" in data else []
    if points and points[0] != places[start] and points[-1] == places[start]:
        points.reverse()
    along, against = (start, *points[1:-1], end), (end, *points[-2:0:-1], start)
    if against in inner:
        return [start, *reversed(inner[against]), end]
    if along not in inner:
        inner[along] = range(len(places), len(places) + len(along) - 2)
        places += points[1:-1]
    return [start, *inner[along], end]


def _both_ways(segments: list[tuple[Any, ...]], nodes: pd.DataFrame) -> pd.DataFrame:
    """Directed edges from segments, sharing out each edge's stated length by its geometry."""
    edges = pd.DataFrame(
        segments, columns=["source", "target", "modes", "backward", "street", "edge", "stated"]
    )
    edges = edges.astype(dict.fromkeys(edges, "int64") | {"stated": "float64"})
    start, end = nodes.iloc[edges["source"]], nodes.iloc[edges["target"]]
    edges["length"] = haversine(*(side[axis].to_numpy() for side in (start, end) for axis in ("lon", "lat")))
    shared = edges["stated"] * edges["length"] / edges.groupby("edge")["length"].transform("sum")
    edges["length"] = shared.fillna(edges["length"])
    return pd.concat(
        [edges, edges.assign(source=edges["target"], target=edges["source"], modes=edges["backward"])]
    )


@contextmanager
def _osmnx_settings(**settings: object) -> Iterator[None]:
    before = {name: getattr(osmnx.settings, name) for name in settings}
    vars(osmnx.settings).update(settings)
    try:
        yield
    finally:
        vars(osmnx.settings).update(before)
