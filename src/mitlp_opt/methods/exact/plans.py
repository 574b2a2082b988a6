"""Choices of sites with their optimal assignments, the best so far, and the cutoff that it sets."""

import math
from typing import NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Floats, Indices
from mitlp_opt.core.control import Control
from mitlp_opt.methods.assignment.transport import Transport, solve_transport
from mitlp_opt.methods.branching.pruner import Pruner
from mitlp_opt.methods.exact.pricing import Pricer
from mitlp_opt.methods.units import are_whole
from mitlp_opt.problem.problem import OPTIMAL_GAP, Plan, Problem

# With so few pairs the last millionth costs nothing, and it may be all that tells small values
# apart beside a huge one.
_CLOSED_FULLY_UP_TO = 500
_ROUNDING = 1e-13  # of the terms of a sum


class Solution(NamedTuple):
    """Open sites, optimally assigned. Under `serve_all`, `value` has a penalty for the unserved."""

    sites: Indices
    transport: Transport
    value: float
    noise: float  # how far rounding may have moved `value`


class Plans:
    def __init__(self, problem: Problem, pricer: Pricer, control: Control) -> None:
        self.best: Solution | None = None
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
        self.crude_bound = float(highest * places + bonuses[::-1][: problem.k].clip(0).sum())
        self.worst = float(lowest * problem.counts.sum() + bonus[bonus < 0].sum())
        # A chain of moves that makes room for one more customer passes each site at most once.
        # The penalty exceeds any such chain's loss, so an assignment serves everyone that it can.
        # Its second term makes serving a customer of typical count outweigh any bonus.
        spread, bonus_a_head = highest - lowest, np.abs(problem.bonus).max() / _mean_count(problem)
        self.typical_value = float(spread or bonus_a_head or 1.0)
        self.scale = self.typical_value * _mean_count(problem)
        penalty = (problem.k + 1) * spread + bonus_a_head + self.typical_value
        self.unserved_value = -float(penalty) if problem.serve_all else 0.0

    @property
    def value(self) -> float:
        return self.best.value if self.best else -math.inf

    @property
    def noise(self) -> float:
        return self.best.noise if self.best else 0.0

    def feasible(self, solution: Solution) -> bool:
        problem = self._problem
        return not (problem.serve_all and solution.transport.unserved) and problem.permits(
            solution.sites
        )

    def evaluate(
        self,
        sites: Indices,
        site_price: Floats | None = None,
        assigned: Indices | None = None,
        must_beat: float = -np.inf,
        *,
        stoppable: bool = True,
    ) -> Solution:
        """Assign optimally, and keep the result if it is the best plan so far.

        A solution that seems unable to beat `must_beat` is left unfinished. Unless it is
        `stoppable`, the pairs seen so far are assigned even after the run must end.
        """
        problem, pricer = self._problem, self._pricer
        price = pricer.threshold[sites] if site_price is None else site_price
        bonus = float(problem.bonus[sites].sum())
        control = self._control if stoppable else Control(threads=1)

        def keep(transport: Transport) -> Solution:
            noise = _ROUNDING * (transport.magnitude + np.abs(problem.bonus[sites]).sum())
            solution = Solution(sites, transport, transport.earned + bonus, float(noise))
            if (self.best is None or solution.value > self.best.value) and self.feasible(solution):
                self.best = solution
                self._control.objective = solution.value
            return solution

        while True:
            demand = pricer.capacity[sites], problem.counts, self.unserved_value
            columns = pricer.store.columns.view(sites)
            transport = solve_transport(
                columns, *demand, price, control, assigned, must_beat - bonus, keep
            )
            solution = keep(transport)
            price, assigned = transport.site_price, transport.preferences.site
            tempting = pricer.store.rest[sites] - price > transport.preferences.best.min()
            if not tempting.any():
                break
            pricer.store.complete(sites[tempting])
            # At its old price, a site would now draw many times more people than it can hold.
            price = price.copy()
            for slot in np.flatnonzero(tempting):
                price[slot] = pricer.filling_price(
                    sites[slot], transport.preferences.without(int(slot))
                )
        pricer.effort += 4 * int(columns.lengths.sum()) + 200 * len(problem.counts) + 100_000
        return solution

    def best_plan(self) -> Plan | None:
        if self.best is None:
            return None
        return Plan(self.best.sites, self.best.transport.assignment(self.best.sites))


def _mean_count(problem: Problem) -> float:
    return max(1.0, float(problem.counts.sum()) / max(1, len(problem.counts)))


def pruner_for(
    problem: Problem, pricer: Pricer, plans: Plans, gap: float, control: Control
) -> Pruner:
    values, rest = pricer.store.columns.value, pricer.store.rest
    pairs = len(values) + np.count_nonzero(rest > -np.inf) * len(problem.counts)
    if gap <= OPTIMAL_GAP and pairs <= _CLOSED_FULLY_UP_TO:
        gap = 0.0
    pruner = Pruner(plans, gap, control, plans.crude_bound)
    pruner.step = _objective_step(problem, values) if (rest == -np.inf).all() else 0.0
    sizes = np.abs(np.append(problem.bonus, values[:: 1 + len(values) // 4096]))
    pruner.least_noise = 1e-12 * float(sizes[sizes > 0].min(initial=plans.typical_value))
    return pruner


def _objective_step(problem: Problem, values: Floats) -> float:
    """A number of which every optimal assignment's objective is a multiple, or 0."""
    limited = problem.capacity[problem.capacity < problem.counts.sum()]
    people = max(1, int(np.gcd.reduce(np.append(problem.counts, limited))))
    by_value, by_bonus = _common_divisor(values), _common_divisor(problem.bonus)
    if by_value is None or by_bonus is None:
        return 0.0
    if by_value.is_integer() and by_bonus.is_integer():
        return float(math.gcd(int(by_value) * people, int(by_bonus)))
    return 0.0 if by_value and by_bonus else by_value * people + by_bonus


def _common_divisor(numbers: Floats) -> float | None:
    """Of whole numbers, or of multiples of the smallest. A sample suggests it, to be checked."""
    sample = np.abs(numbers[:: 1 + len(numbers) // 4096])
    if are_whole(sample) and sample.max(initial=0.0) < 2**53:
        guess = float(np.gcd.reduce(sample.astype(np.int64)))
    else:
        guess = float(sample[sample > 0].min())
    if not numbers.any() if guess == 0 else are_whole(numbers, unit=guess):
        return guess
    return 1.0 if are_whole(numbers) else None
