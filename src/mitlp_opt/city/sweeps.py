"""Road distances between a few sites and many nodes at once.

Each site's search climbs the hierarchy. One pass from the top down then settles every node that
matters, for all the sites together. This is RPHAST, by Delling, Goldberg and Werneck.

The answer is a table with a row for each node and a lane for each site. A row is one cache line.
"""

from typing import NamedTuple

import numpy as np

from mitlp_opt.city.hierarchy import FAR, Climb, Hierarchy
from mitlp_opt.core.arrays import Counts, Indices, Mask, offsets
from mitlp_opt.core.jit import LANES, kernel, shorten_row


class Sweep(NamedTuple):
    """The part of a hierarchy that leads to some nodes, or from them, with the highest row first.

    Row r is reached from the rows `above[start[r]:start[r + 1]]`.
    """

    rank: Indices
    parent: Indices
    climb: Climb
    row: Indices  # by rank; -1 if the node has none
    start: Counts
    above: Indices
    weight: Counts

    def rows_of(self, nodes: Indices) -> Indices:
        return self.row[self.rank[nodes]]


class SweepMemory(NamedTuple):
    """One thread's memory."""

    table: Counts  # the rows end to end; FAR where no road leads
    climbed: Counts  # by rank; FAR between searches
    start: Counts  # by lane: a weight that is added to all its distances

    @classmethod
    def empty(cls, sweep: Sweep) -> "SweepMemory":
        size = LANES * (len(sweep.start) - 1)
        spare = np.empty(size + LANES, np.int64)
        first = -(spare.ctypes.data // spare.itemsize) % LANES  # the start of a cache line
        start = np.zeros(LANES, np.int64)
        return cls(spare[first : first + size], np.full(len(sweep.rank), FAR, np.int64), start)


def prepare_sweep(hierarchy: Hierarchy, nodes: Indices, *, outbound: bool) -> Sweep:
    """For the distances from `nodes` to sites, or with `outbound` from sites to `nodes`."""
    climb, descent = (hierarchy.up, hierarchy.down) if outbound else (hierarchy.down, hierarchy.up)
    is_needed = np.zeros(len(hierarchy.rank), np.bool_)
    is_needed[hierarchy.rank[nodes]] = True
    _mark_higher(descent, is_needed)
    ranks = np.flatnonzero(is_needed)[::-1]
    row = np.full(len(is_needed), -1, np.int32)
    row[ranks] = np.arange(len(ranks))
    degree = np.diff(descent.start)
    arcs = np.flatnonzero(np.repeat(is_needed, degree))[::-1]
    downward = offsets(degree[ranks]), row[descent.head[arcs]], descent.weight[arcs]
    return Sweep(hierarchy.rank, hierarchy.parent, climb, row, *downward)


@kernel
def _mark_higher(arcs: Climb, is_needed: Mask) -> None:
    for node in range(len(is_needed)):
        if is_needed[node]:
            for place in range(arcs.start[node], arcs.start[node + 1]):
                is_needed[arcs.head[place]] = True


@kernel
def run_sweep(sweep: Sweep, sites: Indices, memory: SweepMemory) -> None:
    """Fill the table for at most LANES nodes. The other lanes hold FAR."""
    table, climbed, climb = memory.table, memory.climbed, sweep.climb
    for place in range(len(table)):
        table[place] = FAR
    for lane in range(len(sites)):
        node = sweep.rank[sites[lane]]
        climbed[node] = memory.start[lane]
        while node >= 0:
            here, climbed[node] = climbed[node], FAR
            if here < FAR:
                if sweep.row[node] >= 0:
                    table[LANES * sweep.row[node] + lane] = here
                for place in range(np.uint64(climb.start[node]), np.uint64(climb.start[node + 1])):
                    head = np.uint32(climb.head[place])
                    climbed[head] = min(climbed[head], here + climb.weight[place])
            node = sweep.parent[node]
    start, above, weight = sweep.start, sweep.above, sweep.weight
    for row in range(len(start) - 1):
        for place in range(np.uint64(start[row]), np.uint64(start[row + 1])):
            shorten_row(table, row, above[place], weight[place])
