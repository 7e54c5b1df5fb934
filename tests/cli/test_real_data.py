"""Reference values from independent scripts, reached through the command line and the real server."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

import waygraph
from waygraph.analysis.cohorts import Cohort
from waygraph.analysis.holding_out import split_by_vehicle
from waygraph.analysis.mobility_metrics import METRICS, metric_values
from waygraph.analysis.permutation_test import holm, permutation_p
from waygraph.analysis.trip_comparison import compare_trips
from waygraph.loaders.networks import read_network
from waygraph.model.modes import MODES

COHORTS = {
    "jc": [1_146_075, 1081.5, 2.534, 1194.6, 4.411, 21_202],
    "jc:young": [578_206, 1104.2, 2.593, 1199.3, 4.206, 27_894],
    "jc:elderly": [11_407, 1013.1, 2.402, 967.9, 1.710, 18_691],
}


@pytest.fixture(scope="module")
def mobility(cli, jc):
    return pd.DataFrame(cli.json("analyze", "mobility", *COHORTS))


def test_jersey_city_loads(cli, jc):
    shown = cli.json("show", jc)
    assert (shown["count"], shown["ledger"]["read"]) == (1_235_550, 1_249_001)
    assert shown["ledger"]["dropped"] == {"repeats an earlier row": 13_451}


def test_cohort_metrics(mobility):
    values = mobility.set_index(["dataset", "metric"])["value"]
    for dataset, expected in COHORTS.items():
        assert values[dataset][["trips", *METRICS]].tolist() == pytest.approx(expected, rel=0.0005)
    assert values["jc:elderly", "top_5_share"] == pytest.approx(0.69, abs=0.005)


def test_the_entropy_gap_is_one_of_size(mobility):
    young = mobility[mobility["dataset"] == "jc:young"].set_index("metric").loc[list(METRICS)]
    assert young["size_matched"].tolist() == pytest.approx([1105, 2.59, 1021, 1.74, 39_500], rel=0.015)
    assert abs(young.loc["entropy", "size_matched"] - 1.710) < 0.1
    assert "entropy" in waygraph.verdicts(mobility)[1].partition("does not survive")[2]


def test_random_parts_of_the_elderly_are_rarely_called_different(store, jc):
    rng, trips = np.random.default_rng(0), waygraph.read_trips(store, "jc:elderly")
    parts = (rng.random(len(trips)) < 0.1 for _ in range(20))
    p = np.array(
        [permutation_p(Cohort.of(trips.take(small)), Cohort.of(trips.take(~small)), rng) for small in parts]
    )
    assert np.mean(p <= 0.05) <= 0.11
    assert sum(holm(row).any() for row in p) <= 3


def test_the_markov_chain_shrinks_the_radius(cli, jc):
    cli("generate", "markov", "jc:elderly", "--as", "m")
    rows = {row["metric"]: row for row in cli.json("compare", "jc:elderly", "m")}
    assert rows["radius_of_gyration"]["error"] == pytest.approx(-0.24, abs=0.025)
    assert rows["radius_of_gyration"]["floor"] < 0.04
    assert max(abs(rows[metric]["error"]) for metric in ("step_length", "entropy")) < 0.05


@pytest.fixture(scope="module")
def riders(store, jc):
    return waygraph.read_trips(store, jc)


@pytest.mark.parametrize("group", ["age >= 65", "age <= 22", "gender == 'female' and 45 <= age < 55"])
def test_the_cohort_model_matches_a_group_in_sample_and_on_held_out_bikes(riders, group):
    real = riders.take(riders.table.eval(group).fillna(False).to_numpy(bool))

    def errors(training, population, like, seed):
        sample = waygraph.fit_generator("cohort", training, population=population).sample(
            like, np.random.default_rng(seed)
        )
        return np.abs(metric_values(Cohort.of(sample).sums) / metric_values(Cohort.of(like).sums) - 1)

    assert errors(real, riders, real, 0).max() < 0.03
    if group == "age >= 65":
        splits = (split_by_vehicle({"all": riders, "group": real}, real, seed) for seed in range(10))
        found = np.mean([errors(part["group"], part["all"], held, 0) for part, held in splits], axis=0)
        floors = compare_trips(real, real).set_index("metric").loc[list(METRICS), "floor"]
        assert (found < 1.5 * floors).all(), found / floors


def test_us_flights(cli, data):
    assert cli.json("load", "paths", "flights", data / "paths/US_flights_train.ngram.gz")["count"] == 143_405
    table = pd.DataFrame(cli.json("analyze", "orders", "flights", "--max-order", 3))
    assert table["log_likelihood"].tolist() == pytest.approx(
        [-1932162.7757, -1759996.5679, -1668518.9739], abs=1e-3
    )
    assert table["statistic"][1:].tolist() == pytest.approx([344332.4156, 182955.1880], abs=1e-3)
    assert table["dof"][1:].tolist() == [53_684, 1_065_577]
    assert table["optimal"].tolist() == [False, True, False]


@pytest.mark.parametrize("mode", MODES)
def test_portos_stored_roads_keep_the_distances_of_the_file(store, data, porto, mode):
    fine, _ = read_network(data / "porto/porto_2022.osm.pbf")
    roads = waygraph.query(
        store,
        """MATCH (d:Dataset {name: $name}) MATCH (a:Junction {waygraph_key: d.waygraph_key})-[r:ROAD]->(b)
        WHERE a.id IS NOT NULL AND $mode IN r.modes WITH a.id AS a, b.id AS b, min(r.length) AS metres
        RETURN collect(a) AS a, collect(b) AS b, collect(metres) AS metres""",
        {"name": porto, "mode": mode},
    ).iloc[0]
    shape, allowed = (len(fine.ids),) * 2, fine.modes & 1 << MODES.index(mode) > 0
    coarse = csr_array(
        (roads["metres"], (np.searchsorted(fine.ids, roads["a"]), np.searchsorted(fine.ids, roads["b"]))),
        shape,
    )
    detailed = csr_array((fine.length[allowed], (fine.sources[allowed], fine.targets[allowed])), shape)
    origins = np.searchsorted(fine.ids, np.random.default_rng(0).choice(roads["a"], 30))
    expected, found = (dijkstra(graph, indices=origins)[:, fine.junction] for graph in (detailed, coarse))
    assert np.isfinite(expected).sum() > 100_000
    np.testing.assert_allclose(found, expected, rtol=1e-9)


def test_random_walks_on_porto_have_order_one(cli, porto):
    cli("generate", "random-walk", porto, "--as", "porto-walks", "--count", 5000)
    for level in ([], ["--detailed"]):
        assert [
            row["order"] for row in cli.json("analyze", "orders", "porto-walks", *level) if row["optimal"]
        ] == [1]


@pytest.fixture(scope="module")
def taxis(cli, data, porto):
    traces = data / "porto/porto_taxi_trips.csv.gz"
    cli("load", "gps", "taxis", traces, "--network", porto, "--tz", "Europe/Lisbon")
    return "taxis"


def test_route_choice_beats_shortest_paths_on_held_out_taxis(store, porto, taxis):
    network, rng = waygraph.read_network(store, porto), np.random.default_rng(7)
    paths = waygraph.read_paths(store, taxis, detailed=True)
    training, held = map(paths.take, np.array_split(rng.permutation(len(paths)), 2))
    excess, seen = {}, set(map(tuple, training.sequences()))
    for model in ("shortest", "route-choice"):
        sample = waygraph.fit_generator(model, training, network=network).sample(held, rng)
        both = (waygraph.to_junctions(part, network) for part in (held, sample))
        row = waygraph.compare_paths(*both, max_order=2, repeats=2).set_index("metric").loc["subpath_jsd_2"]
        excess[model] = row["value"] - row["floor"]
    assert excess["route-choice"] < excess["shortest"] / 2
    replayed, repeated = (sum(tuple(path) in seen for path in part.sequences()) for part in (sample, held))
    assert replayed <= repeated


def test_the_route_study_on_taxis_and_commuters(cli, data, porto, taxis):
    run = data / "matsim/porto"
    cli(
        "load", "matsim", "commuters", run / "commuters.it0.plans.xml.gz", "--network", porto,
        "--matsim-network", run / "metro_run.output_network.xml.gz", "--crs", "EPSG:3857",
    )  # fmt: skip
    table = pd.DataFrame(cli.json("study", "routes", "taxis", "commuters"))
    optimal = table.query("table == 'orders' and optimal == True")
    assert dict(zip(optimal["dataset"], optimal["order"], strict=True)) == {
        "taxis": 2,
        "commuters": 2,
        "random walk": 1,
    }
    divergence = table.query("metric == 'subpath_jsd_2'").set_index("dataset")
    assert (
        2 * divergence["floor"].max() < divergence["value"]["commuters"] < divergence["value"]["random walk"]
    )
    drivers = {row["metric"]: row["value"] for row in cli.json("analyze", "mobility", "taxis")}
    assert drivers["trajectories"] == pytest.approx(
        pd.read_csv(data / "porto/porto_taxi_trips.csv.gz")["TAXI_ID"].nunique(), abs=3
    )
