import hashlib
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import COMMAND, VILLAGE, made_up_trips, osm_xml, write

import waygraph
from waygraph.graph.catalog import get_dataset, reading
from waygraph.graph.drafts import owning
from waygraph.graph.lifecycle import Entry, drafting
from waygraph.model.ledger import Ledger


def size(store):
    return store.read("RETURN COUNT { (n WHERE NOT n:WaygraphStore) } AS nodes, COUNT { ()-->() } AS links")[
        0
    ]


def strays(store):
    """Nodes that belong to no data set."""
    return store.read(
        """WITH COLLECT { MATCH (d:Dataset) RETURN d.waygraph_key } AS keys
        MATCH (n) WHERE NOT n.waygraph_key IN keys RETURN count(n) AS found"""
    )[0]["found"]


def drafted_trips(store):
    query = "MATCH (d:WaygraphDraft) MATCH (t:Trip {waygraph_key: d.waygraph_key}) WHERE t.row >= 0 RETURN count(t) AS found"
    return store.read(query)[0]["found"]


def test_a_data_set_records_its_origin_and_leaves_nothing_behind(cli, store, name, village, tmp_path):
    before, file = size(store), write(tmp_path, "routes.ngram", "1,3,5\n3,23\n1,5\n")
    cli("load", "paths", name, file, "--network", village)
    cli("generate", "random-walk", name, "--as", f"{name}w", "--seed", 7)
    cli("analyze", "subpaths", name, "--write-layer", f"{name}l")
    shown, walks = cli.json("show", name), cli.json("show", f"{name}w")
    assert (shown["kind"], shown["count"], shown["synthetic"], shown["network"]) == (
        "paths",
        2,
        False,
        village,
    )
    assert [shown["ledger"][key] for key in ("read", "stored", "dropped")] == [
        3,
        2,
        {"a step is no edge of the network": 1},
    ]
    assert shown["provenance"]["sources"] == [
        {"file": "routes.ngram", "bytes": 15, "sha256": hashlib.sha256(file.read_bytes()).hexdigest()}
    ]
    assert (walks["provenance"]["seed"], walks["synthetic"], walks["derived_from"]) == (7, True, [name])
    assert "row 3: 1 -> 5" in cli("show", name)
    for suffix in ("", "w", "l"):
        cli("drop", name + suffix)
    assert size(store) == before


def test_a_network_with_paths_is_neither_dropped_nor_replaced(cli, name, tmp_path):
    streets = write(tmp_path, "village.osm", osm_xml(VILLAGE))
    cli("load", "network", name, streets)
    routes = write(tmp_path, "a.ngram", "1,3\n")
    assert "would be gone" in cli.error("load", "paths", name, routes, "--network", name, "--replace")
    cli("load", "paths", f"{name}p", routes, "--network", name)
    assert f"{name}p. Drop them first" in cli.error("drop", name)
    assert "Drop them first" in cli.error("load", "network", name, streets, "--replace")
    cli("drop", f"{name}p")
    cli("drop", name)
    assert "There is no data set" in cli.error("show", name)


def test_a_failed_load_changes_nothing(cli, store, name, tmp_path):
    good, bad = write(tmp_path, "good.ngram", "a,b\n"), write(tmp_path, "bad.csv", "nodes,weight\na b,-1\n")
    cli("load", "paths", name, good)
    before = size(store)
    assert "add --replace" in cli.error("load", "paths", name, good)
    assert "bad.csv, row 2" in cli.error("load", "paths", name, bad, "--replace")
    assert "does not exist" in cli.error("load", "paths", name, good, tmp_path / "absent.csv", "--replace")
    assert (size(store), waygraph.read_paths(store, name).sequences()) == (before, [["a", "b"]])


def test_a_killed_replacement_is_never_seen_and_is_cleaned_up(cli, store, name, tmp_path):
    small, large = (
        write(tmp_path, f"{count}.csv", made_up_trips(count).to_csv(index=False)) for count in (50, 60_000)
    )
    cli("load", "trips", name, small, "--tz", "UTC")
    load = subprocess.Popen([*COMMAND, "load", "trips", name, large, "--tz", "UTC", "--replace"])
    while not drafted_trips(store):
        assert load.poll() is None
        time.sleep(0.02)
    load.kill()
    load.wait()
    assert drafted_trips(store) > 0
    assert cli.json("show", name)["count"] == len(waygraph.read_trips(store, name)) == 50
    assert sum(row["trips"] for row in cli.json("query", "cohort_hours", "-p", f"dataset={name}")) == 50
    cli("load", "trips", name, small, "--tz", "UTC", "--replace")
    assert strays(store) == 0


def test_a_living_load_is_not_swept_and_a_condemned_one_cannot_publish(store, name):
    def load():
        with drafting(store, "paths", Entry(name, Ledger("paths"), {})) as draft:
            store.write("CREATE (:Path {waygraph_key: $key, row: 0})", key=draft.key)
            with owning(store):
                assert strays(store) == 2
            draft.written["Path"] = 1
            store.write("MATCH (d:WaygraphDraft) SET d.condemned = true")

    with pytest.raises(waygraph.DatasetError, match="taken for abandoned"):
        load()
    assert strays(store) == 0


def test_two_loads_onto_one_name_leave_one(store, name, tmp_path):
    def load(line):
        try:
            return waygraph.load_paths(store, name, write(tmp_path, f"{line}.ngram", f"{line}\n" * 3000))[
                "count"
            ]
        except waygraph.DatasetError as error:
            return str(error)

    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(load, ["a,b", "c,d"]))
    assert sorted(map(str, results)) == [
        "3000",
        f"The name {name!r} is taken. Choose another, or add --replace.",
    ]
    assert strays(store) == 0


def test_a_read_that_a_drop_overtakes_is_discarded(store, name, tmp_path):
    waygraph.load_paths(store, name, write(tmp_path, "a.ngram", "a,b\n"))
    with (
        pytest.raises(waygraph.DatasetError, match="while it was being read"),
        reading(store, get_dataset(store, name)),
    ):
        waygraph.drop(store, name)


def test_constraints_hold(store, village):
    for duplicate in (
        "CREATE (:Junction {waygraph_key: d.waygraph_key, id: 3})",
        "CREATE (:Dataset {name: d.name, waygraph_format: 1})",
    ):
        with pytest.raises(waygraph.ServerError, match="already exists"):
            store.write(f"MATCH (d:Dataset {{name: $name}}) {duplicate}", name=village)


def test_a_later_format_is_refused(cli, store, village):
    store.write("MATCH (s:WaygraphStore) SET s.format = s.format + 1")
    try:
        assert "Upgrade waygraph" in cli.error("drop", village)
    finally:
        store.write("MATCH (s:WaygraphStore) SET s.format = s.format - 1")
