"""Shortest roads between many pairs of nodes."""

import numpy as np

from mitlp_opt.city.hierarchy import FAR, Climb, Hierarchy
from mitlp_opt.city.paths import require_room_for_steps
from mitlp_opt.core.arrays import Counts, Indices, offsets
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.jit import inner, kernel

_TRIPS_A_CHUNK = 4096
_STEPS_A_CALL = 1 << 20


def shortest_paths(
    hierarchy: Hierarchy, source: Indices, target: Indices, control: Control
) -> tuple[Counts, Indices]:
    """Where each path starts, and their nodes end to end. With no route, a path is empty."""
    nodes = len(hierarchy.rank)
    lengths = np.zeros(len(source), np.int64)

    def route(span: slice) -> Indices:
        distance, came_by = np.full((2, nodes), FAR, np.int64), np.empty((2, nodes), np.int32)
        stack, path = np.empty(nodes + 1, np.int32), np.empty(nodes + _STEPS_A_CALL, np.int32)
        parts, first = [], span.start
        while first < span.stop:
            rest = slice(first, span.stop)
            ends = (source[rest], target[rest], lengths[rest])
            routed, steps = _route(hierarchy, *ends, distance, came_by, stack, path)
            parts.append(path[:steps].copy())
            first += routed
        return np.concatenate(parts)

    paths, steps = [np.empty(0, np.int32)], 0
    for path in control.map(route, spans(len(source), _TRIPS_A_CHUNK), "routing trips"):
        paths.append(path)
        steps += len(path)
        require_room_for_steps(steps)
    return offsets(lengths), np.concatenate(paths)


@inner
def _climb(arcs: Climb, parent: Indices, node: int, distance: Counts, came_by: Indices) -> None:
    """Distances between `node` and its ancestors, and the last arc of each way."""
    distance[node] = 0
    while node >= 0:
        here = distance[node]
        if here < FAR:
            for place in range(arcs.start[node], arcs.start[node + 1]):
                head = arcs.head[place]
                if here + arcs.weight[place] < distance[head]:
                    distance[head] = here + arcs.weight[place]
                    came_by[head] = arcs.arc[place]
        node = parent[node]


@inner
def _unpack(hierarchy: Hierarchy, stack: Indices, height: int, path: Indices, steps: int) -> int:
    """Append the nodes that the arcs on the stack lead through."""
    while height:
        height -= 1
        arc = stack[height]
        while hierarchy.halves[arc, 0] >= 0:
            stack[height] = hierarchy.halves[arc, 1]
            height += 1
            arc = hierarchy.halves[arc, 0]
        path[steps] = hierarchy.reaches[arc]
        steps += 1
    return steps


@kernel
def _route(
    hierarchy: Hierarchy,
    source: Indices,
    target: Indices,
    lengths: Counts,
    distance: Counts,
    came_by: Indices,
    stack: Indices,
    path: Indices,
) -> tuple[int, int]:
    """Route trips while `path` is sure to have room. Returns the trips and the steps done."""
    rank, parent, reaches = hierarchy.rank, hierarchy.parent, hierarchy.reaches
    steps = 0
    for trip in range(len(source)):
        if steps + len(rank) > len(path):
            return trip, steps
        first, last = rank[source[trip]], rank[target[trip]]
        _climb(hierarchy.up, parent, first, distance[0], came_by[0])
        _climb(hierarchy.down, parent, last, distance[1], came_by[1])
        best, summit, node = FAR, -1, first
        while node >= 0:
            if distance[0, node] + distance[1, node] < best:
                best, summit = distance[0, node] + distance[1, node], node
            distance[0, node] = FAR
            node = parent[node]
        node = last
        while node >= 0:
            distance[1, node] = FAR
            node = parent[node]
        if summit < 0:
            continue
        before = steps
        path[steps] = source[trip]
        height, node = 0, summit
        while node != first:
            stack[height] = came_by[0, node]
            node = rank[reaches[stack[height] + 1]]
            height += 1
        steps = _unpack(hierarchy, stack, height, path, steps + 1)
        node = summit
        while node != last:
            stack[0] = came_by[1, node]
            node = rank[reaches[stack[0]]]
            steps = _unpack(hierarchy, stack, np.int64(1), path, steps)  # type: ignore[arg-type]
        lengths[trip] = steps - before
    return len(source), steps
