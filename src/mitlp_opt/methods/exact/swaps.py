"""Local search: swap, add or drop one site at a time, each move checked by an exact assignment.

With the other sites' prices held, closing a site drops its customers to their second choice. That
is still a dual solution, so the estimate is an upper bound on the swap's gain. Without capacities
it is the gain itself.
"""

from typing import NamedTuple

import numpy as np
from numba import uint32

from mitlp_opt.core.arrays import Floats, Indices
from mitlp_opt.core.control import Control
from mitlp_opt.core.jit import kernel
from mitlp_opt.methods.assignment.transport import Preferences
from mitlp_opt.methods.exact.plans import Layout, Plans
from mitlp_opt.methods.exact.pricing import Basket, Market, Pricer, gather_gains, select
from mitlp_opt.problem.problem import Problem

_RIVALS_CHECKED = 3
ANY_SLOT, NO_SLOT = -1, -2


class Leeway(NamedTuple):
    """Which open sites each newcomer may replace, under a budget and a spacing."""

    only: Indices  # by newcomer: the one slot, ANY_SLOT or NO_SLOT
    lacking: Floats  # by newcomer: what it costs beyond the budget that is left
    freed: Floats  # by slot: its cost


@kernel
def estimate_swaps(
    market: Market,
    preferences: Preferences,
    loss: Floats,
    sites: Indices,
    leeway: Leeway,
    basket: Basket,
    hope: Floats,
    gain: Floats,
    replaced: Indices,
) -> None:
    """For each of `sites`, its best `gain` and the open site `replaced`.

    `loss` is what closing each open site costs; its last entry stands for closing none.
    """
    columns, capacity, bonus, _, counts = market
    best, second, holder = preferences
    for i, site in enumerate(sites):
        customers = columns.customer[columns.start[site] : columns.end[site]]
        values = columns.value[columns.start[site] : columns.end[site]]
        size = gather_gains(columns, site, counts, best, 0.0, basket)
        worth, level = select(basket, size, capacity[site], 0.0)
        for slot in range(len(loss)):
            is_clear = leeway.only[i] == ANY_SLOT or leeway.only[i] == slot
            fits = is_clear and leeway.freed[slot] >= leeway.lacking[i]
            hope[slot] = worth - loss[slot] if fits else -np.inf
        for pair in range(len(values)):
            j = uint32(customers[pair])
            net = values[pair] - level
            if net > second[j]:
                hope[holder[j]] += counts[j] * (min(net, best[j]) - second[j])
        # That counts every freed customer, though not all may fit. Check the likeliest swaps.
        gain[i], replaced[i] = -np.inf, 0
        for _ in range(_RIVALS_CHECKED):
            rival = 0
            for slot in range(len(loss)):
                if hope[slot] > hope[rival]:
                    rival = slot
            net = hope[rival]
            if net <= gain[i]:
                break
            if net + bonus[site] > 0 and net > worth - loss[rival]:
                size = 0
                for pair in range(len(values)):
                    j = uint32(customers[pair])
                    basket.gain[size] = values[pair] - (
                        second[j] if holder[j] == rival else best[j]
                    )
                    basket.weight[size] = counts[j]
                    size += basket.gain[size] > 0
                net = select(basket, size, capacity[site], level)[0] - loss[rival]
            if net > gain[i]:
                gain[i], replaced[i] = net, rival
            hope[rival] = -np.inf
        gain[i] += bonus[site]


_NO_SITE = -1


