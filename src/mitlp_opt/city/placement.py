"""Sites and trips on the roads, and what must be redone when some of either change.

A change splits and indexes only the trips that it touches, and copies the rest. The arrays come
out just as `place` would make them.
"""

from typing import NamedTuple

import numpy as np
from numba import uint32, uint64

from mitlp_opt.city.city import RoadPlaces, Trips, Visits
from mitlp_opt.city.network import index_visits
from mitlp_opt.city.paths import require_room_for_steps
from mitlp_opt.city.splitting import SplitRoads, split_roads, split_trips
from mitlp_opt.core.arrays import Counts, Indices, offsets, where
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.jit import kernel

NEW = -1  # in place of the earlier number of a trip or a node that had none
_AFTER_ALL = 2**31 - 1
_TRIPS_A_CHUNK = _NODES_A_CHUNK = 16384


class Placement(NamedTuple):
    """The roads and the trips with a node at each site."""

    roads: SplitRoads
    trips: Trips
    visits: Visits


def place(roads: SplitRoads, trips: Trips, control: Control) -> Placement:
    """`trips` are on the whole roads."""
    trips = split_trips(trips, roads, control)
    return Placement(roads, trips, index_visits(trips, len(roads.xy), control))


def with_places(old: Placement, places: RoadPlaces, control: Control) -> Placement:
    was = old.roads
    was_inside, inside = where(was.places.fraction > 0), where(places.fraction > 0)
    rows = np.vstack([np.column_stack(was.places)[was_inside], np.column_stack(places)[inside]])
    cuts, cut_of = np.unique(rows, axis=0, return_inverse=True)
    old_cut, new_cut = np.split(cut_of.ravel(), [len(was_inside)])
    cut_node, stays = np.full(len(cuts), NEW, np.int32), np.isin(np.arange(len(cuts)), new_cut)
    cut_node[old_cut] = was.place_node[was_inside]
    is_new = cut_node == NEW
    if stays.all() and not is_new.any():
        site_node = was.number[places.low]
        site_node[inside] = cut_node[new_cut]
        return old._replace(roads=was._replace(place_node=site_node, places=places))

    changed = np.append(cut_node[~stays], was.number[cuts[is_new, 0].astype(np.int32)])
    earlier = np.arange(len(old.trips.customer), dtype=np.int32)
    for node in np.unique(changed).tolist():
        earlier[old.visits.trip[old.visits.start[node] : old.visits.start[node + 1]]] = NEW
    if 2 * np.count_nonzero(earlier == NEW) > len(earlier):
        earlier[:] = NEW
    redone = unsplit(old, where(earlier == NEW), control)
    new = place(split_roads(was.whole_network, was.whole_xy, places), redone, control)
    renumber = np.full(len(was.xy), NEW, np.int32)
    renumber[was.number] = new.roads.number
    was_there = ~is_new[new_cut]
    renumber[cut_node[new_cut[was_there]]] = new.roads.place_node[inside[was_there]]
    new = _spliced(old, earlier, renumber, new, control)
    return new._replace(trips=new.trips._replace(day=old.trips.day, window=old.trips.window))


def with_trips(old: Placement, earlier: Indices, added: Trips, control: Control) -> Placement:
    """Trip t is the old one `earlier[t]`, which must rise, or the next of `added` if that is NEW.

    `added` is on the whole roads. Customers, days and windows are left for the caller to set.
    """
    new = place(old.roads, added, control)
    same = np.arange(len(old.roads.xy), dtype=np.int32)
    return _spliced(old, earlier, same, new, control)


def unsplit(placement: Placement, chosen: Indices, control: Control) -> Trips:
    """Those trips as they were before sites split any road."""
    trips, renumber = placement.trips, np.full(len(placement.roads.xy), NEW, np.int32)
    renumber[placement.roads.number] = np.arange(len(placement.roads.number))
    lengths, slots = np.empty(len(chosen), np.int64), np.arange(len(chosen), dtype=np.int32)
    _count_steps(trips, chosen, renumber, lengths)
    whole = _blank_trips(lengths, len(trips.elapsed) > 0)
    _copy_trips(trips, chosen, renumber, whole, slots, control)
    return whole


def join_trips(parts: list[tuple[Trips, Indices]], nodes: int, control: Control) -> Trips:
    """Each part's trips at the places that it gives. They all have `elapsed`, or none has."""
    lengths = np.empty(sum(len(slots) for _, slots in parts), np.int64)
    for trips, slots in parts:
        lengths[slots] = np.diff(trips.start)
    joined = _blank_trips(lengths, any(len(trips.elapsed) for trips, _ in parts))
    for trips, slots in parts:
        every, same = np.arange(len(slots), dtype=np.int32), np.arange(nodes, dtype=np.int32)
        _copy_trips(trips, every, same, joined, slots, control)
    return joined


