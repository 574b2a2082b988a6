"""The time-indexed MIP on a few sites and visits, which settles what the bound cannot."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices
from mitlp_opt.core.control import Control
from mitlp_opt.core.highs import new_highs, run_highs
from mitlp_opt.methods.bays.limits import Limits
from mitlp_opt.methods.rules_in_mip import add_rules
from mitlp_opt.problem.bays import Moments
from mitlp_opt.problem.problem import Assignment, Plan, Problem

_TOLERANCE = 1e-7  # of HiGHS, on a reduced cost
# On a small model the dives have mostly found the optimum, and these take half of HiGHS's time.
_SMALL_MODEL = 3000  # pairs
_HEURISTICS = ("rins", "rens", "root_reduced_cost", "feasibility_jump")
_WASTED_ON_A_PROOF = ("mip_allow_restart", *(f"mip_heuristic_run_{it}" for it in _HEURISTICS))


class Residual(NamedTuple):
    """The first `forced` of `sites` must open. The columns and moments follow `sites`."""

    sites: Indices
    forced: int
    columns: Columns
    moments: list[Moments]


class Answer(NamedTuple):
    plan: Plan | None
    bays: Counts  # enough for the plan's sites
    bound: float  # on the residual's plans


class Model:
    """Its variables are each site's opening, each site's further bays, and each pair's amount."""

    def __init__(self, problem: Problem, limits: Limits, residual: Residual) -> None:
        self._problem, self._limits, self._residual = problem, limits, residual
        sites, forced, columns, moments = residual
        size, pairs, counts = len(sites), len(columns.value), problem.counts
        self._owner = owner = np.repeat(np.arange(size), columns.lengths)
        least, growth = limits.least[sites], (limits.most - limits.least)[sites]
        most = np.minimum(counts[columns.customer], limits.most[sites][owner])
        days = problem.day_count
        cells, cell = np.unique(
            owner * days + problem.day_of[columns.customer], return_inverse=True
        )
        capacity = np.minimum(problem.daily_capacity[sites][cells // days], np.bincount(cell, most))
        site, pair = np.arange(size), np.arange(pairs)
        opens, grows, serves = site, size + site, 2 * size + pair

        self._highs = new_highs(mip_abs_gap=0.0, mip_feasibility_tolerance=1e-8)
        self._variables = np.arange(2 * size + pairs, dtype=np.int32)
        upper = np.concatenate([np.ones(size), growth, most])
        self._highs.addVars(len(upper), (self._variables < forced).astype(np.float64), upper)
        self._highs.changeColsIntegrality(
            len(upper), self._variables, np.ones(len(upper), np.uint8)
        )
        self._value = np.concatenate([problem.bonus[sites], np.zeros(size), columns.value])

        self._add(counts * problem.serve_all, counts, (columns.customer, serves, 1))
        self._add(problem.k * problem.exactly_k, [problem.k], (0, opens, 1))
        self._at_most(np.zeros(pairs), (pair, serves, 1), (pair, opens[owner], -most))
        self._at_most(np.zeros(size), (site, grows, 1), (site, opens, -growth))
        room = np.arange(len(cells)), opens[cells // days], -capacity
        self._at_most(np.zeros(len(cells)), (cell, serves, 1), room)
        for place, each in enumerate(moments):
            moment, visit = each.pairs()
            every = np.arange(each.size)
            self._at_most(
                np.zeros(each.size),
                (moment, serves[columns.start[place] + visit], 1),
                (every, opens[place], -least[place]),
                (every, grows[place], -1),
            )
        add_rules(self._highs, limits.rules, sites, first_bays=size)

    def best(self, start: Plan | None, gap: float, most_nodes: int, control: Control) -> Answer:
        """With no nodes it solves the linear relaxation, which gives a plan only if it is whole."""
        if start is not None and len(self._owner) <= _SMALL_MODEL:
            for option in _WASTED_ON_A_PROOF:
                self._highs.setOptionValue(option, False)
        return self._solve(self._value, start, gap, most_nodes, control)

    def nearest(self, start: Plan, travel: Floats, most_nodes: int, control: Control) -> Answer:
        """The plan of least travel that is worth as much as `start`. Its bound is on the travel."""
        value = self._value * _scale(self._value, 0)
        enough = value @ self._solution(start)
        self._add(enough - 1e-10, [np.inf], (0, self._variables, value))
        cost = np.append(np.zeros(2 * len(self._residual.sites)), -travel)
        return self._solve(cost, start, 0.0, most_nodes, control)

    def _solve(
        self, gain: Floats, start: Plan | None, gap: float, most_nodes: int, control: Control
    ) -> Answer:
        import highspy

        highs, (sites, _, columns, _) = self._highs, self._residual
        scale = _scale(gain, 20)
        highs.changeColsCost(len(gain), self._variables, -gain * scale)
        highs.setOptionValue("mip_rel_gap", gap)
        highs.setOptionValue("mip_max_nodes", most_nodes)
        highs.setOptionValue("solve_relaxation", most_nodes == 0)
        highs.setOptionValue("time_limit", control.remaining)
        if most_nodes and start is not None and np.isin(start.sites, sites).all():
            highs.setSolution(len(gain), self._variables, self._solution(start))
        run_highs(highs, control, "closing the gap by MIP")

        status, info, kinds = highs.getModelStatus(), highs.getInfo(), highspy.HighsModelStatus
        no_bays = np.empty(0, np.int64)
        if status == kinds.kInfeasible:
            return Answer(None, no_bays, -math.inf)
        least = -math.inf
        if most_nodes == 0:
            least = info.objective_function_value if status == kinds.kOptimal else least
        elif status in (kinds.kOptimal, kinds.kTimeLimit, kinds.kInterrupt, kinds.kSolutionLimit):
            least = info.mip_dual_bound
        bound = (_TOLERANCE * len(gain) - least) / scale
        solution = highs.getSolution().col_value[: len(gain)]
        is_feasible = info.primal_solution_status == highspy.kSolutionStatusFeasible
        if not (is_feasible and np.allclose(solution, np.rint(solution), rtol=0, atol=1e-6)):
            return Answer(None, no_bays, bound)
        found = np.rint(solution).astype(np.int64)
        opens, grows, amount = np.split(found, [len(sites), 2 * len(sites)])
        used, chosen = amount > 0, opens > 0
        rows = sites[self._owner[used]], columns.customer[used], amount[used], columns.value[used]
        bays = (self._limits.least[sites] + grows)[chosen]
        return Answer(Plan(sites[chosen], Assignment(*rows)), bays, bound)

    def _solution(self, plan: Plan) -> Floats:
        """The plan's rows that the residual has, as values of the variables."""
        sites, _, columns, moments = self._residual
        rows, amounts, grows = plan.assignment, [], np.zeros(len(sites))
        for place, site in enumerate(sites):
            served = np.zeros(len(self._problem.counts), np.int64)
            served[rows.customer[rows.site == site]] = rows.amount[rows.site == site]
            amounts.append(served[columns.column(place)[0]])
            peak = moments[place].present(amounts[-1]).max(initial=0)
            grows[place] = max(0, peak - self._limits.least[site])
        return np.concatenate([np.isin(sites, plan.sites), grows, *amounts])

    def _at_most(self, upper: Any, *blocks: tuple[Any, Any, Any]) -> None:
        self._add(-np.inf, upper, *blocks)

    def _add(self, lower: Any, upper: Any, *blocks: tuple[Any, Any, Any]) -> None:
        """Rows with these limits. A block gives rows, variables and coefficients."""
        entries = zip(
            *(map(np.ravel, np.broadcast_arrays(*block)) for block in blocks), strict=True
        )
        row, variable, coefficient = map(np.concatenate, entries)
        shape = len(upper), len(self._variables)
        rows = sparse.csr_array((coefficient.astype(np.float64), (row, variable)), shape)
        limits = np.array(np.broadcast_arrays(lower, upper), np.float64)
        indices = rows.indptr[:-1].astype(np.int32), rows.indices.astype(np.int32)
        self._highs.addRows(len(upper), *limits, rows.nnz, *indices, rows.data)


def _scale(numbers: Floats, bits: int) -> float:
    """HiGHS's tolerances are absolute, so the greatest number is brought near 2 ** `bits`."""
    return float(2.0 ** (bits - max(-200, math.frexp(np.abs(numbers).max(initial=0))[1])))
