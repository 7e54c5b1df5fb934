import numpy as np
import pandas as pd
import pyproj
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import entropy
from support import made_up_trips, trips_of

from waygraph import InputError, verdicts
from waygraph.analysis.cohorts import Cohort
from waygraph.analysis.mobility import bootstrap_interval, describe_mobility
from waygraph.analysis.mobility_metrics import METRICS, metric_values
from waygraph.analysis.permutation_test import holm, permutation_p
from waygraph.analysis.trip_comparison import compare_trips

SPHERE = pyproj.Geod(a=6_371_008.8, f=0)
END = ["end station longitude", "end station latitude"]


def plain_metrics(table):
    """The five metrics with pandas and pyproj, one bike at a time."""
    ends = table[["start station longitude", "start station latitude", *END]].to_numpy().T
    table = table.assign(metres=SPHERE.inv(*ends)[2]).sort_values("starttime", kind="stable")
    table = table.query("0 < metres <= 10_000 and metres <= 10 * tripduration")
    radii, entropies, gaps = [], [], []
    for _, bike in table.groupby("bikeid"):
        centre = np.broadcast_to(bike[END].mean(), (len(bike), 2)).T.copy()
        radii += [np.sqrt(np.mean(SPHERE.inv(*bike[END].to_numpy().T, *centre)[2] ** 2))] * (len(bike) > 1)
        entropies.append(entropy(bike["end station id"].value_counts(), base=2))
        gaps += [
            gap
            for gap in (bike["starttime"] - bike["stoptime"].shift()).dt.total_seconds()
            if 0 <= gap < 86_400
        ]
    speed = (table["metres"] / table["tripduration"]).mean()
    return [table["metres"].mean(), speed, np.mean(radii), np.mean(entropies), np.mean(gaps)]


@settings(max_examples=12)
@given(st.integers(0, 999), st.integers(1, 60))
@pytest.mark.filterwarnings("ignore:Conversion of an array")
def test_metrics_agree_with_plain_pandas(seed, bikes):
    table = made_up_trips(200, bikes, seed=seed)
    table.loc[::17, "end station latitude"] += 0.2 * (table["end station id"] != table["start station id"])
    table.loc[5::19, "end station longitude"] += 0.001 * (
        table["end station id"] != table["start station id"]
    )
    shuffled = trips_of(table.sample(frac=1, random_state=seed))
    assert metric_values(Cohort.of(shuffled).sums) == pytest.approx(plain_metrics(table), rel=1e-6)


def test_table_accounts_for_every_trip_and_hour():
    raw = made_up_trips()
    values = describe_mobility({"all": trips_of(raw)}).set_index("metric")["value"]
    moving = raw[raw["start station id"] != raw["end station id"]]
    assert (values["trips"], values["left_out_round_trip"]) == (len(moving), len(raw) - len(moving))
    assert values.filter(like="hour_").tolist() == pytest.approx(
        np.bincount(moving["starttime"].dt.hour) / len(moving)
    )
    assert values["share_gender_female"] == pytest.approx((moving["gender"] == 2).mean())
    assert values["top_5_share"] == pytest.approx(
        moving.value_counts(["birth year", "gender"])[:5].sum() / len(moving)
    )


@pytest.mark.parametrize(
    ("columns", "missing", "note"),
    [("bikeid", METRICS[2:], "bike ids"), ("itude", METRICS[:3], "--stations")],
)
def test_metrics_say_what_they_lack_and_the_others_run(columns, missing, note):
    raw = made_up_trips()
    trips = trips_of(raw.drop(columns=raw.filter(like=columns).columns))
    table = (
        describe_mobility({"all": trips, "some": trips.take(np.arange(100))})
        .query("dataset == 'all'")
        .set_index("metric")
    )
    rows = table.loc[list(METRICS)]
    assert tuple(rows.index[rows["value"].isna()]) == missing
    assert all(note in text for text in rows["note"][list(missing)])
    assert not set(missing) & set(compare_trips(trips, trips)["metric"])


def test_no_usable_trip_is_an_error():
    with pytest.raises(InputError, match="600 round trip"):
        describe_mobility({"loops": trips_of(made_up_trips(stations=1))})


