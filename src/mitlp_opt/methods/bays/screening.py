"""Ceilings on the worth of sites, for a city with too many to list the visits of all.

Any prices on the moments bound a site, so one set of prices by time of day bounds them all. The
pairs of a site's outline pay for the time of their visit. Any other customer who comes near is
taken to be worth their own ceiling, and to pay the least that their stay can cost. The prices
are fitted to a few classes of sites by size, and each site gets the least of its bounds.
"""

import math

import numpy as np

from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, where
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.jit import kernel
from mitlp_opt.methods.bays.pricing import Pricer
from mitlp_opt.methods.bays.schedule import Terms
from mitlp_opt.methods.exact.pricing import gain_above
from mitlp_opt.problem.bays import Bays
from mitlp_opt.problem.problem import Problem

_SLOT = 5.0  # minutes
_LAPS = 4  # of the clock: room for any arrival, its uncertainty and a stay
_CLASSES = (80, 200)  # where each stands among the sites by size, in multiples of k
_FIRST_ROUGH = 140  # likewise: true values seldom rule out a larger site, which needs its flow
_SITES_A_CLASS, _FITTING_STEPS = 24, 120
_MOST_TRACED = 6000  # customers whose nearby sites are looked up; the others count everywhere
_RISE, _MOST_RISES = 1.03, 20
_SITES_A_CHUNK = 2000


@kernel
def surpluses(columns: Columns, sites: Indices, counts: Counts, price: Floats, out: Floats) -> None:
    """By site, the sum of `count * max(0, value - price)`."""
    for i, site in enumerate(sites):
        out[i] = gain_above(columns, site, counts, price, 0.0)


@kernel
def least_rents(
    earliest: Floats, latest: Floats, stays: Floats, before: Floats, rent: Floats
) -> None:
    """By customer, the least that a stay can cost. Times are in slots.

    `before` sums the prices of the earlier slots, over a few laps of the clock. The cost is linear
    between the arrivals at which the stay begins or ends with a slot, so only those are tried.
    """
    for customer in range(len(rent)):
        arrival, stay, rent[customer] = earliest[customer], stays[customer], np.inf
        while True:
            end = arrival + stay
            a, b = int(arrival), int(end)
            cost = before[b] + (end - b) * (before[b + 1] - before[b])
            cost -= before[a] + (arrival - a) * (before[a + 1] - before[a])
            rent[customer] = min(rent[customer], cost)
            if not arrival < latest[customer]:
                break
            arrival = min(latest[customer], arrival + max(1e-9, min(a + 1 - arrival, b + 1 - end)))