def _spliced(
    old: Placement, earlier: Indices, renumber: Indices, new: Placement, control: Control
) -> Placement:
    """`new`, with the old trips among its own. `renumber` takes old nodes to its nodes."""
    kept_slots, new_slots = where(earlier != NEW), where(earlier == NEW)
    if not len(kept := earlier[kept_slots]):
        return new
    lengths = np.empty(len(earlier), np.int64)
    lengths[kept_slots] = np.diff(old.trips.start)[kept]
    lengths[new_slots] = np.diff(new.trips.start)
    trips = _blank_trips(lengths, len(old.trips.elapsed) > 0)
    every, same = (np.arange(len(it), dtype=np.int32) for it in (new_slots, new.roads.xy))
    _copy_trips(old.trips, kept, renumber, trips, kept_slots, control)
    _copy_trips(new.trips, every, same, trips, new_slots, control)

    # By trip of each part: its slot, and how far its steps have moved.
    old_moves = np.full((len(old.trips.customer), 2), NEW, np.int32)
    old_moves[kept] = np.column_stack([kept_slots, trips.start[kept_slots] - old.trips.start[kept]])
    shifts = trips.start[new_slots] - new.trips.start[:-1]
    new_moves = np.column_stack([new_slots, shifts]).astype(np.int32)
    left = np.diff(old.visits.start)
    _take_off_visits(old.trips, where(old_moves[:, 0] == NEW), left)
    counts, was = np.diff(new.visits.start), np.full(len(new.roads.xy), NEW, np.int32)
    stays = where(renumber != NEW)
    counts[renumber[stays]] += left[stays]
    was[renumber[stays]] = stays
    steps = len(trips.node)
    trip, step = np.empty((2, steps), np.int32)
    visits = Visits(offsets(counts), trip, step, np.empty(steps))

    def merge(span: slice) -> None:
        _merge_visits(
            old.visits, old_moves, was, new.visits, new_moves, span.start, span.stop, visits
        )

    list(control.map(merge, spans(len(new.roads.xy), _NODES_A_CHUNK), "indexing trips"))
    return new._replace(trips=trips, visits=visits)


def _blank_trips(lengths: Counts, has_times: bool) -> Trips:
    size, steps = len(lengths), int(lengths.sum())
    require_room_for_steps(steps)
    by_trip = np.empty(size, np.int32), np.empty(size), np.empty(size)
    by_step = np.empty(steps, np.int32), np.empty(steps), np.empty(steps, np.bool_)
    return Trips(offsets(lengths), *by_trip, *by_step, np.empty(steps * has_times))


def _copy_trips(
    source: Trips,
    chosen: Indices,
    renumber: Indices,
    target: Trips,
    slots: Indices,
    control: Control,
) -> None:
    """Steps at a node that `renumber` makes NEW are left out."""
    for name in ("customer", "depart", "speed"):
        getattr(target, name)[slots] = getattr(source, name)[chosen]

    def copy(span: slice) -> None:
        _copy_steps(source, chosen[span], renumber, target, slots[span])

    list(control.map(copy, spans(len(chosen), _TRIPS_A_CHUNK), "copying trips"))


@kernel
def _count_steps(trips: Trips, chosen: Indices, renumber: Indices, lengths: Counts) -> None:
    for i, trip in enumerate(chosen):
        lengths[i] = 0
        for step in range(trips.start[trip], trips.start[trip + 1]):
            lengths[i] += renumber[trips.node[step]] != NEW


@kernel
def _copy_steps(
    source: Trips, chosen: Indices, renumber: Indices, target: Trips, slots: Indices
) -> None:
    for i, trip in enumerate(chosen):
        at, end = uint64(target.start[slots[i]]), uint64(source.start[trip + 1])
        for step in range(uint64(source.start[trip]), end):
            node = renumber[uint32(source.node[step])]
            if node != NEW:
                target.node[at], target.along[at] = node, source.along[step]
                target.leg_start[at] = source.leg_start[step]
                if len(target.elapsed):
                    target.elapsed[at] = source.elapsed[step]
                at += uint64(1)


@kernel
def _take_off_visits(trips: Trips, chosen: Indices, counts: Counts) -> None:
    for trip in chosen:
        for step in range(trips.start[trip], trips.start[trip + 1]):
            counts[trips.node[step]] -= 1


@kernel
def _merge_visits(
    old: Visits,
    old_moves: Indices,
    was: Indices,
    new: Visits,
    new_moves: Indices,
    first: int,
    last: int,
    out: Visits,
) -> None:
    """At each node, the old visits that stay and the new ones, in the order of their trips."""
    for node in range(first, last):
        at, one, end = out.start[node], 0, 0
        if was[node] != NEW:
            one, end = old.start[was[node]], old.start[was[node] + 1]
        for other in range(new.start[node], new.start[node + 1] + 1):
            before = _AFTER_ALL
            if other < new.start[node + 1]:
                before = new_moves[new.trip[other], 0]
            while one < end:
                visit, place = uint64(one), uint64(at)
                trip = uint32(old.trip[visit])
                slot = old_moves[trip, 0]
                if slot > before:
                    break
                if slot != NEW:
                    out.trip[place], out.step[place] = slot, old.step[visit] + old_moves[trip, 1]
                    out.from_end[place] = old.from_end[visit]
                    at += 1
                one += 1
            if before != _AFTER_ALL:
                out.trip[at], out.step[at] = before, new.step[other] + new_moves[new.trip[other], 1]
                out.from_end[at] = new.from_end[other]
                at += 1
