"""Travel in straight lines, found in a tree of boxes round the customers."""

import math
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numba import int64

from mitlp_opt.city.network import curve_order
from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, box_round, where
from mitlp_opt.core.boxes import (
    LEAF,
    Points,
    after,
    apart,
    box_at,
    box_of,
    by_node,
    held,
    next_leaf,
)
from mitlp_opt.core.control import Control
from mitlp_opt.core.jit import inner, kernel
from mitlp_opt.core.sphere import arc, chord
from mitlp_opt.demand.travel.source import TravelSource, stops_at_points
from mitlp_opt.problem.columns import DetailedColumns, Layout, Merged, Stops
from mitlp_opt.problem.goal import Goal
from mitlp_opt.problem.goals import Median
from mitlp_opt.problem.spacing import point_tree

_SLACK = 1e-6  # metres, so that rounding never hides a pair from the tree
_SMALL_SINE = 0.02  # below it, four terms of the arcsine's series are exact
_MOST_LEFT_BY_MERGING = 0.8  # of the customers


class Homes(NamedTuple):
    """By customer."""

    xy: Floats  # on the map
    place: Floats  # (n, 3), in space
    begin: Floats
    stay: Floats
    limit: Floats  # their pairs with a longer travel are left out

    def take(self, rows: Indices | Counts) -> "Homes":
        return Homes._make(it.take(rows, 0) for it in self)


class Ruler(NamedTuple):
    """How a distance through space becomes travel."""

    radius: float  # of the sphere; 0 on a plane
    per_metre: float
    pace: float  # the travel covered in a minute
    rounds_down: bool = False  # travel is a whole number

    def reach(self, travel: Floats) -> Floats:
        """No pair with that travel or less is farther apart in space."""
        metres = (travel + self.rounds_down) / self.per_metre
        return np.asarray(chord(metres, self.radius) * (1 + 1e-9) + _SLACK)


class _Tree(NamedTuple):
    points: Points
    reach: Floats  # by node: the greatest of the points below
    # In the order of the leaves.
    number: Indices
    limit: Floats

    @classmethod
    def of(cls, xy: Floats, place: Floats, limit: Floats, ruler: Ruler) -> "_Tree":
        """A curve gives looser boxes than `tree_order` does, but in a fifth of the time."""
        order = curve_order(xy) if len(xy) else np.empty(0, np.int64)
        reach = by_node(np.maximum, ruler.reach(limit[order]), -1.0)
        return cls(Points.of(place.take(order, 0)), reach, order.astype(np.int32), limit[order])


class LineSource(TravelSource):
    def __init__(self, goal: Goal, sites: Floats, homes: Homes, ruler: Ruler) -> None:
        """`sites` are in space, like `homes.place`."""
        across = math.dist(*box_round(np.vstack([sites, homes.place]))) * (1 + 1e-9)
        longest = float(arc(across, ruler.radius)) * ruler.per_metre * (1 + 1e-9)
        super().__init__(goal, len(sites), len(homes.place), longest)
        self._places, self._homes, self._ruler = sites, homes, ruler
        self._tree = _Tree.of(homes.xy, homes.place, homes.limit, ruler)

    def travel(self, sites: Indices) -> Columns:
        places, lengths = self._places.take(sites, 0), np.empty(len(sites), np.int64)
        room = _most_pairs(self._tree, places)
        customer, travel = np.empty(room, np.int32), np.empty(room)
        size = _fill_columns(self._tree, places, self._ruler, lengths, customer, travel)
        return Columns.packed(lengths, customer[:size], travel[:size])

    def stops(self, sites: Indices) -> tuple[Columns, Stops]:
        columns, homes = self.travel(sites), self._homes
        return columns, stops_at_points(columns, homes.begin, self._ruler.pace, homes.stay)

    def positions(self) -> Self:
        return self

    @property
    def layout(self) -> Layout:
        ruler, homes = self._ruler, self._homes
        longest = float(ruler.reach(np.array(self.goal.longest_travel)))
        longest = math.inf if self.goal.within is None else longest
        return Layout(
            self._places,
            homes.place,
            self.goal,
            ruler.radius,
            ruler.per_metre,
            longest,
            ruler.rounds_down,
        )

    def nearest(self, sites: Indices) -> Indices:
        place = np.full(self._customers, -1, np.int32)
        if len(sites):
            at, unused = self._places.take(sites, 0), np.zeros(len(sites))
            flat = at[:, np.argsort(np.ptp(at, axis=0))[1:]]  # any map will do to order them
            tree = _Tree.of(flat, at, unused, self._ruler)
            _fill_nearest(tree, self._tree, self._ruler, place)
        return np.append(sites, -1).astype(np.int32)[place]

    def pairs(self, site: Indices, customer: Indices) -> tuple[Floats, Stops | None]:
        homes, travel = self._homes, np.empty(len(site))
        _fill_pairs(self._places, site, homes.place, customer, self._ruler, travel)
        value = np.where(travel <= homes.limit[customer], self.goal.pair_values(travel), np.nan)
        columns = Columns.packed(np.array([len(site)]), customer, travel)
        return value, stops_at_points(columns, homes.begin, self._ruler.pace, homes.stay)

    def sites_near(self, customers: Indices) -> Indices:
        limit = self._homes.limit[customers].max(initial=-np.inf)
        if math.isinf(limit):
            return np.arange(self._sites if limit > 0 else 0, dtype=np.int32)
        tree, reach = point_tree(self._homes.place[customers]), self._ruler.reach(limit)
        return where(tree.query(self._places, distance_upper_bound=float(reach))[0] < np.inf)

    def among(self, customers: Indices, least: Floats, control: Control) -> TravelSource | None:
        if self.goal.counts_people or self.goal.ignores_travel:
            return None
        homes = self._homes.take(customers)
        homes = homes._replace(limit=np.minimum(homes.limit, -least / self.goal.travel_weight))
        return LineSource(self.goal, self._places, homes, self._ruler)

    def merged(self, counts: Counts, control: Control) -> Merged | None:
        return self._merged

    @cached_property
    def _merged(self) -> Merged | None:
        """People who are geocoded to a postcode or a village share a position."""
        xy = self._homes.xy
        _, first, group = np.unique(xy[:, 0] + 1j * xy[:, 1], True, True)
        if len(first) > _MOST_LEFT_BY_MERGING * len(group):
            return None
        source = LineSource(self.goal, self._places, self._homes.take(first), self._ruler)
        return Merged(source, group, first, np.zeros(len(group)))


