"""An edit in Browser counts in the next analysis, or is reported."""

import pytest
from support import VILLAGE, made_up_trips, osm_xml, write

import waygraph

TRIP = "MATCH (t:Trip {waygraph_key: key, row: 20})"
PATH = "MATCH (p:Path {waygraph_key: key, row: 0})"
ROAD = "MATCH (a:Junction {waygraph_key: key, id: 3})-[r:ROAD]->({id: 23})"


def edit(store, name, text):
    store.write(f"MATCH (d:Dataset {{name: $name}}) WITH d, d.waygraph_key AS key {text}", name=name)


def flows(store, name):
    return waygraph.query(store, "flows", {"dataset": name})


@pytest.fixture
def trips(store, name, tmp_path):
    waygraph.load_trips(
        store, name, write(tmp_path, "a.csv", made_up_trips(50).to_csv(index=False)), tz="UTC"
    )
    yield name
    waygraph.drop(store, name)


@pytest.fixture
def network(store, name, tmp_path):
    waygraph.load_network(store, f"{name}n", write(tmp_path, "village.osm", osm_xml(VILLAGE)))
    yield f"{name}n"
    waygraph.drop(store, f"{name}n")


@pytest.fixture
def paths(store, network, name, tmp_path):
    waygraph.load_paths(store, name, write(tmp_path, "a.ngram", "3,23,33\n1,2,3,4,3,23\n"), network=network)
    yield name
    waygraph.drop(store, name)


def test_deleted_and_changed_trips_count(store, trips):
    edit(store, trips, "MATCH (t:Trip {waygraph_key: key}) WHERE t.row < 10 DETACH DELETE t")
    edit(store, trips, "MATCH (t:Trip {waygraph_key: key}) WHERE t.row >= 0 SET t.age = t.row + 20")
    assert waygraph.read_trips(store, f"{trips}:elderly").table["age"].tolist() == [65, 66, 67, 68, 69]
    assert len(waygraph.read_trips(store, trips)) == 40
    with pytest.raises(waygraph.DatasetError, match="FLOW counts of the station"):
        flows(store, trips)


def test_a_deleted_station_leaves_its_trips_without_one(store, trips):
    starts = waygraph.read_trips(store, trips).table["start_station"]
    edit(store, trips, "MATCH (s:Station {waygraph_key: key, id: '100'}) DETACH DELETE s")
    assert waygraph.read_trips(store, trips).table["start_station"].isna().equals(starts == "100")
    assert waygraph.analyze_coverage(store, trips).set_index("metric")["value"]["coverage"] == 7 / 7
    assert "100" not in set(flows(store, trips)["source"])


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (f"{TRIP} SET t.age = 'old'", "'age' was edited"),
        (f"{TRIP} SET t.started_at = 'noon'", "another type"),
        (f"{TRIP} SET t.started_at = localdatetime()", "another type"),
        (f"{TRIP} REMOVE t.duration", "lacks its times"),
        (f"{TRIP}-[:TO]->(s) CREATE (t)-[:FROM]->(s)", "two FROM"),
        (f"{TRIP}-[r:TO]->() DELETE r CREATE (t)-[:TO]->(d)", "none of its stations"),
        ("MATCH (s:Station {waygraph_key: key, id: '100'}) SET s.location = 'here'", "another type"),
        ("MATCH (s:Station {waygraph_key: key, id: '100'}) SET s.id = 100", "'id' was edited"),
        ("SET d.details = '{'", "`details` is no longer"),
        ("SET d.details = '{}'", "`details` is no longer"),
        ("SET d.count = 'many'", "`count`"),
    ],
)
def test_trips_at_odds_are_reported_and_can_be_dropped(store, trips, change, fault):
    edit(store, trips, change)
    with pytest.raises(waygraph.DatasetError, match=fault):
        waygraph.read_trips(store, trips)


def test_broken_json_is_reported_and_can_be_replaced(cli, store, trips, tmp_path):
    edit(store, trips, "SET d.ledger = 3 REMOVE d.groups")
    assert f"'{trips}' was edited" in cli.error("show", trips)
    assert "`groups`" in cli.error("group", "add", trips, "old", "age > 70")
    assert cli.json("load", "trips", trips, tmp_path / "a.csv", "--tz", "UTC", "--replace")["count"] == 50


def test_deleted_and_changed_roads_count(store, network):
    def lengths():
        read = waygraph.read_network(store, network)
        ends = zip(read.ids[read.roads.source], read.ids[read.roads.target], strict=True)
        return dict(zip(ends, read.roads.length.round(), strict=True))

    expected = lengths() | {(3, 23): 7}
    del expected[23, 33], expected[33, 23], expected[1, 3]
    edit(store, network, f"{ROAD} SET r.length = 7")
    edit(store, network, "MATCH (:Junction {waygraph_key: key, id: 1})-[r:ROAD]->() DELETE r")
    edit(store, network, "MATCH (j:Junction {waygraph_key: key, id: 33}) DETACH DELETE j")
    assert lengths() == expected


@pytest.mark.parametrize(
    "change",
    ["SET r.length = 'far'", "SET r.modes = ['boat']", "SET r.via = 5", "SET r.via = ['x']", "SET r.geometry = [1]", "REMOVE a.location"],
)  # fmt: skip
def test_roads_at_odds_are_reported(store, network, change):
    edit(store, network, f"{ROAD} {change}")
    with pytest.raises(waygraph.DatasetError, match="edited"):
        waygraph.read_network(store, network)


def test_a_road_out_of_the_network_is_left_out(store, network, village):
    before = waygraph.read_network(store, network)
    edit(
        store, network,
        f"""{ROAD} MATCH (b:Dataset {{name: '{village}'}})
        CREATE (a)-[copy:ROAD]->(b) SET copy = properties(r), copy.via = [777]""",
    )  # fmt: skip
    after = waygraph.read_network(store, network)
    assert (after.ids.tolist(), len(after.roads)) == (before.ids.tolist(), len(before.roads))


def test_paths_whose_junction_was_deleted_are_reported(store, network, paths):
    edit(store, network, "MATCH (j:Junction {waygraph_key: key, id: 33}) DETACH DELETE j")
    with pytest.raises(waygraph.DatasetError, match="no longer has"):
        waygraph.generate(store, "random-walk", paths, f"{paths}w")


def test_a_path_counts_as_edited_once_both_its_lists_are(store, paths):
    assert flows(store, paths)["count"].sum() == 4
    edit(store, paths, f"{PATH} SET p.nodes = [3, 23]")
    for detailed in (False, True):
        with pytest.raises(waygraph.DatasetError, match="not the junctions of its `detail`"):
            waygraph.read_paths(store, paths, detailed=detailed)
    edit(store, paths, f"{PATH} SET p.detail = [3, 13, 23]")
    assert waygraph.read_paths(store, paths).sequences() == [[3, 23], [1, 3, 23]]
    with pytest.raises(waygraph.DatasetError, match="take 3 steps, and its FLOW counts add up to 4"):
        flows(store, paths)


@pytest.mark.parametrize("nodes", ["'3 23'", "7", "['a', 'b']", "[1.5]"])
def test_a_path_of_another_type_is_reported(store, name, tmp_path, nodes):
    waygraph.load_paths(store, name, write(tmp_path, "a.ngram", "1,2\n2,3\n"))
    edit(store, name, f"{PATH} SET p.nodes = {nodes}")
    with pytest.raises(waygraph.DatasetError, match="edited"):
        waygraph.read_paths(store, name)
    waygraph.drop(store, name)
