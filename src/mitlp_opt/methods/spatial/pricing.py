"""The Lagrangian bound from all sites at once, without listing their pairs.

Give each customer a price. A site's worth is the sum of what its customers' prices exceed their
costs by. The sum of the prices, less the k greatest worths, is a lower bound on the total cost.

Where sites are few, each has a great many customers, so a small box of customers is taken as one.
Distance is convex, so measuring from their centre can only overstate a worth. For a box that lies
across the edge of a site's area, an allowance for its spread keeps that true.
"""

from typing import NamedTuple

import numpy as np
from numba import int64

from mitlp_opt.core.arrays import Floats
from mitlp_opt.core.boxes import LEAF, Box, after, apart, box_at, box_of, by_node, held, leaf_of
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.jit import inner, kernel, summing
from mitlp_opt.methods.spatial.space import NEARBY, Space, Tariff, cost_nearby, cost_of, reaches

_SITES_A_CHUNK = 256 * LEAF
_BATCH = 1024  # customers, whose figures then stay in the processor's first cache
_EDGE = 5  # the allowances round a disc come to about this times usual x spread / price squared
_MOST_SINE = 0.999  # of half an arc; towards the antipode the cost gets infinitely steep
_CANCELLATION = 1e-14  # what a variance may lose of the squares from which it is taken


class Worths(NamedTuple):
    """By site."""

    worth: Floats  # never too low
    crowd: Floats  # about how many customers are near it

    def room(self, runs: int) -> Floats:
        """By site, its part of so many runs of neighbours, which are longer in a crowd."""
        room = 1 / self.crowd.clip(1)
        return np.asarray(room * (runs / room.sum()))

    def bound(self, space: Space, price: Floats) -> float:
        chosen = np.partition(self.worth, -space.k)[-space.k :]
        return float(space.weight @ price - chosen.sum())


class _Boxes(NamedTuple):
    """By node of the customers' tree."""

    reach: Floats
    size: Floats  # its number of customers
    weight: Floats
    centre: Floats
    price: Floats  # the mean
    # How far a customer's price less their cost may lie from that of the centre. It is infinite
    # for a box that may not be taken as one.
    spread: Floats
    # The worst case for a box across a site's edge has this share of its people at each end of the
    # spread, and the rest at the centre.
    tail: Floats


def price_sites(space: Space, price: Floats, error: float, control: Control) -> Worths:
    """`error` is about the share by which a worth may be too high."""
    reach = reaches(space.tariff, price)
    if space.tariff.slope:
        # Nobody gains beyond `longest` anyway, but a box whose centre lies beyond it still counts.
        space = space._replace(tariff=space.tariff._replace(longest=np.inf))
    boxes = _boxes(space, price, reach, error)
    # The series of `cost_nearby` is short by about a thirtieth of the eighth power of the sine.
    nearby = max(NEARBY, max(0.0, error) ** (1 / 8))
    worths = Worths(*np.zeros((2, len(space.sites.place))))

    def work(span: slice) -> None:
        batch = np.empty((5, _BATCH + LEAF))
        _price(space, price, reach, boxes, nearby, span.start, span.stop, batch, worths)

    for _ in control.map(work, spans(len(space.sites.place), _SITES_A_CHUNK)):
        pass
    return worths


def _boxes(space: Space, price: Floats, reach: Floats, error: float) -> _Boxes:
    homes, weight, tariff = space.homes, space.weight, space.tariff
    total = by_node(np.add, weight, 0.0).clip(1e-300)

    def mean(values: Floats) -> Floats:
        return np.asarray(by_node(np.add, weight * values, 0.0) / total)

    def deviation(squares: Floats, of_the_mean: Floats) -> Floats:
        return np.asarray(np.sqrt((squares * (1 + _CANCELLATION) - of_the_mean).clip(0)))

    size, typical = by_node(np.add, np.ones(len(price)), 0.0), mean(price)
    centre, farthest = np.zeros((len(total), 3)), by_node(np.maximum, reach, -1.0)
    spread, tail = np.full(len(total), np.inf), np.zeros(len(total))
    if tariff.slope and not tariff.rounding and error:
        centre = np.column_stack([mean(axis) for axis in homes.place.T])
        sides = np.maximum(centre - homes.corners[:, :3], homes.corners[:, 3:] - centre).clip(0)
        radius = np.sqrt(np.einsum("ij,ij->i", sides, sides))
        # The cost's slope at the centre, for the farthest site at which any of the box can gain.
        sine = np.sin(np.minimum(farthest.clip(0) * tariff.bend, np.pi / 2)) + radius * tariff.bend
        steepest = tariff.slope / np.sqrt(1 - sine.clip(0, _MOST_SINE) ** 2)
        highest, lowest = by_node(np.maximum, price, 0.0), by_node(np.minimum, price, np.inf)
        spread = np.maximum(highest - typical, typical - lowest).clip(0)
        spread += steepest * radius
        squares = mean(np.einsum("ij,ij->i", homes.place, homes.place))
        # `spread` bounds the farthest departure from the centre's gain, and `usual` the mean one.
        usual = steepest * deviation(squares, np.einsum("ij,ij->i", centre, centre))
        usual += deviation(mean(price * price), typical * typical)
        tail = usual / (2 * spread).clip(1e-300)
        is_rough = _EDGE * usual * spread > error * typical**2
        spread[is_rough | (tail > 0.5) | (sine > _MOST_SINE)] = np.inf
    return _Boxes(farthest, size, total, centre, typical, spread, tail)


