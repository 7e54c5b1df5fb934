"""How long a group takes between two stations."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from waygraph.generators.decks import Decks
from waygraph.generators.rides import Rides, station_metres
from waygraph.model.arrays import Floats, Ints

_DISTANCE_CLASSES = 8
_BLUR = 0.03


@dataclass(frozen=True, eq=False)
class Durations:
    """A trip takes the pace of a training trip between the same stations, or else of one about as far."""

    pace: Floats
    """Seconds a metre; or with no known distance, seconds."""
    pairs: Ints
    by_pair: Decks
    limits: Floats
    by_distance: Decks

    @classmethod
    def fit(cls, rides: Rides) -> Self:
        """Sort the trips' paces into decks."""
        stations, trips = rides.source.stations, rides.trips
        metres = _metres(stations, rides.origin, trips.station)
        pair, pairs = pd.factorize(rides.origin.astype(np.int64) * len(stations) + trips.station)
        limits = np.unique(
            np.quantile(metres, np.arange(_DISTANCE_CLASSES) / _DISTANCE_CLASSES, method="lower")
        )[1:]
        return cls(
            trips.duration / metres,
            pairs,
            Decks.of(pair + 1, len(pairs) + 1, trips.weight),
            limits,
            Decks.of(np.searchsorted(limits, metres, "right"), len(limits) + 1, trips.weight),
        )

    def sample(
        self, stations: pd.DataFrame, origin: Ints, destination: Ints, rng: np.random.Generator
    ) -> Ints:
        """Whole seconds for each trip, blurred by 3% so that they are no one's own."""
        metres = _metres(stations, origin, destination)
        pair = pd.Index(self.pairs).get_indexer(
            pd.Index(origin.astype(np.int64) * len(stations) + destination)
        )
        donor = self.by_pair.draw(pair + 1, rng)
        new = donor < 0
        donor[new] = self.by_distance.draw(np.searchsorted(self.limits, metres[new], "right"), rng)
        seconds: Floats = self.pace[donor] * metres * rng.lognormal(0, _BLUR, len(donor))
        return np.maximum(seconds.round(), 1).astype(np.int64)


def _metres(stations: pd.DataFrame, origin: Ints, destination: Ints) -> Floats:
    return np.fmax(station_metres(stations, origin, destination), 1)
