"""The likeliest positions on the roads for a sequence of fixes.

A route's length is a sum along the way, so one A* search from all states of a fix serves all candidates of
the next. States that fall too far behind the best are dropped, which also bounds the search.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from waygraph.loaders.matching_model import LONGEST_DETOUR, TURN, Model, Noise, model_at, observe, span
from waygraph.loaders.matching_roads import CANDIDATE, Records, RoadIndex, find_candidates, record
from waygraph.model.arrays import Floats, Ints
from waygraph.model.routing import heap_pop, heap_push

MOVED, STOOD, SKIPPED, BEGAN = range(4)
"""How a state follows from the one before. Only one that `MOVED` has a route."""

STATE = record(
    "road fix kind previous route route_end", "along x y cost rank fix_x fix_y floor drift_x drift_y xx xy yy"
)
"""A position at a fix. `rank` adds the distance to that fix to `cost`, which makes states comparable.

`floor` is `cost` plus the straight line from the last fix that was not skipped to the next fix.
`xx`, `xy` and `yy` are the covariance of the drift.
"""
LABEL = record("search parent source", "cost")
"""The cheapest way to a road's end. `parent` is the road before, or -1 on the road of the state `source`."""

MAX_STATES = 48
"""The most states that are kept for one fix."""
FULL = -2


class Workspace(NamedTuple):
    """What one thread writes to while it searches."""

    labels: Records
    slots: Ints
    found: Records
    keys: Floats
    items: Ints
    searches: Ints


def workspace(index: RoadIndex) -> Workspace:
    """Room for searches of any extent. Only the part that is used takes memory."""
    roads = index.roads
    pushes = int((roads["next_end"] - roads["next_first"]).sum()) + 2 * MAX_STATES + 1
    labels, slots = np.zeros(len(roads), LABEL), np.full(len(roads), -1, np.int32)
    heap = np.empty(pushes), np.empty(pushes, np.int32)
    return Workspace(labels, slots, np.empty(len(roads), CANDIDATE), *heap, np.zeros(1, np.int32))


@njit(cache=True, nogil=True)
def viterbi(
    index: RoadIndex,
    work: Workspace,
    noise: Noise,
    wary: bool,
    points: Records,
    states: Records,
    routes: Ints,
) -> int:
    """Fill `states` and `routes`, and return the last state of the best sequence: -1 if none, or `FULL`."""
    found, slots = work.found, work.slots
    first = end = used = 0
    unmatched = 0.0
    for fix in range(len(points)):
        x, y = points[fix].x, points[fix].y
        model = model_at(points, fix, noise, wary)
        unmatched += points[fix].step
        count = find_candidates(index, x, y, model.radius, found, slots)
        points[fix].off_map = count == 0

        # Without a route, a candidate can open the trace's first path, or a new one after a split.
        opening, before = unmatched, -1
        for state in range(first, end):
            old = states[state]
            gap = span(x - old.fix_x, y - old.fix_y)
            old.floor = old.cost + gap
            if old.floor + gap + LONGEST_DETOUR < opening:
                opening, before = old.floor + gap + LONGEST_DETOUR, state
        for slot in range(count):
            found[slot].cost, found[slot].source, found[slot].via = opening, before, -2
        if count:
            _search(index.roads, work, model, states, first, end, x, y, opening)

        size = -1
        if 2 * end - first + count <= len(states):
            size, used = _advance(work, model, states, routes, used, first, end, count, fix, x, y)
        for slot in range(count):
            slots[found[slot].road] = -1
        if size < 0:
            return FULL
        first, end, unmatched = end, end + size, unmatched + model.skip
    best = first if end > first else -1
    for state in range(first, end):
        if states[state].rank < states[best].rank:
            best = state
    return best