class Screen:
    """`ceiling` holds, by site, at any prices of at least 0. It is tightest near `price`."""

    def __init__(
        self,
        problem: Problem,
        bays: Bays,
        most: Counts,
        sites: Indices,
        price: Floats,
        control: Control,
    ) -> None:
        self.ceiling: Floats = np.full(len(problem.site_ids), np.inf)
        self._problem, self._control = problem, control
        # For each class: the listed pairs that gain, and by site what the bound has besides.
        self._bounds: list[tuple[Columns, Floats]] = []
        self._most, self._is_rough = most, np.zeros(len(most), np.bool_)
        times = problem.source.visit_times()
        if times is None or not math.isfinite(bays.period):
            columns, rest = problem.source.outline(control)
            # A whole column bounds its site as if it had a bay for everyone.
            self._bounds.append((columns, np.where(rest > -np.inf, np.inf, 0.0)))
            self._schedule_each(bays, most, sites[rest[sites] > -np.inf])
            self.ceiling[sites] = self.at(sites, np.zeros(len(problem.counts)))
            return
        self._times, self._slots = times, round(bays.period / _SLOT)
        columns, rest = problem.source.outline(control)
        by_size = sites[np.argsort(-columns.lengths[sites], kind="stable")]
        firsts = (min(rank * problem.k, len(sites) // 2) for rank in _CLASSES)
        classes = [by_size[first : first + 10 * _SITES_A_CLASS : 10].copy() for first in firsts]
        self._unlisted_value = rest[sites].max() - times.below_rest
        typical = [(each, float(most[each].mean()), price) for each in classes]
        self._true_prices = [
            self._fitted(*each, least_gain=np.zeros(len(price))) for each in typical
        ]
        self._is_rough[by_size[min(_FIRST_ROUGH * problem.k, len(sites) // 2) :]] = True
        prices = [self._fitted(*each, least_gain=self._unlisted_value) for each in typical]
        for each in prices:
            # Low prices suit small sites, but every gainer who is not traced loosens all bounds.
            for _ in range(_MOST_RISES):
                if np.count_nonzero(self._unlisted_gains(each)) <= _MOST_TRACED:
                    break
                each *= _RISE
        gains = [self._unlisted_gains(each) for each in prices]
        listed = self._listed_gains(prices, gains)
        for each, gaining, unlisted in zip(prices, listed, self._nearby(gains), strict=True):
            self._bounds.append((gaining, most * each.sum() + unlisted))
        self.ceiling[sites] = self.at(sites, np.zeros(len(problem.counts)))

    def at(self, sites: Indices, price: Floats) -> Floats:
        """Lower ceilings, which hold at the customers' `price`."""
        ceiling, listed = self.ceiling[sites], np.empty(len(sites))
        for gaining, besides in self._bounds:
            surpluses(gaining, sites, self._problem.counts, price, listed)
            ceiling = np.minimum(ceiling, besides[sites] + listed)
        return ceiling

    def refined(self, sites: Indices) -> Floats:
        """The ceilings, lowered for small sites by their true values, which spares a flow."""

        def refine(some: Indices) -> None:
            columns, _, stops = self._problem.source.details(some)
            assert stops is not None
            start, rent = stops.arrival / _SLOT % self._slots, np.empty(len(stops.stay))
            total, places = np.empty(len(some)), np.arange(len(some), dtype=np.int32)
            for prices in self._true_prices:
                least_rents(start, start, stops.stay / _SLOT, _price_before(prices), rent)
                gains = columns._replace(value=columns.value - rent)
                surpluses(gains, places, self._problem.counts, free, total)
                bound = self._most[some] * prices.sum() + total
                self.ceiling[some] = np.minimum(self.ceiling[some], bound)

        rough, free = sites[self._is_rough[sites]], np.zeros(len(self._problem.counts))
        list(self._control.map(refine, [rough[span] for span in spans(len(rough), 32)]))
        self._is_rough[rough] = False
        return self.ceiling[sites]

    def _schedule_each(self, bays: Bays, most: Counts, sites: Indices) -> None:
        """Where nothing else is known, a site's visits are listed, priced and dropped again."""
        problem, control = self._problem, self._control
        for span in spans(len(sites), _SITES_A_CHUNK):
            pricer, some = Pricer(problem, bays, control), sites[span]
            pricer.load(some, stage=None)
            terms = Terms(most, most, pricer.capacity, np.zeros(len(most)))
            always, free = np.full(len(some), -np.inf), np.zeros(len(problem.counts))
            self.ceiling[some], _ = pricer.worths(terms, some, always, problem.counts, free)
            control.report("listing visits", span.stop / len(sites))

    def _fitted(self, sites: Indices, bays: float, price: Floats, least_gain: Floats) -> Floats:
        """Prices by slot at which those who gain by a visit fill about `bays` bays of `sites`."""
        (_, _, customer, value), _, stops = self._problem.source.details(sites)
        assert stops is not None
        gain, slots = np.maximum(value - price[customer], least_gain[customer]), self._slots
        start = stops.arrival / _SLOT % slots
        end = start + stops.stay / _SLOT
        if not len(gain):
            return np.zeros(slots)
        people = self._problem.counts[customer] / len(sites)
        ends = np.rint([start, end]).astype(np.int64)
        prices = np.full(slots, max(0.0, gain.mean()) / (end - start).mean())
        for step in np.geomspace(0.2, 0.01, _FITTING_STEPS):
            self._control.check()
            before = _price_before(prices)
            gains = gain > before[ends[1]] - before[ends[0]]
            come, go = (np.bincount(it[gains], people[gains], _LAPS * slots) for it in ends)
            present = np.cumsum(come - go).reshape(_LAPS, slots).sum(axis=0)
            prices *= np.exp(step * np.clip(present / bays - 1, -1, 1))
        return prices

    def _unlisted_gains(self, prices: Floats) -> Floats:
        """By customer, the most that they gain at a site whose outline does not list them."""
        times, slots = self._times, self._slots
        start, rent = times.earliest / _SLOT % slots, np.empty(len(times.stay))
        end = start + np.minimum((times.latest - times.earliest) / _SLOT, slots)
        least_rents(start, end, times.stay / _SLOT, _price_before(prices), rent)
        return np.asarray(np.maximum(0, self._unlisted_value - rent))

    def _listed_gains(self, prices: list[Floats], unlisted: list[Floats]) -> list[Columns]:
        """For each set of prices, the outline's pairs that gain more than that, and by how much."""
        sums = [_price_before(each) for each in prices]

        def gaining(sites: slice) -> list[Columns]:
            columns, arrival = self._times.outlined(sites)
            start, stay = arrival / _SLOT % self._slots, self._times.stay[columns.customer] / _SLOT
            found, rent = [], np.empty(len(start))
            for before, counted in zip(sums, unlisted, strict=True):
                least_rents(start, start, stay, before, rent)
                gain = columns.value - rent - counted[columns.customer]
                kept = np.flatnonzero(gain > 0)
                lengths = np.diff(np.searchsorted(kept, np.append(0, columns.end)))
                found.append(Columns.packed(lengths, columns.customer[kept], gain[kept]))
            return found

        chunks = spans(len(self.ceiling), _SITES_A_CHUNK // 8)
        parts = zip(*self._control.map(gaining, chunks, "screening sites"), strict=True)
        return [Columns.joined(each) for each in parts]

    def _nearby(self, gains: list[Floats]) -> Floats:
        """For each set of the customers' gains, their sum over those who come near each site."""
        problem, added = self._problem, np.array(gains) * self._problem.counts
        gainers = where(np.asarray(added.any(axis=0)))
        gainers = gainers[np.argsort(-added[:, gainers].sum(axis=0), kind="stable")]
        traced, everywhere = gainers[:_MOST_TRACED], added[:, gainers[_MOST_TRACED:]].sum(axis=1)
        total = np.tile(everywhere, (len(problem.site_ids), 1))
        nearby = self._control.map(
            problem.source.sites_near, list(traced[:, None]), "screening sites"
        )
        for customer, sites in zip(traced, nearby, strict=True):
            total[sites] += added[:, customer]
        return total.T


def _price_before(prices: Floats) -> Floats:
    """A little low, so that rounding the times to milliseconds cannot undercut a bound."""
    return np.asarray(np.cumsum(np.append(0, np.tile(prices, _LAPS))) * (1 - 1e-4))
