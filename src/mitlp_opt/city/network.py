"""Roads as a directed graph, and the indexes of who passes each node and who is whose friend."""

import numpy as np
from numba import uint32, uint64

from mitlp_opt.city.city import Arcs, Friends, Network, Trips, Visits
from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask, box_round, offsets, where
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.counting import tally
from mitlp_opt.core.jit import kernel, prefetch

_MOST_PARTS = 8  # each has a counter for every node
_AHEAD = 32  # how many rows ahead a loop asks for the memory that it will write


def curve_order(xy: Floats) -> Counts:
    """The points along a Z-order curve. Those in one cell keep their order."""
    corner, far_corner = box_round(xy)
    side = float((far_corner - corner).max()) or 1.0
    cells = ((xy - corner) / side * (2**24 - 1)).astype(np.int64)
    return np.argsort(_interleaved(cells), kind="stable")


def order_by_ends(source: Indices, target: Indices) -> Counts:
    """An order in which one trip after another joins the same districts.

    What is known of those districts' roads then stays in the processor's cache. It relies on nodes
    that are close on the map having close numbers.
    """
    return np.argsort(_interleaved(np.column_stack([source, target]).astype(np.int64)))


def _interleaved(cells: Counts) -> Counts:
    """The bits of the two numbers in each row, taken in turn."""
    for shift, mask in (
        (16, 0x0000FFFF0000FFFF),
        (8, 0x00FF00FF00FF00FF),
        (4, 0x0F0F0F0F0F0F0F0F),
        (2, 0x3333333333333333),
        (1, 0x5555555555555555),
    ):
        cells = (cells | cells << shift) & mask
    return cells[:, 0] | cells[:, 1] << 1


def build_network(nodes: int, tail: Indices, head: Indices, length: Floats) -> Network:
    """Of parallel arcs the shortest is kept, and loops are dropped. Heads are in rising order."""
    proper = tail != head
    forward = _reversed(_arcs(nodes, head[proper], tail[proper], length[proper]))
    tail = tails(forward)
    if not (is_first := starts_a_run(pair_keys(tail, forward.head))).all():
        shortest = np.minimum.reduceat(forward.length, np.flatnonzero(is_first))
        forward = _arcs(nodes, tail[is_first], forward.head[is_first], shortest)
    return Network(forward, _reversed(forward))


def road_minutes(metres: Floats, speed: Floats, minutes: Floats, usual_speed: float) -> Floats:
    """A road's `minutes`, or else its length at its `speed` or the usual one, both in km/h."""
    at_speed = metres * 0.06 / np.where(np.isnan(speed), usual_speed, speed)
    return np.where(np.isnan(minutes), at_speed, minutes)


def arrival_nodes(through: Mask) -> Indices:
    """Where routes to each node end: at itself, or at a second node if none may pass it."""
    arrival = np.arange(len(through), dtype=np.int32)
    arrival[~through] = len(through) + np.arange(np.count_nonzero(~through))
    return arrival


def split_terminals(
    through: Mask, tail: Indices, head: Indices, length: Floats
) -> tuple[Indices, Indices, Floats]:
    """The arcs once those into a terminal, which no route may pass, lead to its second node.

    No arc enters the first node or leaves the second, so no search needs to know of terminals.
    An arc of no length joins the two, for those who start and end there.
    """
    if through.all():
        return tail, head, length
    arrival, terminals = arrival_nodes(through), where(~through)
    return (
        np.append(tail, terminals),
        arrival[np.append(head, terminals)],
        np.append(length, np.zeros(len(terminals))),
    )


def arcs_among(arcs: Arcs, kept: Mask) -> Arcs:
    """The arcs between kept nodes. All nodes keep their numbers."""
    tail = tails(arcs)
    inside = kept[tail] & kept[arcs.head]
    start = offsets(np.bincount(tail[inside], minlength=len(kept)))
    return Arcs(start, arcs.head[inside], arcs.length[inside])


def arcs_without(arcs: Arcs, ends: Indices) -> Arcs:
    """The arcs but for those, either way, between the two nodes of a column of `ends`."""
    if not ends.size:
        return arcs
    tail = tails(arcs)
    kept = ~np.isin(pair_keys(tail, arcs.head), pair_keys(ends.ravel(), ends[::-1].ravel()))
    start = offsets(np.bincount(tail[kept], minlength=len(arcs.start) - 1))
    return Arcs(start, arcs.head[kept], arcs.length[kept])


def tails(arcs: Arcs) -> Indices:
    return np.repeat(np.arange(len(arcs.start) - 1, dtype=np.int32), np.diff(arcs.start))


def pair_keys(first: Indices, second: Indices) -> Counts:
    """One number for each pair, which sorts as the pairs do."""
    keys = first.astype(np.int64)
    keys <<= 32
    keys |= second
    return keys


def key_pairs(keys: Counts) -> tuple[Indices, Indices]:
    return (keys >> 32).astype(np.int32), keys.astype(np.int32)


