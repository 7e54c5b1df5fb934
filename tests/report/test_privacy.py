import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import made_up_trips, trips_of

from waygraph.model.paths import Paths
from waygraph.report.places import DIFFERENCES, Contrast, Side
from waygraph.report.shapes import station_visits
from waygraph.report.travellers import Travellers

PLACES = 6


def side(visits, *, vouches=True):
    """From (place, person) pairs."""
    place, person = np.array(visits).T
    usage = Travellers([person], [person], np.ones(len(place)), "").usage(
        place, np.arange(len(place)), PLACES
    )
    return Side("", usage, vouches)


def crowd(place, people, times=1):
    return [(place, 1000 * place + person) for person in range(people)] * times


VISITS = st.lists(st.tuples(st.integers(0, PLACES - 1), st.integers(0, 14)), min_size=1, max_size=150)


@given(VISITS, VISITS, st.booleans())
def test_a_shown_place_has_five_travellers_who_are_real(ours, theirs, real):
    contrast = Contrast.of(side(ours), side(theirs, vouches=real), 5)
    for place in range(PLACES):
        counts = [len({person for at, person in visits if at == place}) for visits in (ours, theirs)]
        assert bool(contrast.use[place]) == (counts[0] >= 5 or (real and counts[1] >= 10))
        assert contrast.amounts("travellers")[place] in {0, *(count for count in counts if count >= 5)}
        assert contrast.use[place] or not (contrast.difference[place] or contrast.gap[place])


@pytest.mark.parametrize("theirs", [0, 4, 5, 12, 60])
def test_four_travellers_look_like_none(theirs):
    other = side(crowd(0, 300) + crowd(1, theirs))
    found = [Contrast.of(side(crowd(0, 300) + crowd(1, ours)), other, 5) for ours in range(5)]
    assert len({(one.difference[1], one.use[1], one.amounts("travellers")[1]) for one in found}) == 1


@pytest.mark.parametrize(
    ("people", "expected"),
    [(1, "no clear difference"), (4, "no clear difference"), (40, "under a quarter as much")],
)
def test_a_few_busy_people_make_no_difference(people, expected):
    """The candidate is the observed data without them, so a gap would be their route."""
    others = crowd(0, 9000) + [(1, person) for person in range(20)]
    contrast = Contrast.of(side(others + crowd(1, people, 200 // people)), side(others), 5)
    assert DIFFERENCES[contrast.difference[1] - 1] == expected


@pytest.mark.parametrize(
    ("table", "may_copy", "expected"),
    [
        ({"person": list("abcdef")}, False, 6),
        ({"person": list("aaaaab"), "weight": [100] * 6}, False, 2),
        ({"person": ["a", *[None] * 5]}, False, 2),
        ({"person": list("abcdef")}, True, 2),
        ({"weight": [100] * 6}, False, 2),
    ],
)
def test_travellers_of_paths(table, may_copy, expected):
    paths = Paths.from_sequences([[1, 0, 2], [2, 0, 1]] * 2 + [[1, 3, 0, 2], [1, 0, 4]], pd.DataFrame(table))
    usage = Travellers.of_paths(paths, may_copy=may_copy).usage(paths.nodes, paths.owner, 5)
    assert usage.travellers[0] == expected


@pytest.mark.parametrize("unknown", [[], ["birth year", "gender"]])
def test_one_rider_on_many_bikes_is_one_traveller(unknown):
    raw = made_up_trips(300)
    home = {
        "start station id": 7,
        "start station name": "Home",
        "end station id": 100,
        "birth year": 1950,
        "gender": 1,
    }
    raw.loc[:39, list(home)] = list(home.values())
    trips = trips_of(raw.drop(columns=unknown))
    usage = Travellers.of_trips(trips, may_copy=False).usage(*station_visits(trips, trips.stations), 9)
    travellers = pd.Series(usage.travellers, trips.stations.index)
    assert travellers.pop("7") == 1
    assert travellers.min() >= 5
