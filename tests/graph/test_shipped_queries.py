"""Each shipped query, and each of Bloom's phrases, against answers worked out from the input tables."""

import gzip
import json
import re
from collections import Counter
from itertools import pairwise
from pathlib import Path

import neo4j
import numpy as np
import pandas as pd
import pytest
from support import made_up_trips

import waygraph
from waygraph.graph.queries import shipped_queries

ROUTES = {  # over the village's junctions
    "a": ([1, 3, 5, 6], 4),
    "b": ([1, 3, 23, 33], 2),
    "c": ([33, 23, 3, 1], 1),
    "d": ([6, 5, 3, 23, 5], 3),
    "e": ([1, 3, 23, 5, 6], 1),
}
STEPS = Counter(step for nodes, weight in ROUTES.values() for step in list(pairwise(nodes)) * weight)
SEEN, SIMULATED, RIDES, LAYER = "q-seen", "q-simulated", "q-rides", "q-layer"
TRIPS = made_up_trips().assign(gender=1).query("`birth year` != 1969")
PAIRS = Counter(zip(TRIPS["start station id"].astype(str), TRIPS["end station id"].astype(str), strict=True))
AGES = 2019 - TRIPS["birth year"]


@pytest.fixture(scope="module", autouse=True)
def _stored(store, village):
    routes = pd.DataFrame([(key, *route) for key, route in ROUTES.items()], columns=["id", "nodes", "weight"])
    waygraph.load_paths(store, SEEN, routes, network=village)
    waygraph.load_paths(store, SIMULATED, pd.DataFrame({"nodes": ["1 3 5", "3 5"]}), network=village)
    waygraph.load_trips(store, RIDES, TRIPS, tz="America/New_York")
    waygraph.write_layer(store, SEEN, LAYER, order=2)
    yield
    for name in (LAYER, SEEN, SIMULATED, RIDES):
        waygraph.drop(store, name)


@pytest.fixture
def ask(store):
    return lambda name, **parameters: waygraph.query(store, name, parameters).to_dict("records")


def drawn(rows):
    return {(row["a"]["id"], row["b"]["id"]): row["flow"]["count"] for row in rows}


def busiest(counts, top):
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:top])


def test_datasets(ask):
    listed = {row["name"]: row for row in ask("datasets")}
    assert listed[SEEN] == {
        "name": SEEN,
        "kind": "paths",
        "count": 5,
        "synthetic": False,
        "network": "village",
    }
    links = {(row["d"]["name"], row["source"]["name"]) for row in ask("draw_datasets") if row["source"]}
    assert {link for link in links if link[0].startswith("q-")} == {
        (SEEN, "village"),
        (SIMULATED, "village"),
        (LAYER, SEEN),
    }


def test_examples_fit_together(ask, store):
    [found] = ask("examples")
    paths, other = (waygraph.show(store, found[name]) for name in ("dataset", "other"))
    assert paths["network"] == other["network"] is not None
    assert found["node"] in waygraph.read_paths(store, paths["name"]).ids
    assert ask("draw_routes", dataset=found["dataset"], street=found["street"])
    [layer] = ask("examples", kind="layer")
    assert ask("draw_states", dataset=layer["dataset"], node=layer["node"])
    assert ask("examples", kind="none") == [dict.fromkeys(found)]


def test_find_places(ask):
    assert [(row["id"], row["lon"]) for row in ask("find_places", dataset=SEEN, street="MILL")] == [
        (23, 10.0042),
        (5, 10.007),
    ][::-1]
    assert [row["id"] for row in ask("find_places", dataset=RIDES, street="dock 3")] == ["103"]


@pytest.mark.parametrize(("dataset", "counts"), [(SEEN, STEPS), (RIDES, PAIRS)])
def test_flows(ask, dataset, counts):
    rows = ask("flows", dataset=dataset, top=4)
    assert {(row["source"], row["target"]): row["count"] for row in rows} == busiest(counts, 4)
    assert drawn(ask("draw_flows", dataset=dataset, top=4)) == busiest(counts, 4)


def test_visits_coverage_subpaths_and_jaccard(ask):
    [visits] = ask("visits", dataset=SEEN)
    assert dict(zip(*visits.values(), strict=True)) == {1: 8, 3: 11, 5: 11, 6: 8, 23: 7, 33: 3}
    assert ask("coverage", dataset=SIMULATED) == [{"visited": 3, "junctions": 6, "coverage": 0.5}]
    assert ask("subpaths", dataset=SEEN, top=1) == [{"subpath": [1, 3, 5], "count": 4, "share": 4 / 26}]
    assert ask("jaccard", dataset=SEEN, other=SIMULATED, order=1) == [
        {"shared": 2, "either": 11, "jaccard": 2 / 11}
    ]


