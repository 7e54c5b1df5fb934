import brute_force
import numpy as np
import pytest
from brute_force import WEIGHTED, chain_walks, paths_of
from hypothesis import given
from hypothesis import strategies as st

from waygraph import InputError
from waygraph.analysis.de_bruijn import de_bruijn_layers
from waygraph.analysis.prediction import accuracies, log_losses, predict_next_step, uniform_choice
from waygraph.analysis.sampling import Sample, length_strata


@given(WEIGHTED, st.sampled_from(["most-probable", "sample", "loss"]), st.randoms(use_true_random=False))
def test_held_out_scores_agree_with_brute_force(case, rule, random):
    sequences, weights = case
    train, test = np.array([random.randint(0, 2) for _ in weights], float), np.array(weights, float)
    layers = de_bruijn_layers(paths_of(sequences), 3)
    found = (
        log_losses(layers, train, test)
        if rule == "loss"
        else accuracies(layers, train, test, uniform_choice(layers), rule)
    )
    assert found == pytest.approx(
        [brute_force.held_out(sequences, train, test, order, rule) for order in (1, 2, 3)]
    )


def test_a_known_chain_is_predicted_as_well_as_it_can_be():
    paths = paths_of(chain_walks(np.random.default_rng(0), 4000))
    table = predict_next_step(paths, max_order=1, train_shares=(0, 0.5), out_degree=np.full(12, 4))
    assert table["accuracy"].tolist() == pytest.approx([1 / 4, 0.5], abs=0.01)
    assert 0 < table["sd"][1] < 0.01
    sampled = predict_next_step(paths, max_order=1, rule="sample", size=2000)
    assert sampled["accuracy"][0] == pytest.approx(0.5**2 + 0.3**2 + 0.2**2, abs=0.01)


def test_memory_needs_order_two():
    table = predict_next_step(paths_of([list("acd"), list("bce")], [500, 500]))
    assert table["accuracy"].tolist() == pytest.approx([0.75, 1], abs=0.02)


def test_splits_are_stratified_by_length():
    paths = paths_of([["a"] * size for size in [2] * 100 + [20] * 10 + [200] * 2])
    for seed in range(5):
        train, test = Sample.whole(paths).split(0.5, length_strata(paths), np.random.default_rng(seed))
        assert np.bincount(length_strata(paths), train.copies).tolist() == [50, 5, 1]
        assert (train.copies + test.copies == 1).all()


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(1, 9)), min_size=2, max_size=30), st.integers(0, 99))
def test_halves_share_no_person_and_draws_have_their_size(rows, seed):
    persons, weights = zip(*rows, strict=True)
    whole, rng = (
        Sample.whole(paths_of([["a"]] * len(rows), weights, person=persons)),
        np.random.default_rng(seed),
    )
    one, other = whole.halves(rng)
    assert (one.copies + other.copies).tolist() == list(weights)
    assert len(one)
    assert len(other)
    assert len(whole.draw(2, rng)) == 2
    if len(set(persons)) >= 4:
        assert not set(np.compress(one.copies, persons)) & set(np.compress(other.copies, persons))


@pytest.mark.parametrize("options", [{"size": 9}, {"train_shares": [1.0]}, {"splits": 0}])
def test_experiments_that_cannot_run(options):
    with pytest.raises(InputError):
        predict_next_step(paths_of([list("ab")] * 4), **options)