class Swapper:
    def __init__(self, problem: Problem, pricer: Pricer, plans: Plans, control: Control) -> None:
        self._problem = problem
        self._pricer = pricer
        self._plans = plans
        self._control = control

    def improve(self, layout: Layout, candidates: Indices, patience: int) -> Layout:
        """Take improving moves until none is left, or `patience` in a row have failed."""
        failed: set[tuple[int, int]] = set()
        misses = 0
        while True:
            before, loss = layout, self._closing_loss(layout)
            for site, hope, slot in self._hopeful_moves(layout, loss, candidates):
                leaving = before.sites[slot] if slot < len(before.sites) else _NO_SITE
                if layout is not before:  # the estimate is out of date
                    if site == _NO_SITE:
                        continue
                    gains, slots = self._estimate(layout, loss, np.array([site], np.int32))
                    hope, slot = gains[0], slots[0]
                    leaving = layout.sites[slot] if slot < len(layout.sites) else _NO_SITE
                if hope <= _rounding(layout) or (site, leaving) in failed:
                    continue
                self._control.report("swapping sites")
                trial = self._move(layout, site, slot)
                if trial.value > layout.value + _rounding(layout):
                    layout, loss, misses = trial, self._closing_loss(trial), 0
                else:
                    failed.add((site, leaving))
                    misses += 1
                    if misses >= patience:
                        break
            if layout is before or misses >= patience:
                return layout

    def leeway(self, layout: Layout, sites: Indices) -> Leeway:
        only, rules = np.full(len(sites), ANY_SLOT, np.int32), self._problem.rules
        if rules is None:
            return Leeway(only, np.zeros(len(sites)), np.zeros(len(layout.sites) + 1))
        first, second = rules.in_the_way(layout.sites, sites, most=2).T
        only[first >= 0], only[second >= 0] = first[first >= 0], NO_SLOT
        lacking = rules.cost[sites] - rules.spare(layout.sites)
        return Leeway(only, lacking, np.append(rules.cost[layout.sites], 0.0))

    def _hopeful_moves(
        self, layout: Layout, loss: Floats, candidates: Indices
    ) -> list[tuple[int, float, int]]:
        """(site to open, estimated gain, slot to close), best first."""
        sites = candidates[~np.isin(candidates, layout.sites)]
        gain, slot = self._estimate(layout, loss, sites)
        if not self._problem.exactly_k:
            drops = np.arange(len(layout.sites), dtype=np.int32)
            sites = np.append(sites, np.full_like(drops, _NO_SITE))
            gain, slot = np.append(gain, -loss[:-1]), np.append(slot, drops)
        order = np.argsort(-gain, kind="stable")[: np.count_nonzero(gain > _rounding(layout))]
        return list(zip(sites[order].tolist(), gain[order], slot[order].tolist(), strict=True))

    def _closing_loss(self, layout: Layout) -> Floats:
        """At least what closing each open site costs; then 0 if one more site may open."""
        problem, sites = self._problem, layout.sites
        best, second, holder = layout.transport.preferences
        loss = np.bincount(holder, problem.counts * (best - second), len(sites) + 1).astype(
            np.float64
        )
        loss[:-1] += problem.bonus[sites]
        loss[:-1] += self._pricer.capacity[sites] * layout.transport.site_price
        loss[:-1][problem.required[sites]] = np.inf
        loss[-1] = 0.0 if len(sites) < problem.k else np.inf
        return loss

    def _estimate(self, layout: Layout, loss: Floats, sites: Indices) -> tuple[Floats, Indices]:
        pricer, preferences = self._pricer, layout.transport.preferences

        def estimate(chunk: Indices) -> tuple[Floats, Indices]:
            out = np.empty(len(chunk)), np.empty(len(chunk), np.int32)
            scratch = pricer.basket(), np.empty(len(loss))
            leeway = self.leeway(layout, chunk)
            estimate_swaps(pricer.market, preferences, loss, chunk, leeway, *scratch, *out)
            return out

        parts = [(np.empty(0), sites[:0]), *self._control.map(estimate, pricer.chunks(sites))]
        return np.concatenate([gain for gain, _ in parts]), np.concatenate([s for _, s in parts])

    def _move(self, layout: Layout, site: int, slot: int) -> Layout:
        stays = np.arange(len(layout.sites)) != slot
        sites, price = layout.sites[stays], layout.transport.site_price[stays]
        if site != _NO_SITE:
            # The newcomer starts at the price that would just fill it.
            best, second, holder = layout.transport.preferences
            newcomer = np.array([site], np.int32)
            freed = np.where(holder == slot, second, best)
            self._pricer.known_worths(newcomer, freed, self._problem.counts)
            sites = np.append(sites, newcomer)
            price = np.append(price, self._pricer.threshold[site])
        renumbered = np.append(np.where(stays, np.cumsum(stays) - 1, -1), len(sites))
        seat = renumbered.astype(np.int32)[layout.transport.preferences.site]
        return self._plans.evaluate(sites, price, seat, must_beat=layout.value)


def _rounding(layout: Layout) -> float:
    return 1e-13 * abs(layout.value) + 1e-12
