"""The cohort paper's first-order chain over stations (section 4.2)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from waygraph.analysis.cohorts import Cohort
from waygraph.generators.interface import choose_templates
from waygraph.model.arrays import Floats, Ints, offsets_of, owners
from waygraph.model.errors import InputError
from waygraph.model.network import Network
from waygraph.model.trips import Trips, zoned

_LEAST_SECONDS = 60
_HOUR = 3_600_000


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
    def fit(cls, data: Trips, network: Network | None = None) -> Self:
        """Learn from the trips that pass the metrics' filters and have both stations."""
        docked = (data.station("start") >= 0) & (data.station("end") >= 0)
        if not docked.any():
            raise InputError("The chain needs trips from one station to another, and these have no stations.")
        trips = data.take(docked)
        usable = Cohort.of(trips, "the training data").trajectories
        origin = trips.station("start")[usable.row]
        seconds = pd.Series(usable.duration).groupby([origin, usable.station])
        order = np.argsort(origin, kind="stable")
        clock = (
            trips.table["started_at"]
            .iloc[usable.row]
            .dt.tz_localize(None)
            .to_numpy("datetime64[ms]")
            .view(np.int64)
        )
        return cls(
            stations=trips.stations,
            zone=trips.zone,
            first_stations=origin[usable.offsets()[:-1]],
            departures=offsets_of(np.bincount(origin, minlength=len(trips.stations))),
            destination=usable.station[order],
            mean_seconds=seconds.transform("mean").to_numpy()[order],
            sd_seconds=seconds.transform("std", ddof=0).to_numpy()[order],
            start_hours=usable.started - clock % _HOUR,
            dwells=usable.dwells(),
        )

    def sample(self, like: Trips, rng: np.random.Generator, count: int | None = None) -> Trips:
        """One trajectory for each of `like`, with as many trips."""
        template = Cohort.of(like, "the data to imitate").trajectories
        sizes = np.diff(template.offsets())
        sizes = sizes[choose_templates(sizes, np.ones(len(sizes), np.int64), count, rng)]
        if sizes.max() > 1 and not len(self.dwells):
            raise InputError(
                "The training data has no two trips of one bike within a day, so no dwell time to learn."
            )
        offsets = offsets_of(sizes)
        origin, destination, example = self._stations(offsets, rng)
        seconds = np.maximum(
            rng.normal(self.mean_seconds[example], self.sd_seconds[example]), _LEAST_SECONDS
        ).round()
        riding = (seconds * 1000).astype(np.int64)
        waiting = (rng.choice(self.dwells if len(self.dwells) else [0.0], len(riding)).round() * 1000).astype(
            np.int64
        )
        elapsed, vehicle = offsets_of(riding + waiting), owners(offsets)
        first = rng.choice(self.start_hours, len(sizes)) + rng.integers(3600, size=len(sizes)) * 1000
        started = (first - elapsed[offsets[:-1]])[vehicle] + elapsed[:-1]
        table = pd.DataFrame(
            {
                "started_at": zoned(started, self.zone),
                "ended_at": zoned(started + riding, self.zone),
                "duration": seconds,
            }
        )
        for name, codes in (("start_station", origin), ("end_station", destination)):
            table[name] = pd.Categorical.from_codes(codes, self.stations.index.rename(None))
        if (template.vehicle >= 0).any():
            names = "synthetic-" + pd.RangeIndex(1, len(sizes) + 1).astype("str").str.zfill(
                len(str(len(sizes)))
            )
            table["vehicle"] = pd.Categorical.from_codes(vehicle, names)
        return Trips(table, self.stations)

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