def test_next_steps(ask):
    def after(**parameters):
        return [
            (row["node"], row["count"], row["probability"])
            for row in ask("next_steps", dataset=SEEN, **parameters)
        ]

    assert after(node=3) == [(23, 6, 6 / 11), (5, 4, 4 / 11), (1, 1, 1 / 11)]
    assert after(node="3", previous=1) == [(5, 4, 4 / 7), (23, 3, 3 / 7)]
    assert after(node=6, previous=5) == []


def test_differences(ask):
    other = {(1, 3): 1, (3, 5): 2}
    rows = ask("differences", dataset=SEEN, other=SIMULATED)
    assert {(row["source"], row["target"]): row["difference"] for row in rows} == pytest.approx(
        {step: count / STEPS.total() - other.get(step, 0) / 3 for step, count in STEPS.items()}
    )
    assert (rows[0]["source"], rows[0]["target"], rows[0]["count"], rows[0]["other_count"]) == (3, 5, 4, 2)


def test_streets(ask):
    east, north = 100.07, 100.08  # metres between neighbours of the grid
    assert {row["street"]: (row["kilometres"], row["peak"]) for row in ask("streets", dataset=SEEN)} == {
        "Long Road": (pytest.approx((8 * 2 + 7 * 2 + 8) * east / 1000, rel=1e-3), 7),
        "Hill Lane": (pytest.approx((7 * 2 + 3) * north / 1000, rel=1e-3), 6),
        "Mill Way": (pytest.approx(4 * 2 * (east + north) / 1000, rel=1e-3), 4),
    }


def test_endpoints(ask):
    rows = ask("endpoints", dataset=SEEN)
    assert [(row["origin"], row["destination"], row["count"]) for row in rows] == [
        (1, 6, 5),
        (6, 5, 3),
        (1, 33, 2),
        (33, 1, 1),
    ]


