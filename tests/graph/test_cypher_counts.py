"""The Cypher that the product runs gives the same counts as the arrays and as brute force."""

import numpy as np
import pandas as pd
import pytest
from brute_force import windows
from support import write

import waygraph
from waygraph.analysis.subpaths import count_subpaths, subpath_jaccard


@pytest.fixture(scope="module")
def walks(store, village, tmp_path_factory):
    """Short weighted paths of two modes on the village."""
    waygraph.generate(store, "random-walk", village, "unweighted", count=40, steps=7)
    sequences = waygraph.read_paths(store, "unweighted", detailed=True).sequences()
    table = pd.DataFrame(
        {"nodes": [" ".join(map(str, path)) for path in sequences], "mode": ["car", "walk"] * 20}
    )
    table["weight"] = np.random.default_rng(0).integers(1, 9, 40)
    waygraph.load_paths(
        store,
        "counted",
        write(tmp_path_factory.mktemp("walks"), "a.csv", table.to_csv(index=False)),
        network=village,
    )
    return "counted"


@pytest.mark.parametrize("detailed", [False, True])
@pytest.mark.parametrize("group", ["", ":car"])
@pytest.mark.parametrize("order", [0, 1, 2])
def test_subpaths(store, walks, order, group, detailed):
    paths = waygraph.read_paths(store, walks + group, detailed=detailed)
    for through in (None, 23):
        counted = waygraph.analyze_subpaths(
            store, walks + group, order=order, top=999, through=through, detailed=detailed
        )
        expected = count_subpaths(paths, order, through=through and [through])
        pd.testing.assert_frame_equal(counted[list(expected)], expected, check_dtype=False)
    brute = {
        window: count
        for window, count in windows(paths.sequences(), paths.weights, order).items()
        if 23 in window
    }
    assert dict(zip(map(tuple, counted["subpath"]), counted["count"], strict=True)) == brute


@pytest.mark.parametrize("detailed", [False, True])
def test_coverage_and_jaccard(store, walks, detailed):
    selections = f"{walks}:car", f"{walks}:walk"
    cars, walkers = (waygraph.read_paths(store, selection, detailed=detailed) for selection in selections)
    table = waygraph.analyze_coverage(store, *selections, detailed=detailed)
    values = table[table["dataset"] == selections[0]].set_index("metric")["value"]
    assert values["coverage"] == len(cars.ids) / (13 if detailed else 6)
    assert values[["jaccard_nodes", "jaccard_roads", "jaccard_2"]].tolist() == [
        subpath_jaccard(cars, walkers, order) for order in range(3)
    ]
    worst = table[table["metric"] == "disagreement"].iloc[0]
    assert worst["visits"] == windows(cars.sequences(), cars.weights, 0)[(worst["node"],)]
    assert any(word in worst["place"] for word in ("Road", "Lane", "Way", "Alley"))


def test_shipped_queries_take_selections(store, walks):
    cars, walkers = (waygraph.read_paths(store, f"{walks}:{mode}") for mode in ("car", "walk"))
    assert waygraph.query(store, "coverage", {"dataset": f"{walks}:car"}).to_numpy().tolist() == [
        [len(cars.ids), 6, len(cars.ids) / 6]
    ]
    overlap = waygraph.query(
        store, "jaccard", {"dataset": f"{walks}:car", "other": f"{walks}:walk", "order": 2}
    )
    assert overlap["jaccard"][0] == subpath_jaccard(cars, walkers, 2)


def test_subpaths_along_a_street(cli, walks):
    rows = cli.json("analyze", "subpaths", walks, "--order", 1, "--street", "hill lane")
    assert {tuple(row["subpath"]) for row in rows} == {(3, 23), (23, 3), (23, 33), (33, 23)}
    assert "Did you mean 'Hill Lane'" in cli.error("analyze", "subpaths", walks, "--street", "Hill Lne")
    assert "goes through 99" in cli.error("analyze", "subpaths", walks, "--through", 99)


def test_a_layer_is_written_as_states(cli, store, walks, name):
    rows = cli.json("analyze", "subpaths", walks, "--top", 999, "--write-layer", name)
    edges = store.read(
        "MATCH (a:State {dataset: $name, order: 2})-[n:NEXT]->(b) RETURN a.nodes + b.nodes[-1] AS subpath, n.count AS count, n.probability AS p",
        name=name,
    )
    assert sorted((edge["subpath"], edge["count"]) for edge in edges) == sorted(
        (row["subpath"], row["count"]) for row in rows
    )
    assert sum(edge["p"] for edge in edges) == pytest.approx(len({tuple(row["subpath"][:2]) for row in rows}))
