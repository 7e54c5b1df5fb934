import numpy as np
import pytest
from brute_force import chain_walks, paths_of
from scipy.stats import false_discovery_control, hypergeom

from waygraph.analysis.anomalies import discoveries, path_anomalies, subpath_differences


def null_sample(kind, rng, count=1500):
    """Paths of one first-order chain: plain, with survey weights, or as persons who repeat their route."""
    if kind == "persons":
        walks, repeats = chain_walks(rng, count // 3), rng.integers(1, 12, count // 3)
        person = np.repeat(np.arange(len(walks)), repeats)
        return paths_of([walks[index] for index in person], person=person)
    return paths_of(
        chain_walks(rng, count), rng.lognormal(5, 1, count) if kind == "survey" else None, kind == "survey"
    )


def found(table, use):
    return set(map(tuple, table["subpath"][table["use"] == use]))


def test_worked_case_includes_subpaths_that_never_occur():
    table = path_anomalies(paths_of([list("acd"), list("bce")], [10, 6]))
    assert (found(table, "more"), found(table, "less")) == (
        {tuple("acd"), tuple("bce")},
        {tuple("ace"), tuple("bcd")},
    )
    row = table[table["subpath"].map("".join) == "acd"].iloc[0]
    assert (row["count"], row["expected"]) == (10, 10 * 10 / 16)
    assert row["p"] == pytest.approx(2 * hypergeom.pmf(10, 16, 10, 10))


def test_discoveries_agree_with_scipy():
    p = np.random.default_rng(0).random(200) ** 3
    hits, q = discoveries(p, 0.1)
    assert set(hits) == set(np.flatnonzero(false_discovery_control(p) <= 0.1))
    assert q == pytest.approx(false_discovery_control(p)[hits])


@pytest.mark.parametrize("order", [2, 3])
def test_planted_anomalies_are_found(order):
    rng, plants = np.random.default_rng(order), [(0, 3, 6, 9)[: order + 1], (5, 7, 10, 11)[: order + 1]]
    background = chain_walks(rng, 4000)
    planted = paths_of(background + [list(plant) for plant in plants] * 80)
    table = path_anomalies(planted, order=order)
    assert found(table, "more") >= set(plants)
    # A plant also bends the other subpaths through its middle, and nothing else.
    assert (
        np.mean([tuple(subpath[1:-1]) in {plant[1:-1] for plant in plants} for subpath in table["subpath"]])
        >= 0.85
    )
    differences = subpath_differences(planted, paths_of(chain_walks(rng, 6000)), order=order)
    assert set(map(tuple, differences["subpath"][:2])) == set(plants)
    assert len(differences) <= 3


@pytest.mark.parametrize("kind", ["plain", "survey", "persons"])
def test_null_data_stays_quiet(kind):
    """With no true anomaly, a false discovery rate of 5% allows an alarm in 5% of the runs."""
    rng, runs = np.random.default_rng(1), 60
    assert sum(len(path_anomalies(null_sample(kind, rng))) > 0 for _ in range(runs)) <= 6
    assert (
        sum(
            len(subpath_differences(null_sample(kind, rng), null_sample("plain", rng, 700))) > 0
            for _ in range(runs)
        )
        <= 6
    )
