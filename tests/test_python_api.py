"""Tables and graphs in, tables and graphs out, with and without a server."""

import gc
from collections import Counter
from itertools import pairwise
from pathlib import Path

import geopandas as gpd
import networkx as nx
import numpy as np
import osmnx
import pandas as pd
import pytest
import shapely
from brute_force import windows
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, VILLAGE, made_up_trips, osm_xml, write

import waygraph
from waygraph.loading import as_paths

ZONE = "America/New_York"
ROUTES = pd.DataFrame(
    {
        "nodes": [[1, 3, 14, 5, 6], [1, 3, 23, 5], [24, 25], [1, 33]],
        "mode": pd.Categorical(["car", "bus", "car", "car"]),
    }
)


@pytest.fixture(scope="module")
def osm_file(tmp_path_factory):
    return write(tmp_path_factory.mktemp("streets"), "village.osm", osm_xml(VILLAGE))


@pytest.fixture(scope="module")
def streets(osm_file):
    return waygraph.make_network(osm_file)[0]


def test_an_osmnx_graph_goes_in(store, osm_file, name):
    graph = osmnx.graph_from_xml(osm_file)
    assert waygraph.load_network(store, name, graph)["count"] == len(graph)
    back = waygraph.to_networkx(waygraph.read_network(store, name))
    cars = nx.subgraph_view(back, filter_edge=lambda *edge: "car" in back.edges[edge]["modes"])
    ours, theirs = (dict(nx.shortest_path_length(one, weight="length")) for one in (cars, graph))
    pd.testing.assert_frame_equal(
        pd.DataFrame(ours), pd.DataFrame(theirs), check_like=True, check_dtype=False
    )


def test_a_network_survives_networkx_and_osmnx(streets):
    graph = osmnx.graph_from_gdfs(*osmnx.graph_to_gdfs(waygraph.to_networkx(streets)))
    graph.graph["simplified"] = True
    before, after = (
        waygraph.to_dataframe(network)
        .drop(columns="via")
        .sort_values(["source", "target", "name"], ignore_index=True)
        for network in (streets, waygraph.make_network(graph)[0])
    )
    pd.testing.assert_frame_equal(before, after)
    assert len(waygraph.to_networkx(streets, detailed=True)) == 13


def test_paths_come_from_a_table_with_their_ledger(streets):
    paths, ledger = waygraph.make_paths(ROUTES, network=streets)
    assert paths.sequences() == [[1, 3, 5, 6], [1, 3, 23, 5]]
    assert ledger.dropped == {"a step is no edge of the network": 1}
    assert ledger.notes["paths left out, as they pass no junction"] == 1
    detailed = waygraph.make_paths(ROUTES, network=streets, detailed=True)[0]
    assert detailed.sequences()[0] == [1, 2, 3, 14, 5, 6]
    assert waygraph.to_junctions(detailed, streets).sequences() == paths.sequences()
    lines = waygraph.to_geodataframe(detailed, network=streets)
    assert np.allclose(lines.to_crs(lines.estimate_utm_crs()).length, lines["metres"], rtol=5e-3)
    assert waygraph.make_paths(lines, network=streets, detailed=True)[0].sequences() == detailed.sequences()


def test_trips_from_a_table_are_those_from_its_file(store, tmp_path, name):
    table = made_up_trips(60)
    expected = waygraph.to_dataframe(
        waygraph.make_trips(write(tmp_path, "a.csv", table.to_csv(index=False)), tz=ZONE)[0]
    )
    zoned = table.assign(
        **{end: table[end].dt.tz_localize(ZONE).dt.tz_convert("UTC") for end in ("starttime", "stoptime")}
    )
    zoned["tripduration"] = pd.to_timedelta(zoned["tripduration"], unit="s")
    for source in (table, zoned.astype({"usertype": "category"}).set_index("bikeid")):
        found = waygraph.to_dataframe(waygraph.make_trips(source, tz=ZONE)[0])
        pd.testing.assert_frame_equal(found, expected, check_like=True)
    assert waygraph.load_trips(store, name, table, tz=ZONE)["count"] == 60


def test_projected_lines_and_points_give_trips_their_places():
    table = made_up_trips(60)
    trips = waygraph.make_trips(table, tz=ZONE)[0]
    lines = waygraph.to_geodataframe(trips)[["started_at", "ended_at", "geometry"]].to_crs(3857)
    assert np.allclose(waygraph.make_trips(lines, tz=ZONE)[0].distance, trips.distance, atol=0.05)
    docks = gpd.GeoDataFrame(
        index=trips.stations.index,
        geometry=gpd.points_from_xy(trips.stations["lon"], trips.stations["lat"], crs=4326),
    )
    bare = table.drop(columns=table.filter(like="itude").columns)
    assert np.allclose(
        waygraph.make_trips(bare, tz=ZONE, stations=docks.to_crs(3857))[0].distance, trips.distance, atol=0.05
    )


