"""The matcher on a made-up grid, where the true route is known."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from waygraph.loaders import map_matching
from waygraph.loaders.map_matching import match_traces
from waygraph.loaders.matching_roads import CANDIDATE, find_candidates, index_roads, to_plane
from waygraph.model.arrays import offsets_of, split_runs
from waygraph.model.errors import InputError
from waygraph.model.geometry import haversine
from waygraph.model.modes import ANY_MODE, CAR, WALK
from waygraph.model.network import Network

DEGREE = 111_195.08


def network_of(places, two_way, one_way=(), footways=(), origin=(10.0, 50.0)):
    """Nodes at (east, north) metres from `origin`, numbered in order, and ways as lists of them."""
    edges = [
        (*step, modes)
        for ways, forward, backward in (
            (two_way, ANY_MODE, ANY_MODE),
            (one_way, ANY_MODE, WALK),
            (footways, WALK, WALK),
        )
        for way in ways
        for a, b in pairwise(way)
        for step, modes in (((a, b), forward), ((b, a), backward))
    ]
    lon, lat = degrees(places, origin)
    return Network.from_edges(
        pd.DataFrame({"id": range(len(places)), "lon": lon, "lat": lat}),
        pd.DataFrame(edges, columns=["source", "target", "modes"]).assign(street=0),
        pd.DataFrame({"name": ["Any Street"], "highway": ["tertiary"]}),
    )


def degrees(points, origin=(10.0, 50.0)):
    east, north = np.asarray(points, float).reshape(-1, 2).T
    lon = origin[0] + east / DEGREE / np.cos(np.radians(origin[1]))
    return (lon + 180) % 360 - 180, origin[1] + north / DEGREE


# Nodes are 100 m apart. Only every second row and column is a street, so a block has a redundant node a side.
SIDE = 21
PLACES = np.array([(100 * (node % SIDE), 100 * (node // SIDE)) for node in range(SIDE * SIDE)])
ROWS = [list(range(row * SIDE, (row + 1) * SIDE)) for row in range(0, SIDE, 2)]
COLUMNS = [list(range(column, SIDE * SIDE, SIDE)) for column in range(0, SIDE, 2)]
GRID = network_of(PLACES, ROWS + COLUMNS)
MIXED = network_of(PLACES, ROWS[::2], COLUMNS[::2] + [way[::-1] for way in COLUMNS[1::2]], ROWS[1::2])


def along(corners, spacing):
    line = shapely.LineString(corners)
    stops = np.append(np.arange(0, line.length, spacing), line.length)
    return shapely.get_coordinates(shapely.line_interpolate_point(line, stops))


def match(network, *traces, origin=(10.0, 50.0), **options):
    lon, lat = degrees(np.concatenate([np.reshape(trace, (-1, 2)) for trace in traces]), origin)
    found = match_traces(network, lon, lat, offsets_of([len(trace) for trace in traces]), **options)
    return split_runs(network.ids[found.nodes], found.offsets), found


def random_route(rng, blocks):
    """From junction to junction, never back."""
    route = [10 * SIDE + 10]
    while len(route) <= 2 * blocks:
        step = int(rng.choice([1, -1, SIDE, -SIDE]))
        end = route[-1] + 2 * step
        if (
            0 <= end < SIDE * SIDE
            and abs(PLACES[end] - PLACES[route[-1]]).sum() == 200
            and route[-2:-1] != [end - step]
        ):
            route += [end - step, end]
    return route


@given(
    seed=st.integers(0, 10**6), spacing=st.sampled_from([3, 15, 60, 120]), noise=st.sampled_from([0, 4, 8])
)
def test_a_noisy_drive_gives_its_route(seed, spacing, noise):
    rng = np.random.default_rng(seed)
    route = random_route(rng, 12)
    fixes = along(PLACES[route], spacing)
    fixes[1:-1] += rng.normal(0, noise, (len(fixes) - 2, 2))
    assert match(GRID, fixes)[0] == [route]


@given(
    traces=st.lists(st.lists(st.tuples(*[st.integers(-300, 2300)] * 2), max_size=8), min_size=1, max_size=4),
    spacing=st.sampled_from([20, 150, 5000]),
    modes=st.sampled_from([CAR, WALK]),
)
def test_any_scribble_gives_only_steps_that_the_mode_may_take(traces, spacing, modes):
    traces = [along(trace, spacing) if len(trace) > 1 else trace for trace in traces]
    paths, found = match(MIXED, *traces, modes=modes)
    edges = zip(MIXED.ids[MIXED.sources], MIXED.ids[MIXED.targets], MIXED.modes, strict=True)
    allowed = {(source, target) for source, target, mask in edges if mask & modes}
    assert all(len(path) > 1 and set(pairwise(path)) <= allowed for path in paths)
    assert (np.bincount(found.trace, found.matched_share) <= 1 + 1e-9).all()
    assert (found.first_fix[1:] > found.last_fix[:-1]).all()


@given(x=st.floats(-2000, 2000), y=st.floats(-2000, 2000), radius=st.sampled_from([50.0, 230.0]))
def test_the_grid_finds_what_a_look_at_every_road_finds(x, y, radius):
    rng = np.random.default_rng(0)
    network = network_of(rng.uniform(0, 3000, (60, 2)), [rng.permutation(60)[:6] for _ in range(12)])
    index, roads = index_roads(network, CAR), network.roads
    plane = np.column_stack(to_plane(network, network.lon, network.lat))
    vias = split_runs(roads.via, roads.via_offsets)
    lines = [
        shapely.LineString(plane[[a, *via, b]])
        for a, via, b in zip(roads.source, vias, roads.target, strict=True)
    ]
    expected = {road: d for road, d in enumerate(shapely.distance(lines, shapely.Point(x, y))) if d <= radius}
    found = np.empty(len(roads), CANDIDATE)
    found = found[: find_candidates(index, x, y, radius, found, np.full(len(roads), -1, np.int32))]
    assert dict(zip(found["road"], found["distance"], strict=True)) == pytest.approx(expected)


def test_the_plane_keeps_distances():
    lon, lat = np.array([10.0, 11.0, 11.01]), np.array([50.0, 51.0, 51.01])
    x, y = to_plane(GRID, lon, lat)
    assert np.hypot(np.diff(x), np.diff(y)) == pytest.approx(
        haversine(lon[:-1], lat[:-1], lon[1:], lat[1:]), 1e-3
    )


@pytest.mark.parametrize("origin", [(179.995, -17.0), (15.6, 78.2), (-0.005, -0.005)])
def test_the_date_line_the_arctic_and_the_equator(origin):
    network = network_of(PLACES, ROWS + COLUMNS, origin=origin)
    assert match(network, along(PLACES[[0, 20]], 40), origin=origin)[0] == [ROWS[0]]


@pytest.mark.parametrize("outliers", [[0], [7], [7, 8], [20]])
def test_outliers_are_skipped_and_counted(outliers):
    fixes = along([(0, 7), (1000, 7)], 50)
    fixes[outliers] += (0, 1000 - 7)
    paths, found = match(GRID, fixes, seconds=5.0 * np.arange(len(fixes)))
    assert paths == [list(range(11))]
    assert found.matched_share == pytest.approx([1 - len(outliers) / 21])
    assert found.distance == pytest.approx([7], abs=0.3)


def test_a_trace_that_leaves_the_map_is_split():
    fixes = along([(0, 400), (0, -900), (400, -900), (400, 400)], 50)
    paths, found = match(GRID, fixes)
    assert paths == [COLUMNS[0][4::-1], COLUMNS[2][:5]]
    assert found.trace.tolist() == [0, 0]


def test_roads_that_do_not_meet_give_two_paths():
    network = network_of([(0, 0), (1000, 0), (1060, 0), (2000, 0)], [[0, 1], [2, 3]])
    assert match(network, along([(0, 0), (2000, 0)], 25))[0] == [[0, 1], [2, 3]]


def test_a_tunnel_without_fixes_is_crossed():
    fixes = along(PLACES[[0, 20]], 20)
    assert match(GRID, np.delete(fixes, np.s_[10:90], axis=0))[0] == [ROWS[0]]


@given(seed=st.integers(0, 10**6), place=st.sampled_from([400, 450, 500]))
def test_a_standing_vehicle_makes_no_u_turn(seed, place):
    waiting = np.random.default_rng(seed).normal((place, 0), 8, (200, 2))
    fixes = np.concatenate([along([(0, 0), (place, 0)], 12), waiting, along([(place, 0), (1000, 0)], 12)])
    assert match(GRID, fixes)[0] == [list(range(11))]


def test_a_real_turn_in_the_middle_of_a_road_is_kept():
    assert match(GRID, along(PLACES[[0, 5, 0]], 12))[0] == [[0, 1, 2, 3, 4, 5, 4, 3, 2, 1, 0]]


def test_each_mode_keeps_to_its_own_way():
    places = [(0, 0), (500, 0), (1000, 0), (0, 15), (500, 15), (1000, 15), (0, -15), (500, -15), (1000, -15)]
    network = network_of(places, [], [[0, 1, 2], [8, 7, 6]], [[3, 4, 5]])
    fixes = along([(0, 12), (1000, 12)], 20)
    assert match(network, fixes)[0] == [[0, 1, 2]]
    assert match(network, fixes[::-1])[0] == [[8, 7, 6]]
    assert match(network, fixes, modes=WALK)[0] == [[3, 4, 5]]


def test_a_mode_without_roads_gives_no_path():
    assert match(network_of([(0, 0), (500, 0)], [], [], [[0, 1]]), along([(0, 0), (500, 0)], 20))[0] == []


def test_the_noise_is_learned_from_the_trace():
    fixes = along(PLACES[[0, 20]], 60)
    fixes[1:-1] += np.random.default_rng(1).normal(0, 28, (len(fixes) - 2, 2))
    paths, found = match(network_of(PLACES[:SIDE], ROWS[:1]), fixes)
    assert paths == [ROWS[0]]
    assert found.matched_share[0] == 1


def test_threads_and_company_change_nothing():
    rng = np.random.default_rng(0)
    routes = [random_route(rng, 20) for _ in range(40)]
    traces = [along(PLACES[route], 10) for route in routes]
    assert match(GRID, *traces, threads=1)[0] == match(GRID, *traces, threads=4)[0] == routes


def test_an_endless_trace_is_refused():
    lon = np.zeros(map_matching.MAX_FIXES + 1)
    with pytest.raises(InputError, match="1,000,001 fixes"):
        match_traces(GRID, lon, lon, np.array([0, len(lon)]))