@njit(cache=True, nogil=True)
def _search(
    roads: Records,
    work: Workspace,
    model: Model,
    states: Records,
    first: int,
    end: int,
    x: float,
    y: float,
    limit: float,
) -> None:
    """Find the cheapest way from the states `first` up to `end` to each candidate of the fix at `x`, `y`.

    A candidate's `via` becomes the road before it, or -1 if it lies on its source's own road or its twin.
    """
    labels, slots, found, keys, items, searches = work
    searches[0] += 1
    search, size = searches[0], 0
    for side in range(2 * first, 2 * end):
        state, turned = states[side >> 1], side & 1
        number = roads[state.road].twin if turned else state.road
        if number < 0:
            continue
        road, label = roads[number], labels[number]
        along, cost = (
            (road.length - state.along, state.cost + model.u_turn) if turned else (state.along, state.cost)
        )
        if slots[number] >= 0:
            near = found[slots[number]]
            total = max(cost + abs(near.along - along) * road.rate, state.floor + turned * model.u_turn)
            if (turned or near.along >= along) and total < near.cost:
                near.cost, near.source, near.via = total, side >> 1, -1
                limit = min(
                    limit, total + near.distance + model.beta * near.distance / model.noise.sigma + model.beam
                )
        cost += (road.length - along) * road.rate
        if label.search != search or cost < label.cost:
            label.search, label.cost, label.parent, label.source = search, cost, -1, side >> 1
            size = heap_push(keys, items, size, cost + span(x - road.x, y - road.y), number)

    while size and keys[0] < limit:
        key, number = keys[0], items[0]
        size = heap_pop(keys, items, size)
        road, so_far, source = roads[number], labels[number].cost, labels[number].source
        if key > so_far + span(x - road.x, y - road.y):
            continue
        for following in range(road.next_first, road.next_end):
            after, label = roads[following], labels[following]
            bend = 1 - road.out_x * after.in_x - road.out_y * after.in_y
            cost = so_far + (model.u_turn if following == road.twin else TURN * bend * bend)
            if slots[following] >= 0:
                near = found[slots[following]]
                total = max(cost + near.along * after.rate, states[source].floor)
                if total < near.cost:
                    near.cost, near.source, near.via = total, source, number
                    if total + near.distance + model.beam < limit:
                        limit = min(
                            limit,
                            total
                            + near.distance
                            + model.beta * near.distance / model.noise.sigma
                            + model.beam,
                        )
            cost += after.length * after.rate
            if label.search != search or cost < label.cost - 1e-6:
                key = cost + span(x - after.x, y - after.y)
                if key < limit:
                    label.search, label.cost, label.parent, label.source = search, cost, number, source
                    size = heap_push(keys, items, size, key, following)


@njit(cache=True, nogil=True)
def _advance(
    work: Workspace,
    model: Model,
    states: Records,
    routes: Ints,
    used: int,
    first: int,
    end: int,
    count: int,
    fix: int,
    x: float,
    y: float,
) -> tuple[int, int]:
    """Write this fix's states from `end` on. Returns their number (-1 if `routes` is full) and the routes' end.

    An earlier state is carried over as it is: the traveller stood still, or the fix is an outlier.
    """
    slots, found = work.slots, work.found
    top, best = end, np.inf
    for slot in range(count):
        near, new = found[slot], states[top]
        if near.cost + near.distance <= best + model.beam:
            if near.via == -2:
                new.fix_x = new.fix_y = np.inf
                new.drift_x = new.drift_y = new.xx = new.xy = new.yy = 0.0
            else:
                states[top] = states[near.source]
            new.road, new.along, new.x, new.y, new.route = near.road, near.along, near.x, near.y, slot
            new.kind, new.previous = BEGAN if near.via == -2 else MOVED, near.source
            new.cost = near.cost + observe(model, new, x, y, near.across_x, near.across_y)
            new.rank = new.cost + near.distance
            top, best = top + 1, min(best, new.rank)
    for state in range(first, end):
        old, new = states[state], states[top]
        distance = span(x - old.x, y - old.y)
        stood = distance <= model.radius
        if stood and slots[old.road] >= 0 and found[slots[old.road]].along >= old.along:
            continue
        states[top] = old
        new.kind, new.previous = STOOD if stood else SKIPPED, state
        if stood:
            across = (x - old.x) / max(distance, 1e-9), (y - old.y) / max(distance, 1e-9)
            new.cost = old.floor + observe(model, new, x, y, *across)
        else:
            new.cost += model.skip
        new.rank = new.cost + distance
        top, best = top + 1, min(best, new.rank if stood else np.inf)

    return _keep_best(work, states, routes, used, end, top, best + model.beam, fix)


@njit(cache=True, nogil=True)
def _keep_best(
    work: Workspace, states: Records, routes: Ints, used: int, end: int, top: int, limit: float, fix: int
) -> tuple[int, int]:
    """Keep the best of the states `end` up to `top` that are within `limit`, and write down their routes."""
    labels, found, keys = work.labels, work.found, work.keys
    size = 0
    for state in range(end, top):  # a heap of the best, with the worst of them on top
        if states[state].rank <= limit:
            size = heap_push(keys, work.items, size, -states[state].rank, state)
            if size > MAX_STATES:
                size = heap_pop(keys, work.items, size)
    limit, size = -keys[0], 0
    for state in range(end, top):
        if states[state].rank > limit or size == MAX_STATES:
            continue
        states[end + size] = states[state]
        new, size = states[end + size], size + 1
        new.fix = fix
        if new.kind == MOVED:
            road, new.route = found[new.route].via, used
            while road >= 0 and used < len(routes):  # the roads before the state's own, last to first
                routes[used] = road
                road, used = labels[road].parent, used + 1
            if road >= 0:
                return -1, used
            new.route_end = used
    return size, used
