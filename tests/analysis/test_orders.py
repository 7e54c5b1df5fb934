import brute_force
import numpy as np
import pathpy
import pytest
from brute_force import SEQUENCES, WEIGHTED, chain_walks, paths_of, windows
from hypothesis import given, settings
from hypothesis import strategies as st

from waygraph import InputError
from waygraph.analysis.lengths import describe_lengths, length_histogram, tail_index
from waygraph.analysis.orders import describe_orders
from waygraph.analysis.subpaths import count_subpaths, de_bruijn_graph, subpath_jaccard

TOY = [list("acd"), list("bce")]


@pytest.mark.parametrize(
    ("copies", "statistic", "p", "optimal"), [(3, 8.317766, 0.015625, 1), (4, 11.090355, 0.00390625, 2)]
)
@pytest.mark.parametrize("as_weights", [False, True])
def test_worked_order_test(copies, statistic, p, optimal, as_weights):
    table = describe_orders(paths_of(TOY, [copies] * 2) if as_weights else paths_of(TOY * copies)).set_index(
        "order"
    )
    assert table["total_dof"].tolist() == [5, 7]
    assert table.loc[2, ["statistic", "p"]].tolist() == pytest.approx([statistic, p])
    assert table.index[table["optimal"]].tolist() == [optimal]
    assert table[["nodes", "edges", "density", "entropy"]].to_numpy().tolist() == [
        [5, 4, 0.2, 0.5],
        [4, 2, 0.5, 0],
    ]


@given(WEIGHTED)
def test_layers_agree_with_brute_force(case):
    sequences, weights = case
    for row in describe_orders(paths_of(sequences, weights), max_order=4).itertuples():
        below = windows(sequences, weights, row.order - 1)
        assert (row.nodes, row.edges) == (len(below), len(windows(sequences, weights, row.order)))
        assert row.log_likelihood == pytest.approx(brute_force.log_likelihood(sequences, weights, row.order))
        assert row.dof == brute_force.degrees_added(sequences, row.order)
        assert row.entropy == pytest.approx(brute_force.entropy(sequences, weights, row.order))
        if row.order > 1:
            assert row.density == row.edges / sum(one[1:] == other[:-1] for one in below for other in below)


@settings(max_examples=15)
@given(WEIGHTED)
def test_weighted_paths_agree_with_pathpy2(case):
    pathpy.utils.Log.set_min_severity(pathpy.utils.Severity.ERROR)
    theirs = pathpy.Paths()
    for path, weight in zip(*case, strict=True):
        theirs.add_path(tuple(path), frequency=weight)
    model = pathpy.MultiOrderModel(theirs, max_order=3)
    for row in describe_orders(paths_of(*case), max_order=3).itertuples():
        assert row.log_likelihood == pytest.approx(model.likelihood(theirs, max_order=row.order, log=True))
        assert row.total_dof == model.degrees_of_freedom(max_order=row.order)


@given(WEIGHTED, st.integers(0, 4), st.integers(1, 5))
def test_subpaths_agree_with_brute_force(case, order, top):
    counts = windows(*case, order)
    ranked = [
        [list(window), counts[window]]
        for window in sorted(counts, key=lambda window: (-counts[window], window))
    ]
    assert count_subpaths(paths_of(*case), order)[["subpath", "count"]].to_numpy().tolist() == ranked
    through = count_subpaths(paths_of(*case), order, top=top, through=["c"])
    assert through["subpath"].tolist() == [window for window, _ in ranked if "c" in window][:top]


@given(WEIGHTED, SEQUENCES, st.integers(0, 3))
def test_jaccard_agrees_with_sets(case, others, order):
    ours, theirs = set(windows(*case, order)), set(windows(others, [1] * len(others), order))
    assert subpath_jaccard(paths_of(*case), paths_of(others), order) == len(ours & theirs) / len(
        ours | theirs
    )


def test_a_layer_as_a_graph():
    states, edges = de_bruijn_graph(paths_of([list("abc"), list("abd")], [3, 1]), 2)
    named = {
        ("".join(states[row.source]), "".join(states[row.target])): row.probability
        for row in edges.itertuples()
    }
    assert named == {("ab", "bc"): 0.75, ("ab", "bd"): 0.25}


def test_many_nodes_do_not_overflow_the_numbering():
    nodes = np.random.default_rng(0).permutation(800_000).reshape(-1, 8) * 10**12
    assert describe_orders(paths_of(nodes.tolist()), max_order=6)["edges"].tolist() == [
        100_000 * (8 - k) for k in range(1, 7)
    ]


def test_survey_weights_keep_the_test_valid():
    rng, false_alarms = np.random.default_rng(0), {True: 0, False: 0}
    for _ in range(40):
        walks, weights = chain_walks(rng, 500), rng.lognormal(6, 1, 500)
        for survey in false_alarms:
            false_alarms[survey] += describe_orders(paths_of(walks, weights, survey), max_order=2)["optimal"][
                1
            ]
    assert false_alarms[True] <= 2
    assert false_alarms[False] == 40
    assert describe_orders(paths_of(TOY * 30, rng.lognormal(6, 1, 60), True))["optimal"].tolist() == [
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("sequences", "order", "cause"),
    [(TOY, 3, "at most 2"), ([["a"]], None, "two nodes"), (TOY, 99, "from 1 to 20")],
)
def test_orders_that_cannot_be_measured(sequences, order, cause):
    with pytest.raises(InputError, match=cause):
        describe_orders(paths_of(sequences), max_order=order)


def test_weighted_lengths():
    paths = paths_of([["a"], list("ab"), list("abcde")], [1, 2, 1], metres=[0.0, 100.0, 700.0])
    table = describe_lengths(paths).set_index("unit")
    assert table[["paths", "mean", "median", "max"]].to_numpy().tolist() == [
        [4, 2.5, 2, 5],
        [4, 225, 100, 700],
    ]
    bins = length_histogram(paths).query("unit == 'nodes'")
    assert bins[["low", "high", "share", "at_least"]].to_numpy().tolist() == [
        [1, 2, 0.25, 1],
        [2, 4, 0.5, 0.75],
        [4, 8, 0.25, 0.25],
    ]


def test_tail_index_finds_a_pareto_exponent():
    values = 1 + np.random.default_rng(0).pareto(2.5, 100_000)
    assert tail_index(values, np.ones(len(values))) == pytest.approx(2.5, rel=0.05)
