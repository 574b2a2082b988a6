"""A primal-dual method for the linear relaxation, with a step size for each variable.

It is Chambolle and Pock's, in Hamedani and Aybat's form for a saddle point that is not bilinear.
A site's share rises while its worth exceeds the rent, and a customer's price rises while the sites
that cost less hold under one share. One step size for all, as in the volume algorithm, cannot suit
a city and a wilderness at once. Nothing here is a bound: that comes from pricing all the sites.
"""

from typing import NamedTuple

import numpy as np
from numba import uint32, uint64

from mitlp_opt.core.arrays import Floats, Indices, Mask
from mitlp_opt.core.control import Control
from mitlp_opt.core.jit import inner, kernel
from mitlp_opt.methods.spatial.rows import Rows

_PRICE_PACE = 0.3  # against that of the shares
_CLOSED_PACE = 0.3  # of a site with no share, against the others
_TIE = 1 + 1e-6  # the rows' costs have single precision
_LEAST_RENT = 1e-30  # where sites are to spare it falls for ever
_PAIRS_BETWEEN_CHECKS = 30_000_000
_NOW, _TOTAL, _PACE, _K = range(4)  # the places in `_Sites.rent`, which kernels change


class Point(NamedTuple):
    """A solution of the relaxation and of its dual."""

    share: Floats  # by site: how far it is open
    price: Floats  # by customer
    rent: float  # the price of opening a site


class Program(NamedTuple):
    """The relaxation on some sites."""

    sites: Indices
    chunks: list[Rows]
    weight: Floats
    limit: Floats  # by customer: their highest price
    scale: Floats  # by customer: about how far their price may have to move
    fixed: Mask  # by site: it is open
    k: int | None  # without it the rent stands, and each site pays only its `part` of that
    part: Floats


class _Sites(NamedTuple):
    share: Floats
    total: Floats  # of the shares, over the steps
    profit: Floats  # at the last step
    pace: Floats
    fixed: Mask
    part: Floats
    rent: Floats  # now, its total over the steps, its pace, and the number of sites sought


class _Customers(NamedTuple):
    price: Floats
    total: Floats
    pace: Floats
    weight: Floats
    limit: Floats


def price_scales(chunks: list[Rows], sites: int, weight: Floats, point: Point) -> Floats:
    """By customer, the rent shared among the people of a site that would serve them."""
    people, scale = np.zeros(sites), np.empty(len(weight))
    for rows in chunks:
        _spread(rows, point.price, weight, people)
    for rows in chunks:
        _gather(rows, point.price, people / point.rent, scale, True)
    with_no_site = point.price + point.rent / max(1.0, people.mean())
    return np.divide(1, scale, out=with_no_site, where=scale > 0)


def take_steps(
    program: Program, point: Point, steps: int, control: Control, pace: float = 1.0
) -> tuple[Point, Point]:
    """The last of so many steps from `point`, and their average, which is steadier."""
    core, chunks, weight, limit, scale, fixed, k, part = program
    share, price, rent = point.share[core], np.minimum(point.price, limit), point.rent
    activity = np.where(share > 0, 1.0, _CLOSED_PACE)
    load, crowding, stake = np.zeros(len(share)), np.empty(len(price)), weight * scale
    for rows in chunks:
        _spread(rows, price, stake, load)
        _gather(rows, price, activity, crowding, False)
    worths = np.array([rows.worths(weight, price, len(share)) for rows in chunks])
    site_pace = pace * activity / (_PRICE_PACE * (load + rent * (0.1 if k is None else 1)))
    rent_pace = 0.0 if k is None else _PRICE_PACE * rent / activity.sum()
    profit, rents = worths.sum(axis=0) - rent * part, np.array([rent, 0.0, rent_pace, k or 0])
    sites = _Sites(share, np.zeros(len(share)), profit, site_pace, fixed, part, rents)
    price_pace = _PRICE_PACE * scale / crowding.clip(1)
    customers = _Customers(price, np.zeros(len(price)), price_pace, weight, limit)

    def step_prices(i: int) -> None:
        _step_prices(chunks[i], customers, share, worths[i])

    at_once = 1 if len(chunks) > 1 else 1 + _PAIRS_BETWEEN_CHECKS // (chunks[0].pairs + len(price))
    for done in range(0, steps, at_once):
        control.check()
        if len(chunks) == 1:
            _step_both(chunks[0], sites, customers, worths[0], min(at_once, steps - done))
            continue
        _step_shares(sites, worths.sum(axis=0))
        for _ in control.map(step_prices, range(len(chunks))):
            pass
    last, mean = np.zeros((2, len(point.share)))
    last[core], mean[core] = share, sites.total / steps
    now, total = float(rents[_NOW]), float(rents[_TOTAL])
    return Point(last, price, now), Point(mean, customers.total / steps, total / steps)


