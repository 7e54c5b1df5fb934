"""What each order of a set of paths looks like: size, density, entropy, the order test and held-out loss."""

import numpy as np
import pandas as pd

from waygraph.analysis.de_bruijn import Layer, de_bruijn_layers, usable_order
from waygraph.analysis.order_test import order_test
from waygraph.analysis.prediction import log_losses
from waygraph.analysis.sampling import Sample
from waygraph.model.arrays import Floats
from waygraph.model.paths import Paths
from waygraph.model.threads import map_threads


def describe_orders(
    paths: Paths, *, max_order: int | None = None, seed: int = 0, label: str = "the data"
) -> pd.DataFrame:
    """One row an order. `log_loss` trains on a random half and scores the other, and then the reverse."""
    layers = de_bruijn_layers(paths, usable_order(paths, max_order, label))
    counts = [layer.counts(paths.weights) for layer in layers]
    nodes = [np.count_nonzero(np.diff(layers[0].starts)), *map(len, layers[1:-1])]
    table = pd.DataFrame(
        {"order": range(1, len(layers)), "nodes": nodes, "edges": list(map(len, layers[1:]))}
    )
    table["mean_degree"] = table["edges"] / table["nodes"]
    table["density"] = table["edges"] / [possible_edges(layers, order) for order in table["order"]]
    table["entropy"] = list(map(next_step_entropy, layers[1:], counts[1:]))
    table = table.merge(order_test(layers, counts, paths.weights, survey=paths.survey))
    one, other = (half.weights for half in Sample.whole(paths).halves(np.random.default_rng(seed)))
    losses = map_threads(lambda split: log_losses(layers, *split), [(one, other), (other, one)])
    table["log_loss"] = np.mean(losses, axis=0)
    return table


def possible_edges(layers: list[Layer], order: int) -> float:
    """How many edges a layer could have, given the observed layer below; at order 1, every pair of nodes."""
    if order == 1:
        nodes = np.count_nonzero(np.diff(layers[0].starts))
        return float(nodes * (nodes if (layers[1].prefix == layers[1].last).any() else nodes - 1))
    below = layers[order - 1]
    return float(np.bincount(below.prefix, minlength=len(layers[order - 2]))[below.suffix].sum())


def next_step_entropy(layer: Layer, counts: Floats) -> float:
    """The mean uncertainty, in bits, of the next node given the last `layer.order`. NaN if none has a next."""
    total = counts.sum()
    return float(abs(layer.log_likelihood(counts)) / total / np.log(2)) if total else np.nan
