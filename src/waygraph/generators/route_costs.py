"""Learn what roads and turns cost to the travellers of one mode.

A cost is a road's length, or a turn's few metres, times the exponential of its features' weights. Each round routes
some training paths' ends under the present costs, and raises the weights of what those routes use more than the
paths did (perturb-and-MAP moment matching; Papandreou and Yuille 2011). Travellers' tastes are spread until two
routes agree with each other no more than one does with the observed path.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from waygraph.generators.route_features import road_features, stretches, turn_features
from waygraph.generators.route_search import TASTES, Costs, RoadGraph, Routes
from waygraph.model.arrays import Bools, Floats, Ints, owners, sum_by, take_runs
from waygraph.model.progress import progress

ROUNDS, BATCH = 30, 200
_TURN_METRES = 10
_STEP, _DOUBT = 0.05, 4
_SPREADS = (0.05, 0.3, 1.0)
"""The least, first and greatest standard deviation of the log of a taste."""
_GREED = 0.8
"""The search takes the way ahead to cost this share of a mean observed metre. That is a little too much at times."""


@dataclass(frozen=True, eq=False)
class RouteCosts:
    """The costs in metres of an average road, and the `spread` of tastes."""

    road: Floats
    turn: Floats
    spread: float

    def costs(self, stretch: Ints) -> Costs:
        """As the search takes them."""
        tastes = np.exp(self.spread * ndtri((np.arange(TASTES) + 0.5) / TASTES))
        return Costs(self.road, self.turn, _GREED * np.exp(-(self.spread**2)), stretch, tastes)

    @classmethod
    def fit(
        cls, graph: RoadGraph, allowed: Bools, legs: Routes, weights: Floats, rng: np.random.Generator
    ) -> Self:
        """Learn from routes whose `ends` are nodes."""
        lengths = np.maximum(graph.network.roads.length, 1)
        roads = _Learner(road_features(graph.network), lengths)
        turns = _Learner(turn_features(graph), np.full(graph.layout.first_turn[-1], float(_TURN_METRES)))
        stretch, mainland, spread = stretches(graph.network), graph.mainland(allowed), _SPREADS[1]

        def present() -> tuple[Floats, Floats]:
            scale = lengths[legs.roads].sum() / roads.costs[legs.roads].sum()
            return np.where(allowed, roads.costs * scale, np.inf), turns.costs * scale

        with progress("Learning costs", ROUNDS) as advance:
            for _ in range(ROUNDS):
                batch = rng.choice(len(weights), BATCH, p=weights / weights.sum())
                both = np.append(batch, batch[: BATCH // 4])
                seeds = rng.integers(2**62, size=len(both))
                origins, goals = legs.ends[both].T
                made = graph.search(cls(*present(), spread).costs(stretch), mainland, origins, goals, seeds)
                routed = np.flatnonzero(np.diff(made.offsets)[:BATCH])
                ours, theirs = _some(made, routed), _some(legs, batch[routed])
                roads.learn(ours.roads, theirs.roads)
                turns.learn(_turns(graph, ours), _turns(graph, theirs))
                again = _some(made, np.arange(BATCH, len(both)))
                alike = _shared(again, made, lengths) - _shared(again, _some(legs, batch), lengths)
                spread = float(np.clip(spread * np.exp(alike), _SPREADS[0], _SPREADS[2]))
                advance(1)
        return cls(*present(), spread)


class _Learner:
    """Adagrad (Duchi et al. 2011) on the weights of some features. One that is seldom seen moves little."""

    def __init__(self, features: list[Ints], costs: Floats) -> None:
        self.costs, self._features = costs.copy(), features
        self._squares = [
            _DOUBT * sum_by(feature, costs**2) / np.maximum(np.bincount(feature), 1) + 1e-9
            for feature in features
        ]

    def learn(self, made: Ints, observed: Ints) -> None:
        items = np.append(made, observed)
        excess = self.costs[items] * np.repeat([1, -1], [len(made), len(observed)])
        change = np.zeros(len(self.costs))
        for feature, squares in zip(self._features, self._squares, strict=True):
            gradient = sum_by(feature[items], excess, len(squares))
            squares[:] += gradient**2
            change += (gradient / np.sqrt(squares))[feature]
        self.costs *= np.exp(_STEP * change)


def _some(routes: Routes, rows: Ints) -> Routes:
    taken, offsets = take_runs(routes.offsets, rows)
    return Routes(routes.roads[taken], offsets, routes.ends[rows])


def _turns(graph: RoadGraph, routes: Routes) -> Ints:
    roads, owner = graph.network.roads, owners(routes.offsets)
    before, after = routes.roads[:-1], routes.roads[1:]
    joined = (owner[:-1] == owner[1:]) & (roads.target[before] == roads.source[after])
    return graph.turn_of(before[joined], after[joined])


def _shared(routes: Routes, others: Routes, lengths: Floats) -> float:
    """The share of the routes' metres that the other route of the same number also takes."""
    ours, theirs = (
        owners(part.offsets).astype(np.int64) * len(lengths) + part.roads for part in (routes, others)
    )
    return float(lengths[routes.roads[np.isin(ours, theirs)]].sum() / max(lengths[routes.roads].sum(), 1))
