"""Next-step prediction with back-off (Gote et al. 2023), and held-out log-loss.

Every step of every held-out path is scored, by as much of its past as the order allows, so all orders
are compared on the same steps. Scores are expected values: a tie between n steps counts 1/n.
"""

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
import pandas as pd
from numba import njit

from waygraph.analysis.de_bruijn import Layer, de_bruijn_layers, usable_order
from waygraph.analysis.sampling import Sample, length_strata
from waygraph.model.arrays import Floats, Ints
from waygraph.model.errors import InputError
from waygraph.model.paths import Paths
from waygraph.model.threads import map_threads

Rule = Literal["most-probable", "sample"]
TRAINING_CURVE = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.99)
"""The training shares of the higher-order paper's figure 5."""
_MOST_PROBABLE, _SAMPLE, _SMOOTHED = range(3)


def predict_next_step(
    paths: Paths,
    *,
    max_order: int | None = None,
    rule: Rule = "most-probable",
    train_shares: Sequence[float] = (0.5,),
    splits: int = 10,
    size: int | None = None,
    out_degree: Ints | None = None,
    seed: int = 0,
    label: str = "the data",
) -> pd.DataFrame:
    """The `accuracy` of each order and training share: its mean, `sd`, `low` and `high` over the splits.

    Splits are stratified by the magnitude of path length. With `size`, each starts from that many paths.
    Where even order 1 has seen nothing, the guess is uniform among a node's `out_degree` neighbours, by
    default those that any path steps to.
    """
    if splits < 1 or not all(0 <= share < 1 for share in train_shares):
        raise InputError("Give at least one split, and training shares from 0 up to but not including 1.")
    layers = de_bruijn_layers(paths, usable_order(paths, max_order, label))
    whole, strata, rng = Sample.whole(paths), length_strata(paths), np.random.default_rng(seed)
    if size is not None and not 2 <= size <= len(whole):
        raise InputError(f"{label} has {len(whole):,} paths, so it cannot be cut down to {size:,}.")
    chance, tables = uniform_choice(layers, out_degree), []

    def score(split: tuple[Sample, Sample]) -> Floats:
        return accuracies(layers, split[0].weights, split[1].weights, chance, rule)

    for share in train_shares:
        parts = (whole.draw(size or len(whole), rng).split(share, strata, rng) for _ in range(splits))
        runs = pd.DataFrame(map_threads(score, parts))
        if runs.dropna().empty:
            raise InputError(
                f"No step of {label} is left to test on at a training share of {share}. Lower it."
            )
        summary = {"accuracy": runs.mean(), "sd": runs.std().round(12), "low": runs.min(), "high": runs.max()}
        columns = {"order": range(1, len(layers)), "train_share": share, **summary, "splits": runs.count()}
        tables.append(pd.DataFrame(columns | {"paths": size or len(whole), "rule": rule}))
    return pd.concat(tables, ignore_index=True)


def uniform_choice(layers: list[Layer], out_degree: Ints | None = None) -> Floats:
    """For each observed step, the chance that a blind choice at its first node takes it."""
    observed = np.bincount(layers[1].prefix)[layers[1].prefix]
    return 1 / (observed if out_degree is None else np.maximum(out_degree[layers[1].prefix], observed))


def accuracies(
    layers: list[Layer], train: Floats, test: Floats, chance: Floats, rule: Rule = "most-probable"
) -> Floats:
    """The share of the test paths' steps that each order from 1 up predicts."""
    return _held_out_means(
        layers, train, test, chance, _SAMPLE if rule == "sample" else _MOST_PROBABLE, lambda hit: hit
    )


def log_losses(layers: list[Layer], train: Floats, test: Floats) -> Floats:
    """Bits a held-out step for each order from 1 up, with Witten-Bell smoothing toward the order below."""
    return _held_out_means(layers, train, test, uniform_choice(layers), _SMOOTHED, lambda p: -np.log2(p))


def _held_out_means(
    layers: list[Layer],
    train: Floats,
    test: Floats,
    chance: Floats,
    method: int,
    value_of: Callable[[Floats], Floats],
) -> Floats:
    score, openings, steps, means = chance, 0.0, 0.0, []
    for layer in layers[1:]:
        below = layer.suffix if layer.order > 1 else np.arange(len(layer), dtype=np.int32)
        score, tested = _score_layer(
            layer.prefix, layer.starts, layer.owner, train, test, score, below, method
        )
        value = value_of(score)
        steps = steps or tested.sum()
        means.append((openings + np.einsum("i,i", tested, value)) / steps if steps else np.nan)
        long_enough = layer.opening >= 0
        openings += np.sum(test[long_enough] * value[layer.opening[long_enough]])
    return np.array(means)


@njit(cache=True, nogil=True)
def _score_layer(
    prefix: Ints,
    starts: Ints,
    owner: Ints,
    train: Floats,
    test: Floats,
    lower: Floats,
    below: Ints,
    method: int,
) -> tuple[Floats, Floats]:
    """Each window's score from the training paths, and its count in the test paths."""
    score, tested = np.empty(len(prefix)), np.empty(len(prefix))
    first = 0
    while first < len(prefix):
        end, total, best, ties, seen = first, 0.0, 0.0, 0, 0
        while end < len(prefix) and prefix[end] == prefix[first]:
            count = held_out = 0.0
            for item in range(starts[end], starts[end + 1]):
                count += train[owner[item]]
                held_out += test[owner[item]]
            score[end], tested[end] = count, held_out
            ties = 1 if count > best else ties + (count == best)
            total, best, seen = total + count, max(best, count), seen + (count > 0)
            end += 1
        for window in range(first, end):
            if total == 0:
                score[window] = lower[below[window]]
            elif method == _MOST_PROBABLE:
                score[window] = (score[window] == best) / ties
            elif method == _SAMPLE:
                score[window] /= total
            else:
                score[window] = (score[window] + seen * lower[below[window]]) / (total + seen)
        first = end
    return score, tested
