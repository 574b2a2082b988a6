"""New nodes that split roads, so that a site can lie between two junctions."""

from typing import NamedTuple

import numpy as np

from mitlp_opt.city.city import AT_NODE, OFF_ROAD, Arcs, DemandPoints, Network, RoadPlaces, Trips
from mitlp_opt.city.network import build_network, pair_keys, starts_a_run, tails
from mitlp_opt.city.paths import require_room_for_steps
from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask, offsets, where
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.jit import kernel

_TRIPS_A_CHUNK = 16384


class Cuts(NamedTuple):
    """Those of the whole arc a are `start[a]:start[a + 1]`, in the order of travel."""

    start: Counts
    node: Indices
    share: Floats  # of the whole arc, up to the cut
    is_by_cut: Mask  # by node of the whole roads: it is an end of a road that is split


class SplitRoads(NamedTuple):
    """The roads with a node at each of some places, and the roads as they were before."""

    network: Network
    xy: Floats
    places: RoadPlaces
    place_node: Indices
    number: Indices  # by node of `whole_network`
    cuts: Cuts | None  # None if every place was a node already
    whole_network: Network
    whole_xy: Floats

    def access_only(self, whole: Mask | None) -> Mask | None:
        """From that of the whole roads. A new node is so if either end of its road is."""
        if whole is None:
            return None
        marked, (low, high, fraction) = np.zeros(len(self.xy), np.bool_), self.places
        marked[self.place_node] = whole[low] | (whole[high] & (fraction > 0))
        marked[self.number] = whole
        return marked


def split_roads(network: Network, xy: Floats, places: RoadPlaces) -> SplitRoads:
    inside, number = places.fraction > 0, np.arange(len(xy), dtype=np.int32)
    if not inside.any():
        return SplitRoads(network, xy, places, places.low, number, None, network, xy)
    rows, cut_of = np.unique(np.column_stack(places)[inside], axis=0, return_inverse=True)
    low, high = rows[:, 0].astype(np.int32), rows[:, 1].astype(np.int32)
    at = RoadPlaces(low, high, rows[:, 2].astype(np.float64))

    # A new node is numbered next to an end of its road, which keeps neighbours close in memory.
    number += offsets(np.bincount(at.low, minlength=len(xy)))[:-1]
    cut_node = (at.low + np.arange(1, len(rows) + 1)).astype(np.int32)
    place_node = number[places.low]
    place_node[inside] = cut_node[cut_of.ravel()]
    cut_xy = xy[at.low] + at.fraction[:, None] * (xy[at.high] - xy[at.low])
    new_xy = np.insert(xy, at.low + 1, cut_xy, axis=0)

    cuts, arc = _cuts(network.forward, at, cut_node)
    split = build_network(len(new_xy), *_pieces(network.forward, number, cuts, arc))
    return SplitRoads(split, new_xy, places, place_node, number, cuts, network, xy)


def _cuts(roads: Arcs, at: RoadPlaces, node: Indices) -> tuple[Cuts, Counts]:
    """They, and the arc of each."""
    arc_keys = pair_keys(tails(roads), roads.head)
    keys = np.append(pair_keys(at.low, at.high), pair_keys(at.high, at.low))
    arc = np.searchsorted(arc_keys, keys).clip(max=len(arc_keys) - 1)
    share = np.append(at.fraction, 1 - at.fraction)
    order = np.lexsort((share, arc))
    order = order[(arc_keys[arc] == keys)[order]]  # a one-way road has only one of the two arcs
    is_by_cut = np.zeros(len(roads.start) - 1, np.bool_)
    is_by_cut[at.low] = is_by_cut[at.high] = True
    start = offsets(np.bincount(arc[order], minlength=len(arc_keys)))
    return Cuts(start, np.tile(node, 2)[order], share[order], is_by_cut), arc[order]


def _pieces(
    roads: Arcs, number: Indices, cuts: Cuts, arc: Counts
) -> tuple[Indices, Indices, Floats]:
    """The tails, heads and lengths of what is left of each arc, and of the pieces before cuts."""
    tail, length = number[tails(roads)], roads.length.copy()
    is_first = starts_a_run(arc)
    cut_tail = np.where(is_first, tail[arc], np.roll(cuts.node, 1))
    cut_length = (cuts.share - np.where(is_first, 0, np.roll(cuts.share, 1))) * length[arc]
    is_last = np.roll(is_first, -1)
    tail[arc[is_last]] = cuts.node[is_last]
    length[arc[is_last]] *= 1 - cuts.share[is_last]
    head = np.append(number[roads.head], cuts.node)
    return np.append(tail, cut_tail), head, np.append(length, cut_length)