def distinct(keys: Counts) -> Counts:
    """The distinct keys in rising order. Sorts in place, much faster than `np.unique`."""
    keys.sort()
    first = starts_a_run(keys)
    return keys if first.all() else keys[first]


def starts_a_run(keys: Counts) -> Mask:
    """Whether each key differs from the one before."""
    first = np.ones(len(keys), np.bool_)
    np.not_equal(keys[1:], keys[:-1], out=first[1:])
    return first


def road_keys(arcs: Arcs) -> Counts:
    """Each pair of joined nodes once, the lower first, whichever ways the road runs."""
    tail = tails(arcs)
    return distinct(pair_keys(np.minimum(tail, arcs.head), np.maximum(tail, arcs.head)))


def _arcs(nodes: int, tail: Indices, head: Indices, length: Floats) -> Arcs:
    """Each node's arcs keep their order."""
    tail, head = tail.astype(np.int32, copy=False), head.astype(np.int32, copy=False)
    degree = np.zeros(nodes, np.int64)
    tally(tail, degree)
    arcs = Arcs(offsets(degree), np.empty(len(tail), np.int32), np.empty(len(tail)))
    _fill_arcs(tail, head, length, arcs.start[:-1].copy(), arcs)
    return arcs


def _reversed(arcs: Arcs) -> Arcs:
    """The heads come out in rising order."""
    return _arcs(len(arcs.start) - 1, arcs.head, tails(arcs), arcs.length)


def index_visits(trips: Trips, nodes: int, control: Control) -> Visits:
    """A counting sort of the steps by node, with the trips shared out among threads."""
    count, steps = len(trips.customer), len(trips.node)
    parts = spans(count, max(1, -(-count // _MOST_PARTS), 20_000))
    cursor = np.zeros((len(parts), nodes), np.int64)

    def count_steps(part: int) -> None:
        span = parts[part]
        tally(trips.node[trips.start[span.start] : trips.start[span.stop]], cursor[part])

    list(control.map(count_steps, range(len(parts))))
    start = offsets(cursor.sum(0))
    cursor = cursor.cumsum(0) - cursor + start[:-1]
    visits = Visits(start, np.empty(steps, np.int32), np.empty(steps, np.int32), np.empty(steps))

    def fill(part: int) -> None:
        _fill_visits(trips, parts[part].start, parts[part].stop, cursor[part], visits)

    list(control.map(fill, range(len(parts)), "indexing trips"))
    return visits


def index_friends(a: Indices, b: Indices, customers: int) -> Friends:
    """Each customer's friends in rising order, from pairs of two different customers."""
    if not len(a):
        return Friends(np.zeros(customers + 1, np.int64), np.empty(0, np.int32))
    pairs = np.empty(len(a), np.int64)
    _pair_up(a, b, pairs)
    pairs = distinct(pairs)
    degree = np.zeros(customers, np.int64)
    tally(pairs.view(np.int32), degree)
    friends = Friends(offsets(degree), np.empty(2 * len(pairs), np.int32))
    _fill_friends(pairs, friends.start[:-1].copy(), friends.friend)
    return friends


@kernel
def _fill_arcs(tail: Indices, head: Indices, length: Floats, cursor: Counts, arcs: Arcs) -> None:
    for arc in range(len(tail)):
        place = cursor[tail[arc]]
        arcs.head[place], arcs.length[place], cursor[tail[arc]] = head[arc], length[arc], place + 1


@kernel
def _fill_visits(trips: Trips, first: int, last: int, cursor: Counts, visits: Visits) -> None:
    start, node, along = trips.start, trips.node, trips.along
    _, visit_trip, visit_step, from_end = visits
    end = uint64(start[last] - 1)
    for trip in range(first, last):
        length = along[start[trip + 1] - 1]
        for step in range(uint64(start[trip]), uint64(start[trip + 1])):
            soon = cursor[uint32(node[min(step + uint64(_AHEAD), end)])]
            prefetch(visit_trip, soon)
            prefetch(visit_step, soon)
            prefetch(from_end, soon)
            here = uint32(node[step])
            place = uint64(cursor[here])
            cursor[here] += 1
            visit_trip[place], visit_step[place] = trip, step
            from_end[place] = min(along[step], length - along[step])


@kernel
def _pair_up(a: Indices, b: Indices, pairs: Counts) -> None:
    """As `pair_keys`, with the lower of each pair first."""
    for row in range(len(pairs)):
        pairs[row] = np.int64(min(a[row], b[row])) << 32 | max(a[row], b[row])


@kernel
def _fill_friends(pairs: Counts, cursor: Counts, friend: Indices) -> None:
    last = len(pairs) - 1
    for row in range(len(pairs)):
        prefetch(cursor, uint32(pairs[min(row + 2 * _AHEAD, last)]))
        prefetch(friend, cursor[uint32(pairs[min(row + _AHEAD, last)])])
        a, b = uint32(pairs[row] >> 32), uint32(pairs[row])
        friend[uint64(cursor[a])], friend[uint64(cursor[b])] = b, a
        cursor[a] += 1
        cursor[b] += 1
