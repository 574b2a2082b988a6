"""Maximum coverage where no site can fill up and no rule ties the sites together."""

import math
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, count

import numpy as np

from mitlp_opt.core.arrays import Indices, Mask, where
from mitlp_opt.core.control import Control, Stopped
from mitlp_opt.methods.assignment.pairs import keep_best_pairs
from mitlp_opt.methods.covering.bracket import MOST_LEVELS
from mitlp_opt.methods.covering.cover import Cover, RowFloors, completed, free_sites, reduced
from mitlp_opt.methods.covering.local_search import (
    Fairness,
    Opening,
    anneal,
    anneal_fairly,
    open_greedily,
)
from mitlp_opt.methods.covering.pairs import can_fill
from mitlp_opt.methods.covering.program import MOST_PAIRS_IN_PROCESS, Program, solve_program
from mitlp_opt.methods.covering.relaxation import Relaxation
from mitlp_opt.methods.covering.sample import pairs_of_rows
from mitlp_opt.methods.start import fitting_start
from mitlp_opt.problem.feasibility import no_choice
from mitlp_opt.problem.floors import Floors
from mitlp_opt.problem.problem import Assignment, Options, Outcome, Plan, Problem

# The general search is slow with floors, or with so many customers a site that most rows merge.
_MOST_PAIRS, MOST_PAIRS_IF_SLOW, MANY_A_SITE = 40_000_000, 100_000_000, 200
_FEW_PAIRS = 3000  # up to here the general search ends sooner than HiGHS
_ROUNDS_OF_PRICES = 25
_PRECISE = 0.01  # of the gap
# Temperatures are shares of the weight that an open column covers on average.
_HOT, _WARM, _COLD = 0.04, 0.01, 0.004
_FIRST_SWEEPS, _MOST_SWEEPS = 20, 5000  # a sweep is a step for each open column
# A run of annealing keeps to the columns that the relaxation favours, this many for each slot.
_BREADTHS = (10, 20, 30, 50)
# Runs differ in which districts they get right, so several short ones are combined.
_NARROWEST, _RUNS_COMBINED, _LONGER_IF_NARROW = 8, 8, 5
_EFFORT_A_CALL = 10_000_000
# Where the relaxation covers most rows many times over, those covered less than this are searched
# alone, if they have no more than this share of so many pairs. The first is for plans.
_SCARCE_FOR_PLANS, _SCARCE_FOR_BOUNDS, _SCARCE_SHARE, _MANY_PAIRS = 2.5, 1.25, 0.2, 200_000
_SWEEPS_IF_SCARCE, _NEAR_THE_BOUND = 3000, 0.2  # the second is a share of the gap


def is_max_cover(problem: Problem, control: Control) -> bool:
    """Whether `MaxCover` takes the problem."""
    is_plain = problem.goal.is_a_sum and problem.goal.counts_all_alike
    if not is_plain or problem.serve_all or problem.rules or problem.bonus[~problem.required].any():
        return False
    columns, rest = problem.source.outline(control)
    is_slow = len(problem.counts) > MANY_A_SITE * len(rest) or isinstance(
        problem.allocation, Floors
    )
    most = MOST_PAIRS_IF_SLOW if is_slow else _MOST_PAIRS
    if (rest > -np.inf).any() or not _FEW_PAIRS < len(columns.value) <= most:
        return False
    return bool((columns.value == 1).all()) and not can_fill(problem, control)


