"""Each export, read back by a reader that did not write it."""

import json
import sqlite3
from contextlib import closing

import duckdb
import igraph
import numpy as np
import osmnx
import pandas as pd
import pathpy
import pytest
import shapely
from support import made_up_trips

import waygraph

ROUTES = pd.DataFrame(
    {
        "nodes": ["1 3 14 5 6", "1 3 23", "3"],
        "weight": [2, 3, 1],
        "mode": ["car", "bus", "car"],
        "fid": 7,
        "geometry": ["<a> & é", "b", "c"],
    }
)
TRIPS = made_up_trips(40)


@pytest.fixture(scope="module", autouse=True)
def _stored(store, village):
    waygraph.load_paths(store, "x-routes", ROUTES, network=village)
    waygraph.load_paths(store, "x-bare", ROUTES)
    waygraph.load_trips(store, "x-trips", TRIPS, tz="America/New_York")


@pytest.fixture
def exported(cli, tmp_path):
    def export(selection, name, *options):
        cli("export", selection, tmp_path / name, *options)
        assert [file.name for file in tmp_path.glob(".*")] == []
        return tmp_path / name

    return export


def places(*nodes):
    return [[10 + node % 10 * 0.0014, 50 + node // 10 * 0.0009] for node in nodes]


def features(file):
    return json.loads(file.read_text(encoding="utf-8"))["features"]


def test_geojson_of_paths_follows_every_node(exported):
    first, _, last = features(exported("x-routes", "routes.geojson"))
    assert np.allclose(first["geometry"]["coordinates"], places(1, 2, 3, 14, 5, 6), rtol=0, atol=1e-7)
    assert {"nodes": "1 3 5 6", "mode": "car", "weight": 2, "geometry_text": "<a> & é"}.items() <= first[
        "properties"
    ].items()
    assert last["geometry"] is None


def test_geojson_of_trips_keeps_the_instant(exported):
    trips = sorted(
        features(exported("x-trips", "trips.geojson")), key=lambda trip: trip["properties"]["started_at"]
    )
    assert [pd.Timestamp(trip["properties"]["started_at"]) for trip in trips] == TRIPS[
        "starttime"
    ].dt.tz_localize("America/New_York").tolist()
    ends = TRIPS[[f"{end} station {axis}" for end in ("start", "end") for axis in ("longitude", "latitude")]]
    assert np.allclose([np.ravel(trip["geometry"]["coordinates"]) for trip in trips], ends, rtol=0, atol=1e-7)


def test_geopackages(exported):
    with closing(sqlite3.connect(exported("village", "roads.gpkg"))) as package:
        assert package.execute("SELECT table_name, srs_id FROM gpkg_contents").fetchall() == [("roads", 4326)]
        [(blob, via, modes)] = package.execute(
            "SELECT geometry, via, modes FROM roads WHERE source = 23 AND target = 5"
        )
    header = 8 + 32  # with an envelope of four doubles
    assert np.allclose(shapely.from_wkb(blob[header:]).coords, places(23, 24, 25, 15, 5), rtol=0, atol=1e-7)
    assert (via, modes) == ("24 25 15", "car bicycle walk bus")
    with closing(sqlite3.connect(exported("x-routes:car", "cars.gpkg", "--detailed"))) as package:
        assert package.execute("SELECT nodes, fid FROM cars").fetchall() == [("1 2 3 14 5 6", 7), ("3", 7)]
    with closing(sqlite3.connect(exported("x-trips", "trips.gpkg"))) as package:
        [(first,)] = package.execute("SELECT min(started_at) FROM trips")
    assert pd.Timestamp(first) == TRIPS["starttime"][0].tz_localize("America/New_York")


def test_parquet(exported):
    routes = duckdb.read_parquet(str(exported("x-routes", "routes.parquet")))
    assert routes.select("nodes, weight").fetchall() == [([1, 3, 5, 6], 2), ([1, 3, 23], 3), ([3], 1)]
    trips = duckdb.read_parquet(str(exported("x-trips", "trips.parquet")))
    assert trips.aggregate("count(*), sum(duration)").fetchall() == [(40, TRIPS["tripduration"].sum())]


def test_graphml_of_a_network(exported):
    file = exported("village", "village.graphml")
    graph = igraph.Graph.Read_GraphML(str(file))
    assert sorted(map(int, graph.vs["id"])) == [1, 3, 5, 6, 23, 33]
    assert sorted(graph.es["name"]) == sorted(
        ["Long Road"] * 6 + ["Hill Lane"] * 4 + ["Mill Way", "Back Alley"] * 2
    )
    assert osmnx.shortest_path(osmnx.load_graphml(file), 1, 33) == [1, 3, 23, 33]
    roads = waygraph.to_dataframe(waygraph.make_network(file)[0])
    assert roads.query("source == 5 and target == 23")["modes"].tolist() == [["walk"]]


def test_graphml_of_a_layer(exported):
    graph = igraph.Graph.Read_GraphML(str(exported("x-routes", "layer.graphml", "--order", 2)))
    edges = {
        (edge.source_vertex["id"], edge.target_vertex["id"]): (edge["count"], edge["probability"])
        for edge in graph.es
    }
    assert edges == {
        ("[1, 3]", "[3, 5]"): (2, 0.4),
        ("[1, 3]", "[3, 23]"): (3, 0.6),
        ("[3, 5]", "[5, 6]"): (2, 1),
    }


def test_pathpy_reads_the_ngrams(exported):
    paths = pathpy.Paths.read_file(str(exported("x-routes", "routes.ngram")), frequency=True)
    assert (paths.paths[3]["1", "3", "5", "6"][1], paths.paths[2]["1", "3", "23"][1]) == (2, 3)
    assert paths.observation_count == 6


def test_what_cannot_be_written_is_refused(cli, tmp_path):
    assert ".graphml or .ngram" in cli.error("export", "x-bare", tmp_path / "a.gpkg")
    assert "--order is for" in cli.error("export", "village", tmp_path / "a.graphml", "--order", 2)
    assert "has 9 steps" in cli.error("export", "x-routes", tmp_path / "a.graphml", "--order", 9)
    assert list(tmp_path.iterdir()) == []