def split_points(points: DemandPoints, split: SplitRoads) -> DemandPoints:
    """Points on the whole roads, each on its own piece of a road that is split."""
    number = np.append(split.number, np.int32(OFF_ROAD))  # which so stays as it is
    low, high, fraction = number[points.low], number[points.high], points.fraction.copy()
    if split.cuts is not None:
        inside = where(split.places.fraction > 0)
        node, first = np.unique(split.place_node[inside], return_index=True)
        cut = RoadPlaces._make(it[inside[first]] for it in split.places)  # in order along each road
        roads, road_of_cut = np.unique(pair_keys(cut.low, cut.high), return_inverse=True)
        by_cut = split.cuts.is_by_cut
        chosen = where((fraction > 0) & by_cut[points.low] & by_cut[points.high])
        keys = pair_keys(points.low[chosen], points.high[chosen])
        road = np.searchsorted(roads, keys).clip(max=len(roads) - 1)
        chosen, road = chosen[roads[road] == keys], road[roads[road] == keys]
        share = fraction[chosen]
        # Complex numbers sort by their real parts first.
        after = np.searchsorted(road_of_cut + 1j * cut.fraction, road + 1j * share)
        ends = []
        for at, own, its_share in ((after - 1, low, 0), (after, high, 1)):
            near = at.clip(0, len(node) - 1)
            is_cut = (near == at) & (road_of_cut[near] == road)
            own[chosen[is_cut]] = node[near[is_cut]]
            ends.append(np.where(is_cut, cut.fraction[near], its_share))
        share = (share - ends[0]) / (ends[1] - ends[0])
        size = np.hypot(*(split.xy[low[chosen]] - split.xy[high[chosen]]).T)
        at_low, at_high = share * size < AT_NODE, (1 - share) * size < AT_NODE
        low[chosen[at_high]] = high[chosen[at_high]]
        fraction[chosen] = np.where(at_low | at_high, 0, share)
    node, arrival = number[points.node], number[points.arrival]
    return points._replace(node=node, arrival=arrival, low=low, high=high, fraction=fraction)


def split_trips(trips: Trips, split: SplitRoads, control: Control) -> Trips:
    """Trips on the whole roads, with a step at each new node that they pass."""
    roads, cuts, renumber = split.whole_network.forward, split.cuts, split.number
    if cuts is None:
        return trips

    def sized(start: Counts, steps: int) -> Trips:
        return trips._replace(
            start=start,
            node=np.empty(steps, np.int32),
            along=np.empty(steps),
            leg_start=np.zeros(steps, np.bool_),
            elapsed=np.empty(steps if len(trips.elapsed) else 0),
        )

    def insert_into(new: Trips) -> None:
        def insert(span: slice) -> None:
            _insert(trips, span.start, span.stop, roads, cuts, renumber, new, lengths)

        list(control.map(insert, spans(len(lengths), _TRIPS_A_CHUNK), "splitting roads"))

    lengths = np.zeros(len(trips.customer), np.int64)
    insert_into(sized(trips.start, 0))
    require_room_for_steps(int(lengths.sum()))
    new = sized(offsets(lengths), int(lengths.sum()))
    insert_into(new)
    return new


@kernel
def _insert(
    old: Trips,
    first: int,
    last: int,
    roads: Arcs,
    cuts: Cuts,
    renumber: Indices,
    new: Trips,
    lengths: Counts,
) -> None:
    """Count each trip's new steps, and write them if `new` has room."""
    for trip in range(first, last):
        place = new.start[trip]
        for step in range(old.start[trip], old.start[trip + 1]):
            may_be_split = cuts.is_by_cut[old.node[step]] and step > old.start[trip]
            if may_be_split and old.node[step] != old.node[step - 1]:
                arc = roads.start[old.node[step - 1]]
                while roads.head[arc] != old.node[step]:
                    arc += 1
                for cut in range(cuts.start[arc], cuts.start[arc + 1]):
                    share = cuts.share[cut]
                    if len(new.node):
                        new.node[place] = cuts.node[cut]
                        new.along[place] = old.along[step - 1] + share * roads.length[arc]
                    if len(new.elapsed):
                        before = old.elapsed[step - 1]
                        new.elapsed[place] = before + share * (old.elapsed[step] - before)
                    place += 1
            if len(new.node):
                new.node[place] = renumber[old.node[step]]
                new.along[place] = old.along[step]
                new.leg_start[place] = old.leg_start[step]
            if len(new.elapsed):
                new.elapsed[place] = old.elapsed[step]
            place += 1
        lengths[trip] = place - new.start[trip]
