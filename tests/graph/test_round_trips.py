import numpy as np
import pandas as pd
import pytest
from support import VILLAGE, made_up_trips, osm_xml, trips_of, write

import waygraph
from waygraph.exporting import network_table, trip_table
from waygraph.loaders.networks import read_network


def cypher(store, name, text):
    return store.write(f"MATCH (d:Dataset {{name: $name}}) WITH d.waygraph_key AS key {text}", name=name)


def assert_same(one, other):
    pd.testing.assert_frame_equal(
        one, other, check_like=True, check_dtype=False, check_categorical=False, rtol=1e-9
    )


def test_the_detailed_network_comes_back(store, village, tmp_path):
    read, _ = read_network(write(tmp_path, "village.osm", osm_xml(VILLAGE)))
    for detailed in (False, True):
        assert_same(
            network_table(waygraph.read_network(store, village), detailed=detailed),
            network_table(read, detailed=detailed),
        )
    (road,) = cypher(
        store, village,
        "MATCH (a:Junction {waygraph_key: key, id: 5})-[r:ROAD]->({id: 23}) RETURN a.location.latitude AS lat, r {.*, geometry: r.geometry[0].longitude} AS r",
    )  # fmt: skip
    assert road["lat"] == 50
    assert road["r"] == {
        "via": [15, 25, 24], "modes": ["walk"], "name": "Mill Way", "highway": "residential", "geometry": 10.007,
        "length": pytest.approx(400, abs=1),
    }  # fmt: skip


def test_paths_come_back_at_both_levels(store, name, village, tmp_path):
    text = "id,nodes,weight,Mode,Shoe Size,zip\na,2 3 14 5,2,car,9.5,007\nb,24 25,1,walk,,\nc,3 4 3 23,3,car,11,008\n"
    waygraph.load_paths(store, name, write(tmp_path, "a.csv", text), network=village)
    assert waygraph.read_paths(store, name).sequences() == [[3, 5], [], [3, 23]]
    cars = waygraph.read_paths(store, f"{name}:car", detailed=True)
    assert cars.sequences() == [[2, 3, 14, 5], [3, 4, 3, 13, 23]]
    assert cars.table.round().to_csv(index=False).split() == [
        "id,weight,mode,shoe_size,zip,metres",
        "a,2.0,car,10.0,007,383.0",
        "c,3.0,car,11.0,008,400.0",
    ]
    ends = cypher(
        store,
        name,
        "MATCH (a)<-[:STARTS_AT]-(p:Path {waygraph_key: key})-[:ENDS_AT]->(b) RETURN [p.id, a.id, b.id] AS ends ORDER BY p.id",
    )
    assert [row["ends"] for row in ends] == [["a", 3, 5], ["c", 3, 23]]
    flows = waygraph.query(store, "flows", {"dataset": name})
    assert flows[["source", "target", "count"]].to_numpy().tolist() == [[3, 23, 3], [3, 5, 2]]


@pytest.mark.parametrize("nodes", [[2**63 - 1, -(2**63), 2**53 + 1], ["007", "Zürich HB", "7"]])
def test_ids_come_back_exactly(store, name, tmp_path, nodes):
    waygraph.load_paths(store, name, write(tmp_path, "a.ngram", ",".join(map(str, nodes))))
    assert waygraph.read_paths(store, name).sequences() == [nodes]


def test_trips_come_back_with_their_gaps_in_place(store, name, tmp_path):
    raw = made_up_trips(45_000).astype({"birth year": "Int64", "end station id": "Int64"})
    raw["starttime"] += pd.Timedelta(milliseconds=123)
    raw.loc[::7, "birth year"] = raw.loc[::11, "usertype"] = None
    raw.loc[30_000::13, ["end station id", "end station name"]] = None
    raw.loc[::17, "start station latitude"] += 0.001
    waygraph.load_trips(store, name, write(tmp_path, "a.csv", raw.to_csv(index=False)), tz="America/New_York")
    expected = trip_table(trips_of(raw))
    assert_same(trip_table(waygraph.read_trips(store, name)), expected)
    elderly = expected[expected["age"].fillna(0) >= 65].reset_index(drop=True)
    assert_same(trip_table(waygraph.read_trips(store, f"{name}:elderly")), elderly)
    (first,) = cypher(
        store, name, "MATCH (t:Trip {waygraph_key: key, row: 0}) RETURN toString(t.started_at) AS time"
    )
    assert (
        first["time"] == raw["starttime"][0].isoformat(timespec="milliseconds") + "-04:00[America/New_York]"
    )
    hours = waygraph.query(store, "cohort_hours", {"dataset": name, "min_age": 65})
    assert hours["trips"].tolist() == np.bincount(elderly["started_at"].dt.hour).tolist()
    busiest = waygraph.query(store, "cohort_stations", {"dataset": f"{name}:elderly"})
    assert (
        dict(zip(busiest["id"], busiest["trips"], strict=True))
        == elderly["start_station_id"].value_counts().to_dict()
    )