class DistanceSource(LineSource):
    """The values of a TSPLIB file. Like any value instance it has no stops, and a popularity."""

    @classmethod
    def between(cls, sites: Floats, homes: Floats) -> Self:
        untimed, limit = np.full(len(homes), np.nan), np.full(len(homes), np.inf)
        sites, place = (np.column_stack([xy, np.zeros(len(xy))]) for xy in (sites, homes))
        ruler = Ruler(0.0, 1.0, 1.0, rounds_down=True)
        return cls(Median(), sites, Homes(homes, place, untimed, untimed, limit), ruler)

    def details(self, sites: Indices) -> DetailedColumns:
        columns = self.values(sites)
        return DetailedColumns(columns, columns.value, None)

    def pairs(self, site: Indices, customer: Indices) -> tuple[Floats, None]:
        return super().pairs(site, customer)[0], None

    def site_figures(self, utility: Floats, bonus: Floats) -> dict[str, Floats]:
        return {"popularity": utility + bonus}


@inner
def _squared(places: Floats, i: int, x: float, y: float, z: float) -> float:
    dx, dy, dz = places[i, 0] - x, places[i, 1] - y, places[i, 2] - z
    return float(dx * dx + dy * dy + dz * dz)


@inner
def _travel(ruler: Ruler, squared: float) -> float:
    """From the square of a distance through space."""
    metres, bend = math.sqrt(squared), 0.5 / ruler.radius if ruler.radius else 0.0
    sine = metres * bend  # of half the angle at the Earth's centre
    if sine < _SMALL_SINE:
        square = sine * sine
        metres *= 1 + square * (1 / 6 + square * (3 / 40 + square * (15 / 336)))
    else:
        metres = math.asin(min(sine, 1.0)) / bend
    travel = metres * ruler.per_metre
    return float(np.floor(travel)) if ruler.rounds_down else travel


@kernel
def _most_pairs(tree: _Tree, places: Floats) -> int:
    pairs = 0
    for site in range(len(places)):
        box = box_at(places, site)
        leaf = next_leaf(tree.points, tree.reach, box, 0.0, int64(0))
        while leaf:
            pairs += LEAF
            leaf = next_leaf(tree.points, tree.reach, box, 0.0, leaf)
    return pairs


@kernel
def _fill_columns(
    tree: _Tree, places: Floats, ruler: Ruler, lengths: Counts, customer: Indices, travel: Floats
) -> int:
    """Returns the number of pairs."""
    size, homes = 0, tree.points.place
    for site in range(len(places)):
        box, before = box_at(places, site), size
        leaf = next_leaf(tree.points, tree.reach, box, 0.0, int64(0))
        while leaf:
            for i in held(tree.points, leaf):
                customer[size] = tree.number[i]
                travel[size] = _travel(ruler, _squared(homes, i, box[0], box[1], box[2]))
                size += travel[size] <= tree.limit[i]
            leaf = next_leaf(tree.points, tree.reach, box, 0.0, leaf)
        lengths[site] = size - before
    return size


@kernel
def _fill_pairs(
    places: Floats, site: Indices, homes: Floats, customer: Indices, ruler: Ruler, travel: Floats
) -> None:
    for pair in range(len(site)):
        x, y, z = places[site[pair], 0], places[site[pair], 1], places[site[pair], 2]
        travel[pair] = _travel(ruler, _squared(homes, customer[pair], x, y, z))


@kernel
def _fill_nearest(sites: _Tree, homes: _Tree, ruler: Ruler, nearest: Indices) -> None:
    """Homes come in the order of a curve, so the last one's site rules out most of the tree."""
    best, leaves, places = int64(0), len(sites.reach) // 2, sites.points.place
    tying = _SLACK + (1 / ruler.per_metre if ruler.rounds_down else 0.0)  # so much farther
    for home in range(len(homes.number)):
        box, node = box_at(homes.points.place, home), int64(1)
        squared = _squared(places, best, box[0], box[1], box[2])
        least, reach = _travel(ruler, squared), (math.sqrt(squared) + tying) ** 2
        while node:
            is_near = apart(box_of(sites.points, node), box) <= reach
            if is_near and node >= leaves:
                for i in held(sites.points, node):
                    squared = _squared(places, i, box[0], box[1], box[2])
                    travel = _travel(ruler, squared) if squared <= reach else math.inf
                    is_first = travel == least and sites.number[i] < sites.number[best]
                    if travel < least or is_first:
                        best, least, reach = i, travel, (math.sqrt(squared) + tying) ** 2
            node = 2 * node if is_near and node < leaves else after(node)
        if least <= homes.limit[home]:
            nearest[homes.number[home]] = sites.number[best]
