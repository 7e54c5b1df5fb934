"""Merge close fixes into points. Their errors are not independent, and together they would outvote the roads."""

import numpy as np
from numba import njit

from waygraph.loaders.matching_model import span
from waygraph.loaders.matching_roads import Records, record
from waygraph.model.arrays import Bools, Floats

POINT = record("first end off_map", "x y step")
"""The mean of the fixes `first` up to `end`, which is `step` metres from the point before."""

_NEAR, _WAITING = 2.0, 6.0
"""Radii in standard deviations of the noise."""
_LEAST_REVERSALS = 4
"""Fixes that double back this often in one place are noise. A turn in a dead end does so once."""
_STRAYS = 2


@njit(cache=True, nogil=True)
def merge_fixes(x: Floats, y: Floats, usable: Bools, sigma: float) -> Records:
    """Average the runs of fixes that are near their mean. The first fix and the last stay as they are."""
    points = np.empty(len(x), POINT)
    count = members = 0
    for fix in range(len(x)):
        if not usable[fix]:
            continue
        point = points[max(count - 1, 0)]
        if count < 2 or fix == len(x) - 1 or span(x[fix] - point.x, y[fix] - point.y) > _NEAR * sigma:
            point, count, members = points[count], count + 1, 0
            point.first, point.x, point.y = fix, 0.0, 0.0
        members, point.end = members + 1, fix + 1
        point.x += (x[fix] - point.x) / members
        point.y += (y[fix] - point.y) / members
    return points[: _merge_waits(points[:count], _WAITING * sigma)]


@njit(cache=True, nogil=True)
def _merge_waits(points: Records, within: float) -> int:
    """Make one point of those that wander about one place, and return how many points are left."""
    count = first = 0
    while first < len(points):
        x, y, last, members, reversals = points[first].x, points[first].y, first, 1, 0
        for other in range(first + 1, len(points) - 1 if first else 0):
            if other - last > _STRAYS + 1:
                break
            if span(points[other].x - x, points[other].y - y) <= within:
                last, members = other, members + 1
                one, middle, after = points[other - 1], points[other], points[other + 1]
                reversals += (middle.x - one.x) * (after.x - middle.x) < (one.y - middle.y) * (
                    after.y - middle.y
                )
                x, y = x + (points[other].x - x) / members, y + (points[other].y - y) / members
        if reversals < _LEAST_REVERSALS:
            x, y, last = points[first].x, points[first].y, first
        point, before = points[count], points[max(count - 1, 0)]
        point.first, point.end, point.x, point.y = points[first].first, points[last].end, x, y
        point.step = span(x - before.x, y - before.y)
        count, first = count + 1, last + 1
    return count
