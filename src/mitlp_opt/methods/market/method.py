"""`exact` and `local-search` for a market."""

import itertools
import math
from contextlib import suppress
from dataclasses import replace
from typing import Self

import numpy as np

from mitlp_opt.core.arrays import Indices
from mitlp_opt.core.control import Control, ConvertedControl, InnerControl, Stopped, TrialControl
from mitlp_opt.core.figures import share
from mitlp_opt.core.findings import Finding
from mitlp_opt.methods.branching.pruner import Pruner
from mitlp_opt.methods.branching.tree import Pacing, Tree
from mitlp_opt.methods.market.plans import Plans, plan_of
from mitlp_opt.methods.market.relaxation import Node, Relaxation
from mitlp_opt.methods.market.table import Table
from mitlp_opt.methods.start import fitting_start
from mitlp_opt.problem.feasibility import no_choice, none_found
from mitlp_opt.problem.problem import Options, Outcome, Problem

_PACING = Pacing(first_dive_after=16, between_dives=(2, 12))
_SHARE_BEFORE_A_PLAN = 0.3  # of the time, for measuring travel
_SHAKES = 8
_FINER = 1.5  # times the rows, below which a second table is not worth its time
_FINER_ROOM = 0.5  # of that table, which the likeliest sites fill at first
_FEW_BRANCHES = 200  # for a search that need prove nothing


