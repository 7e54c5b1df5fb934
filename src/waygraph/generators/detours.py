"""Paths that go well out of their way, as to pick someone up. No cost of roads explains those."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from waygraph.generators.decks import Decks
from waygraph.generators.travellers import ends_of
from waygraph.model.arrays import Floats, Ints
from waygraph.model.geometry import haversine
from waygraph.model.network import Network
from waygraph.model.paths import Paths

_LEAST_EXTRA_METRES, _LEAST_EXTRA_SHARE = 300, 0.6
"""A detour's farthest point adds this much to the straight line between the ends."""
_CLASSES = 6
_CANDIDATES = 16
_PLACES = 20_000


@dataclass(frozen=True, eq=False)
class Detours:
    """A path takes the detour, if any, of a training path about as long, to a place where many paths pass."""

    limits: Floats
    decks: Decks
    extra: Floats
    places: Ints

    @classmethod
    def fit(cls, paths: Paths, network: Network, rng: np.random.Generator) -> tuple[Self, Paths, Ints]:
        """Also returns the paths with each detour cut in two at its farthest point, and the path of each part."""
        first, last = ends_of(paths, np.arange(len(paths)))
        direct = _metres(network, first, last)
        around = _metres(network, first[paths.owner], paths.nodes) + _metres(
            network, paths.nodes, last[paths.owner]
        )
        farthest = np.lexsort((around, paths.owner))[paths.offsets[1:] - 1]
        extra = around[farthest] - direct
        extra *= extra > np.maximum(_LEAST_EXTRA_METRES * (direct > 0), _LEAST_EXTRA_SHARE * direct)
        limits = np.unique(np.append(0, np.quantile(direct, np.arange(_CLASSES) / _CLASSES, method="lower")))
        decks = Decks.of(np.searchsorted(limits, direct), len(limits) + 1, paths.weights)
        model = cls(limits, decks, extra, rng.choice(paths.nodes, _PLACES))

        cuts = farthest[extra > 0]
        opens = np.zeros(len(paths.nodes), np.bool_)
        opens[paths.offsets[:-1]] = True
        starts = np.flatnonzero(np.insert(opens, cuts + 1, True))
        source = np.repeat(np.arange(len(paths)), 1 + (extra > 0))
        nodes = np.insert(paths.nodes, cuts + 1, paths.nodes[cuts])
        parts = replace(
            paths, nodes=nodes, offsets=np.append(starts, len(nodes)), table=paths.table.iloc[source]
        )
        return model, parts, source

    def sample(self, network: Network, first: Ints, last: Ints, rng: np.random.Generator) -> Ints:
        """The node that each path goes by, or -1."""
        direct = _metres(network, first, last)
        donor = self.decks.draw(np.searchsorted(self.limits, direct), rng)
        extra = np.where(donor >= 0, self.extra[donor], 0)
        rows, via = np.flatnonzero(extra), np.full(len(first), -1)
        places = rng.choice(self.places, (_CANDIDATES, len(rows)))
        around = _metres(network, first[rows], places) + _metres(network, places, last[rows])
        via[rows] = places[np.abs(around - (direct + extra)[rows]).argmin(axis=0), np.arange(len(rows))]
        return via


def _metres(network: Network, here: Ints, there: Ints) -> Floats:
    return haversine(network.lon[here], network.lat[here], network.lon[there], network.lat[there])
