"""What a match costs (after Newson and Krumm 2009), as negative log-likelihoods scaled to metres of route.

A transition falls off exponentially with the metres by which its route exceeds the straight line between
two fixes, so it costs the longer of the two. A fix's error is a drift that it shares with its neighbours
plus a jitter of its own. Each state follows the drift with a Kalman filter, so that a trace that runs
beside its road is not drawn to a nearer one of another shape.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from waygraph.loaders.matching_roads import Records

LEAST_NOISE, MOST_NOISE = 5.0, 50.0
"""Metres. Even a perfect receiver is a lane or two from the line that a map draws."""
LONGEST_DETOUR = 2000.0
"""Metres. A trace is split rather than joined by a route that is this much longer than the straight line."""
TURN = 10.0
"""The metres that a right angle is worth."""
_BEAM = 120.0
"""Metres beyond the cost of a U-turn by which a state may trail the best: about a block."""
_LEAST_JITTER = 4.0
"""Metres. Maps draw bends as straight lines, and vehicles change lanes."""
_DRIFT_METRES = 500.0
"""The travel over which the drift fades to 1/e: about a minute in town."""


class Noise(NamedTuple):
    """A trace's standard deviation on one axis in metres: in all, and the part that is new at each point."""

    sigma: float
    jitter: float


class Model(NamedTuple):
    """The costs at one point. `beta` metres of route weigh as much as a factor of e in likelihood."""

    noise: Noise
    radius: float
    beta: float
    skip: float
    u_turn: float
    beam: float


@njit(cache=True, inline="always")
def span(dx: float, dy: float) -> float:
    """The length of a vector."""
    return np.sqrt(dx * dx + dy * dy)  # type: ignore[no-any-return]


@njit(cache=True, inline="always")
def search_radius(sigma: float) -> float:
    """The metres from a fix within which its road is sought."""
    return 30 + 4 * sigma


@njit(cache=True, inline="always")
def _student(square: float) -> float:
    """Minus the log-density of Student's t with 4 degrees, from a squared error: GPS has heavy tails."""
    return 2.5 * np.log(1 + square / 4)  # type: ignore[no-any-return]


@njit(cache=True, nogil=True)
def model_at(points: Records, point: int, noise: Noise, wary: bool) -> Model:
    """The further apart the fixes are, the more a true route exceeds the straight lines between them.

    Their spacing is the median of five steps, which the two steps to an outlier and back do not sway.
    A `wary` model keeps unlikely states longer, in case the likely ones lead where no road goes on.
    """
    first = max(min(point - 2, len(points) - 5), 1)
    end, spacing = min(first + 5, len(points)), 0.0
    for one in range(first, end):
        longer = 0
        for other in range(first, end):
            longer += points[other].step >= points[one].step
        if 2 * longer >= end - first:
            spacing = max(spacing, points[one].step)
    radius, beta = search_radius(noise.sigma), 2 * noise.sigma + 0.2 * spacing
    skip, u_turn = beta * _student((radius / noise.sigma) ** 2) + spacing, 60 + 4 * beta
    return Model(noise, radius, beta, skip, u_turn, u_turn + (skip + LONGEST_DETOUR / 2 if wary else _BEAM))


@njit(cache=True, nogil=True)
def observe(model: Model, state: Any, x: float, y: float, across_x: float, across_y: float) -> float:
    """The cost of the fix at `x`, `y` for a state, whose drift is brought up to date.

    Only the error along the unit vector `across` shows: the rest passes for progress along the road.
    """
    sigma, jitter = model.noise
    if jitter == sigma:
        square = ((x - state.x) ** 2 + (y - state.y) ** 2) / (sigma * sigma)
        state.fix_x, state.fix_y = x, y
        return model.beta * _student(square)
    keep = np.exp(-span(x - state.fix_x, y - state.fix_y) / _DRIFT_METRES)
    fresh = (1 - keep * keep) * (sigma * sigma - jitter * jitter)
    xx, xy, yy = keep * keep * state.xx + fresh, keep * keep * state.xy, keep * keep * state.yy + fresh
    drift_x, drift_y = keep * state.drift_x, keep * state.drift_y
    surprise = (x - state.x - drift_x) * across_x + (y - state.y - drift_y) * across_y
    gain_x, gain_y = xx * across_x + xy * across_y, xy * across_x + yy * across_y
    variance = gain_x * across_x + gain_y * across_y + jitter * jitter
    square = surprise * surprise / variance
    trust = min(5 / (4 + square), 1.0) / variance
    state.drift_x, state.drift_y = drift_x + gain_x * surprise * trust, drift_y + gain_y * surprise * trust
    state.xx, state.yy = xx - gain_x * gain_x * trust, yy - gain_y * gain_y * trust
    state.xy, state.fix_x, state.fix_y = xy - gain_x * gain_y * trust, x, y
    return model.beta * _student(square)


@njit(cache=True, nogil=True)
def noise_of(points: Records, sigma: float) -> Noise:
    """The jitter shows in how far each point lies from the line between its neighbours, and so do bends."""
    aside = np.empty(max(len(points) - 2, 0))
    for point in range(len(aside)):
        one, middle, other = points[point], points[point + 1], points[point + 2]
        dx, dy = other.x - one.x, other.y - one.y
        aside[point] = abs((middle.x - one.x) * dy - (middle.y - one.y) * dx) / max(span(dx, dy), 1.0)
    return Noise(sigma, min(span(_LEAST_JITTER, deviation(aside, 2 * sigma) / np.sqrt(1.5)), sigma))


@njit(cache=True, nogil=True)
def deviation(errors: Any, cap: float) -> float:
    """The standard deviation that the median of the finite absolute errors implies, each at most `cap`."""
    counts, total = np.zeros(257, np.int32), 0
    for error in errors:
        if error < np.inf:
            counts[int(min(error / cap, 1.0) * 256)] += 1
            total += 1
    level, seen = 0, counts[0]
    while 2 * seen < total:
        level += 1
        seen += counts[level]
    return 1.4826 * level * cap / 256
