from collections import Counter
from itertools import pairwise

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from brute_force import paths_of
from hypothesis import given
from hypothesis import strategies as st
from support import VILLAGE, osm_xml, write

from waygraph import InputError, Network, fit_generator
from waygraph.loaders.networks import read_network
from waygraph.model.levels import path_lengths
from waygraph.model.modes import CAR, WALK


@pytest.fixture
def village(tmp_path):
    ways = [*VILLAGE, ([3, 5], {"highway": "footway"})]
    return read_network(write(tmp_path, "village.osm", osm_xml(ways)))[0]


def grid(size=14):
    """Streets about 100 m apart. Every fourth is an avenue."""
    row, column = np.divmod(np.arange(size * size), size)
    nodes = pd.DataFrame({"id": row * size + column, "lon": column * 0.0009, "lat": row * 0.0009})
    east, north = np.flatnonzero(column < size - 1), np.flatnonzero(row < size - 1)
    source, target = np.append(east, north), np.append(east + 1, north + size)
    street = np.append(row[east], size + column[north])
    edges = pd.DataFrame(
        {"source": [*source, *target], "target": [*target, *source], "street": np.tile(street, 2)}
    )
    highway = np.where(np.arange(2 * size) % size % 4 == 1, "primary", "residential")
    return Network.from_edges(
        nodes, edges.assign(modes=CAR), pd.DataFrame({"name": "Street", "highway": highway})
    )


def as_graph(network, cost, modes=CAR):
    graph = nx.DiGraph()
    graph.add_nodes_from(network.ids.tolist())
    open_edges = network.modes & modes > 0
    ends = (network.ids[nodes][open_edges].tolist() for nodes in (network.sources, network.targets))
    graph.add_weighted_edges_from(zip(*ends, cost[open_edges], strict=True))
    return graph


@given(st.integers(0, 10_000))
def test_shortest_routes_are_networkx_s(seed):
    rng = np.random.default_rng(seed)
    nodes = pd.DataFrame({"id": range(14), "lon": rng.random(14) / 100, "lat": rng.random(14) / 100})
    ends, both = rng.integers(14, size=(2, 18)), rng.random(18) < 0.6
    modes = rng.choice([CAR, CAR, CAR, WALK], 18)
    edges = {
        "source": [*ends[0], *ends[1, both]],
        "target": [*ends[1], *ends[0, both]],
        "modes": [*modes, *modes[both]],
    }
    network = Network.from_edges(
        nodes, pd.DataFrame(edges).assign(street=0), pd.DataFrame({"name": [""], "highway": [""]})
    )
    graph, pairs = (
        as_graph(network, network.length),
        [[a, b] for a in network.ids.tolist() for b in network.ids.tolist()],
    )
    like = paths_of(pairs, mode=["car"] * len(pairs))
    routes = fit_generator("shortest", like, network=network).sample(like, rng).sequences()
    for (origin, goal), route in zip(pairs, routes, strict=True):
        if origin == goal or not nx.has_path(graph, origin, goal):
            assert route == []
        else:
            assert (route[0], route[-1]) == (origin, goal)
            assert nx.path_weight(graph, route, "weight") == pytest.approx(
                nx.dijkstra_path_length(graph, origin, goal)
            )


def test_the_multi_order_model_remembers_as_far_as_its_order():
    data = paths_of([list("acd"), list("bce"), list("bc")], [400, 300, 100])

    def routes(**settings):
        sample = fit_generator("multi-order", data, **settings).sample(data, np.random.default_rng(0), 8000)
        return {route: count / 8000 for route, count in Counter(map("".join, sample.sequences())).items()}

    assert routes() == pytest.approx({"acd": 1 / 2, "bce": 3 / 8, "bc": 1 / 8}, abs=0.02)
    forgetful = {
        start + end: share / 2
        for start in "ab"
        for end, share in (("cd", 1 / 2), ("ce", 3 / 8), ("c", 1 / 8))
    }
    assert routes(order=1) == pytest.approx(forgetful, abs=0.02)


def test_the_multi_order_model_keeps_modes_apart_and_backs_off_to_the_network(village):
    data = paths_of([[1, 2, 3, 14, 5, 6], [1, 2, 3, 5]], [20, 20], mode=["car", "walk"])
    model = fit_generator("multi-order", data, network=village)
    assert (
        model.sample(data, np.random.default_rng(0)).sequences()
        == np.repeat(np.array(data.sequences(), object), 20).tolist()
    )
    strangers = model.sample(paths_of([[33]], [300], mode=["car"]), np.random.default_rng(0)).sequences()
    graph = as_graph(village, village.length)
    assert all(graph.has_edge(*step) for path in strangers for step in pairwise(path))
    assert [33, 23, 13, 3, 14, 5, 6] in strangers
    with pytest.raises(InputError, match="mode bus"):
        model.sample(paths_of([[1]], mode=["bus"]), np.random.default_rng(0))


def test_route_choice_carries_a_taste_for_avenues_to_streets_it_has_not_seen():
    network, rng = grid(), np.random.default_rng(0)
    avenue = (network.streets["highway"] == "primary").to_numpy()[network.street]

    def travellers(nodes, count):
        pairs = (rng.choice(nodes, 2, replace=False).tolist() for _ in range(count))
        costs = (
            network.length * np.where(avenue, 0.4, 1) * rng.lognormal(0, 0.1, len(avenue))
            for _ in range(count)
        )
        routes = [
            nx.shortest_path(as_graph(network, cost), *pair, "weight")
            for pair, cost in zip(pairs, costs, strict=True)
        ]
        return paths_of(routes).over(network.ids)

    def on_avenues(paths):
        return avenue[network.find_edges(paths.nodes[paths.steps], paths.nodes[paths.steps + 1])].mean()

    south, north = travellers(network.ids[:84], 200), travellers(network.ids[112:], 200)
    model = fit_generator("route-choice", south, network=network)
    routes, plain = (
        made.sample(north, rng) for made in (model, fit_generator("shortest", south, network=network))
    )
    assert [(route[0], route[-1]) for route in routes.sequences()] == [
        (path[0], path[-1]) for path in north.sequences()
    ]
    assert on_avenues(routes) == pytest.approx(on_avenues(north), abs=0.07)
    assert on_avenues(plain) < on_avenues(north) - 0.25
    across = paths_of([[0, 195]], [50])
    assert len(set(map(tuple, model.sample(across, rng).sequences()))) > 2
    steady = fit_generator("route-choice", south, network=network, variety=0)
    assert len(set(map(tuple, steady.sample(across, rng).sequences()))) == 1


def test_round_trips_get_detours_as_long_as_the_observed():
    network, rng = grid(), np.random.default_rng(0)
    data = paths_of(
        [[*range(start, start + 8), *range(start + 6, start - 1, -1)] for start in range(1, 190, 14)]
    )
    sample = fit_generator("route-choice", data, network=network).sample(data, rng, 100)
    graph = as_graph(network, network.length)
    assert all(route[0] == route[-1] and nx.is_path(graph, route) for route in sample.sequences())
    assert path_lengths(network, sample).mean() == pytest.approx(1400, rel=0.3)


@pytest.mark.parametrize("model", ["shortest", "route-choice"])
def test_routing_needs_a_network(model):
    with pytest.raises(InputError, match="--network"):
        fit_generator(model, paths_of([[1, 2]]))