class MaxCover:
    """The cover of a problem, which may then be solved for any number of sites."""

    def __init__(self, problem: Problem, control: Control) -> None:
        self._problem, self._columns = problem, problem.source.outline(control).columns
        required, counts = where(problem.required), problem.counts.copy()
        served = self._assignment(required)
        counts[served.customer] = 0
        self.fixed = float(served.amount.sum() + problem.bonus[required].sum())
        self.unit = int(np.gcd.reduce(counts, initial=0)) or 1  # of the weights

        sites = free_sites(problem)
        sites = sites[problem.capacity[sites] > 0]
        rows, row_of, row_floors = where(counts > 0), np.full(len(counts), -1, np.int32), None
        if isinstance(floors := problem.allocation, Floors):
            rows = rows[np.argsort(floors.group[rows], kind="stable")]
            lacking = floors.needed - floors.served(served.customer, served.amount)
            row_floors = RowFloors(floors.group[rows], np.ceil(lacking.clip(0) / self.unit))
        row_of[rows] = np.arange(len(rows))
        pairs = pairs_of_rows(self._columns.view(sites), row_of, -np.inf)
        self.whole = Cover.of(
            sites, counts[rows] / self.unit, pairs.lengths, pairs.customer, row_floors
        )
        self._busiest = sites[np.argsort(-pairs.lengths, kind="stable")]
        self._reduced: Cover | None = None

    def reduced(self, control: Control) -> Cover:
        self._reduced = self._reduced or _reduced(self.whole, control)
        return self._reduced

    def solve(
        self,
        k: int,
        options: Options,
        control: Control,
        needed: float = -math.inf,
        proves: bool = True,
    ) -> Outcome:
        """It also ends once its bound is below `needed`, or early if it `proves` nothing."""
        problem = replace(self._problem, k=k)
        search = _Search(self, k - int(problem.required.sum()), needed, options, control)
        with suppress(Stopped, KeyboardInterrupt):
            search.run(fitting_start(problem), MOST_LEVELS if proves else 1)
        if not search.has_plan:
            is_none = search.bound < self.fixed + self.unit * search.least
            return Outcome(bound=search.bound, infeasible=no_choice(problem) if is_none else None)
        sites = completed(problem, search.chosen, self._busiest)
        assert sites is not None
        return Outcome(Plan(sites, self._assignment(sites)), search.bound)

    def _assignment(self, sites: Indices) -> Assignment:
        problem, sites = self._problem, sites[self._problem.capacity[sites] > 0]
        site, value = np.full(len(problem.counts), -1, np.int32), np.zeros(len(problem.counts))
        keep_best_pairs(sites, self._columns.view(sites), site, value)
        served = where((site >= 0) & (problem.counts > 0))
        return Assignment(site[served], served, problem.counts[served], value[served])


