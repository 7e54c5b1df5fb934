from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from brute_force import paths_of
from support import VILLAGE, made_up_trips, osm_xml, trips_of, write

from waygraph import InputError
from waygraph.generators.markov import MarkovChain
from waygraph.generators.random_walk import RandomWalk
from waygraph.generators.trip_routes import route_trips
from waygraph.loaders.networks import read_network


@pytest.fixture
def village(tmp_path):
    ways = [*VILLAGE, ([6, 7, 8], {"highway": "motorway"}), ([41, 42], {})]
    return read_network(write(tmp_path, "village.osm", osm_xml(ways)))[0]


def steps(paths):
    return Counter(step for path in paths.sequences() for step in pairwise(path))


def test_walks_copy_starts_and_lengths_and_obey_their_mode(village):
    like = paths_of([[3] * 30, [23] * 11], [400, 1], mode=["car", "walk"], person=["p", "q"])
    walks = RandomWalk.fit(like, village).sample(like, np.random.default_rng(0))
    assert Counter((path[0], len(path)) for path in walks.sequences()) == {(3, 30): 400, (23, 11): 1}
    assert list(walks.table) == ["id", "mode"]
    driven = steps(walks.take(np.arange(400)))
    assert driven[23, 24] > 0 == driven[24, 23] == driven[6, 7]
    from_three = [driven[3, node] for node in (2, 4, 13, 14)]
    assert from_three == pytest.approx([np.mean(from_three)] * 4, rel=0.15)


def test_a_walk_that_starts_in_a_dead_end_stops(village):
    like = paths_of([[7] * 5], [2.5], True, mode=["car"])
    walks = RandomWalk.fit(like, village).sample(like, np.random.default_rng(0))
    assert (walks.sequences(), walks.weights.tolist(), walks.survey) == ([[7, 8]], [2.5], True)


def test_without_a_network_walks_use_observed_steps_and_follow_the_seed():
    data = paths_of([list("abcab"), list("bac")])
    one, same, other = (
        RandomWalk.fit(data).sample(data, np.random.default_rng(seed), 50) for seed in (1, 1, 2)
    )
    assert set(steps(one)) == set(steps(data))
    assert one.sequences() == same.sequences() != other.sequences()
    with pytest.raises(InputError, match="--count"):
        RandomWalk.fit(data).sample(data, np.random.default_rng(0), 10**12)


def test_the_chain_has_the_training_transitions_and_the_template_lengths():
    raw = made_up_trips(3000, 30, 4).query(
        "`start station id` != `end station id` and not (`start station id` == 100 and `end station id` == 101)"
    )
    chain, like = MarkovChain.fit(trips_of(raw)), trips_of(raw[:500])
    sample = chain.sample(like, np.random.default_rng(0)).table
    assert sorted(sample["vehicle"].value_counts()) == sorted(raw[:500]["bikeid"].value_counts())
    many = chain.sample(trips_of(raw), np.random.default_rng(0), 400).table
    expected = pd.crosstab(raw["start station id"], raw["end station id"], normalize="index")
    np.testing.assert_allclose(
        pd.crosstab(many["start_station"], many["end_station"], normalize="index"), expected, atol=0.02
    )
    before = many.groupby("vehicle").shift().dropna()
    after = many.loc[before.index]
    assert (after["start_station"] == before["end_station"]).all()
    assert (after["started_at"] - before["ended_at"]).dt.total_seconds().between(0, 86_400).all()
    assert many["duration"].min() >= 60
    assert many["duration"].mean() == pytest.approx(raw["tripduration"].mean(), rel=0.02)


def test_the_chain_leaves_a_station_with_no_departures():
    raw = made_up_trips(200, 2, 3).query("`start station id` == 100 and `end station id` == 101")
    sample = MarkovChain.fit(trips_of(raw)).sample(trips_of(raw), np.random.default_rng(0)).table
    assert set(zip(sample["start_station"], sample["end_station"], strict=True)) == {
        ("100", "101"),
        ("101", "100"),
    }


def test_trips_are_routed_between_usable_junctions(village):
    places = {
        "west": (10.0014, 50),
        "hill": (10.0042, 50.0018),
        "island": (10.0014, 50.0036),
        "nowhere": (np.nan, np.nan),
    }
    pairs = [("west", "hill")] * 2 + [("hill", "hill"), ("island", "west"), ("west", "nowhere")]
    raw = made_up_trips(len(pairs)).filter(like="time")
    for end, names in zip(("start", "end"), zip(*pairs, strict=True), strict=True):
        raw[f"{end} id"], raw[[f"{end} lon", f"{end} lat"]] = names, [places[name] for name in names]
    paths, ledger, near = route_trips(trips_of(raw), village, "bicycle", 100)
    assert (paths.sequences(), paths.weights.tolist()) == ([[1, 2, 3, 13, 23]], [2])
    assert (ledger.stored, list(ledger.dropped.values())) == (2, [1, 1, 1])
    assert near["junction"].to_dict() == {"hill": 23, "west": 1}
