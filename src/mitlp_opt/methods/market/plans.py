"""Plans for a market: greedy, exchanges, and the best so far."""

import math

import numpy as np

from mitlp_opt.core.arrays import Floats, Indices, where
from mitlp_opt.core.control import Control
from mitlp_opt.methods.market.table import Table
from mitlp_opt.problem.market import share_out
from mitlp_opt.problem.problem import ROUNDING, Plan, Problem

_FIRST_BATCH = 8  # sites whose stale gains are worked out again together


def plan_of(problem: Problem, sites: Indices | None, control: Control) -> Plan | None:
    """No time limit or stop applies, so that sites which were found are never lost."""
    with Control(threads=control.threads) as untimed:
        return None if sites is None else Plan(sites, share_out(problem, sites, untimed))


class Plans:
    """Its sites leave out the table's fixed ones. `value` is measured from the problem's baseline,
    so that the pruner's gap is a share of the change."""

    def __init__(self, problem: Problem, table: Table, control: Control) -> None:
        self._problem, self._table, self._control = problem, table, control
        self._fixed, self.forced = where(table.fixed), where(problem.required & ~table.fixed)
        self.free = where(problem.allowed & ~problem.required)
        self.slots = problem.k - len(self._fixed)
        self.baseline = problem.baseline
        # Where our network stands as it is, the two differ only by rounding, which a tiny gain
        # must not be lost in.
        self.offset = table.base - self.baseline
        self.offset *= abs(self.offset) > ROUNDING * self.baseline
        self.best: Indices | None = None
        self.value = self._on_table = -math.inf
        self.worst = self.offset
        self.enough = math.inf  # a first plan ends once it is worth this
        self.scale = float(table.weight.sum()) or 1.0
        self._none = np.zeros(len(table.weight))

    @property
    def noise(self) -> float:
        return ROUNDING * (abs(self.offset) + abs(self.value)) if self.best is not None else 0.0

    def with_fixed(self, sites: Indices) -> Indices:
        return np.append(sites, self._fixed)

    def joinable(self, opened: Indices, others: Indices) -> Indices | None:
        """Those of `others` that may open next. None if no plan has all of `opened`."""
        problem, opened = self._problem, self.with_fixed(opened)
        needed = problem.still_needed(len(opened))
        if len(opened) > problem.k or len(others) < needed:
            return None
        others = others[: len(others) * (len(opened) < problem.k)]
        if problem.rules is None:
            return others
        fits = problem.rules.joinable(opened, others, needed)
        return None if fits is None or fits.sum() < needed else others[fits]

    def held_value(self, sites: Indices) -> float:
        """By the table, which may overstate it."""
        return self.offset + self._table.beside(sites).value

    def _true_value(self, sites: Indices, held: float) -> float:
        if self._table.is_exact:
            return held
        plan = plan_of(self._problem, self.with_fixed(sites), self._control)
        assert plan is not None
        return float(self._problem.served(plan.assignment).sum()) - self.baseline

    def offer(self, sites: Indices | None, *, insist: bool = False) -> None:
        """With `insist` the true customers judge it, even if the table prefers the best so far."""
        if sites is None or not self._problem.permits(self.with_fixed(sites)):
            return
        held = self.held_value(sites)
        if held <= (self.value if insist else self._on_table) + self.noise:
            return
        self._on_table = max(self._on_table, held)
        if (value := self._true_value(sites, held)) > self.value:
            self.best, self.value = sites, float(value)
            self._control.objective = self.baseline + self.value

    def complete(
        self,
        opened: Indices,
        others: Indices,
        price: Floats | None = None,
        enough: float = math.inf,
    ) -> Indices | None:
        """Add the site that gains most for its `price`, until no more may open or help.

        A gain only falls as sites open, so few are worked out again.
        """
        problem, table = self._problem, self._table
        stale, rest = np.full(len(table.rest), np.inf), table.beside(opened)
        others = others[~np.isin(others, opened)]
        while (fitting := self.joinable(opened, others)) is not None:
            if not len(others := fitting):
                return opened
            may_end = problem.permits(whole := self.with_fixed(opened))
            if may_end and self.offset + rest.value >= enough:
                return opened
            if problem.rules and problem.rules.lacks(whole):
                helps = problem.rules.helps(whole, others)
                fitting = others[helps] if helps.any() else others
            order = fitting[np.argsort(-stale[fitting], kind="stable")]
            done, size = 0, len(order) if stale[order[0]] == np.inf else _FIRST_BATCH
            while done < len(order) and stale[order[:done]].max(initial=-1) < stale[order[done]]:
                batch = order[done : done + size]
                gain = table.worths(batch, rest, self._none, self._control)[0]
                stale[batch] = gain if price is None else gain / price[batch]
                done, size = done + len(batch), 2 * size
            site = order[stale[order[:done]].argmax()]
            if may_end and stale[site] <= 0:
                return opened
            opened, others = np.append(opened, site), others[others != site]
            rest = table.beside(opened[-1:], rest)
        return None

    def following(self, opened: Indices, wanted: Indices) -> Indices:
        """With each of `wanted` in turn that still fits."""
        if self._problem.rules is None:
            return np.append(opened, wanted[: self.slots - len(opened)])
        others = self.free[~np.isin(self.free, opened)]
        for site in wanted:
            if site in others:
                more = np.append(opened, site)
                if (left := self.joinable(more, others[others != site])) is not None:
                    opened, others = more, left
        return opened

    def begin(self, others: Indices) -> None:
        """Greedy, by gain and by gain for each share of the limits, and from any start."""
        problem, forced = self._problem, self.forced
        if problem.start is not None:
            start = problem.start[np.isin(problem.start, others)]
            self.offer(self._grown(self.following(forced, start), others))
        self.offer(self._grown(forced, others))
        if problem.rules and np.ptp(burden := problem.rules.burden):
            self.offer(self._grown(forced, others, burden + 1e-9))

    def _grown(
        self, opened: Indices, others: Indices, price: Floats | None = None
    ) -> Indices | None:
        """Where the table overstates a plan, it goes on until the true customers are `enough`."""
        enough = self.enough
        while (sites := self.complete(opened, others, price, enough)) is not None:
            if (held := self.held_value(sites)) < enough:
                break
            if (lacking := self.enough - self._true_value(sites, held)) <= 0:
                break
            opened, enough = sites, math.nextafter(held + lacking, math.inf)
        return sites

    def improve(self, sites: Indices | None, others: Indices) -> None:
        """Close each site in turn and fill up again from `others`, until that never helps."""
        permits = self._problem.permits
        if sites is None or not permits(self.with_fixed(sites)):
            return
        value, others, misses = self.held_value(sites), np.union1d(others, sites), 0
        try:
            while misses < len(sites) - len(self.forced):
                first = len(self.forced)
                kept, leaving = np.delete(sites, first), sites[first]
                found = self.complete(kept, others[others != leaving])
                gain = -math.inf if found is None else self.held_value(found) - value
                is_better = gain > ROUNDING * (abs(value) + abs(self.offset))
                if is_better and found is not None and permits(self.with_fixed(found)):
                    sites, value, misses = found, value + gain, 0
                    if self._table.is_exact:
                        self.offer(sites)
                else:
                    sites, misses = np.append(kept, leaving), misses + 1
        finally:
            self.offer(sites)

    def shake(self, others: Indices, random: np.random.Generator) -> None:
        """Exchange a few sites of the best plan at random, and improve on that."""
        if self.best is None or not len(movable := self.best[len(self.forced) :]):
            return
        leaving = random.permutation(movable)[: random.integers(2, 5)]
        kept, new = self.best[~np.isin(self.best, leaving)], others[~np.isin(others, self.best)]
        kept = self.following(kept, random.permutation(new)[:1])
        self.improve(self.complete(kept, new), np.append(others, leaving))
