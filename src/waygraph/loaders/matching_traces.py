"""Match one trace: merge close fixes, estimate the noise, and turn the best states into paths."""

import numpy as np
from numba import njit

from waygraph.loaders.matching_model import (
    LEAST_NOISE,
    MOST_NOISE,
    deviation,
    noise_of,
    search_radius,
    span,
)
from waygraph.loaders.matching_points import merge_fixes
from waygraph.loaders.matching_roads import Records, RoadIndex, record
from waygraph.loaders.matching_viterbi import BEGAN, FULL, MOVED, SKIPPED, STATE, Workspace, viterbi
from waygraph.model.arrays import Bools, Floats, Ints

PIECE = record("visits first_fix last_fix matched", "distance")
"""A path of `visits` nodes. Of its fixes, `matched` are near it, at a mean `distance`."""

_OFF_MAP_POINTS, _OFF_MAP_METRES = 3, 250.0
_PASSES = 4


@njit(cache=True, nogil=True)
def match_trace(
    index: RoadIndex, work: Workspace, x: Floats, y: Floats, usable: Bools
) -> tuple[Ints, Records]:
    """The nodes and the pieces of one trace. While the fixes prove noisier than assumed, it is matched again."""
    sigma, room = LEAST_NOISE, 16 * len(x) + 1024
    distances, wary = np.empty(len(x)), False
    for _ in range(_PASSES):
        merged = merge_fixes(x, y, usable, sigma)
        noise = noise_of(merged, sigma)
        while True:
            states, routes = np.empty(room, STATE), np.empty(4 * room, np.int32)
            last = viterbi(index, work, noise, wary, merged, states, routes)
            if last != FULL:
                break
            room *= 4
        chain = states[_chain(states, last)]
        nodes, pieces = _pieces(index, sigma, merged, chain, routes, x, y, distances)
        for point in range(len(merged)):  # one fix a point, or a long stop would outvote the journey
            distances[point] = distances[(merged[point].first + merged[point].end) // 2]
        seen = min(deviation(distances[: len(merged)], MOST_NOISE), MOST_NOISE)
        if seen > 1.5 * sigma:
            sigma = seen
        elif len(pieces) > 1 and not wary:
            wary = True
        else:
            break
    return nodes, pieces


@njit(cache=True, nogil=True)
def _chain(states: Records, last: int) -> Ints:
    """The states that lead to `last`, in order, without the skipped ones."""
    chain = np.empty(states[last].fix + 1 if last >= 0 else 0, np.int64)
    start = len(chain)
    while last >= 0:
        if states[last].kind != SKIPPED:
            start -= 1
            chain[start] = last
        last = states[last].previous
    return chain[start:]


@njit(cache=True, nogil=True)
def _pieces(
    index: RoadIndex,
    sigma: float,
    points: Records,
    chain: Records,
    routes: Ints,
    x: Floats,
    y: Floats,
    distances: Floats,
) -> tuple[Ints, Records]:
    """Cut the chain into paths, and measure each fix's distance from its path."""
    roads, vertices = index.roads, index.vertices
    room = 0
    for state in chain:
        room += roads[state.road].last - roads[state.road].first + 1
        for step in range(state.route, state.route_end if state.kind == MOVED else 0):
            room += roads[routes[step]].last - roads[routes[step]].first
    path, at = np.empty(room, np.int32), np.empty(len(chain), np.int64)
    pieces, count, used, start = np.zeros(len(chain) // 2, PIECE), 0, 0, 0
    distances[:] = np.inf
    for end in range(1, len(chain) + 1):
        if end < len(chain) and not (
            chain[end].kind == BEGAN or _leaves_map(points, chain[end - 1].fix + 1, chain[end].fix)
        ):
            continue
        part, start = chain[start:end], end
        if len(part) < (2 if len(part) == len(chain) else 3):
            continue
        size = _lay_path(index, part, routes, sigma, path[used:], at)
        piece = pieces[count]
        piece.visits = size
        piece.first_fix, piece.last_fix = points[part[0].fix].first, points[part[-1].fix].end - 1
        for step in range(len(part)):
            behind = max(at[max(step - 1, 0)] - 1, 0)
            ahead = min(at[min(step + 1, len(part) - 1)] + 2, size)
            near = path[used + behind : used + ahead]
            after = points[part[step + 1].fix].first if step + 1 < len(part) else piece.last_fix + 1
            for fix in range(points[part[step].fix].first, after):
                distances[fix] = _distance(vertices, near, x[fix], y[fix])
        piece.matched, piece.distance = 0, 0.0
        for distance in distances[piece.first_fix : piece.last_fix + 1]:
            if distance <= search_radius(sigma):
                piece.matched += 1
                piece.distance += (distance - piece.distance) / piece.matched
        if size > 1 and piece.matched > 1:
            count, used = count + 1, used + size
    for visit in range(used):
        path[visit] = vertices[path[visit]].node
    return path[:used].copy(), pieces[:count].copy()


@njit(cache=True, nogil=True)
def _leaves_map(points: Records, first: int, end: int) -> bool:
    """Whether these skipped points are a journey away from every road, and not just a few outliers."""
    run = 0
    for point in range(first, end):
        run = run + 1 if points[point].off_map else 0
        if run >= _OFF_MAP_POINTS:
            left = points[point - run + 1]
            if span(points[point].x - left.x, points[point].y - left.y) > _OFF_MAP_METRES:
                return True
    return False


@njit(cache=True, nogil=True)
def _lay_path(index: RoadIndex, chain: Records, routes: Ints, sigma: float, path: Ints, at: Ints) -> int:
    """Write the vertices that the states pass to `path`, and each state's place there to `at`. Returns the size.

    The first edge, the last, and one on which the traveller turns count if half was travelled, or more than
    both a tenth and `sigma` metres.
    """
    roads, road = index.roads, chain[0].road
    vertex = _vertex(index, road, chain[0].along, -sigma)
    path[0], at[0], size = vertex, 0, 1
    for step in range(1, len(chain)):
        state, before = chain[step], chain[step - 1]
        for leg in range(state.route_end - 1, state.route - 2, -1) if state.kind == MOVED else range(0, 0, 1):
            following = routes[leg] if leg >= state.route else state.road
            if leg < state.route_end - 1:
                stop, entry = roads[road].last, roads[following].first
            elif following != road:  # a turn in the middle of the road
                along = (
                    before.along
                    if leg >= state.route
                    else max(before.along, roads[road].length - state.along)
                )
                stop = max(_vertex(index, road, along, sigma), vertex)
                entry = roads[following].first + roads[road].last - stop
            else:
                continue
            for passed in range(vertex + 1, stop + 1):
                path[size], size = passed, size + 1
            road, vertex = following, entry
        at[step] = size - 1 + max(_vertex(index, road, state.along, np.inf) - vertex, 0)
    for passed in range(vertex + 1, _vertex(index, road, chain[-1].along, sigma) + 1):
        path[size], size = passed, size + 1
    return size


@njit(cache=True, nogil=True)
def _vertex(index: RoadIndex, road: int, along: float, slack: float) -> int:
    """The vertex after a position, or for a negative `slack` before it, unless the other is that near."""
    vertices = index.vertices
    vertex: int = index.roads[road].first
    while vertex + 1 < index.roads[road].last and vertices[vertex + 1].along <= along:
        vertex += 1
    behind, ahead = along - vertices[vertex].along, vertices[vertex + 1].along - along
    least = max(abs(slack), (behind + ahead) / 10)
    return vertex + int(ahead < min(behind, least) if slack < 0 else behind > min(ahead, least))


@njit(cache=True, nogil=True)
def _distance(vertices: Records, line: Ints, x: float, y: float) -> float:
    """From a point to the line through some vertices."""
    least = np.inf
    for step in range(len(line) - 1):
        one, other = vertices[line[step]], vertices[line[step + 1]]
        dx, dy = other.x - one.x, other.y - one.y
        share = min(max(((x - one.x) * dx + (y - one.y) * dy) / max(dx * dx + dy * dy, 1e-9), 0.0), 1.0)
        least = min(least, (x - one.x - share * dx) ** 2 + (y - one.y - share * dy) ** 2)
    return np.sqrt(least)  # type: ignore[no-any-return]
