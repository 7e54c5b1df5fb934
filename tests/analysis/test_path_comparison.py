import numpy as np
import pandas as pd
import pytest
from brute_force import chain_walks, paths_of
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import jensenshannon
from scipy.stats import pearsonr

from waygraph import InputError
from waygraph.analysis.coverage import disagreements, visit_correlations
from waygraph.analysis.path_comparison import compare_paths
from waygraph.analysis.subpaths import jensen_shannon


def walks(seed, count):
    return paths_of(chain_walks(np.random.default_rng(seed), count, nodes=300))


def compared(*arguments, **options):
    return compare_paths(*arguments, **options).set_index("metric")


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), max_size=8))
def test_divergence_agrees_with_scipy(pairs):
    one, other = np.array([*pairs, (1, 0), (0, 2)], float).T
    assert jensen_shannon(one, other) == pytest.approx(jensenshannon(one, other, base=2) ** 2)


def test_a_copy_differs_by_nothing_and_is_called_a_copy():
    table = compared(walks(0, 300), walks(0, 300))
    assert (table["error"].drop("copied_share") == 0).all()
    assert table.loc["copied_share", "value"] == 1
    assert table.loc["subpath_jsd_2", "floor"] > 0.1


@pytest.mark.parametrize("count", [200, 1000, 10_000])
def test_another_sample_of_any_size_lies_at_the_floor(count):
    table = compared(walks(0, 1000), walks(1, count))
    distances = table.filter(regex="jsd_[123]|jaccard_distance_[123]", axis=0)
    assert distances["value"].tolist() == pytest.approx(distances["floor"].tolist(), rel=0.15)
    assert table.loc[["next_step_entropy_2", "accuracy_2", "nodes_visited"], "error"].abs().max() < 0.06


def test_without_matching_size_alone_makes_a_gap():
    assert compared(walks(0, 200), walks(1, 10_000), match_size=False).loc["next_step_entropy_3", "error"] > 1


def test_lost_memory_shows_at_order_two_only():
    real = paths_of([list("acd"), list("bce")], [500, 500])
    table = compared(real, paths_of([list("acd"), list("bce"), list("ace"), list("bcd")], [250] * 4))
    assert table.loc["subpath_jsd_1", "value"] < 0.01
    assert table.loc["subpath_jsd_2", "value"] == pytest.approx(1.5 - 0.75 * np.log2(3), abs=0.03)
    assert table.loc["optimal_order", ["observed", "value"]].tolist() == [2, 1]
    assert table.loc["copied_share", "value"] == 0.5


def test_persons_raise_the_floor():
    sequences = chain_walks(np.random.default_rng(0), 50, nodes=300) * 20
    by_path, by_person = (
        compared(paths_of(sequences, **known), walks(1, 1000))
        for known in ({}, {"person": list(range(50)) * 20})
    )
    assert by_person.loc["subpath_jsd_2", "floor"] > 10 * by_path.loc["subpath_jsd_2", "floor"]
    assert (by_path.loc["copied_share", "floor"], by_person.loc["copied_share", "floor"]) == (1, 0)


def test_survey_weights_shape_the_distributions():
    sequences = [list("ab"), list("abcd")] * 200
    table = compared(paths_of(sequences, [300.0, 100.0] * 200, True), paths_of(sequences))
    assert table.loc["mean_nodes", ["observed", "value"]].tolist() == pytest.approx([2.5, 3])
    assert table.loc["paths", "observed"] == 400


def test_paths_with_no_node_in_common_are_refused():
    with pytest.raises(InputError, match="no node in common"):
        compare_paths(paths_of([[1, 2]]), paths_of([["a", "b"]]))


def test_visits():
    one, other = pd.Series({1: 6.0, 2: 3.0, 3: 1.0}), pd.Series({"2": 6.0, "3": 4.0, "4": 10.0})
    assert visit_correlations(one, other)["visit_correlation"] == pytest.approx(
        pearsonr([6, 3, 1, 0], [0, 6, 4, 10]).statistic
    )
    assert disagreements(one, other, 2)[["node", "value"]].to_numpy().tolist() == [["1", 0.6], ["4", -0.5]]
