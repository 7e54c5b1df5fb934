"""The likelihood-ratio test for the optimal order of a multi-order model (Scholtes 2017)."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from waygraph.analysis.de_bruijn import Layer
from waygraph.model.arrays import Floats, sum_by

SIGNIFICANCE = 0.01


def order_test(
    layers: list[Layer], counts: list[Floats], weights: Floats, *, survey: bool = False
) -> pd.DataFrame:
    """Test each order from 2 up against the one below. The largest accepted order is optimal, and at least 1.

    With `survey` weights the statistic is divided by their design effect (Rao and Scott 1981), so that
    it does not grow with the population that the sample stands for.
    """
    likelihood = log_likelihoods(layers, counts, weights)
    added = degrees_of_freedom(layers, counts)
    statistic = np.maximum(2 * np.diff(likelihood), 0)
    if survey:
        visits = np.bincount(layers[0].owner, minlength=len(weights))
        statistic *= (visits @ weights) / (visits @ weights**2)
    p = np.where(added[1:] > 0, chdtrc(np.maximum(added[1:], 1), statistic), 1.0)
    statistic[0] = p[0] = np.nan
    orders = np.arange(1, len(layers))
    return pd.DataFrame(
        {
            "order": orders,
            "log_likelihood": likelihood[1:],
            "statistic": statistic,
            "dof": added[1:],
            "total_dof": np.cumsum(added)[1:],
            "p": p,
            "optimal": orders == orders[p < SIGNIFICANCE].max(initial=1),
        }
    )


def log_likelihoods(layers: list[Layer], counts: list[Floats], weights: Floats) -> Floats:
    """For each largest order K, the log-likelihood when position i of a path is scored by layer min(i, K)."""
    openings, result = 0.0, []
    for layer, count in zip(layers, counts, strict=True):
        result.append(openings + layer.log_likelihood(count))
        scored = (layer.opening >= 0) & (weights > 0)
        openings += np.sum(weights[scored] * np.log(layer.probabilities(count, layer.opening[scored])))
    return np.array(result)


def degrees_of_freedom(layers: list[Layer], counts: list[Floats]) -> Floats:
    """What each layer adds: |V| - 1, and then sum(w) - nonzeros(w) for w = A^k 1 over the observed edges A."""
    observed = counts[1] > 0
    source, target = layers[1].prefix[observed], layers[1].last[observed]
    walks: Floats = np.ones(len(layers[0]))
    added = [np.count_nonzero(counts[0]) - 1.0]
    for _ in layers[1:]:
        walks = sum_by(source, walks[target], len(walks))
        added.append(walks.sum() - np.count_nonzero(walks))
    return np.array(added)
