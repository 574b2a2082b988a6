"""Dividing trips into legs, each of which is all but a shortest road."""

import numpy as np

from mitlp_opt.arrays import Counts, Floats, Indices
from mitlp_opt.city.city import Trips
from mitlp_opt.city.hierarchy import FAR, Climb, Hierarchy
from mitlp_opt.runtime.control import Control, spans
from mitlp_opt.runtime.jit import inner, kernel

_TRIPS_A_CHUNK = 4096
_ROUNDING = 1e-6  # metres


def mark_legs(
    hierarchy: Hierarchy, trips: Trips, chosen: Indices, slack: float, control: Control
) -> None:
    """Set `leg_start` inside the chosen trips.

    A leg runs as far as it stays within `slack` of the shortest road from its start, and over
    one road at least.
    """
    # Trips that start close together search the same part of the hierarchy.
    chosen = chosen[np.argsort(hierarchy.rank[trips.node[trips.start[chosen]]])]

    def mark(span: slice) -> None:
        outward, inward = np.full((2, len(hierarchy.rank)), FAR, np.int64)
        _mark(hierarchy, trips, chosen[span], slack + _ROUNDING, outward, inward)

    list(control.map(mark, spans(len(chosen), _TRIPS_A_CHUNK), "finding legs"))


@inner
def _relax(arcs: Climb, node: int, here: int, distance: Counts) -> None:
    # Unsigned indices spare the check for negative ones, in the loop where the time goes.
    for place in range(np.uint64(arcs.start[node]), np.uint64(arcs.start[node + 1])):
        head = np.uint32(arcs.head[place])
        distance[head] = min(distance[head], here + arcs.weight[place])


@inner
def _has_shortcut(
    hierarchy: Hierarchy, outward: Counts, inward: Counts, node: int, limit: float
) -> bool:
    """Whether a road shorter than `limit` leads to `node` from where `outward` was measured."""
    found = False
    inward[node] = 0
    while node >= 0:
        here = inward[node]
        inward[node] = FAR
        if here < limit and not found:
            found = here + outward[node] < limit
            _relax(hierarchy.down, node, here, inward)
        node = hierarchy.parent[node]
    return found


@kernel
def _mark(
    hierarchy: Hierarchy,
    trips: Trips,
    chosen: Indices,
    slack: float,
    outward: Counts,
    inward: Counts,
) -> None:
    rank, parent, node = hierarchy.rank, hierarchy.parent, trips.node
    along: Floats = trips.along
    for trip in chosen:
        first, last = trips.start[trip], trips.start[trip + 1] - 1
        while first < last:
            trips.leg_start[first] = True
            good = first  # the leg reaches this step at least: past one road, and any waits
            while good < last and node[good] == node[first]:
                good += 1
            while good < last and node[good + 1] == node[good]:
                good += 1
            farthest = (along[last] - along[first] - slack) / hierarchy.unit
            ancestor = rank[node[first]]
            outward[ancestor] = 0
            while ancestor >= 0:
                if outward[ancestor] < farthest:
                    _relax(hierarchy.up, ancestor, outward[ancestor], outward)
                ancestor = parent[ancestor]
            # The excess over the shortest road never falls along a path, so bisection works.
            bad, probe = last + 1, last
            while good + 1 < bad:
                limit = (along[probe] - along[first] - slack) / hierarchy.unit
                if _has_shortcut(hierarchy, outward, inward, rank[node[probe]], limit):
                    bad = probe
                else:
                    good = probe
                probe = (good + bad) // 2
            ancestor = rank[node[first]]
            while ancestor >= 0:
                outward[ancestor] = FAR
                ancestor = parent[ancestor]
            first = good