class _Search:
    """`_value` and `_bound` are weights of the cover: whole, and true at every moment."""

    def __init__(
        self, covers: MaxCover, slots: int, needed: float, options: Options, control: Control
    ) -> None:
        self._covers, self._slots, self._gap, self._control = covers, slots, options.gap, control
        self._cover = cover = covers.whole
        self._random = np.random.default_rng(options.seed)
        self._too_little = float(np.ceil((needed - covers.fixed) / covers.unit)) - 1
        self.least = float(cover.floors.needed.sum()) if cover.floors else 0.0  # that a plan covers
        self.chosen, self._bound = cover.sites[:0], math.inf
        self._value = self.least - bool(self.least)
        alone = np.sort(cover.worth(cover.weight))[::-1]
        near = cover.weight * (cover.rows.lengths > 0)
        is_short = cover.floors and (cover.floors.surplus(near) < 0).any()
        self._lower_bound(-1.0 if is_short else min(near.sum(), alone[:slots].sum()))

    @property
    def bound(self) -> float:
        return self._covers.fixed + self._covers.unit * self._bound

    @property
    def has_plan(self) -> bool:
        return self._value >= self.least

    @property
    def _to_beat(self) -> float:
        """A plan that covers no more than this is of no use, or within the gap of the best one."""
        slack = abs(self._covers.fixed / self._covers.unit + self._value) * self._gap
        return max(self._too_little, self._value + math.floor(slack) * self.has_plan)

    @property
    def _is_closed(self) -> bool:
        return self._bound <= self._to_beat

    def run(self, start: Indices, levels: int) -> None:
        self._keep(self._cover, self._opening(self._cover, start).chosen)
        if self._is_closed:
            return
        self._control.check()
        cover = self._covers.reduced(self._control)
        if len(cover.sites) <= self._slots:
            self._keep(cover, np.arange(len(cover.sites), dtype=np.int32))
            self._lower_bound(self._value)
            return
        relaxation = Relaxation(cover, self._slots)
        _finish(self._anneal(cover, _FIRST_SWEEPS, _WARM))
        # With floors the bound is seldom tight, and on a small cover the first plans are the best.
        needs_branches = cover.floors and cover.pairs <= MOST_PAIRS_IN_PROCESS
        for level in range(levels):
            self._price(cover, relaxation, _ROUNDS_OF_PRICES * 4**level)
            self._search_scarce_rows(cover, relaxation, level)
            sweeps = min(_MOST_SWEEPS, _FIRST_SWEEPS * 4 ** (level + 1))
            _finish(self._anneal_favoured(cover, relaxation, sweeps))
            effort = level + 1 if levels > 1 and needs_branches else level - 1
            if self._is_closed or (
                effort >= 0 and not self._solve_program(cover, relaxation, effort)
            ):
                return

    def _keep(self, cover: Cover, columns: Indices) -> None:
        columns = self._cover.columns_of(cover.sites[columns])
        covered = self._cover.weight * self._cover.covered(columns)
        if (floors := self._cover.floors) and (floors.surplus(covered) < 0).any():
            return
        value = float(covered.sum())
        if value > self._value or not len(self.chosen):
            self.chosen, self._value = self._cover.sites[columns], value
            self._control.objective = self._covers.fixed + self._covers.unit * value

    def _lower_bound(self, bound: float) -> None:
        self._bound = min(self._bound, max(self._value, float(np.floor(bound))))
        self._control.bound = self.bound

    def _opening(self, cover: Cover, sites: Indices) -> Opening:
        """Those of `sites` that the cover has, and then the greedy choice."""
        seed = int(self._random.integers(2**62))
        opening = Opening.of(cover, cover.weight, cover.columns_of(sites), seed)
        open_greedily(opening, self._slots)
        return opening

    def _price(self, cover: Cover, relaxation: Relaxation, rounds: int) -> None:
        for _ in range(rounds):
            unsure = relaxation.bound - relaxation.reached
            if self._is_closed or unsure < _PRECISE * (self._bound - self._to_beat):
                break
            relaxation.improve(self._control)
            self._lower_bound(relaxation.bound)
            self._control.report("bounding")
        leading = np.argsort(-relaxation.share, kind="stable")[: self._slots]
        rounded = cover.sites[leading[relaxation.share[leading] > 0.5]]
        self._keep(cover, self._opening(cover, rounded).chosen)

    def _search_scarce_rows(self, cover: Cover, relaxation: Relaxation, level: int) -> None:
        """To count the other rows as covered is a relaxation, and a far smaller problem."""
        pairs = cover.rows.lengths[relaxation.coverage < _SCARCE_FOR_PLANS].sum()
        is_worth_it = cover.pairs >= _MANY_PAIRS and pairs <= _SCARCE_SHARE * cover.pairs
        if self._is_closed or cover.floors or not is_worth_it:
            return
        self._price(cover, relaxation, _ROUNDS_OF_PRICES * 4 ** (level + 1))
        scarce = cover.only_rows(relaxation.coverage < _SCARCE_FOR_PLANS)
        least = relaxation.bound - _NEAR_THE_BOUND * (relaxation.bound - self._value)
        favoured = _reduced(scarce.only_columns(relaxation.bounds_if_open() > least), self._control)
        for _ in range(_RUNS_COMBINED // 2 if favoured.pairs else 0):
            _finish(self._anneal(favoured, _SWEEPS_IF_SCARCE, _HOT))
        rows = relaxation.coverage < _SCARCE_FOR_BOUNDS * 1.5**level
        if not self._is_closed and rows.any():
            self._solve_program(cover, relaxation, level + 1, rows)

    def _narrowed(self, cover: Cover, kept: Mask) -> Cover:
        if kept.all():
            return cover
        return _reduced(cover.only_columns(kept), self._control)

    def _anneal_favoured(self, cover: Cover, relaxation: Relaxation, sweeps: int) -> Iterator[None]:
        """A run at each breadth, whose plan is then polished among all columns."""
        bounds = relaxation.bounds_if_open()
        rank = np.argsort(np.lexsort((-bounds, -relaxation.share)))
        yield from self._combine_runs(cover, rank < _NARROWEST * self._slots, sweeps)
        for breadth in _BREADTHS:
            yield
            if self._is_closed:
                return
            kept = (rank < breadth * self._slots) & (bounds >= self._value + 1)
            start = yield from self._anneal(self._narrowed(cover, kept), sweeps, _HOT)
            yield from self._anneal(cover, max(_FIRST_SWEEPS, sweeps // 10), _WARM, start)

    def _combine_runs(self, cover: Cover, kept: Mask, sweeps: int) -> Iterator[None]:
        """Several runs among the `kept` columns, and then among just those that they chose."""
        polishing = max(_FIRST_SWEEPS, sweeps // 4)
        sweeps = min(_MOST_SWEEPS, _LONGER_IF_NARROW * sweeps)
        for runs in (_RUNS_COMBINED, _RUNS_COMBINED // 2):
            if self._is_closed:
                return
            narrow, plans = self._narrowed(cover, kept), []
            for _ in range(runs):
                plans.append((yield from self._anneal(narrow, sweeps, _HOT)))
            yield from self._anneal(cover, polishing, 1.5 * _COLD, self.chosen)
            kept = np.isin(cover.sites, np.concatenate([self.chosen, *plans]))

    def _anneal(
        self, cover: Cover, sweeps: int, hottest: float, start: Indices | None = None
    ) -> Generator[None, None, Indices]:
        """It pauses often, and returns the best sites of this run."""
        opening = self._opening(cover, cover.sites[:0] if start is None else start)
        best = opening.chosen
        self._keep(cover, best)
        if len(best) < self._slots:  # they cover all that can be covered
            return cover.sites[best]
        steps, done, chunk, lead = sweeps * self._slots, 0, self._slots, 0.0
        covered = max(self._value, cover.weight[opening.times > 0].sum())
        hottest *= (scale := min(covered, cover.weight.sum()) / self._slots)
        run = partial(anneal, opening)
        if cover.floors:
            opening, fairness = Fairness.of(cover, best, int(self._random.integers(2**62)))
            run, lead = partial(anneal_fairly, opening, fairness), -math.inf
        while done < steps and not self._is_closed:
            self._control.check()
            self._control.report("annealing")
            progress = np.arange(done, min(steps, done + chunk)) / steps
            temperatures, effort = hottest * (scale * _COLD / hottest) ** progress, opening.effort
            before = cover.weight[opening.times > 0].sum()
            if (greatest := run(temperatures, best, lead)) > lead:
                self._keep(cover, best)
            lead = greatest - (cover.weight[opening.times > 0].sum() - before)
            done, chunk = done + chunk, max(1, chunk * _EFFORT_A_CALL // (opening.effort - effort))
            yield
        return cover.sites[best]

    def _solve_program(
        self, cover: Cover, relaxation: Relaxation, level: int, rows: Mask | None = None
    ) -> bool:
        """On the columns that a plan must keep to if it is to beat the best.

        Rows other than `rows` count as covered.
        """
        to_beat, granted, start = self._to_beat, 0.0, None
        core = self._narrowed(cover, kept := relaxation.bounds_if_open() >= to_beat + 1)
        if len(core.sites) <= self._slots:
            self._keep(core, np.arange(len(core.sites), dtype=np.int32))
            self._lower_bound(to_beat)
            return False
        if rows is not None:
            core, granted = cover.only_rows(rows).only_columns(kept), cover.weight[~rows].sum()
            best = core.columns_of(self.chosen)
            start = np.append(np.isin(core.sites, self.chosen), core.covered(best)).astype(float)

        def hear(chosen: Indices | None, bound: float) -> bool:
            if chosen is not None:
                self._keep(core, core.columns_of(chosen))
            self._lower_bound(bound + granted)
            return self._is_closed

        steps = chain.from_iterable(
            self._anneal_favoured(cover, relaxation, min(_MOST_SWEEPS, 500 * run))
            for run in count(1)
        )

        def search() -> bool:
            if not self._is_closed:
                next(steps)
            return self._is_closed

        limits = 0, self._slots, to_beat - granted
        program = Program(
            core.sites, core.matrix, core.weight, *limits, floors=core.floors, start=start
        )
        return solve_program(program, level, self._control, hear, search)


def _reduced(cover: Cover, control: Control) -> Cover:
    cover = cover.only_rows(cover.rows.lengths > 0)
    return reduced(cover, control, needs_every_row=False, has_rules=False)


def _finish(steps: Iterator[None]) -> None:
    for _ in steps:
        pass
