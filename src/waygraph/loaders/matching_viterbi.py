"""The likeliest positions on the roads for a sequence of fixes (after Newson and Krumm 2009).

Their transition falls off exponentially with the metres by which a route exceeds the straight line. The
straight line is the same for all routes, so the negative log-likelihood, scaled to metres, is the route's
length plus a cost for each fix. Being a sum along the route, it lets one A* search from all states of a
fix reach all candidates of the next.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from waygraph.loaders.matching_roads import CANDIDATE, Records, RoadIndex, find_candidates, record
from waygraph.model.arrays import Floats, Ints
from waygraph.model.routing import heap_pop, heap_push

MOVED, STOOD, SKIPPED, BEGAN = range(4)
"""How a state follows from the one before. Only one that `MOVED` has a route."""

STATE = record("road fix kind previous route route_end", "along x y cost rank")
"""A position at a fix. `rank` adds the distance to that fix to `cost`, which makes states comparable."""
LABEL = record("search parent", "cost")
"""The cheapest way to a road's end. `parent` is the road before, or `-1 - state` where the search began."""
POINT = record("first end off_map", "x y")
"""The mean of the fixes `first` up to `end`."""

MAX_STATES = 48
"""The most states that are kept for one fix."""
FULL = -2


class Model(NamedTuple):
    """The model of one trace. All is in metres: `beta` metres of route weigh as much as a factor of e."""

    sigma: float
    radius: float
    beta: float
    skip: float
    turn: float
    u_turn: float
    split: float
    beam: float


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


@njit(cache=True, inline="always")
def span(dx: float, dy: float) -> float:
    """The length of a vector."""
    return np.sqrt(dx * dx + dy * dy)  # type: ignore[no-any-return]


@njit(cache=True, inline="always")
def emission(model: Model, distance: float) -> float:
    """The cost of a fix at this distance. Student's t with 4 degrees: GPS errors have heavy tails."""
    return model.beta * 2.5 * np.log(1 + (distance / model.sigma) ** 2 / 4)  # type: ignore[no-any-return]


@njit(cache=True, nogil=True)
def viterbi(
    index: RoadIndex, work: Workspace, model: Model, points: Records, states: Records, routes: Ints
) -> int:
    """Fill `states` and `routes`, and return the last state of the best sequence: -1 if none, or `FULL`."""
    found, slots = work.found, work.slots
    first = end = used = 0
    unmatched = 0.0
    for fix in range(len(points)):
        x, y = points[fix].x, points[fix].y
        if fix:
            unmatched += model.skip + span(x - points[fix - 1].x, y - points[fix - 1].y)
        count = find_candidates(index, x, y, model.radius, found, slots)
        points[fix].off_map = count == 0

        # Without a route, a candidate can open the trace's first path, or a new one after a split.
        opening, before = unmatched, -1
        for state in range(first, end):
            gap = span(x - states[state].x, y - states[state].y)
            if states[state].cost + model.split + 2 * gap < opening:
                opening, before = states[state].cost + model.split + 2 * gap, state
        for slot in range(count):
            found[slot].cost, found[slot].source, found[slot].via = opening + found[slot].distance, before, -2
        if count:
            _search(index.roads, work, model, states, first, end, x, y, opening)

        size = -1
        if 2 * end - first + count <= len(states):
            size, used = _advance(work, model, states, routes, used, first, end, count, fix, x, y)
        for slot in range(count):
            slots[found[slot].road] = -1
        if size < 0:
            return FULL
        first, end = end, end + size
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
            total = cost + abs(near.along - along) * road.rate
            if (turned or near.along >= along) and total < near.cost:
                near.cost, near.source, near.via = total, side >> 1, -1
                limit = min(limit, total + near.distance + emission(model, near.distance) + model.beam)
        cost += (road.length - along) * road.rate
        if label.search != search or cost < label.cost:
            label.search, label.cost, label.parent = search, cost, -1 - (side >> 1)
            size = heap_push(keys, items, size, cost + span(x - road.x, y - road.y), number)

    while size and keys[0] < limit:
        key, number = keys[0], items[0]
        size = heap_pop(keys, items, size)
        road, so_far = roads[number], labels[number].cost
        if key > so_far + span(x - road.x, y - road.y):
            continue
        for following in range(road.next_first, road.next_end):
            after, label = roads[following], labels[following]
            bend = 1 - road.out_x * after.in_x - road.out_y * after.in_y
            cost = so_far + (model.u_turn if following == road.twin else model.turn * bend * bend)
            if slots[following] >= 0:
                near = found[slots[following]]
                total = cost + near.along * after.rate
                if total < near.cost:
                    near.cost, near.via = total, number
                    if total + near.distance + model.beam < limit:
                        limit = min(
                            limit, total + near.distance + emission(model, near.distance) + model.beam
                        )
            cost += after.length * after.rate
            if label.search != search or cost < label.cost - 1e-6:
                key = cost + span(x - after.x, y - after.y)
                if key < limit:
                    label.search, label.cost, label.parent = search, cost, number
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
    labels, slots, found, keys = work.labels, work.slots, work.found, work.keys
    top, best = end, np.inf
    for slot in range(count):
        near, new = found[slot], states[top]
        if near.cost + near.distance <= best + model.beam:
            new.road, new.along, new.x, new.y, new.route = near.road, near.along, near.x, near.y, slot
            new.kind, new.previous = BEGAN if near.via == -2 else MOVED, near.source
            new.cost = near.cost + emission(model, near.distance)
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
        new.cost += emission(model, distance) if stood else model.skip
        new.rank = new.cost + distance
        top, best = top + 1, min(best, new.rank if stood else np.inf)

    size = 0
    for state in range(end, top):  # the least of the highest ranks is the first that finds no room
        if states[state].rank <= best + model.beam:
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
                new.previous = -1 - road
            if road >= 0:
                return -1, used
            new.route_end = used
    return size, used
