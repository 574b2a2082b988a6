"""A problem as points in space: open k sites for the least cost, with no capacities.

A person costs what their nearest open site costs, or their `cap` if that is less.
"""

import math
from typing import NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Floats, Indices, where
from mitlp_opt.core.boxes import Points, tree_order
from mitlp_opt.core.jit import inner, kernel
from mitlp_opt.problem.problem import Problem
from mitlp_opt.problem.spacing import point_tree

_SLACK = 1 + 1e-12  # so that rounding never hides a pair from a tree
NEARBY = 0.08  # of the sphere's diameter, or 1,000 km: so far, `cost_nearby` is right to 10 digits


class Tariff(NamedTuple):
    """What a person costs at a site, by the distance between them through space."""

    slope: float  # for each metre over the surface
    bend: float  # 1 over the sphere's diameter; 0 on a plane
    longest: float  # beyond it the site cannot serve them
    rounding: float  # 1 if costs are rounded down to whole numbers, or else 0


class Space(NamedTuple):
    sites: Points
    homes: Points
    weight: Floats  # by customer
    cap: Floats
    tariff: Tariff
    k: int

    def limits(self, wanted: Floats) -> Floats:
        """On the prices. Where all sites in reach cost the same, a low one would save no pairs."""
        return np.minimum(self.cap, wanted) if self.tariff.slope else self.cap


def space_of(problem: Problem) -> tuple[Space, Indices, float]:
    """Also the problem's number for each site, and the objective of a plan that costs nothing.

    The required sites become the customers' caps, and those who can gain nothing are left out.
    Customers at one position become one, and so do sites.
    """
    positions = problem.source.positions()
    assert positions is not None
    layout = positions.layout
    span = layout.goal.within or 1.0
    top, further = layout.goal.pair_values(np.array([0.0, span])).tolist()
    bend = 0.5 / layout.radius if layout.radius else 0.0
    slope = (top - further) / span * layout.per_metre
    tariff = Tariff(slope, bend, layout.longest, float(layout.rounds_down))
    cap = np.full(len(problem.counts), top - problem.source.floor)
    cap = np.ceil(cap) if layout.rounds_down else cap
    nearest = positions.nearest(where(problem.required))
    served = where(nearest >= 0)
    cap[served] = top - positions.pairs(nearest[served], served)[0]
    k = problem.k - int(np.count_nonzero(problem.required))
    sites = _distinct_sites(problem, layout.sites, k)
    sites = sites[tree_order(layout.sites[sites])]
    homes = where((problem.counts > 0) & (cap > 0))
    weight = np.bincount(homes[_first_there(layout.homes[homes])], problem.counts[homes])
    homes = where(weight > 0)
    homes = homes[tree_order(layout.homes[homes])]
    points = Points.of(layout.sites[sites]), Points.of(layout.homes[homes])
    space = Space(*points, weight[homes].astype(np.float64), cap[homes], tariff, k)
    return space, sites, top * float(problem.counts.sum())


def _distinct_sites(problem: Problem, place: Floats, k: int) -> Indices:
    """One free site at each position, by choice the start's, and others only to make up k."""
    sites = where(problem.allowed & ~problem.required)
    if problem.start is not None:
        sites = sites[np.argsort(~np.isin(sites, problem.start), kind="stable")]
    is_first = _first_there(place[sites]) == np.arange(len(sites))
    missing = max(0, k - int(np.count_nonzero(is_first)))
    return np.append(sites[is_first], sites[~is_first][:missing])


def _first_there(place: Floats) -> Indices:
    """For each point, the first at its position. Sorting by one key is quicker than by three."""
    order = np.argsort(place[:, 0] + math.pi * place[:, 1] + math.e * place[:, 2], kind="stable")
    is_new = np.diff(place.take(order, 0), axis=0, prepend=np.nan).any(axis=1)
    first = np.empty(len(place), np.int32)
    first[order] = order[is_new][np.cumsum(is_new) - 1]
    return first


@inner
def cost_of(tariff: Tariff, square: float) -> float:
    """From the square of the distance through space."""
    if square > tariff.longest * tariff.longest:
        return np.inf
    if square * tariff.bend * tariff.bend <= NEARBY * NEARBY:
        return cost_nearby(tariff, square)
    return math.asin(min(1.0, math.sqrt(square) * tariff.bend)) / tariff.bend * tariff.slope


@inner
def cost_nearby(tariff: Tariff, square: float) -> float:
    """By the start of the arcsine's series, which suits vector instructions and never errs high."""
    sines = square * tariff.bend * tariff.bend
    stretch = 1 + sines * (1 / 6 + sines * (3 / 40 + sines * (15 / 336)))
    cost = math.sqrt(square) * stretch * tariff.slope
    return np.floor(cost) if tariff.rounding else cost


@inner
def cost_between(space: Space, site: int, customer: int) -> float:
    sites, homes = space.sites.place, space.homes.place
    x, y = sites[site, 0] - homes[customer, 0], sites[site, 1] - homes[customer, 1]
    z = sites[site, 2] - homes[customer, 2]
    return cost_of(space.tariff, x * x + y * y + z * z)


@inner
def reach_of(tariff: Tariff, cost: float) -> float:
    """No site that costs less is farther away. It is negative if there can be none."""
    if cost <= 0:
        return -1.0
    return min(tariff.longest, (cost + tariff.rounding) / tariff.slope) * _SLACK


def least_cost(space: Space) -> float:
    """With every site open."""
    cost = point_tree(space.sites.place).query(space.homes.place)[0] * (1 - 1e-15)
    _to_costs(space.tariff, cost)
    return float(space.weight @ np.minimum(cost, space.cap))


@kernel
def _to_costs(tariff: Tariff, distance: Floats) -> None:
    for i in range(len(distance)):
        distance[i] = cost_of(tariff, distance[i] * distance[i])


def reaches(tariff: Tariff, costs: Floats) -> Floats:
    reach = np.empty(len(costs))
    _fill_reaches(tariff, costs, reach)
    return reach


@kernel
def _fill_reaches(tariff: Tariff, costs: Floats, reach: Floats) -> None:
    for i in range(len(costs)):
        reach[i] = reach_of(tariff, costs[i])