def test_gps_points_and_lines_are_matched(streets, store, village, name):
    line = shapely.LineString([(10.0014, 50), (10.0042, 50), (10.0042, 50.0027)]).segmentize(0.0003)
    fixes = gpd.GeoDataFrame(
        {"trip_id": "a"}, geometry=shapely.points(line.coords), crs=4326, index=range(len(line.coords))
    )
    fixes["time"] = pd.date_range("2024-05-01 08:00", periods=len(fixes), freq="3s", tz="Europe/Berlin")
    for source in (fixes.to_crs(3857), gpd.GeoDataFrame(geometry=[line], crs=4326)):
        assert waygraph.match_gps(source, network=streets)[0].sequences() == [[1, 3, 23, 33]]
    waygraph.load_gps(store, name, fixes, network=village)
    assert waygraph.read_paths(store, name).table["started_at"][0] == fixes["time"][0]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.DataFrame({"a": [1]}), "no column `nodes`"),
        (pd.DataFrame([[1, 2]], columns=["nodes", "nodes"]), "two columns"),
        (pd.DataFrame({"nodes": [[1, "a"]]}), "mix types"),
        (pd.DataFrame({"nodes": [""]}), "Nothing can be made"),
        (gpd.GeoDataFrame(geometry=[shapely.Point(0, 0)]), "set_crs"),
        (gpd.GeoDataFrame(geometry=[shapely.box(0, 0, 1, 1)], crs=4326), "holds Polygon"),
    ],
)
def test_a_bad_table_is_refused(table, message):
    with pytest.raises(waygraph.InputError, match=message):
        waygraph.make_paths(table)


def test_no_copy_of_a_table_outlives_it():
    table = ROUTES.copy()
    [file] = as_paths(table)
    assert file.parent.stat().st_mode & 0o077 == 0
    del table
    gc.collect()
    assert not file.parent.exists()


@given(
    st.lists(st.lists(st.integers(0, 4), min_size=4, max_size=9), min_size=1, max_size=8), st.integers(1, 3)
)
def test_a_de_bruijn_layer_comes_out(sequences, order):
    layer = waygraph.de_bruijn_digraph(waygraph.Paths.from_sequences(sequences), order)
    counts = windows(sequences, [1] * len(sequences), order)
    assert {(*source, target[-1]): count for source, target, count in layer.edges(data="count")} == counts
    assert all(source[1:] == target[:-1] for source, target in layer.edges)
    assert all(
        total == pytest.approx(1)
        for node, total in layer.out_degree(weight="probability")
        if layer.out_degree(node)
    )


def test_analyses_in_memory_give_what_the_stored_ones_do(store, demo):
    town = waygraph.read_network(store, "demo-town")
    table = waygraph.to_dataframe(waygraph.read_paths(store, "demo-routes", detailed=True)).drop(
        columns="metres"
    )
    routes = waygraph.make_paths(table, network=town)[0]
    groups = {label: waygraph.read_trips(store, label) for label in ("demo-bikes:elderly", "demo-markov")}
    for ours, stored in (
        (waygraph.describe_lengths(routes), waygraph.analyze_lengths(store, "demo-routes")),
        (
            waygraph.describe_orders(routes, max_order=2),
            waygraph.analyze_orders(store, "demo-routes", max_order=2),
        ),
        (waygraph.count_subpaths(routes, 2, top=20), waygraph.analyze_subpaths(store, "demo-routes")),
        (waygraph.compare_trips(*groups.values(), repeats=2), waygraph.compare(store, *groups, repeats=2)),
    ):
        pd.testing.assert_frame_equal(ours, stored[list(ours)], check_dtype=False)


def test_a_value_is_stored_as_it_is(store, village, streets, name):
    paths = waygraph.make_paths(ROUTES, network=streets)[0]
    shown = waygraph.save_dataset(store, name, paths, network=village, synthetic=True)
    assert (shown["count"], shown["synthetic"], list(shown["groups"])) == (2, True, ["bus", "car"])
    flows = waygraph.query(store, "flows", {"dataset": name}).set_index(["source", "target"])["count"]
    assert flows.to_dict() == Counter(step for nodes in paths.sequences() for step in pairwise(nodes))
    for nodes, message in (([1, 99], "visits 99"), ([1, 33], "from 1 to 33")):
        with pytest.raises(waygraph.InputError, match=message):
            waygraph.save_dataset(
                store,
                name,
                waygraph.Paths.from_sequences([nodes]),
                network=village,
                synthetic=True,
                replace=True,
            )
    trips = waygraph.make_trips(made_up_trips(30), tz=ZONE)[0]
    assert waygraph.save_dataset(store, name, trips, synthetic=False, replace=True)["count"] == 30
    assert waygraph.save_dataset(store, name, streets, synthetic=False, replace=True)["count"] == 6


def test_py2neo_reads_the_graph(local_server, village):
    import py2neo

    login = local_server["username"], Path(local_server["password_file"]).read_text()
    graph = py2neo.Graph(local_server["uri"], auth=login)
    key = graph.nodes.match("Dataset", name=village).first()["waygraph_key"]
    junction = graph.nodes.match("Junction", waygraph_key=key, id=33).first()
    [road] = graph.relationships.match((junction, None), "ROAD")
    assert (road["name"], road.end_node["id"], tuple(junction["location"])) == (
        "Hill Lane",
        23,
        (10.0042, 50.0027),
    )
    graph.service.connector.close()


def test_the_notebook_runs(store, tmp_path):
    import nbclient
    import nbformat

    notebook = nbformat.read(ROOT / "examples/tour.ipynb", 4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells)
    nbclient.execute(notebook, cwd=tmp_path, timeout=600)
    assert all(cell.outputs for cell in cells)
    assert len(gpd.read_file(tmp_path / "tour-routes.gpkg")) == 2000