class Search:
    """For the most customers. With `needed`, only a plan that has so many is of any use."""

    def __init__(
        self,
        problem: Problem,
        options: Options,
        control: Control,
        needed: float = -math.inf,
        table: Table | None = None,
    ) -> None:
        self._problem, self._options, self._control = problem, options, control
        self._table = table or Table.of(problem, control)
        self.plans = plans = Plans(problem, self._table, control)
        ceiling = plans.offset + plans.scale
        told = ConvertedControl(control, lambda bound: bound + plans.baseline)
        self.pruner = _Aimed(plans, options.gap, told, ceiling)
        if needed > -math.inf:
            self.pruner.aim = plans.enough = needed - plans.baseline
        self._random = np.random.default_rng(options.seed)

    @property
    def sites(self) -> Indices | None:
        return None if self.plans.best is None else self.plans.with_fixed(self.plans.best)

    def load(self) -> None:
        """If travel takes long to measure, a plan among the first sites comes in between."""
        problem, plans, table, control = self._problem, self.plans, self._table, self._control
        free = self._random.permutation(plans.free)
        is_early = problem.existing[free] | np.isin(free, fitting_start(problem))
        early = np.concatenate(
            [plans.forced, free[is_early], free[: 2 * plans.slots * problem.exactly_k]]
        )
        table.load(np.unique(early), control)
        with suppress(Stopped):
            table.load(free, TrialControl(control, _SHARE_BEFORE_A_PLAN * control.remaining))
        if not table.is_held[free].all():
            plans.begin(plans.free[table.is_held[plans.free]])
            table.load(free, control)

    def run(self, proves: bool, most_branches: int | None = None) -> Self:
        plans = self.plans
        self._control.report("choosing a first plan")
        plans.begin(plans.free)
        if proves or plans.best is None:  # where the rules leave few plans, greedy may miss them
            self._branch(most_branches if proves else _FEW_BRANCHES)
        else:
            plans.improve(plans.best, plans.free)
            for _ in range(_SHAKES):
                plans.shake(plans.free, self._random)
        return self

    def _bound_root(self) -> tuple[Relaxation, Node | None]:
        plans, pruner = self.plans, self.pruner
        relaxation = Relaxation(self._problem, self._table, plans, pruner, self._control)
        if (root := relaxation.root()) is not None:
            relaxation.descend(root, is_root=True)
        pruner.note(-math.inf if root is None else root.bound, "bounding")
        if root is not None and not pruner.finished:
            plans.improve(plans.best, relaxation.core(root))
        return relaxation, root

    def _branch(self, most_branches: int | None) -> None:
        problem, pruner = self._problem, self.pruner
        relaxation, root = self._bound_root()
        if root is None or pruner.finished:
            return
        is_gathered = self._table.detail < 1 and len(root.free)
        if is_gathered and most_branches is None and problem.rules is None:
            likeliest = root.free[np.argsort(-root.net)]
            fitting = int(_FINER_ROOM * self._table.detail * len(likeliest))
            self._sharpen(np.union1d(relaxation.core(root), likeliest[:fitting]))
        tree = Tree(root, len(problem.bonus), relaxation, pruner, _PACING, self._control)
        for _ in itertools.islice(tree.steps(), most_branches):
            pass

    def _sharpen(self, core: Indices) -> None:
        """Branching cannot take back what gathering adds to a bound, but a finer table can.

        That has room only for a `core` of sites. The others are priced in passing, at its
        multipliers, and those that then stand out join it.
        """
        while not self.pruner.finished and self._control.remaining > self._table.seconds:
            if not len(joining := self._bound_through(core)):
                return
            core = np.union1d(core, joining)

    def _bound_through(self, core: Indices) -> Indices:
        """Returns the sites that the core lacks."""
        plans, control = self.plans, InnerControl(self._control)
        others, allowed = np.setdiff1d(plans.free, core), self._problem.allowed.copy()
        allowed[others] = False
        problem = replace(self._problem, allowed=allowed, start=self.sites)
        if (table := Table(problem, control)).detail < _FINER * self._table.detail:
            return others[:0]
        finer = Search(problem, replace(self._options, gap=0.0), control, table=table)
        table.load(np.append(finer.plans.forced, core), control)
        finer.plans.begin(core)
        roots = finer._bound_root()[0].roots
        if (sites := finer.sites) is not None:
            plans.offer(np.append(plans.forced, np.intersect1d(sites, plans.free)), insist=True)
        if self.pruner.finished:
            return others[:0]
        rest, slots = table.beside(finer.plans.forced), plans.slots - len(plans.forced)
        inside = table.worths(core, rest, roots, control)[0]
        outside = table.passing_worths(others, rest, roots, control)
        bound = finer.plans.offset + rest.value + float(rest.weight @ roots**2)
        self.pruner.note(
            bound + float(np.sort(np.append(inside, outside))[-slots:].sum()), "bounding"
        )
        lacking = np.count_nonzero(outside > np.sort(inside)[-slots:].min())
        return others[np.argsort(-outside)[: min(2 * lacking, len(core) // 2 + 1)]]


class _Aimed(Pruner):
    """With an aim, the search ends at a plan that reaches it, or a bound that does not."""

    aim = -math.inf
    best: Plans

    @property
    def cutoff(self) -> float:
        if self.aim == -math.inf:
            return super().cutoff
        return math.inf if self.best.value >= self.aim else math.nextafter(self.aim, -math.inf)


def solve_exact(problem: Problem, options: Options, control: Control) -> Outcome:
    return _solve(problem, options, control, proves=True)


def solve_local_search(problem: Problem, options: Options, control: Control) -> Outcome:
    return replace(_solve(problem, options, control, proves=False), bound=None)


def _solve(problem: Problem, options: Options, control: Control, *, proves: bool) -> Outcome:
    if problem.goal.counts_sites:
        return _Fewest(problem, options, control, proves).run()
    search = Search(problem, options, control)
    with suppress(Stopped, KeyboardInterrupt):
        search.load()
        if search.run(proves).sites is None:
            return _without_a_plan(problem, search.pruner.finished)
    bound = search.plans.baseline + search.pruner.bound
    return Outcome(plan_of(problem, search.sites, control), bound)


class _Fewest:
    """The fewest new sites that reach the target: each trial asks that of one site fewer."""

    def __init__(self, problem: Problem, options: Options, control: Control, proves: bool) -> None:
        self._problem, self._options, self._control = problem, options, control
        self._proves, self._least, self._size = proves, 0, problem.new_k + 1
        self._sites: Indices | None = None

    def run(self) -> Outcome:
        problem = self._problem
        with suppress(Stopped, KeyboardInterrupt):
            search = self._search(problem.new_k, problem.needed)
            try:
                search.load()
            finally:
                self._take(search)
            plans = search.plans
            if (most := plans.held_value(np.append(plans.forced, plans.free))) < problem.needed:
                return Outcome(infeasible=_out_of_reach(share(most, problem.counts.sum())))
            search = self._search(problem.new_k, problem.needed, is_fresh=True)
            search.plans.begin(plans.free)
            if not self._take(search) and self._sites is None and not self._try(problem.new_k):
                return _without_a_plan(problem, self._least > problem.new_k)
            step = 1  # the roots of ever smaller sizes give a first bound
            while self._proves and self._least <= (size := self._size - step):
                step *= 1 if self._try(size, most_branches=0) else 2
            while self._least < self._size and self._try(self._size - 1):
                pass
            self._take(self._search(self._size, -math.inf).run(self._proves, _FEW_BRANCHES))
        return Outcome(plan_of(problem, self._sites, self._control), -self._least)

    def _search(self, size: int, needed: float, *, is_fresh: bool = False) -> Search:
        start = self._problem.start if self._sites is None or is_fresh else self._sites
        problem = replace(self._problem, k=size + self._problem.standing, start=start)
        return Search(problem, self._options, InnerControl(self._control), needed)

    def _try(self, size: int, most_branches: int | None = None) -> bool:
        """Whether a plan of at most `size` new sites was found that reaches the target."""
        search = self._search(size, self._problem.needed).run(self._proves, most_branches)
        if not (is_found := self._take(search)) and search.pruner.finished:
            self._least, self._control.bound = size + 1, -1.0 - size
        return is_found

    def _take(self, search: Search) -> bool:
        if search.sites is None or search.plans.value < self._problem.needed:
            return False
        if (size := len(search.sites) - self._problem.standing) <= self._size:
            self._sites, self._size = search.sites, size
            self._control.objective = -float(size)
        return True


def _without_a_plan(problem: Problem, is_proved: bool) -> Outcome:
    if is_proved:
        return Outcome(infeasible=no_choice(problem))
    return Outcome(warnings=(none_found(problem),))


def _out_of_reach(most: str) -> Finding:
    return Finding(
        "target_out_of_reach",
        "the target cannot be met: with every candidate open, the market share is only {most}",
        most=most,
    )