def test_cohorts(ask):
    old = TRIPS[AGES >= 65]
    hours = {row["hour"]: row["trips"] for row in ask("cohort_hours", dataset=RIDES, min_age=65)}
    assert hours == Counter(old["starttime"].dt.hour)
    stations = {row["name"]: row["trips"] for row in ask("cohort_stations", dataset=f"{RIDES}:elderly")}
    assert stations == Counter(old["start station name"])
    bands = TRIPS.groupby(AGES // 20 * 20)["tripduration"].agg(["size", "median"]).reset_index() / [1, 1, 60]
    assert np.allclose(pd.DataFrame(ask("cohort_ages", dataset=RIDES, years=20)).to_numpy(), bands.to_numpy())


def test_draw_path(ask):
    rows = ask("draw_path", dataset=SEEN, id="d")
    assert list(drawn(rows).items()) == [(step, STEPS[step]) for step in pairwise(ROUTES["d"][0])]
    assert {row["path"]["id"] for row in ask("draw_path", dataset=SEEN)} == {"a"}


def test_draw_routes(ask):
    steps = {step: STEPS[step] for key in "de" for step in pairwise(ROUTES[key][0])}
    assert drawn(ask("draw_routes", dataset=SEEN, street="mill way")) == steps
    assert set(drawn(ask("draw_routes", dataset=SEEN, street="Mill Way", top=1))) == set(
        pairwise(ROUTES["d"][0])
    )
    assert {SEEN, SIMULATED} <= {row["flow"]["dataset"] for row in ask("draw_routes", street="Back Alley")}


def test_draw_roads(ask):
    rows = ask("draw_roads", dataset="village", node=33)
    assert sorted((row["a"]["id"], row["b"]["id"]) for row in rows if row["road"]["name"] == "Hill Lane") == [
        (3, 23),
        (23, 3),
        (23, 33),
        (33, 23),
    ]
    assert {row["road"]["name"] for row in rows} == {"Hill Lane", "Mill Way"}


def test_draw_station(ask):
    own = busiest({pair: count for pair, count in PAIRS.items() if "103" in pair}, 15)
    assert drawn(ask("draw_station", dataset=RIDES, node=103)) == own
    assert drawn(ask("draw_station", dataset=RIDES, node="Dock 3")) == own


def test_draw_states(ask):
    rows = ask("draw_states", dataset=LAYER, node=23)
    assert {(*row["a"]["nodes"], row["b"]["nodes"][-1]): row["step"]["count"] for row in rows} == {
        (1, 3, 23): 3,
        (5, 3, 23): 3,
        (3, 23, 5): 4,
        (3, 23, 33): 2,
        (33, 23, 3): 1,
    }


def test_the_wrong_kind_of_data_is_refused(cli):
    assert "this needs trips" in cli.error("query", "cohort_hours", "-p", f"dataset={SEEN}")


def test_no_query_scans_beyond_its_data_set(local_server):
    def scans(plan):
        if "Scan" in plan["operatorType"]:
            yield plan["args"]["Details"]
        for child in plan.get("children", ()):
            yield from scans(child)

    login = local_server["username"], Path(local_server["password_file"]).read_text()
    with neo4j.GraphDatabase.driver(
        local_server["uri"], auth=login, notifications_min_severity="OFF"
    ) as driver:
        for query in shipped_queries().values():
            plan = driver.execute_query(
                f"EXPLAIN {query.text}", dict.fromkeys(query.parameters, "x") | query.defaults
            ).summary.plan
            assert [
                scan for scan in scans(plan) if not re.search(":Dataset|:ON_NETWORK|DERIVED_FROM", scan)
            ] == [], query.name


@pytest.fixture(scope="module")
def perspective(cli, tmp_path_factory):
    file = tmp_path_factory.mktemp("bloom") / "waygraph.json"
    assert "routes through $street" in cli("db", "bloom", file, "--scale", SEEN)
    assert "exists" in cli.error("db", "bloom", file)
    return json.loads(file.read_text())


def test_each_phrase_draws_what_its_query_does(perspective, store, ask):
    typed = {  # Bloom sends text
        "data sets": ("draw_datasets", {}),
        "busiest flows in $dataset": ("draw_flows", {"dataset": RIDES}),
        "path $id in $dataset": ("draw_path", {"id": "b", "dataset": SEEN}),
        "routes through $street": ("draw_routes", {"street": "Hill Lane"}),
        "routes of $dataset through $street": ("draw_routes", {"dataset": SEEN, "street": "Hill Lane"}),
        "roads of $dataset around $node": ("draw_roads", {"dataset": SEEN, "node": "33"}),
        "flows of $dataset at station $node": ("draw_station", {"dataset": RIDES, "node": "103"}),
        "states of $dataset at $node": ("draw_states", {"dataset": LAYER, "node": "23"}),
    }
    assert {template["text"] for template in perspective["templates"]} == typed.keys()
    for template in perspective["templates"]:
        name, values = typed[template["text"]]
        assert [parameter["name"] for parameter in template["params"]] == [f"${key}" for key in values]
        assert ask(template["cypher"], **values) == ask(name, **values) != []
        for parameter in template["params"]:
            if parameter["cypher"] and parameter["name"] == "$dataset":
                assert {"d.name": values["dataset"]} in store.read(parameter["cypher"])
            elif parameter["cypher"]:
                assert all(isinstance(row["street"], str) for row in store.read(parameter["cypher"]) or [{}])


def test_styles_and_captions_rest_on_stored_properties(perspective, store):
    flow = next(kind for kind in perspective["relationshipTypes"] if kind["name"] == "FLOW")
    [rule] = flow["styleRules"]
    assert (rule["basedOn"], rule["minSizeValue"], rule["maxColorValue"]) == ("count_bigint", "1", "7")
    assert {"propertyKey": "count", "type": "FLOW", "dataType": "bigint"} in flow["properties"]
    assert len(perspective["categories"]) == 6
    for category in perspective["categories"]:
        filled = (
            f"MATCH (x:{category['name']}) WHERE all(key IN $keys WHERE x[key] IS NOT NULL) RETURN 1 LIMIT 1"
        )
        assert store.read(filled, keys=category["captionKeys"])


def test_the_perspective_has_the_fields_of_a_real_export(perspective, data):
    real = json.loads(gzip.decompress((data / "neo4j-formats/bloom_2.7_ricgraph.json.gz").read_bytes()))

    def fields(value, path=""):
        if isinstance(value, list):
            return {field for item in value for field in fields(item, path)}
        if not isinstance(value, dict) or path.endswith(("labels", "styleRules", "stats")):
            return set()
        return {
            field
            for key, item in value.items()
            for field in (f"{path}/{key}", *fields(item, f"{path}/{key}"))
        }

    assert perspective.keys() == real.keys()
    assert fields(perspective) - fields(real) == {"/relationshipTypes/styleRules"}
    assert not {
        field
        for field in fields(real) - fields(perspective)
        if not re.search("sceneActions|indexes|/property", field)
    }
