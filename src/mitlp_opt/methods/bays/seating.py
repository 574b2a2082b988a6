"""Seating customers at sites that are already chosen.

With bays this is no longer a flow, since a visit needs one bay for all of its moments. The sites
take turns to pick their best visits at the customers' prices, plus a penalty for a customer whom
another site has taken and less one for a customer whom none has. The prices follow the claims, and
the penalty grows until no claim is contested: an augmented Lagrangian, solved block by block.
"""

import numpy as np

from mitlp_opt.core.arrays import Counts, Floats, Indices
from mitlp_opt.core.control import Control
from mitlp_opt.core.jit import kernel
from mitlp_opt.methods.bays.pricing import LOWEST_RETURN, Pricer
from mitlp_opt.methods.bays.schedule import (
    Graph,
    Offers,
    Terms,
    Timetable,
    clock_of,
    day_of,
    rent,
    schedule,
)
from mitlp_opt.problem.problem import Assignment

_FIRST_PENALTY, _LAST_PENALTY = 0.003, 0.3  # as shares of a typical value
_PRICE_STEP = 0.3  # as a share of the penalty
_CLOSING_SWEEPS = 3
_SHARE_OF_THE_REST = 0.8  # of the time, which leaves some for the closing sweeps


@kernel
def take_turns(
    table: Timetable,
    terms: Terms,
    sites: Indices,
    counts: Counts,
    price: Floats,
    floor: float,
    penalty: float,
    claims: Counts,
    offers: Offers,
    graph: Graph,
) -> None:
    """Each site gives up its customers and picks again. An infinite penalty allows no contest."""
    for site in sites:
        before, level, size = table.price_before[clock_of(table, site)], table.level[site], 0
        least_return = table.least_return[site] if penalty < np.inf else LOWEST_RETURN
        for pair in range(table.start[site], table.end[site]):
            customer = table.customer[pair]
            claims[customer] -= table.taken[pair]
            free = counts[customer] - claims[customer]
            cost = level[day_of(table, pair)] + rent(before, table.first[pair], table.last[pair])
            enough = least_return * cost
            gain = table.value[pair] - max(floor, price[customer] - penalty)
            offers.pair[size], offers.gain[size], offers.units[size] = pair, gain, free
            size += (free > 0) & (gain > enough)
            gain = table.value[pair] - price[customer] - penalty * (1 + 2 * (free < 0))
            contested = min(claims[customer], counts[customer])
            offers.pair[size], offers.gain[size], offers.units[size] = pair, gain, contested
            size += (contested > 0) & (gain > enough)
        schedule(table, terms, site, offers, size, graph)
        for i in range(size):
            claims[table.customer[offers.pair[i]]] += offers.amount[i]


class Seating:
    """The claims of some open sites, each with the bays that `terms` allows it."""

    def __init__(
        self, pricer: Pricer, terms: Terms, counts: Counts, floor: float, control: Control
    ) -> None:
        self.claims = np.zeros(len(counts), np.int64)
        self.sites: Indices = np.empty(0, np.int32)
        self._pricer, self._terms, self._counts, self._floor = pricer, terms, counts, floor
        self._control = control

    def open(self, sites: Indices) -> None:
        """Add sites, with no customers yet."""
        self._pricer.load(sites)
        for site in sites:
            self._pricer.table.taken[self._pricer.column(site)] = 0
        self.sites = np.append(self.sites, sites)

    def fill(self, sites: Indices) -> None:
        """Each of `sites` in turn takes the best of its own customers and the unseated."""
        self._turn(sites, np.full(len(self._counts), self._floor), np.inf)

    def negotiate(
        self, price: Floats, scale: float, sweeps: int, random: np.random.Generator
    ) -> None:
        """Start from `price`, and end with no customer claimed twice.

        Where the time left will not do for `sweeps`, the penalty grows with the clock.
        """
        price, control = price.copy(), self._control
        began, seconds = control.seconds, _SHARE_OF_THE_REST * control.remaining
        for sweep in range(sweeps):
            done = max(sweep / max(1, sweeps - 1), (control.seconds - began) / (seconds + 1e-9))
            if done > 1:
                break
            penalty = scale * _FIRST_PENALTY * (_LAST_PENALTY / _FIRST_PENALTY) ** done
            self._turn(random.permutation(self.sites), price, penalty)
            excess = self.claims / self._counts - 1
            if not np.where(price > self._floor, excess, np.maximum(excess, 0)).any():
                break
            price += _PRICE_STEP * penalty * excess
            np.maximum(price, self._floor, out=price)
        for _ in range(_CLOSING_SWEEPS):
            self.fill(random.permutation(self.sites))

    def assignment(self) -> Assignment:
        table = self._pricer.table
        columns = [self._pricer.column(site) for site in self.sites]
        parts = [column.start + np.flatnonzero(table.taken[column]) for column in columns]
        pairs = np.concatenate([np.empty(0, np.int64), *parts])
        site = np.repeat(self.sites, [len(part) for part in parts])
        return Assignment(site, table.customer[pairs], table.taken[pairs], table.value[pairs])

    def _turn(self, sites: Indices, price: Floats, penalty: float) -> None:
        pricer, demand = self._pricer, (self._counts, price, self._floor, penalty, self.claims)
        for run in pricer.runs_of(sites):
            self._control.check()
            with pricer.room() as room:
                take_turns(pricer.table, self._terms, run, *demand, *room)
        pricer.effort += 40 * int(pricer.lengths(sites).sum()) + 20_000
