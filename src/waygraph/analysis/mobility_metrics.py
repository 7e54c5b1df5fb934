"""The five mobility metrics of the cohort paper (section 3.3).

Each is a ratio of two sums. They are kept for each trajectory, so resampling trajectories is only adding.

- `step_length`, `speed`: means over trips of the straight-line metres, and of those per second.
- `radius_of_gyration`: of the trips' ends about their mean (González et al. 2008); the mean over
  trajectories of two or more trips.
- `entropy`: of the stations where the trips end, in bits (Song et al. 2010); the mean over trajectories.
- `dwell_time`: the mean over all gaps of under a day between a vehicle's trips.
"""

import numpy as np
from numba import njit

from waygraph.analysis.trajectories import MAX_DWELL_SECONDS, Trajectories
from waygraph.model.arrays import Floats, Ints
from waygraph.model.geometry import arc_metres

METRICS = ("step_length", "speed", "radius_of_gyration", "entropy", "dwell_time")
_STEP, _SPEED, _GYRATION, _ENTROPY, _DWELL = range(len(METRICS))


def metric_sums(trips: Trajectories) -> Floats:
    """The numerator and denominator of each metric in each trajectory, with shape (trajectories, 5, 2)."""
    return _sums(
        trips.offsets(), trips.vehicle, trips.started, trips.ended, trips.distance, trips.duration, trips.weight,
        trips.station, trips.place, trips.places,
    )  # fmt: skip


def metric_values(sums: Floats) -> Floats:
    """The five metrics from sums over trajectories in the first axis; NaN for one that the trips cannot give."""
    return ratios(sums.sum(axis=0))


def ratios(totals: Floats) -> Floats:
    """Numerators over denominators, which are in the last axis."""
    return totals[..., 0] / np.where(totals[..., 1] > 0, totals[..., 1], np.nan)


@njit(cache=True, nogil=True)
def _sums(
    offsets: Ints, vehicle: Ints, started: Ints, ended: Ints, distance: Floats, duration: Floats, weight: Floats,
    station: Ints, place: Ints, places: Floats,
) -> Floats:  # fmt: skip
    sums = np.zeros((len(offsets) - 1, len(METRICS), 2))
    tally = np.zeros(len(places), np.int64)
    for trajectory in range(len(offsets) - 1):
        first, end = offsets[trajectory], offsets[trajectory + 1]
        placed = metres = speed = waited = gaps = total = 0.0
        for trip in range(first, end):
            total += weight[trip]
            if not np.isnan(distance[trip]):
                placed += weight[trip]
                metres += weight[trip] * distance[trip]
                speed += weight[trip] * distance[trip] / duration[trip]
            if trip > first and 0 <= started[trip] - ended[trip - 1] < 1000 * MAX_DWELL_SECONDS:
                gaps += weight[trip]
                waited += weight[trip] * (started[trip] - ended[trip - 1]) / 1000
        row, mean_weight = sums[trajectory], total / (end - first)
        row[_STEP, 0], row[_STEP, 1], row[_SPEED, 0], row[_SPEED, 1] = metres, placed, speed, placed
        row[_DWELL, 0], row[_DWELL, 1] = waited, gaps
        if vehicle[first] >= 0:
            for metric, value in (
                (_GYRATION, _gyration(place[first:end], places) if end - first > 1 else np.nan),
                (_ENTROPY, _entropy(station[first:end], tally)),
            ):
                if not np.isnan(value):
                    row[metric, 0], row[metric, 1] = mean_weight * value, mean_weight
    return sums


@njit(cache=True, nogil=True)
def _gyration(place: Ints, places: Floats) -> float:
    lon = lat = squares = 0.0
    for row in place:
        east = places[row, 0] - places[place[0], 0]  # relative to one point, so that longitude may wrap
        lon += east - 360 * ((east > 180) - (east < -180))
        lat += places[row, 1]
    lon, lat = np.radians(places[place[0], 0] + lon / len(place)), np.radians(lat / len(place))
    x, y, z = np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)
    for row in place:
        squares += arc_metres(places[row, 2] - x, places[row, 3] - y, places[row, 4] - z) ** 2
    return float(np.sqrt(squares / len(place)))


@njit(cache=True, nogil=True)
def _entropy(station: Ints, tally: Ints) -> float:
    known, bits = 0, 0.0
    for row in station:
        if row >= 0:
            tally[row] += 1
            known += 1
    for row in station:
        if row >= 0 and tally[row]:
            bits -= tally[row] / known * np.log2(tally[row] / known)
            tally[row] = 0
    return bits if known else np.nan