def test_tiny_groups_do_not_shrink_the_others():
    trips = trips_of(made_up_trips())
    moving = np.flatnonzero(trips.distance > 0)
    rows = {"large": moving[100:], "small": moving[:100], "tiny": moving[:3], "loops": trips.distance == 0}
    table = describe_mobility({label: trips.take(chosen) for label, chosen in rows.items()}, allow_empty=True)
    counts = table[table["metric"] == "trips"]
    assert counts["size_matched"].fillna(-1).tolist() == [100, 100, -1, -1]
    assert counts["value"].tolist()[2:] == [3, 0]
    assert len(verdicts(table)) == 1


def test_intervals_cover_the_truth():
    rng, population = np.random.default_rng(0), Cohort.of(trips_of(made_up_trips(30_000, 1500))).sums
    intervals = np.array(
        [bootstrap_interval(population[rng.integers(1500, size=80)], rng) for _ in range(100)]
    )
    truth = metric_values(population)
    assert 0.88 <= np.mean((intervals[:, 0] <= truth) & (truth <= intervals[:, 1])) <= 0.99


def test_a_gap_of_size_vanishes_and_a_real_one_survives():
    raw = made_up_trips(6000, 100, 20)
    raw.loc[:399, "tripduration"] += 400
    raw.loc[:399, "stoptime"] += pd.Timedelta(seconds=400)
    slow = raw.index < 400
    raw[["starttime", "stoptime"]] = raw[["starttime", "stoptime"]].add(
        np.random.default_rng(0).integers(0, 60, 6000) * pd.Timedelta(days=1), axis=0
    )
    trips = trips_of(raw)
    table = describe_mobility({"many": trips.take(~slow), "few": trips.take(slow)})
    many, few = (table[table["dataset"] == label].set_index("metric") for label in ("many", "few"))
    assert many.loc["entropy", "value"] - few.loc["entropy", "value"] > 1.5
    assert many.loc["entropy", "size_matched"] == pytest.approx(few.loc["entropy", "value"], abs=0.15)
    assert many.loc[["speed", "entropy"], "survives"].tolist() == [True, False]
    (line,) = verdicts(table)
    assert "survives in speed" in line
    assert "entropy" in line.partition("does not survive")[2]


@pytest.mark.parametrize("unit", ["trip", "bike"])
def test_random_parts_are_called_different_at_the_nominal_rate(unit):
    rng, trips = np.random.default_rng(0), trips_of(made_up_trips(3000, 150))
    p = []
    for _ in range(40):
        small = rng.random(3000) < 0.15 if unit == "trip" else (rng.random(150) < 0.15)[trips.vehicle]
        p.append(permutation_p(Cohort.of(trips.take(small)), Cohort.of(trips.take(~small)), rng))
    assert 0.01 <= np.mean(np.array(p) <= 0.05) <= 0.1
    assert sum(holm(row).any() for row in p) <= 5


def test_holm():
    assert holm(np.array([0.04, np.nan, 0.012, 0.03])).tolist() == [False, False, True, False]


def test_comparison_matches_sizes():
    trips = trips_of(made_up_trips(20_000, 200))
    few = trips.take(np.arange(0, 20_000, 20))
    itself = compare_trips(few, few).set_index("metric")["error"]
    assert (itself.pop("copied_share"), set(itself)) == (1, {0})
    matched, raw = (
        compare_trips(few, trips, match_size=match).set_index("metric") for match in (True, False)
    )
    assert (
        abs(matched.loc["entropy", "error"])
        < matched.loc["entropy", "floor_high"]
        < 0.2
        < raw.loc["entropy", "error"]
    )
    assert matched.loc["trips", "error"] == pytest.approx(19, rel=0.05)


def test_station_paths_follow_a_bike_until_it_is_moved():
    raw = made_up_trips(5, 1).assign(
        **{"start station id": [1, 2, 4, 5, 5], "end station id": [2, 3, 5, 5, 1]}
    )
    assert trips_of(raw[::-1]).station_paths().sequences() == [["1", "2", "3"], ["4", "5", "5", "1"]]
    assert len(trips_of(raw.drop(columns="bikeid")).station_paths()) == 5
