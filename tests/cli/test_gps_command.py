"""`waygraph load gps`, from files to the graph and back."""

from itertools import pairwise

import pandas as pd
import pytest
from support import VILLAGE, osm_xml, write

import waygraph
from waygraph.model.modes import CAR

FIXES = "trip,user,age,time,lat,lon\n" + "".join(
    f"t,p,70,2023-03-13 08:00:{5 * step:02},50.00002,{10.0014 + 0.0007 * step:.4f}\n" for step in range(11)
)


@pytest.fixture(scope="module")
def village(cli, tmp_path_factory):
    cli("load", "network", "gps_village", write(tmp_path_factory.mktemp("gps"), "v.osm", osm_xml(VILLAGE)))
    return "gps_village"


def test_a_trace_is_stored_with_its_attributes_and_groups(cli, store, village, name, tmp_path):
    options = "--network", village, "--mode", "bicycle", "--tz", "europe/berlin"
    shown = cli.json("load", "gps", name, write(tmp_path, "ride.csv", FIXES), *options)
    assert (shown["count"], shown["ledger"]["read"], shown["ledger"]["stored"]) == (1, 1, 1)
    assert {"bicycle", "elderly"} <= set(shown["groups"])
    paths = waygraph.read_paths(store, f"{name}:elderly", detailed=True)
    assert paths.sequences() == [[1, 2, 3, 4, 5, 6]]
    path = paths.table.iloc[0]
    assert (path["person"], path["matched_share"]) == ("p", 1)
    assert (path["fix_distance"], path["metres"]) == pytest.approx((2.2, 500), rel=0.03)
    assert path["ended_at"] == pd.Timestamp("2023-03-13 07:00:50Z")


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (FIXES.replace("lat,lon", "lon,lat"), (), "swapped"),
        (FIXES.replace(",50.", ",40."), (), "outside the network"),
        (FIXES.replace(",50.00002", ",49.9988"), (), "does not follow the roads"),
        (FIXES, ("--crs", "Atlantis"), "coordinate system 'Atlantis' is unknown"),
        (FIXES, ("--mode", "boat"), "no mode 'boat'"),
        (FIXES[:-15], (), "cut off"),
    ],
    ids=["swapped", "outside", "off the roads", "crs", "mode", "cut off"],
)
def test_bad_input_stores_nothing(cli, village, name, tmp_path, content, options, cause):
    assert cause in cli.error(
        "load", "gps", name, write(tmp_path, "a.csv", content), "--network", village, *options
    )
    assert name not in [row["name"] for row in cli.json("list")]


def test_porto_taxis_become_continuous_car_paths(cli, store, data, porto, name):
    shown = cli.json(
        "load", "gps", name, data / "porto/train_head_original_format.csv.gz", "--network", porto
    )
    assert shown["ledger"]["read"] == 1264
    assert shown["ledger"]["stored"] > 0.95 * 1264
    network, paths = waygraph.read_network(store, porto), waygraph.read_paths(store, name, detailed=True)
    cars = network.modes & CAR > 0
    edges = set(zip(network.ids[network.sources[cars]], network.ids[network.targets[cars]], strict=True))
    assert all(set(pairwise(path)) <= edges for path in paths.sequences())
    assert paths.table["fix_distance"].median() < 8
