"""`exact` and `local-search` for a market."""

import itertools
import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from mitlp_opt.core.arrays import Indices
from mitlp_opt.core.control import Control, ConvertedControl, Stopped, TrialControl
from mitlp_opt.core.figures import share
from mitlp_opt.core.findings import Finding
from mitlp_opt.methods.branching.pruner import Pruner
from mitlp_opt.methods.branching.tree import Pacing, Tree
from mitlp_opt.methods.market.plans import Plans
from mitlp_opt.methods.market.relaxation import Relaxation
from mitlp_opt.methods.market.table import Table
from mitlp_opt.problem.feasibility import no_choice, none_found
from mitlp_opt.problem.market import share_out
from mitlp_opt.problem.problem import Options, Outcome, Plan, Problem

_PACING = Pacing(first_dive_after=16, between_dives=(2, 12))
_SHARE_BEFORE_A_PLAN = 0.3  # of the time, for measuring travel
_SHAKES = 8
_BRANCHES_FOR_TIES = 200  # among the plans with the fewest sites, for the one with most customers


class Search:
    """For the most customers. With `needed`, only a plan that has so many is of any use."""

    def __init__(
        self, problem: Problem, options: Options, control: Control, needed: float = -math.inf
    ) -> None:
        self._problem, self._options, self._control = problem, options, control
        self._table = Table.of(problem, control)
        self.plans = plans = Plans(problem, self._table, control)
        ceiling = plans.offset + plans.scale
        told = ConvertedControl(control, lambda bound: bound + plans.baseline)
        self.pruner = _Aimed(plans, options.gap, told, ceiling)
        self.pruner.aim = needed - plans.baseline
        self._random = np.random.default_rng(options.seed)

    @property
    def sites(self) -> Indices | None:
        return None if self.plans.best is None else self.plans.with_fixed(self.plans.best)

    def load(self) -> None:
        """If travel takes long to measure, a plan among the first sites comes in between."""
        problem, plans, table = self._problem, self.plans, self._table
        free = self._random.permutation(plans.free)
        is_early = problem.existing[free] | np.isin(
            free, () if problem.start is None else problem.start
        )
        table.load(np.append(plans.forced, free[is_early]), self._control)
        table.load(free[: 2 * plans.slots], self._control)
        with suppress(Stopped):
            table.load(
                free, TrialControl(self._control, _SHARE_BEFORE_A_PLAN * self._control.remaining)
            )
        if not table.is_held[free].all():
            plans.begin(plans.free[table.is_held[plans.free]])
            table.load(free, self._control)

    def by_exchanges(self) -> None:
        plans = self.plans
        self._control.report("choosing a first plan")
        plans.begin(plans.free)
        plans.improve(plans.best, plans.free)
        for _ in range(_SHAKES):
            plans.shake(plans.free, self._random)
        if plans.best is None:  # the rules leave few plans, and greedy missed them
            self.by_branching(_BRANCHES_FOR_TIES)

    def by_branching(self, most_branches: int | None = None) -> None:
        plans, pruner, control = self.plans, self.pruner, self._control
        control.report("choosing a first plan")
        plans.begin(plans.free)
        relaxation = Relaxation(self._problem, self._table, plans, pruner, control)
        if (root := relaxation.root()) is None:
            return pruner.note(-math.inf, "bounding")
        relaxation.descend(root, is_root=True)
        pruner.note(root.bound, "bounding")
        if not pruner.finished:
            plans.improve(plans.best, relaxation.core(root))
        if not pruner.finished and most_branches != 0:
            tree = Tree(root, len(self._problem.bonus), relaxation, pruner, _PACING, control)
            for _ in itertools.islice(tree.steps(), most_branches):
                pass
        return None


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
        search.by_branching() if proves else search.by_exchanges()
        if search.sites is None and search.pruner.finished:
            return Outcome(infeasible=no_choice(problem))
        if search.sites is None:
            return Outcome(warnings=(none_found(problem),))
    bound = search.plans.baseline + search.pruner.bound
    return Outcome(_plan(problem, search.sites, control), bound)


def _plan(problem: Problem, sites: Indices | None, control: Control) -> Plan | None:
    """No time limit or stop applies, so that sites which were found are never lost."""
    with Control(threads=control.threads) as untimed:
        return None if sites is None else Plan(sites, share_out(problem, sites, untimed))


class _Fewest:
    """The fewest new sites that reach the target: each trial asks that of one site fewer."""

    def __init__(self, problem: Problem, options: Options, control: Control, proves: bool) -> None:
        self._problem, self._options, self._control = problem, options, control
        self._proves = proves
        self._sites: Indices | None = None
        self._least = 0

    def run(self) -> Outcome:
        problem = self._problem
        with suppress(Stopped, KeyboardInterrupt):
            search = self._search(None)
            search.load()
            plans = search.plans
            plans.offer(plans.complete(plans.forced, plans.free, enough=search.pruner.aim))
            if not self._take(search) and not self._try(None, None):
                return self._short(search)
            step = 1
            while self._proves and self._least <= (size := self._size - step):
                step = step if self._try(size, 0) else 2 * step
            while self._least < self._size and self._try(self._size - 1, None):
                pass
            most = self._search(self._size, is_aimed=False)
            most.by_branching(_BRANCHES_FOR_TIES) if self._proves else most.by_exchanges()
            self._take(most)
        return Outcome(_plan(problem, self._sites, self._control), -self._least)

    @property
    def _size(self) -> int:
        assert self._sites is not None
        return len(self._sites) - self._problem.standing

    def _search(self, size: int | None, *, is_aimed: bool = True) -> Search:
        problem = replace(
            self._problem, start=self._problem.start if self._sites is None else self._sites
        )
        if size is not None:
            problem = replace(problem, k=min(problem.k, size + problem.standing))
        needed = problem.needed if is_aimed else -math.inf
        return Search(problem, self._options, TrialControl(self._control, math.inf), needed)

    def _try(self, size: int | None, most_branches: int | None) -> bool:
        """Whether a plan of at most `size` new sites was found that reaches the target."""
        search = self._search(size)
        search.by_branching(most_branches) if self._proves else search.by_exchanges()
        if self._take(search):
            return True
        if search.pruner.finished:
            self._least = len(self._problem.bonus) + 1 if size is None else size + 1
            self._control.bound = -float(self._least)
        return False

    def _take(self, search: Search) -> bool:
        if is_enough := search.plans.value >= self._problem.needed:
            self._sites = search.sites
            self._control.objective = -float(self._size)
        return is_enough

    def _short(self, search: Search) -> Outcome:
        problem, plans = self._problem, search.plans
        most = plans.held_value(np.append(plans.forced, plans.free))
        if most >= problem.needed:
            is_proved = self._least > len(problem.bonus)
            if is_proved:
                return Outcome(infeasible=no_choice(problem))
            return Outcome(warnings=(none_found(problem),))
        reason = Finding(
            "target_out_of_reach",
            "the target cannot be met: with every candidate open, the market share is only {most}",
            most=share(most, problem.counts.sum()),
        )
        return Outcome(infeasible=reason)
