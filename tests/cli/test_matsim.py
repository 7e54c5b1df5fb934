import gzip
from unittest import mock

import pytest
from support import VILLAGE, osm_xml, write

import waygraph
from waygraph.graph import path_io

NETWORK = """<network>
<attributes><attribute name="coordinateReferenceSystem">Atlantis</attribute></attributes>
<nodes><node id="1" x="10.0014" y="50"/><node id="3" x="10.0042" y="50"/><node id="6" x="10.0084" y="50"/></nodes>
<links><link id="a" from="1" to="3" length="200"/><link id="b" from="3" to="6" length="300"/></links>
</network>"""
EVENTS = """<events>
<event time="86000.0" type="departure" person="1" link="a" legMode="car"/>
<event time="86000.0" type="PersonEntersVehicle" person="1" vehicle="v"/>
<event time="86001.0" type="entered link" vehicle="v" link="b"/>
<event time="86500.0" type="arrival" person="1" link="b" legMode="car"/>
<event time="90000.0" type="departure" person="1" link="b" legMode="walk"/>
<event time="90300.0" type="arrival" person="1" link="a" legMode="walk"/>
<event time="90400.0" type="departure" person="2" link="a" legMode="car"/>
<event time="90500.0" type="stuckAndAbort" person="2" link="a" legMode="car"/>
</events>"""
DEGREES = ("--crs", "EPSG:4326")


@pytest.fixture
def output(tmp_path):
    write(tmp_path, "output_network.xml", NETWORK)
    write(tmp_path, "output_events.xml.gz", gzip.compress(EVENTS.encode()))
    write(tmp_path, "output_plans.xml", '<population><person id="1" age="70" sex="f"/></population>')
    return tmp_path


@pytest.fixture(scope="module")
def village(cli, tmp_path_factory):
    cli("load", "network", "matsim-village", write(tmp_path_factory.mktemp("map"), "v.osm", osm_xml(VILLAGE)))
    return "matsim-village"


def graph_size(store):
    return store.read(
        "MATCH (n) WHERE NOT n:WaygraphStore RETURN count(n) AS nodes, sum(COUNT { (n)-->() }) AS links"
    )


def named(cli, name):
    return [row["name"] for row in cli.json("list") if row["name"].startswith(name)]


def test_a_folder_loads_onto_a_stored_network(cli, store, name, output, village):
    shown = cli.json("load", "matsim", name, output, "--network", village, *DEGREES)
    assert (shown["count"], shown["synthetic"], shown["network"]) == (2, True, village)
    assert (shown["ledger"]["read"], shown["ledger"]["dropped"]) == (3, {"the agent got stuck": 1})
    paths = waygraph.read_paths(store, f"{name}:elderly", detailed=True)
    assert paths.sequences() == [[3, 4, 5, 6], [6, 5, 4, 3]]
    assert paths.table[["id", "person", "mode", "gender", "arrival", "routed"]].to_numpy().tolist() == [
        ["1/1", "1", "car", "female", 86_500, False],
        ["1/2", "1", "walk", "female", 90_300, True],
    ]
    assert paths.table["metres"].tolist() == pytest.approx([300, 300], abs=1)


def test_the_runs_own_network_is_stored_reused_and_replaced(cli, store, name, output):
    load = ("load", "matsim", name, output, *DEGREES)
    assert cli.json(*load)["network"] == f"{name}-network"
    assert "--replace" in cli.error(*load)
    assert cli.json(*load, "--replace")["network"] == f"{name}-network"

    write(output, "output_network.xml", NETWORK.replace('"300"', '"350"'))
    before = graph_size(store)
    with mock.patch.object(path_io, "write_flows", side_effect=OSError("the disk is full")):
        assert "disk is full" in cli.error(*load, "--replace")
    assert graph_size(store) == before
    assert waygraph.read_paths(store, name).table["metres"].tolist() == pytest.approx([300, 300])

    cli(*load, "--replace")
    assert waygraph.read_paths(store, name).table["metres"].tolist() == pytest.approx([350, 350])
    assert named(cli, name) == [name, f"{name}-network-2"]


def test_a_users_data_set_is_never_replaced_by_a_runs_network(cli, name, output):
    theirs = cli.json("load", "network", f"{name}-network", write(output, "v.osm", osm_xml(VILLAGE)))
    cli("load", "matsim", name, output, "--network", f"{name}-network", *DEGREES)
    assert cli.json("load", "matsim", name, output, "--replace", *DEGREES)["network"] == f"{name}-network-2"
    assert cli.json("show", f"{name}-network") == theirs


@pytest.mark.parametrize(
    ("events", "options", "message"),
    [
        (EVENTS, (), "coordinate system 'Atlantis' is unknown"),
        (EVENTS[:300], DEGREES, "is cut off"),
        (
            EVENTS,
            ("--crs", "EPSG:3857", "--network", "matsim-village"),
            "outside the network 'matsim-village'",
        ),
        (EVENTS.replace('"arrival"', '"stuckAndAbort"'), DEGREES, "3 of 3 legs: the agent got stuck"),
        ("<events/>", DEGREES, "there are no legs"),
    ],
    ids=["atlantis", "cut off", "outside", "all stuck", "empty"],
)
def test_bad_input_is_named_and_stores_nothing(cli, store, name, output, village, events, options, message):
    before, file = graph_size(store), write(output, "other.xml", events)
    assert message in cli.error(
        "load", "matsim", name, file, "--matsim-network", output / "output_network.xml", *options
    )
    assert graph_size(store) == before


def test_nantes_loads_from_python(store, name, data):
    shown = waygraph.load_matsim(store, name, data / "matsim/nantes", crs="EPSG:2154")
    ledger = shown["ledger"]
    assert shown["count"] == ledger["stored"] == 1345 - sum(ledger["dropped"].values())
    assert set(shown["groups"]) == {"young", "elderly", "car", "walk", "bicycle"}
    streets = waygraph.read_network(store, shown["network"])
    assert (streets.lon.mean(), streets.lat.mean()) == pytest.approx((-1.55, 47.22), abs=0.05)
