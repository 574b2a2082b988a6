"""Choices of sites with their optimal assignments, and the best one so far."""

from typing import NamedTuple

import numpy as np

from mitlp_opt.arrays import Floats, Indices
from mitlp_opt.assignment.transport import Transport, solve_transport
from mitlp_opt.model.problem import Plan, Problem
from mitlp_opt.runtime.control import Control
from mitlp_opt.solvers.exact.pricing import Pricer


class Layout(NamedTuple):
    """Open sites, optimally assigned. Under `serve_all`, `value` has a fine for the unserved."""

    sites: Indices
    transport: Transport
    value: float


class Plans:
    def __init__(self, problem: Problem, pricer: Pricer, control: Control) -> None:
        self.best: Layout | None = None
        self._problem = problem
        self._pricer = pricer
        self._control = control
        store = pricer.store
        highest = max(store.columns.value.max(initial=0.0), store.rest.max())
        lowest = min(0.0, problem.source.floor)
        bonuses = np.sort(problem.bonus)
        bonus = bonuses[: problem.k]
        places = min(int(problem.counts.sum()), problem.k * int(pricer.capacity.max()))
        # A crude bound, for a run that is stopped before it has a better one.
        self.utmost = float(highest * places + bonuses[::-1][: problem.k].clip(0).sum())
        # No plan is worth less, so a bound below it proves that there is none.
        self.worst = float(lowest * problem.counts.sum() + bonus[bonus < 0].sum())
        # A chain of moves that makes room for one more passes each site at most once, so with
        # this fine an assignment serves everyone that it can.
        fine = (problem.k + 1) * (highest - lowest) + np.abs(problem.bonus).max() + 1
        self.unserved_value = -float(fine) if problem.serve_all else 0.0

    def feasible(self, layout: Layout) -> bool:
        problem = self._problem
        return not (problem.serve_all and layout.transport.unserved) and problem.permits(
            layout.sites
        )

    def evaluate(
        self,
        sites: Indices,
        site_price: Floats | None = None,
        seat: Indices | None = None,
        must_beat: float = -np.inf,
    ) -> Layout:
        """Assign optimally, and keep the result if it is the best plan so far.

        A layout that seems unable to beat `must_beat` is left unfinished.
        """
        problem, pricer = self._problem, self._pricer
        price = pricer.threshold[sites] if site_price is None else site_price
        bonus = float(problem.bonus[sites].sum())

        def keep(transport: Transport) -> Layout:
            layout = Layout(sites, transport, transport.earned + bonus)
            if (self.best is None or layout.value > self.best.value) and self.feasible(layout):
                self.best = layout
                self._control.objective = layout.value
            return layout

        while True:
            demand = pricer.capacity[sites], problem.counts, self.unserved_value
            columns = pricer.store.columns.view(sites)
            transport = solve_transport(
                columns, *demand, price, self._control, seat, must_beat - bonus, keep
            )
            layout = keep(transport)
            price, seat = transport.site_price, transport.preferences.site
            tempting = pricer.store.rest[sites] - price > transport.preferences.best.min()
            if not tempting.any():
                break
            pricer.store.complete(sites[tempting])
        pricer.effort += 4 * int(columns.lengths.sum()) + 200 * len(problem.counts) + 100_000
        return layout

    def best_plan(self) -> Plan | None:
        if self.best is None:
            return None
        return Plan(self.best.sites, self.best.transport.assignment(self.best.sites))
