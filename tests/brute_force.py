"""The definitions, written as directly as possible over lists and dictionaries."""

from collections import Counter, defaultdict
from math import log, log2

import pandas as pd
from hypothesis import strategies as st

from waygraph import Paths

SEQUENCES = st.lists(st.lists(st.sampled_from("abcd"), min_size=1, max_size=7), min_size=1, max_size=8)
WEIGHTED = SEQUENCES.flatmap(
    lambda paths: st.tuples(
        st.just([*paths, list("abcab")]),
        st.lists(st.integers(1, 5), min_size=len(paths) + 1, max_size=len(paths) + 1),
    )
)
"""Paths, one of them of four steps, and a whole weight for each."""


def paths_of(sequences, weights=None, survey=False, **attributes):
    table = pd.DataFrame(
        attributes | ({} if weights is None else {"weight": weights}), index=range(len(sequences))
    )
    return Paths.from_sequences(sequences, table, survey=survey)


def windows(sequences, weights, order):
    counts = Counter()
    for path, weight in zip(sequences, weights, strict=True):
        for start in range(len(path) - order):
            counts[tuple(path[start : start + order + 1])] += weight
    return +counts


def next_steps(sequences, weights, order):
    table = defaultdict(Counter)
    for window, count in windows(sequences, weights, order).items():
        table[window[:-1]][window[-1]] += count
    return table


def log_likelihood(sequences, weights, max_order):
    layers = [next_steps(sequences, weights, order) for order in range(max_order + 1)]
    total = 0
    for path, weight in zip(sequences, weights, strict=True):
        for position, node in enumerate(path):
            order = min(position, max_order)
            choices = layers[order][tuple(path[position - order : position])]
            total += weight * log(choices[node] / choices.total())
    return total


def degrees_added(sequences, order):
    edges = windows(sequences, [1] * len(sequences), 1)
    walks = list(edges)
    for _ in range(order - 1):
        walks = [(*walk, end) for walk in walks for start, end in edges if start == walk[-1]]
    return len(walks) - len({walk[0] for walk in walks})


def entropy(sequences, weights, order):
    table = next_steps(sequences, weights, order).values()
    bits = sum(-count * log2(count / choices.total()) for choices in table for count in choices.values())
    return bits / sum(choices.total() for choices in table)


def held_out(sequences, train, test, max_order, rule):
    """Mean accuracy, or for the rule "loss" mean bits, over every step of the test paths."""
    layers = [next_steps(sequences, train, order) for order in range(max_order + 1)]
    neighbours = next_steps(sequences, [1] * len(sequences), 1)
    total = steps = 0
    for path, weight in zip(sequences, test, strict=True):
        for position in range(1, len(path)):
            node, score = path[position], 1 / len(neighbours[(path[position - 1],)])
            for order in range(1, min(position, max_order) + 1):
                choices = layers[order].get(tuple(path[position - order : position]))
                if choices and rule == "loss":
                    score = (choices[node] + len(choices) * score) / (choices.total() + len(choices))
                elif choices and rule == "sample":
                    score = choices[node] / choices.total()
                elif choices:
                    best = [other for other in choices if choices[other] == max(choices.values())]
                    score = (node in best) / len(best)
            total += weight * (-log2(score) if rule == "loss" else score)
            steps += weight
    return total / steps


def chain_walks(rng, count, *, nodes=12, size=8):
    """Walks of a first-order chain on a ring, with steps of +1, +2 and +3 that are not equally likely."""
    steps = rng.choice([1, 2, 3], (count, size), p=[0.5, 0.3, 0.2])
    steps[:, 0] = rng.integers(nodes, size=count)
    return (steps.cumsum(axis=1) % nodes).tolist()
