"""Trajectories of a group that shares its vehicles with others.

Times are drawn first. After a short gap a bike is mostly where it was left, and is often ridden back to where it
came from. After a longer one it has been ridden or carried elsewhere, so the next origin is a choice of its own.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numba import njit
from scipy.sparse import csr_array

from waygraph.generators.backoff import FOLDS, Backoff, Choices, Level, Opened, choose
from waygraph.generators.durations import Durations
from waygraph.generators.rides import Rides, Template, station_metres
from waygraph.generators.timetable import DAY, HOUR, WEEK, Timetable
from waygraph.model.arrays import Bools, Floats, Ints, sum_by
from waygraph.model.errors import InputError
from waygraph.model.trips import Trips

_MAX_ERAS = 10
_GAPS = (0, HOUR, DAY)
_SITUATIONS = (len(_GAPS) + 1, 5, _MAX_ERAS)
"""The gap before a trip (none, under an hour, under a day, longer), the part of the week, and the era."""
_GAP, _PART, _ERA = range(3)
_PART_OF_HOUR = np.repeat([0, 1, 2, 3, 0], [5, 5, 5, 5, 4])
_WEEKEND_DAYTIME = 4
_DISTANCE_QUANTILES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_FEW_ARRIVALS, _TRIES = 20, 20
_RAKING_ROUNDS, _FEW_TRIPS = 10, 200


@dataclass(frozen=True, eq=False)
class CohortModel:
    """A timetable, a choice of origin, a choice of destination, and durations."""

    stations: pd.DataFrame
    timetable: Timetable
    eras: Ints
    """The times that cut the training period into eras with as many trips, as stations open and close."""
    stays: Floats
    """For each kind of gap, the chance that the bike has not been moved. Only short gaps have one."""
    returns: Floats
    """The chance that it then goes back, over and above the choice of destination."""
    waiting: Floats
    """For each station, the chance that a bike which arrives waits there for the next trip. Remote ones have more."""
    origins: Backoff
    destinations: Backoff
    durations: Durations

    @classmethod
    def fit(cls, data: Trips, population: Trips | None = None) -> Self:
        """Learn from a group, and where its trips are few from the `population` that it is part of."""
        if population is not None and not population.stations.index.equals(data.stations.index):
            raise InputError(
                "The population must have the group's table of stations. Take the group from it."
            )
        rides, count = Rides.of(data), len(data.stations)
        eras = int(np.clip(np.ptp(rides.clock) // (26 * WEEK), 1, _MAX_ERAS))
        limits = np.quantile(rides.clock, np.arange(1, eras) / eras).astype(np.int64)
        trips, gap = _trips(rides, limits), np.digitize(rides.gap, _GAPS)
        before = np.where(rides.first, count, np.roll(trips.chosen, 1))  # a first trip comes from no station
        stayed = (before == trips.station) & (rides.gap < DAY)
        moves = Choices._make(
            column[~stayed] for column in trips._replace(station=before, chosen=trips.station)
        )
        wider = (
            []
            if population is None
            else [_going_as_far(_trips(Rides.of(population), limits), trips, data.stations)]
        )
        origins = [
            Level(moves, True, _classes(_GAP, _PART, _ERA)),
            Level(moves, True, _classes(_GAP)),
            Level(moves, False, _classes(_PART, _ERA)),
            Level(moves, False, _classes()),
        ]
        destinations = [
            Level(trips, True, _classes(_PART, _ERA)),
            Level(trips, True, _classes(_PART)),
            Level(trips, True, _classes()),
            *(Level(their_trips, True, _classes()) for their_trips in wider),
            Level(trips, False, _classes()),
        ]
        return cls(
            data.stations, Timetable.fit(rides), limits, _rates(gap, stayed, trips.weight),
            _return_rates(trips, gap, stayed), _waiting(trips, stayed, count),
            Backoff.fit(moves, origins, count + 1),
            Backoff.fit(trips, destinations, count), Durations.fit(rides),
        )  # fmt: skip

    def sample(self, like: Trips, rng: np.random.Generator, count: int | None = None) -> Trips:
        """One trajectory for each of `like`, with as many trips."""
        template = Template.of(like, count, rng)
        plan = self.timetable.plan(template.offsets, rng)
        origin, destination = _ride(
            self.stays, self.returns, self.waiting, self.origins.opened(), self.destinations.opened(),
            _situations(*plan, self.eras), np.digitize(plan.gap, _GAPS), rng,
        )  # fmt: skip
        seconds = self.durations.sample(self.stations, origin, destination, rng)
        started = self.timetable.starts(plan, seconds)
        return template.filled(self.stations, self.timetable.zone, origin, destination, started, seconds)


def _situations(clock: Ints, gap: Ints, eras: Ints) -> Ints:
    part = _PART_OF_HOUR[clock % DAY // HOUR]
    part[(part > 0) & ((clock // DAY + 3) % 7 >= 5)] = _WEEKEND_DAYTIME  # 1970 began on a Thursday
    return np.ravel_multi_index((np.digitize(gap, _GAPS), part, np.digitize(clock, eras)), _SITUATIONS)


def _classes(*aspects: int) -> Ints:
    """For each situation, a number that tells only these of its aspects apart."""
    values = np.indices(_SITUATIONS).reshape(len(_SITUATIONS), -1)
    number = np.zeros(values.shape[1], np.int64)
    for aspect in aspects:
        number = number * _SITUATIONS[aspect] + values[aspect]
    return number


def _trips(rides: Rides, eras: Ints) -> Choices:
    """The choices of destination. A vehicle has the same fold in the group as in the population."""
    trips, situation = rides.trips, _situations(rides.clock, rides.gap, eras)
    names = rides.source.table["vehicle"].cat.categories if "vehicle" in rides.source.table else pd.Index([])
    by_name = np.append(pd.util.hash_array(names.to_numpy(object)) % FOLDS, 0).astype(np.int64)
    fold = np.where(trips.vehicle >= 0, by_name[trips.vehicle], rides.clock // HOUR % FOLDS)
    return Choices(rides.origin, situation, trips.station, fold, trips.weight)


def _waiting(trips: Choices, stayed: Bools, stations: int) -> Floats:
    """The share of the trips to each station after which the bike stays, shrunk toward that of all trips."""
    waits = np.roll(stayed, -1)
    mean, weight = np.average(waits, weights=trips.weight), trips.weight / trips.weight.mean()
    shares: Floats = (sum_by(trips.chosen, weight * waits, stations) + _FEW_ARRIVALS * mean) / (
        sum_by(trips.chosen, weight, stations) + _FEW_ARRIVALS
    )
    return shares


def _going_as_far(theirs: Choices, ours: Choices, stations: pd.DataFrame) -> Choices:
    """The population's choices, thinned until from the group's origins they cover the group's distances.

    So a group borrows which stations are popular, and not how far others ride. It borrows most where its own
    trips are few, so those origins count most.
    """
    own, other = (
        np.nan_to_num(station_metres(stations, part.station, part.chosen)) for part in (ours, theirs)
    )
    weight = ours.weight / (np.bincount(ours.station)[ours.station] / _FEW_TRIPS + 1)
    limits, bands = np.quantile(own, _DISTANCE_QUANTILES), len(_DISTANCE_QUANTILES) + 1
    band, wanted = np.searchsorted(limits, other), sum_by(np.searchsorted(limits, own), weight, bands)
    offered = sum_by(theirs.station * bands + band, theirs.weight, len(stations) * bands).reshape(-1, bands)
    starts, kept = sum_by(ours.station, weight, len(stations)), np.ones(bands)
    for _ in range(_RAKING_ROUNDS):
        expected = starts @ (offered * kept / (offered @ kept).clip(1e-300)[:, None])
        kept *= (wanted + 1) / (expected + 1)
    keep = np.random.default_rng(0).random(len(band)) < kept[band] / kept.max()
    return Choices._make(column[keep] for column in theirs)


def _rates(gap: Ints, shares: Floats | Bools, weights: Floats) -> Floats:
    return sum_by(gap, weights * shares, _SITUATIONS[_GAP]) / np.maximum(
        sum_by(gap, weights, _SITUATIONS[_GAP]), 1e-300
    )


def _return_rates(trips: Choices, gap: Ints, stayed: Bools) -> Floats:
    """Some trips go back by chance: as many as the share of all trips from their station that end there."""
    back = np.roll(trips.station, 1)
    size = int(max(back.max(), trips.chosen.max())) + 1
    flows = csr_array((trips.weight, (trips.station, trips.chosen)), shape=(size, size))
    chance = flows[trips.station, back] / flows.sum(axis=1)[trips.station].clip(1e-300)
    seen, expected = (_rates(gap, shares, trips.weight * stayed) for shares in (trips.chosen == back, chance))
    return np.maximum(seen - expected, 0) / np.maximum(1 - expected, 1e-9)


@njit(cache=True, nogil=True)
def _ride(
    stays: Floats, returns: Floats, waiting: Floats, origins: Opened, destinations: Opened, situations: Ints,
    gaps: Ints, rng: np.random.Generator,
) -> tuple[Ints, Ints]:  # fmt: skip
    origin, destination = np.empty(len(gaps), np.int32), np.empty(len(gaps), np.int32)
    nowhere, most, waits = len(waiting), waiting.max(), False
    for trip, gap in enumerate(gaps):
        before = destination[trip - 1] if gap else nowhere
        stayed, waits = waits, trip + 1 < len(gaps) and rng.random() < stays[gaps[trip + 1]]
        if stayed and rng.random() < returns[gap]:
            origin[trip], destination[trip] = before, origin[trip - 1]
            continue
        for _ in range(_TRIES):  # until the destination suits what the bike does next
            start = end = -1
            here = stayed
            while start == end:  # the training data has no round trips
                start = before if here else choose(origins, before, situations[trip], rng)
                end, here = choose(destinations, start, situations[trip], rng), False
            origin[trip], destination[trip] = start, end
            if rng.random() * (most if waits else 1) <= (waiting[end] if waits else 1 - waiting[end]):
                break
    return origin, destination
