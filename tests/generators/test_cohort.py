import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import made_up_trips, trips_of

from waygraph import InputError, fit_generator
from waygraph.analysis.cohorts import Cohort
from waygraph.analysis.copying import copied_share, fingerprints, repeated_share
from waygraph.analysis.holding_out import split_by_vehicle
from waygraph.generators.decks import Decks

POPULATION = trips_of(made_up_trips(400, 8, 5).query("`start station id` != `end station id`"))


def commuters(days=60, bikes=30):
    """Each weekday a bike goes from a home dock (0-2) to the office (3) at 8, and comes back 30 minutes later."""
    rng = np.random.default_rng(0)
    raw = made_up_trips(2 * days * bikes, stations=1).drop(columns="tripduration")
    day, bike, leg = (axis.ravel() for axis in np.indices((days, bikes, 2)))
    home = rng.choice(3, days * bikes, p=[0.6, 0.3, 0.1]).repeat(2)
    seconds = pd.to_timedelta(300 * (1 + home), unit="s")
    morning = pd.bdate_range("2019-02-01", periods=2 * days)[2 * day] + pd.Timedelta(hours=8, minutes=15)
    raw["starttime"] = morning + leg * (seconds + pd.Timedelta(minutes=30))
    raw["stoptime"], raw["bikeid"] = raw["starttime"] + seconds, bike
    for end, station in (("start", np.where(leg, 3, home)), ("end", np.where(leg, home, 3))):
        raw[f"{end} station id"], raw[f"{end} station latitude"] = station, 50 + 0.002 * station
    return trips_of(raw)


def test_moves_returns_hours_and_durations_belong_together():
    data = commuters()
    table = fit_generator("cohort", data).sample(data, np.random.default_rng(0)).table
    gap = (table["started_at"] - table.groupby("vehicle")["ended_at"].shift()).dt.total_seconds()
    start, end = (table[name].astype(int) for name in ("start_station", "end_station"))
    assert gap.min() >= 0
    soon = gap < 3600
    assert (gap[soon] == 1800).all()
    assert (start[soon] == end.shift()[soon]).all()
    assert (end[soon] == start.shift()[soon]).all()
    assert start[gap > 86_400].value_counts(normalize=True).to_dict() == pytest.approx(
        {0: 0.6, 1: 0.3, 2: 0.1}, abs=0.04
    )
    assert table["started_at"].dt.hour.between(8, 9).mean() > 0.99  # across a change of the clocks
    assert (table["started_at"].dt.day_of_week < 5).all()
    np.testing.assert_allclose(table["duration"], 300 * (1 + np.minimum(start, end)), rtol=0.15)


def test_a_group_borrows_from_the_population_only_as_far_as_it_is_like_it():
    def weight(shift):
        rng = np.random.default_rng(0)
        raw = made_up_trips(20_000, 200, 20)
        ours = raw.index < 300
        end = (raw["start station id"] + rng.integers(1, 6, len(raw)) + shift * ours) % 20 + 100
        places = raw.drop_duplicates("end station id").set_index("end station id").filter(like="end station")
        raw["end station id"], raw[list(places)] = end, places.loc[end].to_numpy()
        raw["usertype"] = np.where(ours, "Customer", "Subscriber")
        population = trips_of(raw)
        group = population.take((population.table["user_type"].str.lower() == "customer").to_numpy())
        return fit_generator("cohort", group, population=population).destinations.weights[-1]

    own = 300 / 20  # trips a station, against which the population's weight counts
    assert weight(0) / 2 > own > 2 * weight(8)


def test_survey_weights_count():
    data = trips_of(made_up_trips(4000, 40, 3))
    data.table["weight"] = np.where(data.table["end_station"] == "100", 9.0, 1.0)
    table = fit_generator("cohort", data).sample(data, np.random.default_rng(0)).table
    assert (table["end_station"][table["start_station"] == "101"] == "100").mean() == pytest.approx(
        0.9, abs=0.03
    )


@settings(max_examples=25)
@given(st.integers(2, 60), st.integers(1, 8), st.integers(2, 5), st.integers(0, 99))
def test_any_small_group_gives_whole_trajectories(count, bikes, stations, seed):
    everyone = POPULATION.take(
        np.flatnonzero((POPULATION.vehicle < bikes) & (POPULATION.station("start") < stations))
    )
    data = everyone.take(np.sort(np.random.default_rng(seed).permutation(len(everyone))[:count]))
    one, same = (
        fit_generator("cohort", data).sample(data, np.random.default_rng(seed)).table for _ in range(2)
    )
    pd.testing.assert_frame_equal(one, same)
    assert sorted(one["vehicle"].value_counts()) == sorted(
        data.table["vehicle"].value_counts().loc[lambda n: n > 0]
    )
    assert (one["start_station"] != one["end_station"]).all()
    assert not (one["started_at"] < one.groupby("vehicle")["ended_at"].shift()).any()


def test_trips_with_no_bikes_or_places_are_imitated_one_by_one():
    data = trips_of(made_up_trips().filter(regex="time|station id"))
    sample = fit_generator("cohort", data).sample(data, np.random.default_rng(0), 50).table
    assert (len(sample), "vehicle" in sample) == (50, False)
    assert sample["duration"].between(250, 1700).all()
    with pytest.raises(InputError, match="no dwell time"):
        fit_generator("cohort", data).sample(POPULATION, np.random.default_rng(0))


@given(st.lists(st.integers(0, 3), min_size=1, max_size=20), st.integers(1, 3))
def test_a_deck_deals_every_card_once_a_round(keys, rounds):
    keys = np.array(keys)
    cards = Decks.of(keys, 5, np.ones(len(keys))).draw(
        np.append(np.tile(keys, rounds), 4), np.random.default_rng(0)
    )
    assert cards[-1] == -1
    assert (keys[cards[:-1]] == np.tile(keys, rounds)).all()
    assert (np.bincount(cards[:-1]) == rounds).all()


def test_copies_are_found_by_their_stations_in_order():
    raw = made_up_trips(200, 10).query("`start station id` != `end station id`")
    real = fingerprints(Cohort.of(trips_of(raw)))
    backwards = (
        raw[raw["bikeid"] < 9007]
        .assign(starttime=lambda t: t["starttime"].to_numpy()[::-1])
        .drop(columns="stoptime")
    )
    mixed = pd.concat([backwards, raw[raw["bikeid"] >= 9007].drop(columns="stoptime")])
    assert (
        copied_share(fingerprints(Cohort.of(trips_of(mixed.assign(bikeid=mixed["bikeid"] + 50)))), real)
        == 0.3
    )
    assert (repeated_share(real), repeated_share(np.append(real, real[:5]))) == (0, pytest.approx(10 / 15))


def test_held_out_bikes_are_in_no_training_group():
    target = POPULATION.take(np.arange(0, len(POPULATION), 3))
    training, held = split_by_vehicle({"all": POPULATION, "target": target}, target, 4)
    assert held.table["vehicle"].nunique() == 4
    assert not set(held.table["vehicle"]) & set(training["all"].table["vehicle"])
    assert len(held) + len(training["target"]) == len(target)
