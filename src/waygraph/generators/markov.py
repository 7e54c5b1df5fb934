"""The cohort paper's first-order chain over stations (section 4.2)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from waygraph.generators.rides import Rides, Template
from waygraph.model.arrays import Floats, Ints, offsets_of
from waygraph.model.errors import InputError
from waygraph.model.trips import Trips

_LEAST_SECONDS = 60


@dataclass(frozen=True, eq=False)
class MarkovChain:
    """Each trip starts where the last one ended, and goes where some training trip from there went.

    Durations are normal for each pair of stations and at least 60 s. Dwell times are drawn from those
    observed. A trajectory's first trip starts in the hour of a random training trip. From a station that no
    training trip leaves, the chain goes on to a station where trajectories start.
    """

    stations: pd.DataFrame
    zone: str
    first_stations: Ints
    departures: Ints
    """The training trips from station `s` are `departures[s]` to `departures[s + 1]` of the next three."""
    destination: Ints
    mean_seconds: Floats
    sd_seconds: Floats
    start_hours: Ints
    dwells: Floats

    @classmethod
    def fit(cls, data: Trips) -> Self:
        """Learn from the trips that pass the metrics' filters and have both stations."""
        rides = Rides.of(data)
        seconds = pd.Series(rides.trips.duration).groupby([rides.origin, rides.trips.station])
        order = np.argsort(rides.origin, kind="stable")
        return cls(
            stations=data.stations,
            zone=data.zone,
            first_stations=rides.origin[rides.first],
            departures=offsets_of(np.bincount(rides.origin, minlength=len(data.stations))),
            destination=rides.trips.station[order],
            mean_seconds=seconds.transform("mean").to_numpy()[order],
            sd_seconds=seconds.transform("std", ddof=0).to_numpy()[order],
            start_hours=rides.start_hours,
            dwells=rides.trips.dwells(),
        )

    def sample(self, like: Trips, rng: np.random.Generator, count: int | None = None) -> Trips:
        """One trajectory for each of `like`, with as many trips."""
        template = Template.of(like, count, rng)
        sizes = np.diff(template.offsets)
        if sizes.max() > 1 and not len(self.dwells):
            raise InputError(
                "The training data has no two trips of one bike within a day, so no dwell time to learn."
            )
        origin, destination, example = self._stations(template.offsets, rng)
        drawn = rng.normal(self.mean_seconds[example], self.sd_seconds[example])
        seconds = np.maximum(drawn, _LEAST_SECONDS).round().astype(np.int64)
        waits = rng.choice(self.dwells if len(self.dwells) else [0.0], len(seconds)).round().astype(np.int64)
        started = template.one_after_another(self.start_hours, seconds, waits, rng)
        return template.filled(self.stations, self.zone, origin, destination, started, seconds)

    def _stations(self, offsets: Ints, rng: np.random.Generator) -> tuple[Ints, Ints, Ints]:
        """Step all trajectories at once. Also returns the training trip whose durations each trip takes."""
        origin, destination, example = (np.empty(offsets[-1], np.int32) for _ in range(3))
        trip, end = offsets[:-1], offsets[1:]
        here = rng.choice(self.first_stations, len(trip))
        while len(trip):
            first, choices = self.departures[here], self.departures[here + 1] - self.departures[here]
            stuck = choices == 0
            chosen = np.where(stuck, 0, first) + rng.integers(np.where(stuck, len(self.destination), choices))
            there = self.destination[chosen]
            there[stuck] = rng.choice(self.first_stations, stuck.sum())
            origin[trip], destination[trip], example[trip] = here, there, chosen
            going = trip + 1 < end
            trip, end, here = trip[going] + 1, end[going], there[going]
        return origin, destination, example
