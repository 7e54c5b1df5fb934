"""Compare two sets of paths at equal sizes."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from waygraph.analysis.comparison import Measures, distance_rows, property_rows, repeat_rng
from waygraph.analysis.de_bruijn import Layer, de_bruijn_layers, usable_order
from waygraph.analysis.lengths import lengths_by_unit, quantile
from waygraph.analysis.order_test import order_test
from waygraph.analysis.orders import next_step_entropy
from waygraph.analysis.prediction import accuracies, uniform_choice
from waygraph.analysis.sampling import Sample, length_strata
from waygraph.analysis.subpaths import jaccard, jensen_shannon
from waygraph.model.arrays import Floats, Ints
from waygraph.model.errors import InputError
from waygraph.model.paths import Paths, join_paths, positions_of
from waygraph.model.threads import Mapper, on_threads

DEFAULT_ORDER = 3
_Floor = tuple[int, tuple[Measures, Measures], Measures]
"""The size of two halves of the observed paths, what each measures, and the distances between them."""


def compare_paths(
    observed: Paths,
    candidate: Paths,
    *,
    max_order: int | None = None,
    match_size: bool = True,
    repeats: int = 10,
    network_nodes: int | None = None,
    out_degree: "pd.Series[int] | None" = None,
    seed: int = 0,
    labels: tuple[str, str] = ("the observed data", "the candidate"),
    mapper: Mapper = on_threads,
) -> pd.DataFrame:
    """One row a metric, with its error and floor. `size` is the number of paths on each side.

    Properties are measured on as many paths as the smaller set has. Distances shrink as samples grow, so
    they are measured at the size of their floor: half the observed paths, or the candidate if smaller.
    `out_degree`, by node id, is how many neighbours the network offers a blind guess.
    """
    order = min(
        usable_order(paths, max_order, label)
        for paths, label in zip((observed, candidate), labels, strict=True)
    )
    order = max_order or min(order, DEFAULT_ORDER)
    joint = join_paths([observed, candidate])
    layers = de_bruijn_layers(joint, order)
    real, other = Sample.whole(observed), Sample.whole(candidate)

    def counts(sample: Sample, first: int) -> list[Floats]:
        return [layer.counts(sample.within(first, len(joint)).weights) for layer in layers]

    if not jaccard(counts(real, 0)[0], counts(other, len(observed))[0]):
        raise InputError(
            f"{labels[0]} and {labels[1]} have no node in common. Compare paths over the same nodes."
        )
    if out_degree is None:  # both sides guess among the same neighbours, however many each has seen
        out_degree = pd.Series(np.bincount(layers[1].prefix, minlength=len(joint.ids)), joint.ids)
    ours, theirs = (_Side.of(paths, order, network_nodes, out_degree) for paths in (observed, candidate))
    size = min(len(real), len(other)) if match_size else max(len(real), len(other))

    def properties(repeat: int) -> tuple[Measures, Measures]:
        rng = partial(repeat_rng, seed, repeat)
        return ours.measure(real.draw(size, rng()), rng()), theirs.measure(other.draw(size, rng()), rng())

    def floor(repeat: int) -> _Floor:
        rng = partial(repeat_rng, seed, repeat)
        parts = real.halves(rng())
        half = min(*map(len, parts), size)
        one, another = (part.draw(half, rng()) for part in parts)
        measures = ours.measure(one, rng()), ours.measure(another, rng())
        return half, measures, _distances(counts(one, 0), counts(another, 0))

    def run(repeat: int) -> tuple[Measures, Measures, _Floor | None, int, Measures]:
        within = floor(repeat) if len(real) > 1 else None
        drawn = within[0] if within and match_size else size
        one, another = (whole.draw(drawn, repeat_rng(seed, repeat)) for whole in (real, other))
        return *properties(repeat), within, drawn, _distances(counts(one, 0), counts(another, len(observed)))

    observations, values, withins, sizes, distances = zip(*mapper(run, range(repeats)), strict=True)
    floors = list(filter(None, withins))
    tables = [
        property_rows([{"paths": len(real)}], [{"paths": len(other)}], [], len(other)),
        property_rows(observations, values, [halves for _, halves, _ in floors], min(size, len(other))),
        distance_rows(distances, [between for _, _, between in floors], min(*sizes, len(other))),
        distance_rows(*copied_shares(joint, real, other), len(other)),
    ]
    return pd.concat(tables).dropna(subset=["observed", "value"], ignore_index=True)


def copied_shares(
    joint: Paths, real: Sample, other: Sample
) -> tuple[list[dict[str, float]], list[dict[str, float]]]:
    """The share of the candidate's paths that equal an observed one, and of observed paths that equal another's."""
    data, width = joint.nodes.tobytes(), joint.nodes.itemsize
    bounds = (joint.offsets * width).tolist()
    route = pd.factorize(
        np.array([data[bounds[row] : bounds[row + 1]] for row in range(len(joint))], object)
    )[0]
    ours, theirs = route[: len(real.copies)], route[len(real.copies) :]
    if real.person is None:
        users = np.bincount(ours, real.copies)
    else:
        users = np.bincount(np.unique(np.stack([ours, real.person]), axis=1)[0]).astype(np.float64)
    copied = np.average(np.isin(theirs, ours), weights=other.weights)
    return [{"copied_share": float(copied)}], [
        {"copied_share": float(np.average(users[ours] > 1, weights=real.weights))}
    ]


def _distances(counts: list[Floats], other_counts: list[Floats]) -> dict[str, float]:
    pairs = list(enumerate(zip(counts, other_counts, strict=True)))
    return {f"jaccard_distance_{order}": 1 - jaccard(*pair) for order, pair in pairs} | {
        f"subpath_jsd_{order}": jensen_shannon(*pair) for order, pair in pairs
    }


@dataclass(frozen=True, eq=False)
class _Side:
    """One set of paths, ready to be measured sample after sample."""

    survey: bool
    layers: list[Layer]
    lengths: dict[str, Floats]
    strata: Ints
    chance: Floats
    network_nodes: int | None

    @classmethod
    def of(cls, paths: Paths, order: int, network_nodes: int | None, out_degree: "pd.Series[int]") -> "_Side":
        layers = de_bruijn_layers(paths, order)
        degree = np.append(out_degree, 0)[positions_of(paths.ids, out_degree.index.to_numpy())]
        chance = uniform_choice(layers, degree)
        return cls(paths.survey, layers, lengths_by_unit(paths), length_strata(paths), chance, network_nodes)

    def measure(self, sample: Sample, rng: np.random.Generator) -> dict[str, float]:
        weights, found = sample.weights, {}
        for unit, values in self.lengths.items():
            found[f"mean_{unit}"] = float(np.average(values, weights=weights))
            found[f"p99_{unit}"] = quantile(values, weights, 0.99)
        counts = [layer.counts(weights) for layer in self.layers]
        found["nodes_visited"] = float(np.count_nonzero(counts[0]))
        if self.network_nodes:
            found["coverage"] = found["nodes_visited"] / self.network_nodes
        test = order_test(self.layers, counts, weights, survey=self.survey)
        found["optimal_order"] = float(test["order"][test["optimal"]].iloc[0])
        for layer, count in zip(self.layers[1:], counts[1:], strict=True):
            found[f"next_step_entropy_{layer.order}"] = next_step_entropy(layer, count)
        train, held_out = sample.split(0.5, self.strata, rng)
        hits = accuracies(self.layers, train.weights, held_out.weights, self.chance)
        return found | {f"accuracy_{order}": float(hit) for order, hit in enumerate(hits, 1)}