@kernel
def _price(
    space: Space,
    price: Floats,
    reach: Floats,
    boxes: _Boxes,
    nearby: float,
    begin: int,
    end: int,
    batch: Floats,
    worths: Worths,
) -> None:
    """A leaf of sites at a time, so that they share one walk of the customers' tree."""
    homes, tariff = space.homes, space.tariff
    for first in range(begin, end, LEAF):
        last, box = min(first + LEAF, end), box_of(space.sites, leaf_of(space.sites, first))
        node, size, crowd, shared = int64(1), int64(0), 0.0, 0.0
        batch_reach = 0.0
        while node:
            far = boxes.reach[node]
            if far < 0 or apart(box_of(homes, node), box) > far * far:
                pass
            elif not tariff.slope and _farthest(box_of(homes, node), box) <= tariff.longest**2:
                # Every site of the leaf covers them all.
                shared += boxes.weight[node] * boxes.price[node]
                crowd += boxes.size[node]
            elif boxes.spread[node] < np.inf:
                size = _add_box(tariff, boxes, node, box, batch, size)
                crowd, batch_reach = crowd + boxes.size[node], max(batch_reach, far)
            elif 2 * node < len(boxes.reach):
                node *= 2
                continue
            else:
                before = size
                for j in held(homes, node):
                    home = box_at(homes.place, j)
                    _put(batch, size, home, space.weight[j], price[j])
                    size += (reach[j] >= 0) & (apart(home, box) <= reach[j] * reach[j])
                crowd, batch_reach = crowd + size - before, max(batch_reach, far)
            node = after(node)
            if size >= _BATCH or not node:
                is_nearby = batch_reach * tariff.bend <= nearby
                for site in range(first, last):
                    at = box_at(space.sites.place, site)
                    worths.worth[site] += _gains(tariff, at, batch, size, is_nearby)
                size, batch_reach = 0, 0.0
        for site in range(first, last):
            worths.worth[site] += shared
            worths.crowd[site] = crowd


@inner
def _farthest(one: Box, other: Box) -> float:
    """The square of the greatest distance between two boxes."""
    x = max(one[3] - other[0], other[3] - one[0])
    y = max(one[4] - other[1], other[4] - one[1])
    z = max(one[5] - other[2], other[5] - one[2])
    return x * x + y * y + z * z


@inner
def _put(batch: Floats, slot: int, at: Box, weight: float, price: float) -> None:
    batch[0, slot], batch[1, slot], batch[2, slot] = at[0], at[1], at[2]
    batch[3, slot], batch[4, slot] = weight, price


@inner
def _add_box(tariff: Tariff, boxes: _Boxes, node: int, sites: Box, batch: Floats, size: int) -> int:
    """Put stand-ins for the box's customers in the batch, and return its new size."""
    centre, weight, price = box_at(boxes.centre, node), boxes.weight[node], boxes.price[node]
    spread, tail = boxes.spread[node], boxes.tail[node] * weight
    if price - spread >= cost_of(tariff, _farthest(centre, sites)):
        _put(batch, size, centre, weight, price)
        return size + 1
    _put(batch, size, centre, weight - 2 * tail, price)
    _put(batch, size + 1, centre, tail, price + spread)
    _put(batch, size + 2, centre, tail, price - spread)
    return size + 3


@summing
def _gains(tariff: Tariff, site: Box, batch: Floats, size: int, is_nearby: bool) -> float:
    """What the batch adds to the site's worth. Each case has a loop of its own, for speed."""
    xs, ys, zs, weight, price = batch[0], batch[1], batch[2], batch[3], batch[4]
    total, longest = 0.0, tariff.longest * tariff.longest
    if not tariff.slope:
        for i in range(size):
            x, y, z = xs[i] - site[0], ys[i] - site[1], zs[i] - site[2]
            total += weight[i] * price[i] * (x * x + y * y + z * z <= longest)
    elif is_nearby:
        for i in range(size):
            x, y, z = xs[i] - site[0], ys[i] - site[1], zs[i] - site[2]
            gain = price[i] - cost_nearby(tariff, x * x + y * y + z * z)
            total += weight[i] * (gain if gain > 0 else 0.0)
    else:
        for i in range(size):
            x, y, z = xs[i] - site[0], ys[i] - site[1], zs[i] - site[2]
            total += weight[i] * max(0.0, price[i] - cost_of(tariff, x * x + y * y + z * z))
    return total
