import gzip
import json

import networkx as nx
import numpy as np
import osmium
import osmnx
import pytest
from support import VILLAGE, osm_xml, serve, write

from waygraph import InputError
from waygraph.loaders.networks import read_network
from waygraph.loaders.osm_access import way_modes
from waygraph.loaders.osmnx_graphs import convert_graph, download_place
from waygraph.model.modes import ANY_MODE, CAR, mode_names

ALL, MOTOR = "car bicycle walk bus", "car bus"


def edges(network, modes=ANY_MODE):
    chosen = network.modes & modes > 0
    ends = network.ids[network.sources[chosen]].tolist(), network.ids[network.targets[chosen]].tolist()
    return dict(zip(zip(*ends, strict=True), network.modes[chosen].tolist(), strict=True))


@pytest.mark.parametrize(
    ("tags", "along", "against"),
    [
        ("highway=residential", ALL, ALL),
        ("highway=residential oneway=yes", ALL, "walk"),
        ("highway=residential oneway=-1", "walk", ALL),
        ("highway=primary junction=roundabout", ALL, "walk"),
        ("highway=primary junction=roundabout oneway=no", ALL, ALL),
        ("highway=motorway", MOTOR, ""),
        ("highway=trunk motorroad=yes", MOTOR, MOTOR),
        ("highway=residential oneway=yes oneway:bicycle=no", ALL, "bicycle walk"),
        ("highway=residential oneway=yes cycleway=opposite_lane", ALL, "bicycle walk"),
        ("highway=residential oneway=yes oneway:psv=no", ALL, "walk bus"),
        ("highway=footway access=yes", "walk", "walk"),
        ("highway=footway bicycle=yes", "bicycle walk", "bicycle walk"),
        ("highway=cycleway oneway=yes", "bicycle", ""),
        ("highway=service access=private", "", ""),
        ("highway=service access=private foot=yes", "walk", "walk"),
        ("highway=service access=no psv=yes", "bus", "bus"),
        ("highway=service access=psv", "bus", "bus"),
        ("highway=service motor_vehicle=agricultural;destination", ALL, ALL),
        ("highway=service vehicle=no", "walk", "walk"),
        ("highway=primary bicycle=use_sidepath foot=no", MOTOR, MOTOR),
        ("highway=construction foot=yes", "", ""),
    ],
)
def test_access_rules(tags, along, against):
    masks = way_modes(dict(tag.split("=") for tag in tags.split()))
    assert [" ".join(mode_names(mask)) for mask in masks] == [along, against]


def test_village(tmp_path):
    network, ledger = read_network(write(tmp_path, "village.osm", osm_xml(VILLAGE)))
    assert network.ids[network.junction].tolist() == [1, 3, 5, 6, 23, 33]
    assert (len(network.roads), ledger.read, ledger.stored) == (14, 4, 4)
    assert (23, 24) in edges(network, CAR)
    assert (24, 23) not in edges(network, CAR)
    assert network.length[0] == pytest.approx(100.06, abs=0.01)  # 0.0014 degrees of longitude at 50 N
    assert network.junction_names()[network.junction].tolist()[:2] == ["Long Road", "Back Alley / Long Road"]


def test_every_way_is_accounted_for(tmp_path):
    name = 'A, B=C %20% "Straße" <b>'
    ways = [
        ([1, 2, 7, 3, 4], {"name": name}),
        ([1, 3], {"highway": "proposed"}),
        ([2, 4], {"access": "no"}),
        ([4, 7], {}),
        ([], {}),
    ]
    places = {node: (10, 50 + node / 1000) for node in (1, 2, 3, 4)}
    network, ledger = read_network(write(tmp_path, "clipped.osm", osm_xml(ways, places)))
    assert set(edges(network)) == {(1, 2), (2, 1), (3, 4), (4, 3)}
    assert (ledger.read, ledger.stored, sorted(ledger.dropped.values())) == (5, 1, [1, 1, 2])
    assert ledger.notes == {"cut where its nodes are not in the file": 1}
    assert set(network.streets["name"].iloc[network.street]) == {name}


def test_formats_and_orders_agree(tmp_path):
    text = osm_xml(VILLAGE)
    plain = write(tmp_path, "plain.osm", text)
    with osmium.SimpleWriter(str(tmp_path / "packed.osm.pbf")) as writer:
        osmium.apply(str(plain), writer)
    lines = text.splitlines()
    write(tmp_path, "ways-first.OSM", "\n".join([lines[0], *reversed(lines[1:-1]), lines[-1]]))
    write(tmp_path, "zipped.osm.gz", gzip.compress(text.encode()))
    assert [edges(read_network(file)[0]) for file in tmp_path.iterdir()] == [
        edges(read_network(plain)[0])
    ] * 4


