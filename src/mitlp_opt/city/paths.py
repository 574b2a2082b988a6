"""Putting paths in order and measuring them along the roads."""

from typing import NamedTuple

import numpy as np
from numba import uint32, uint64

from mitlp_opt.city.city import Arcs, Trips
from mitlp_opt.city.network import order_by_ends
from mitlp_opt.core.arrays import Counts, Floats, Indices, offsets, runs
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.jit import kernel, prefetch
from mitlp_opt.core.memory import require_memory

_STEP_BYTES = 33  # in `Trips` and `Visits`, and the path as it was given
_TRIPS_A_CHUNK = 16384


class Paths(NamedTuple):
    """Trips in any order. The nodes of trip t are `node[first[t]:first[t] + steps[t]]`."""

    first: Counts
    steps: Counts
    node: Indices
    elapsed: Floats  # like `node`, and NaN in a trip without times; empty if no trip has them
    customer: Indices
    depart: Floats
    duration: Floats  # NaN if unknown


class NoRoad(Exception):
    """A path goes from `tail` to `head`, and no road does."""

    def __init__(self, trip: int, tail: int, head: int) -> None:
        self.trip, self.tail, self.head = trip, tail, head


def require_room_for_steps(steps: int) -> None:
    way_round = "Use a sample of the trips, with a `count` for each customer."
    if steps >= 2**31:
        raise InputError(f"The trips pass {steps:,} nodes in all; the limit is 2^31. {way_round}")
    require_memory(steps * _STEP_BYTES, f"Holding trips that pass {steps:,} nodes", way_round)


def trip_order(paths: Paths) -> Counts:
    """The trips that have a path, by customer, then departure, then content."""
    kept = np.flatnonzero(paths.steps)
    order = kept[np.lexsort((paths.depart[kept], paths.customer[kept]))]
    if ((np.diff(paths.customer[order]) == 0) & (np.diff(paths.depart[order]) == 0)).any():
        prints = np.zeros(len(paths.steps), np.int64)
        _fingerprint(paths.first, paths.steps, paths.node, paths.elapsed.view(np.int64), prints)
        keys = (prints, paths.duration, paths.depart, paths.customer)
        order = kept[np.lexsort([key[kept] for key in keys])]
    return order


def measure_trips(
    paths: Paths, order: Counts, roads: Arcs, speed: float, control: Control
) -> Trips:
    """The trips in `order`, each as one leg. `speed` applies where a trip gives none."""
    first, start = paths.first[order], offsets(paths.steps[order])
    steps = int(start[-1])
    require_room_for_steps(steps)
    node, along = np.empty(steps, np.int32), np.empty(steps)
    gap = np.full(len(order), -1, np.int64)
    by_place = order_by_ends(paths.node[first], paths.node[first + paths.steps[order] - 1])

    def measure(span: slice) -> None:
        _measure(roads, paths.node, by_place[span], first, start, node, along, gap)

    list(control.map(measure, spans(len(order), _TRIPS_A_CHUNK), "measuring trips"))
    if len(broken := np.flatnonzero(gap >= 0)):
        trip = broken[order[broken].argmin()]
        raise NoRoad(int(order[trip]), int(node[gap[trip] - 1]), int(node[gap[trip]]))

    length, duration = along[start[1:] - 1], paths.duration[order]
    speeds = np.full(len(order), speed)
    np.divide(length, duration, out=speeds, where=(length > 0) & (duration > 0))
    elapsed = np.empty(0)
    if len(paths.elapsed):
        lengths = np.diff(start)
        elapsed = paths.elapsed[runs(first, lengths)]
        np.divide(along, np.repeat(speeds, lengths), out=elapsed, where=np.isnan(elapsed))
    leg_start = np.zeros(steps, np.bool_)
    leg_start[start[:-1]] = True
    customer, depart = paths.customer[order], paths.depart[order]
    return Trips(start, customer, depart, speeds, node, along, leg_start, elapsed)


@kernel
def _fingerprint(
    first: Counts, steps: Counts, node: Indices, times: Counts, prints: Counts
) -> None:
    for trip in range(len(first)):
        mixed = steps[trip]
        for step in range(first[trip], first[trip] + steps[trip]):
            mixed = (mixed ^ (mixed >> 29) ^ node[step]) * 0x2545F4914F6CDD1D
            if len(times):
                mixed += times[step]
        prints[trip] = mixed


@kernel
def _measure(
    roads: Arcs,
    given: Indices,
    chosen: Counts,
    first: Counts,
    start: Counts,
    node: Indices,
    along: Floats,
    gap: Counts,
) -> None:
    """Copy and measure the paths. `gap` gets the first step of a trip that no road leads to."""
    arc_start, head, length = roads
    for i, trip in enumerate(chosen):
        soon = chosen[min(i + 1, len(chosen) - 1)]
        for step in range(0, start[soon + 1] - start[soon], 8):
            prefetch(given, first[soon] + step)
            prefetch(node, start[soon] + step)
            prefetch(along, start[soon] + step)
        path = given[first[trip] : first[trip] + start[trip + 1] - start[trip]]
        nodes, distances = node[start[trip] :], along[start[trip] :]
        here, distance = uint32(path[0]), 0.0
        for step in range(len(path)):
            nodes[step] = there = uint32(path[step])
            if there != here:
                arc, end = uint64(arc_start[here]), uint64(arc_start[here + 1])
                while arc < end and head[arc] != there:
                    arc += uint64(1)
                if arc == end:
                    gap[trip] = start[trip] + step
                    break
                distance += length[arc]
            distances[step] = distance
            here = there
