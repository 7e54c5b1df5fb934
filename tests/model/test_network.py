from itertools import pairwise

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from waygraph.model.levels import fill_roads, junction_paths, path_lengths
from waygraph.model.modes import ANY_MODE, CAR, WALK
from waygraph.model.network import Network
from waygraph.model.paths import Paths
from waygraph.model.routing import shortest_routes


def build(edges):
    """A network from (source, target, modes, length); ids are the numbers given."""
    table = pd.DataFrame(edges, columns=["source", "target", "modes", "length"]).assign(street=0)
    nodes = pd.DataFrame({"id": range(40), "lon": 0.0, "lat": 0.0})
    return Network.from_edges(nodes, table, pd.DataFrame({"name": ["A"], "highway": ["road"]}))


def both_ways(*chain, modes=ANY_MODE):
    pairs = list(pairwise(chain))
    return [(a, b, modes, 1.0) for a, b in pairs + [(b, a) for a, b in pairs]]


def one_way(*chain):
    return [(a, b, CAR, 1.0) for a, b in pairwise(chain)]


def junctions(network):
    return network.ids[network.junction].tolist()


def on(network, *sequences):
    return Paths.from_sequences(sequences).over(network.ids)


@st.composite
def networks(draw, masks=(0, CAR, WALK, CAR | WALK)):
    """Random ways over few nodes, so that chains, loops, rings and changes of mode all occur."""
    edges = []
    for _ in range(draw(st.integers(1, 5))):
        chain = draw(st.lists(st.integers(0, 19), min_size=2, max_size=8, unique=True))
        chain += chain[:1] * draw(st.booleans())
        forward, backward = draw(st.sampled_from(masks[1:])), draw(st.sampled_from(masks))
        for a, b in pairwise(chain):
            length = float(draw(st.integers(1, 9)))
            edges += [(a, b, forward, length), (b, a, backward, length)]
    return build(edges)


def detailed_graph(network, modes):
    graph = nx.DiGraph()
    graph.add_nodes_from(range(len(network.ids)))
    for edge in np.flatnonzero(network.modes & modes):
        graph.add_edge(network.sources[edge], network.targets[edge], weight=network.length[edge])
    return graph


@pytest.mark.parametrize(
    ("edges", "expected"),
    [
        (both_ways(1, 2, 3, 4), [1, 4]),
        (one_way(1, 2, 3, 4), [1, 4]),
        (both_ways(1, 2, 3) + both_ways(2, 4), [1, 2, 3, 4]),
        (both_ways(1, 2) + one_way(2, 3), [1, 2, 3]),
        (one_way(1, 2) + one_way(3, 2), [1, 2, 3]),
        (both_ways(1, 2, 3) + both_ways(3, 4, 5, modes=WALK), [1, 3, 5]),
        (one_way(5, 3, 4, 5), [3]),
    ],
    ids=["two-way", "one-way", "fork", "becomes one-way", "head-on", "becomes a footway", "ring"],
)
def test_worked_junctions(edges, expected):
    assert junctions(build(edges)) == expected


@given(networks(masks=(0, CAR)))
def test_one_mode_follows_the_papers_rule(network):
    graph = detailed_graph(network, CAR)

    def redundant(node):
        before, after = set(graph.predecessors(node)), set(graph.successors(node))
        return before == after if len(before) == 2 else len(before) == len(after) == 1 and before != after

    expected = {node for node in graph if not redundant(node)}
    expected |= {min(part) for part in nx.weakly_connected_components(graph) if not part & expected}
    assert set(np.flatnonzero(network.junction)) == expected


@given(networks(), st.sampled_from([CAR, WALK, ANY_MODE]))
def test_roads_keep_every_distance_of_every_mode(network, modes):
    roads, coarse = network.roads, nx.MultiDiGraph()
    coarse.add_nodes_from(np.flatnonzero(network.junction))
    for road in np.flatnonzero(roads.modes & modes):
        coarse.add_edge(roads.source[road], roads.target[road], weight=roads.length[road])
    fine = dict(nx.all_pairs_dijkstra_path_length(detailed_graph(network, modes)))
    for node, distances in nx.all_pairs_dijkstra_path_length(coarse):
        assert distances == {other: metres for other, metres in fine[node].items() if network.junction[other]}
    assert len(roads) + len(roads.via) == len(network.targets)


@given(networks(), st.sampled_from([CAR, WALK]))
def test_routes_are_as_short_as_networkx_finds(network, modes):
    size = len(network.ids)
    origins, destinations = np.divmod(np.arange(size * size), size)
    nodes, offsets = shortest_routes(network, origins, destinations, modes=modes)
    routes = Paths(network.ids, nodes, offsets, pd.DataFrame())
    graph = detailed_graph(network, modes)
    expected = dict(nx.all_pairs_dijkstra_path_length(graph))
    for pair, metres in enumerate(path_lengths(network, routes)):
        route = nodes[offsets[pair] : offsets[pair + 1]].tolist()
        if destinations[pair] in expected[origins[pair]]:
            assert [route[0], route[-1]] == [origins[pair], destinations[pair]]
            assert nx.is_path(graph, route)
            assert metres == expected[origins[pair]][destinations[pair]]
        else:
            assert route == []


def test_junction_level_has_loops_but_no_u_turns():
    network = build(both_ways(1, 2, 3, 4) + both_ways(4, 5, 6, 4))
    paths = on(network, [1, 2, 3, 2, 1, 2, 3, 4], [3, 4, 5, 6, 4], [4, 5, 6, 5, 4], [2, 3], [4])
    assert junction_paths(network, paths).sequences() == [[1, 4], [4, 4], [4], [], [4]]


def test_steps_between_junctions_take_the_shortest_road():
    network = build(both_ways(0, 1, 2, 3, 4, 9) + both_ways(1, 5, 4) + one_way(9, 8, 7))
    filled, bad = fill_roads(network, on(network, [0, 1, 4, 9, 7], [1, 2, 3, 4, 1], [7, 9], [2, 4]))
    assert filled.sequences()[:2] == [[0, 1, 5, 4, 9, 8, 7], [1, 2, 3, 4, 5, 1]]
    assert bad.tolist() == [10, 12]