def test_ids_that_an_editor_made_up(tmp_path):
    network, _ = read_network(write(tmp_path, "josm.osm", osm_xml([([-1, -2, 3], {})])))
    assert network.ids.tolist() == [-2, -1, 3]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("cut.osm", osm_xml(VILLAGE)[:-40], "cut off"),
        ("cut.osm.gz", gzip.compress(osm_xml(VILLAGE).encode())[:-40], "cut off"),
        ("page.osm.pbf", "<html>Not found</html>", "not OpenStreetMap"),
        ("bomb.osm", '<!DOCTYPE osm [<!ENTITY a "aaaa">]><osm version="0.6"/>', "entities"),
        ("cut.graphml", "<graphml><graph>", "cut off"),
        ("roads.shp", "", "Give .osm.pbf"),
    ],
)
def test_bad_files_are_named(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read_network(write(tmp_path, name, content))


@pytest.mark.parametrize("projected", [False, True])
def test_graphml_keeps_osmnx_distances(tmp_path, projected):
    graph = osmnx.graph_from_xml(write(tmp_path, "village.osm", osm_xml(VILLAGE)), retain_all=True)
    osmnx.save_graphml(osmnx.project_graph(graph) if projected else graph, tmp_path / "village.graphml")
    network, ledger = read_network(tmp_path / "village.graphml", modes=CAR)
    roads = network.roads
    found = sorted(
        zip(network.ids[roads.source], network.ids[roads.target], roads.length.round(6), strict=True)
    )
    assert found == sorted((a, b, round(length, 6)) for a, b, length in graph.edges(data="length"))
    assert ledger.stored == graph.number_of_edges()
    assert len(network.ids) == len({node for nodes, _ in VILLAGE for node in nodes})
    assert network.lat.min() == pytest.approx(50)


def test_a_graph_without_places_is_refused():
    with pytest.raises(InputError, match="lacks an integer id, x or y"):
        convert_graph(nx.path_graph(3), ANY_MODE)


def test_monaco_has_the_car_edges_that_osmnx_finds(data, tmp_path):
    plain = write(tmp_path, "monaco.osm", gzip.decompress((data / "osm/monaco.osm.gz").read_bytes()))
    graph = osmnx.graph_from_xml(plain, simplify=False, retain_all=True)
    streets = {"primary", "secondary", "tertiary", "residential"}
    expected = {
        (a, b): tags["length"]
        for a, b, tags in graph.edges(data=True)
        if tags.get("highway") in streets and "access" not in tags
    }
    network, _ = read_network(data / "osm/monaco.osm.gz", modes=CAR)
    chosen = network.streets["highway"].isin(streets).to_numpy()[network.street]
    found = {
        pair: length
        for pair, length, wanted in zip(edges(network), network.length, chosen, strict=True)
        if wanted
    }
    assert len(expected) > 2000
    assert {pair: found[pair] for pair in expected} == pytest.approx(expected, rel=1e-5)
    assert all(graph.has_edge(*pair) for pair in found)


def test_a_place_gives_the_network_of_its_extract(data, monkeypatch, tmp_path, cli, name):
    overpass = gzip.decompress((data / "osm/hoboken_overpass_osmnx_cache.json.gz").read_bytes())
    ring = [[-74.08, 40.70], [-73.99, 40.70], [-73.99, 40.79], [-74.08, 40.79], [-74.08, 40.70]]
    place = {
        "boundingbox": ["40.70", "40.79", "-74.08", "-73.99"],
        "geojson": {"type": "Polygon", "coordinates": [ring]},
    }
    place |= {"lat": "40.74", "lon": "-74.03", "importance": 1, "display_name": "Hoboken"}

    def reply(path):
        if path.startswith("/search"):
            return json.dumps([place] if "Hoboken" in path else []).encode()
        return b"\n\n\n\n2 slots available now.\n" if path == "/status" else overpass

    monkeypatch.chdir(tmp_path)
    with serve(reply) as (address, _):
        monkeypatch.setenv("WAYGRAPH_OVERPASS_URL", address)
        monkeypatch.setenv("WAYGRAPH_NOMINATIM_URL", address)
        shown = cli.json("load", "network", name, "--place", "Hoboken, NJ")
        with pytest.raises(InputError, match="No streets were found for 'Nowhere'"):
            download_place("Nowhere", ANY_MODE)
    extract, _ = read_network(data / "osm/hoboken_2025.osm.pbf")
    assert shown["sizes"] == {
        "junctions": np.sum(extract.junction), "roads": len(extract.roads), "nodes": len(extract.ids), "edges": len(extract.targets),
    }  # fmt: skip
    assert not list(tmp_path.iterdir())
