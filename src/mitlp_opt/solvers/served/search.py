"""Local search on the true objective: customers move among the open sites, and sites change."""

from collections.abc import Iterator

import numpy as np

from mitlp_opt.arrays import Columns, Counts, Floats, Indices, where
from mitlp_opt.assignment.flow import assign_by_flow
from mitlp_opt.assignment.served.filling import fill, seating_of
from mitlp_opt.assignment.served.plans import revalued, rows_of, worth
from mitlp_opt.assignment.served.polishing import polish
from mitlp_opt.model.problem import Plan, Problem
from mitlp_opt.model.store import stream_columns
from mitlp_opt.runtime.control import Control
from mitlp_opt.runtime.jit import kernel

_CANDIDATES = 256
_TRIES_A_SITE = 5
_FAILURES_IN_A_ROW = 200


class TrueSearch:
    """`plan` has true values and is the best so far, so the search can be stopped at any time."""

    def __init__(self, problem: Problem, start: Plan, control: Control) -> None:
        assert problem.peers is not None
        self._problem, self._terms, self._control = problem, problem.peers.terms, control
        self.plan = revalued(problem, Plan(np.sort(start.sites), start.assignment))
        self.value = control.objective = worth(problem, self.plan)

    def run(self, enough: float = np.inf) -> None:
        """Until nothing tried helps, or the value is `enough`."""
        if self.value < enough:
            self.reassign()
        failures, improved = 0, True
        while improved and self.value < enough:
            improved = False
            for sites in self._neighbours():
                self._control.report("changing sites")
                failures = 0 if self._try(sites) else failures + 1
                improved |= failures == 0
                if failures >= _FAILURES_IN_A_ROW or self.value >= enough:
                    return

    def reassign(self) -> None:
        """Move customers alone."""
        self._try(self.plan.sites)

    def _try(self, sites: Indices) -> bool:
        """Keep those served at `sites` there, serve others greedily, and polish."""
        problem, terms, control = self._problem, self._terms, self._control
        rows = rows_of(self.plan.assignment, np.isin(self.plan.assignment.site, sites))
        seating = seating_of(problem, sites, rows, control, movable=True)
        fill(terms, seating, problem.serve_all, control)
        if problem.serve_all and seating.size.sum() < len(problem.counts):
            rows = assign_by_flow(problem, sites, control)
            if len(rows.customer) < len(problem.counts):
                return False
            seating = seating_of(problem, sites, rows, control, movable=True)
        before = self.value
        try:
            polish(terms, seating, problem.serve_all, control)
        finally:
            plan = Plan(sites, seating.assignment(terms))
            if (value := worth(problem, plan)) > self.value + 1e-10:
                self.plan, self.value, control.objective = plan, value, value
        return self.value > before

    def _neighbours(self) -> Iterator[Indices]:
        """Sets of sites that differ by one from the plan, which may change in between."""
        problem, rows = self._problem, self.plan.assignment
        pool = self._candidates()
        parts = stream_columns(problem, pool, self._control)
        columns = Columns.joined([part for _, part in parts])

        def joined_by_best(others: Indices) -> Iterator[Indices]:
            plan, promise = self.plan, self._promise(pool, columns, others)
            ranked = pool[np.argsort(-promise, kind="stable")]
            if problem.rules:
                joinable = problem.rules.joinable(others, ranked, 0)
                ranked = ranked[:0] if joinable is None else ranked[joinable]
            for site in ranked[~np.isin(ranked, plan.sites)][:_TRIES_A_SITE]:
                if self.plan is plan:
                    yield np.sort(np.append(others, site))

        value = problem.bonus + np.bincount(rows.site, rows.value, len(problem.bonus))
        optional = self.plan.sites[~problem.required[self.plan.sites]]
        for site in optional[np.argsort(value[optional], kind="stable")]:
            others = self.plan.sites[self.plan.sites != site]
            if not problem.exactly_k:
                yield others
            if site in self.plan.sites:
                yield from joined_by_best(others)
        if len(self.plan.sites) < problem.k:
            yield from joined_by_best(self.plan.sites)

    def _candidates(self) -> Indices:
        """Where there are many, the sites whose passers-by would gain most."""
        sites = where(self._problem.allowed)
        if len(sites) <= _CANDIDATES:
            return sites
        passing = self._problem.source.outline(self._control).columns.view(sites)
        promise = self._promise(sites, passing, self.plan.sites)
        return np.sort(sites[np.argsort(-promise, kind="stable")[:_CANDIDATES]])

    def _promise(self, sites: Indices, columns: Columns, staying: Indices) -> Floats:
        """Roughly what each of `sites` would add to those `staying`."""
        problem, rows = self._problem, self.plan.assignment
        held, kept = np.zeros(len(problem.counts)), np.isin(rows.site, staying)
        held[rows.customer[kept]] = rows.value[kept]
        gains = np.empty(len(sites))
        _sum_best_gains(columns, problem.capacity[sites], held, gains)
        return np.asarray(gains + problem.bonus[sites])


@kernel
def _sum_best_gains(columns: Columns, capacity: Counts, held: Floats, out: Floats) -> None:
    """Estimate the sum of each column's best `capacity` gains over `held`, without a sort."""
    for i in range(len(out)):
        least = out[i] = 0.0
        for _ in range(4):
            total, many = 0.0, 0
            for pair in range(columns.start[i], columns.end[i]):
                gain = columns.value[pair] - held[columns.customer[pair]]
                if gain > least:
                    total, many = total + gain, many + 1
            if many <= capacity[i]:
                out[i] = max(out[i], total + least * (capacity[i] - many) / 2)
                break
            least = total / many
            out[i] = least * capacity[i]