@inner
def _end_of_cheap(rows: Rows, row: int, price: float) -> int:
    """Where the sites end that cost no more than the price. The nearest always counts."""
    end: int = min(rows.start[row] + 1, rows.start[row + 1])
    while end < rows.start[row + 1] and rows.cost[end] <= price * _TIE:
        end += 1
    return end


@kernel
def _spread(rows: Rows, price: Floats, by_customer: Floats, by_site: Floats) -> None:
    """Add each customer's figure to their cheap sites."""
    for row in range(len(rows.start) - 1):
        j = rows.first + row
        for site in rows.site[rows.start[row] : _end_of_cheap(rows, row, price[j])]:
            by_site[site] += by_customer[j]


@kernel
def _gather(rows: Rows, price: Floats, by_site: Floats, by_customer: Floats, mean: bool) -> None:
    """The sum, or the mean, over each customer's cheap sites."""
    for row in range(len(rows.start) - 1):
        j, total = rows.first + row, 0.0
        sites = rows.site[rows.start[row] : _end_of_cheap(rows, row, price[j])]
        for site in sites:
            total += by_site[site]
        by_customer[j] = total / max(1, len(sites) * mean)


@kernel
def _step_both(rows: Rows, sites: _Sites, customers: _Customers, worth: Floats, steps: int) -> None:
    for _ in range(steps):
        _step_shares(sites, worth)
        _step_prices(rows, customers, sites.share, worth)


@kernel
def _step_shares(sites: _Sites, worth: Floats) -> None:
    opened, rent = 0.0, sites.rent[_NOW]
    for i in range(len(worth)):
        profit = worth[i] - rent * sites.part[i]
        moved = sites.share[i] + sites.pace[i] * (2 * profit - sites.profit[i])
        sites.share[i], sites.profit[i] = min(1.0, max(1.0 * sites.fixed[i], moved)), profit
        sites.total[i] += sites.share[i]
        opened += sites.share[i]
    moved = rent + sites.rent[_PACE] * (opened - sites.rent[_K])
    sites.rent[_NOW] = max(0.9 * rent, _LEAST_RENT, moved)
    sites.rent[_TOTAL] += sites.rent[_NOW]


@kernel
def _step_prices(rows: Rows, customers: _Customers, share: Floats, worth: Floats) -> None:
    """The step is implicit, so a price that belongs at a site's cost lands exactly there."""
    worth[:] = 0.0
    for row in range(len(rows.start) - 1):
        j, begin = uint64(rows.first + row), uint64(rows.start[row])
        end, step, people = uint64(rows.start[row + 1]), customers.pace[j], customers.weight[j]
        level, pair = customers.price[j] + step, begin
        while pair < end and rows.cost[pair] < level:
            level = max(np.float64(rows.cost[pair]), level - step * share[uint32(rows.site[pair])])
            pair += uint64(1)
        customers.price[j] = level = min(level, customers.limit[j])
        customers.total[j] += level
        while begin < pair:
            worth[uint32(rows.site[begin])] += people * max(0.0, level - rows.cost[begin])
            begin += uint64(1)
