"""Maximum coverage where no site can fill up and no rule ties the sites together."""

import math
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, count

import numpy as np

from mitlp_opt.core.arrays import Indices, Mask, where
from mitlp_opt.core.control import Control, Stopped
from mitlp_opt.methods.assignment.pairs import keep_best_pairs
from mitlp_opt.methods.covering.bracket import MOST_LEVELS
from mitlp_opt.methods.covering.cover import Cover, completed, free_sites, reduced
from mitlp_opt.methods.covering.local_search import Opening, anneal, open_greedily
from mitlp_opt.methods.covering.pairs import can_fill
from mitlp_opt.methods.covering.program import Program, solve_program
from mitlp_opt.methods.covering.relaxation import Relaxation
from mitlp_opt.methods.covering.sample import pairs_of_rows
from mitlp_opt.methods.start import fitting_start
from mitlp_opt.problem.problem import Assignment, Options, Outcome, Plan, Problem

_MOST_PAIRS = 40_000_000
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


def is_max_cover(problem: Problem, control: Control) -> bool:
    """Whether `MaxCover` takes the problem."""
    is_plain = problem.goal.is_a_sum and problem.goal.counts_all_alike
    if not is_plain or problem.serve_all or problem.rules or problem.bonus[~problem.required].any():
        return False
    columns, rest = problem.source.outline(control)
    if (rest > -np.inf).any() or not _FEW_PAIRS < len(columns.value) <= _MOST_PAIRS:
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
        row_of = np.where(counts > 0, np.cumsum(counts > 0) - 1, -1).astype(np.int32)
        pairs = pairs_of_rows(self._columns.view(sites), row_of, -np.inf)
        self.whole = Cover.of(sites, counts[counts > 0] / self.unit, pairs.lengths, pairs.customer)
        self._busiest = sites[np.argsort(-pairs.lengths, kind="stable")]
        self._reduced: Cover | None = None

    def reduced(self, control: Control) -> Cover:
        self._reduced = self._reduced or _reduced(self.whole, control)
        return self._reduced

    def solve(
        self, k: int, options: Options, control: Control, needed: float = -math.inf
    ) -> Outcome:
        """It also ends once its bound is below `needed`."""
        problem = replace(self._problem, k=k)
        search = _Search(self, k - int(problem.required.sum()), needed, options, control)
        with suppress(Stopped, KeyboardInterrupt):
            search.run(fitting_start(problem))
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
        self.chosen, self._value, self._bound = cover.sites[:0], 0.0, math.inf
        alone = np.sort(cover.worth(cover.weight))[::-1]
        self._lower_bound(min(cover.weight[cover.rows.lengths > 0].sum(), alone[:slots].sum()))

    @property
    def bound(self) -> float:
        return self._covers.fixed + self._covers.unit * self._bound

    @property
    def _to_beat(self) -> float:
        """A plan that covers no more than this is of no use, or within the gap of the best one."""
        slack = abs(self._covers.fixed / self._covers.unit + self._value) * self._gap
        return max(self._too_little, self._value + math.floor(slack))

    @property
    def _is_closed(self) -> bool:
        return self._bound <= self._to_beat

    def run(self, start: Indices) -> None:
        self._keep(self._cover, self._opening(self._cover, start).chosen)
        if self._is_closed:
            return
        self._control.check()
        cover = self._covers.reduced(self._control)
        if len(cover.sites) <= self._slots:
            self._keep(cover, np.arange(len(cover.sites), dtype=np.int32))
            return
        relaxation = Relaxation(cover, self._slots)
        _finish(self._anneal(cover, _FIRST_SWEEPS, _WARM))
        for level in range(MOST_LEVELS):
            self._price(cover, relaxation, _ROUNDS_OF_PRICES * 4**level)
            sweeps = min(_MOST_SWEEPS, _FIRST_SWEEPS * 4 ** (level + 1))
            _finish(self._anneal_favoured(cover, relaxation, sweeps))
            if self._is_closed or (level and not self._solve_program(cover, relaxation, level - 1)):
                return

    def _keep(self, cover: Cover, columns: Indices) -> None:
        columns = self._cover.columns_of(cover.sites[columns])
        value = float(self._cover.weight[self._cover.covered(columns)].sum())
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
        hottest *= (scale := self._value / self._slots)
        while done < steps and not self._is_closed:
            self._control.check()
            self._control.report("annealing")
            progress = np.arange(done, min(steps, done + chunk)) / steps
            temperatures, effort = hottest * (scale * _COLD / hottest) ** progress, opening.effort
            before = cover.weight[opening.times > 0].sum()
            if (greatest := anneal(opening, temperatures, best, lead)) > lead:
                self._keep(cover, best)
            lead = greatest - (cover.weight[opening.times > 0].sum() - before)
            done, chunk = done + chunk, max(1, chunk * _EFFORT_A_CALL // (opening.effort - effort))
            yield
        return cover.sites[best]

    def _solve_program(self, cover: Cover, relaxation: Relaxation, level: int) -> bool:
        """On the columns that a plan must keep to if it is to beat the best."""
        to_beat = self._to_beat
        core = self._narrowed(cover, relaxation.bounds_if_open() >= to_beat + 1)
        if len(core.sites) <= self._slots:
            self._keep(core, np.arange(len(core.sites), dtype=np.int32))
            self._lower_bound(to_beat)
            return False

        def hear(chosen: Indices | None, bound: float) -> bool:
            if chosen is not None:
                self._keep(core, core.columns_of(chosen))
            self._lower_bound(bound)
            return self._is_closed

        steps = chain.from_iterable(
            self._anneal_favoured(cover, relaxation, min(_MOST_SWEEPS, 500 * run))
            for run in count(1)
        )

        def search() -> bool:
            if not self._is_closed:
                next(steps)
            return self._is_closed

        program = Program(core.sites, core.matrix, core.weight, 0, self._slots, to_beat)
        return solve_program(program, level, self._control, hear, search)


def _reduced(cover: Cover, control: Control) -> Cover:
    cover = cover.only_rows(cover.rows.lengths > 0)
    return reduced(cover, control, needs_every_row=False, has_rules=False)


def _finish(steps: Iterator[None]) -> None:
    for _ in steps:
        pass
