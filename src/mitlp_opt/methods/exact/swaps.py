"""Local search: swap, add or drop one site at a time, each move checked by an exact assignment.

With the other sites' prices held, closing a site drops its customers to their second choice. That
is still a dual solution, so the estimate is an upper bound on the swap's gain. Without capacities
it is the gain itself.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import uint32

from mitlp_opt.core.arrays import Floats, Indices
from mitlp_opt.core.control import Control
from mitlp_opt.core.jit import kernel
from mitlp_opt.methods.assignment.transport import Preferences
from mitlp_opt.methods.exact.plans import Plans, Solution
from mitlp_opt.methods.exact.pricing import GainBuffer, Pricer, Subproblem, gather_gains, select
from mitlp_opt.problem.problem import Problem
from mitlp_opt.problem.rules import NO_ROWS, Room, may_swap

_SLOTS_CHECKED = 3
ANY_SLOT, NO_SLOT = -1, -2
_NO_SITE = -1


class SwapLimits(NamedTuple):
    """Which open sites each newcomer may replace, under the spacing and the rows."""

    only: Indices  # by newcomer: the one slot, ANY_SLOT or NO_SLOT
    opened: Indices  # by slot: its site, and last none
    room: Room


@kernel
def estimate_swaps(
    subproblem: Subproblem,
    preferences: Preferences,
    loss: Floats,
    sites: Indices,
    limits: SwapLimits,
    buffer: GainBuffer,
    estimate: Floats,
    gain: Floats,
    replaced: Indices,
) -> None:
    """For each of `sites`, its best `gain` and the open site `replaced`.

    `loss` is what closing each open site costs; its last entry stands for closing none.
    """
    columns, capacity, bonus, _, counts = subproblem
    best, second, holder = preferences
    only, opened, room = limits
    for i, site in enumerate(sites):
        customers = columns.customer[columns.start[site] : columns.end[site]]
        values = columns.value[columns.start[site] : columns.end[site]]
        size = gather_gains(columns, site, counts, best, 0.0, buffer)
        worth, level = select(buffer, size, capacity[site], 0.0)
        for slot in range(len(loss)):
            fits = only[i] == ANY_SLOT or only[i] == slot
            if fits and room.row.shape[1]:
                fits = may_swap(room, site, opened[slot])
            estimate[slot] = worth - loss[slot] if fits else -np.inf
        for pair in range(len(values)):
            j = uint32(customers[pair])
            net = values[pair] - level
            if net > second[j]:
                estimate[holder[j]] += counts[j] * (min(net, best[j]) - second[j])
        # That counts every freed customer, though not all may fit. Check the likeliest swaps.
        gain[i], replaced[i] = -np.inf, 0
        for _ in range(_SLOTS_CHECKED):
            leaving = 0
            for slot in range(len(loss)):
                if estimate[slot] > estimate[leaving]:
                    leaving = slot
            net = estimate[leaving]
            if net <= gain[i]:
                break
            if net + bonus[site] > 0 and net > worth - loss[leaving]:
                size = 0
                for pair in range(len(values)):
                    j = uint32(customers[pair])
                    buffer.gain[size] = values[pair] - (
                        second[j] if holder[j] == leaving else best[j]
                    )
                    buffer.weight[size] = counts[j]
                    size += buffer.gain[size] > 0
                net = select(buffer, size, capacity[site], level)[0] - loss[leaving]
            if net > gain[i]:
                gain[i], replaced[i] = net, leaving
            estimate[leaving] = -np.inf
        gain[i] += bonus[site]


class Swapper:
    def __init__(self, problem: Problem, pricer: Pricer, plans: Plans, control: Control) -> None:
        self._problem = problem
        self._pricer = pricer
        self._plans = plans
        self._control = control

    def improve(
        self,
        solution: Solution,
        candidates: Indices,
        patience: int,
        is_enough: Callable[[], bool] = lambda: False,
    ) -> Solution:
        """Take improving moves until none is left, or `patience` in a row have failed."""
        failed: set[tuple[int, int]] = set()
        misses = 0
        while True:
            before, loss = solution, self._closing_loss(solution)
            for site, estimate, slot in self._promising_moves(solution, loss, candidates):
                if is_enough():
                    return solution
                leaving = before.sites[slot] if slot < len(before.sites) else _NO_SITE
                if solution is not before:  # the estimate is out of date
                    if site == _NO_SITE:
                        continue
                    gains, slots = self._estimate(solution, loss, np.array([site], np.int32))
                    estimate, slot = gains[0], slots[0]
                    leaving = solution.sites[slot] if slot < len(solution.sites) else _NO_SITE
                if estimate <= solution.noise or (site, leaving) in failed:
                    continue
                self._control.report("swapping sites")
                trial = self._move(solution, site, slot)
                if trial.value > solution.value + solution.noise:
                    solution, loss, misses = trial, self._closing_loss(trial), 0
                else:
                    failed.add((site, leaving))
                    misses += 1
                    if misses >= patience:
                        break
            if solution is before or misses >= patience:
                return solution

    def newcomers(self, solution: Solution, sites: Indices) -> Indices:
        """`sites`, without those for which plainly no swap makes room."""
        only, _, room = self._limits(solution, sites)
        if not len(room.row):
            return sites
        freed = np.zeros(len(room.spare))
        np.maximum.at(freed, room.row[solution.sites], room.use[solution.sites])
        fits = (room.use[sites] <= (room.spare + freed)[room.row[sites]]).all(axis=1)
        return np.asarray(sites[fits & (only != NO_SLOT)])

    def _limits(self, solution: Solution, sites: Indices) -> SwapLimits:
        only, rules = np.full(len(sites), ANY_SLOT, np.int32), self._problem.rules
        opened = np.append(solution.sites, _NO_SITE).astype(np.int32)
        if rules is None:
            return SwapLimits(only, opened, NO_ROWS)
        first, second = rules.spacing.in_the_way(solution.sites, sites, most=2).T
        only[first >= 0], only[second >= 0] = first[first >= 0], NO_SLOT
        return SwapLimits(only, opened, rules.room(solution.sites))

    def _promising_moves(
        self, solution: Solution, loss: Floats, candidates: Indices
    ) -> list[tuple[int, float, int]]:
        """(site to open, estimated gain, slot to close), best first."""
        sites = candidates[~np.isin(candidates, solution.sites)]
        gain, slot = self._estimate(solution, loss, sites)
        if not self._problem.exactly_k:
            drops = np.arange(len(solution.sites), dtype=np.int32)
            if (rules := self._problem.rules) and rules.has_lows:
                drops = drops[[not rules.lacks(np.delete(solution.sites, it)) for it in drops]]
            sites = np.append(sites, np.full_like(drops, _NO_SITE))
            gain, slot = np.append(gain, -loss[drops]), np.append(slot, drops)
        order = np.argsort(-gain, kind="stable")[: np.count_nonzero(gain > solution.noise)]
        return list(zip(sites[order].tolist(), gain[order], slot[order].tolist(), strict=True))

    def _closing_loss(self, solution: Solution) -> Floats:
        """At least what closing each open site costs; then 0 if one more site may open."""
        problem, sites = self._problem, solution.sites
        best, second, holder = solution.transport.preferences
        loss = np.bincount(holder, problem.counts * (best - second), len(sites) + 1).astype(
            np.float64
        )
        loss[:-1] += problem.bonus[sites]
        loss[:-1] += self._pricer.capacity[sites] * solution.transport.site_price
        loss[:-1][problem.required[sites]] = np.inf
        loss[-1] = 0.0 if len(sites) < problem.k else np.inf
        return loss

    def _estimate(self, solution: Solution, loss: Floats, sites: Indices) -> tuple[Floats, Indices]:
        pricer, preferences = self._pricer, solution.transport.preferences

        def estimate(chunk: Indices) -> tuple[Floats, Indices]:
            out = np.empty(len(chunk)), np.empty(len(chunk), np.int32)
            scratch = pricer.buffer(), np.empty(len(loss))
            limits = self._limits(solution, chunk)
            estimate_swaps(pricer.subproblem, preferences, loss, chunk, limits, *scratch, *out)
            return out

        pieces = [(np.empty(0), sites[:0]), *self._control.map(estimate, pricer.chunks(sites))]
        return np.concatenate([gain for gain, _ in pieces]), np.concatenate([s for _, s in pieces])

    def _move(self, solution: Solution, site: int, slot: int) -> Solution:
        stays = np.arange(len(solution.sites)) != slot
        sites, price = solution.sites[stays], solution.transport.site_price[stays]
        if site != _NO_SITE:
            freed = solution.transport.preferences.without(slot)
            sites = np.append(sites, np.int32(site))
            price = np.append(price, self._pricer.filling_price(site, freed))
        renumbered = np.append(np.where(stays, np.cumsum(stays) - 1, -1), len(sites))
        assigned = renumbered.astype(np.int32)[solution.transport.preferences.site]
        return self._plans.evaluate(sites, price, assigned, must_beat=solution.value)
