"""Nested plans: each stage keeps the changes of the one before, and their sum is the best.

A *change* opens a candidate or closes a facility. Each stage is solved by itself, by `exact`, so
nothing here depends on the goal or the allocation. The sum of the stages' bounds is a bound. Where
one stage makes a change that the next lacks, the search branches: the change is made by that
stage, or only after it.
"""

import heapq
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mitlp_opt.core.arrays import Indices, where
from mitlp_opt.core.findings import Finding
from mitlp_opt.planning.what_ifs.attempt import NO_SITES, Aim, Found, decided, is_within
from mitlp_opt.planning.what_ifs.series import SolveSeries
from mitlp_opt.problem.problem import ROUNDING, Plan, Problem, relative_gap

_SHARE_FOR_RESULTS, _MOST_SECONDS_FOR_RESULTS = 0.05, 10.0
_SOLVES_A_STAGE = 4  # a solve may take the time that is left, over this many for each stage
_NODES_A_CHAIN = 8
_NO_ROLL_OUT = Finding(
    "no_roll_out", "each stage has a plan, but no plans keep the sites of the stage before"
)


class RollOut(NamedTuple):
    """By stage, the nested plan with the stage's own bound, and its own best objective.

    The sums leave out any stage that has no plan even by itself.
    """

    plans: list[Found]
    own_best: list[float]
    objective: float
    bound: float
    gap: float | None


def changes_of(problem: Problem, plan: Plan) -> Indices:
    return np.setxor1d(plan.sites, where(problem.existing)).astype(np.int32)


def restricted(
    problem: Problem, made: Indices = NO_SITES, unmade: Indices = NO_SITES
) -> Problem | None:
    """With some changes made and others ruled out. None if that plainly leaves no plan."""
    old = problem.existing
    opened = np.append(made[~old[made]], unmade[old[unmade]])
    return decided(problem, opened, np.append(made[old[made]], unmade[~old[unmade]]))


def following(
    series: SolveSeries, problem: Problem, last: Found, label: str, seconds: float, insist: bool
) -> Found:
    """The best plan that keeps the changes of `last`, which may be `last` itself."""
    made = NO_SITES if last.plan is None else changes_of(problem, last.plan)
    found = series.solve(restricted(problem, made), label, seconds, insist=insist)
    return series.at_least(found, problem, last.plan)


def roll_out(series: SolveSeries, stages: Mapping[str, Problem]) -> RollOut:
    """`stages` are by label. Nested plans come first, so that a short limit leaves some."""
    control, plans, last = series.control, [], Found()
    for place, (label, problem) in enumerate(stages.items()):
        seconds = series.share(_SOLVES_A_STAGE * (len(stages) - place))
        plans.append(following(series, problem, last, label, seconds, insist=True))
        last = last if plans[-1].plan is None else plans[-1]
    own = []
    for place, (label, problem) in enumerate(stages.items()):
        seconds = series.share(2 * (len(stages) - place) + 1)
        ceiling = math.inf if place else plans[0].bound
        is_known = not place and plans[0].infeasible
        own.append(
            plans[0] if is_known else series.improve(problem, plans[place], label, seconds, ceiling)
        )
    live = [place for place, found in enumerate(own) if not found.infeasible]
    search = _Search(series, [list(stages.items())[it] for it in live], [plans[it] for it in live])
    control.reserve(
        "results", min(_SHARE_FOR_RESULTS * control.time_limit, _MOST_SECONDS_FOR_RESULTS)
    )
    bound = search.run([own[it] for it in live]) if live else -math.inf
    control.reserve("results", 0.0)
    objective, is_cut = search.objective if live else -math.inf, not search.is_settled(bound)
    plans = list(own)
    for place, found in zip(live, search.plans, strict=True):
        most = max(own[place].bound, found.objective)
        plans[place] = found._replace(bound=most, infeasible=None, ran_out=is_cut)
        if bound == -math.inf:
            plans[place] = Found.impossible(_NO_ROLL_OUT)
    best = [max(it.objective for it in pair) for pair in zip(own, plans, strict=True)]
    gap = search.gap(bound) if math.isfinite(bound - objective) else None
    return RollOut(plans, best, objective, bound, gap)


class _Stage(NamedTuple):
    """What a node knows of one stage. It holds no assignment, as there may be many nodes."""

    changes: Indices | None  # those of its plan, the busiest site first
    objective: float
    bound: float
    made: tuple[int, ...] = ()  # as the branches have decided
    unmade: tuple[int, ...] = ()


_Node = tuple[_Stage, ...]


class _Search:
    def __init__(
        self, series: SolveSeries, stages: Sequence[tuple[str, Problem]], plans: list[Found]
    ) -> None:
        self._series, self.plans = series, plans
        self._labels, self._problems = [it[0] for it in stages], [it[1] for it in stages]
        self._baseline = sum(it.baseline for it in self._problems)
        self._tried: set[tuple[int, bytes]] = set()
        self._seen = NO_SITES  # the changes of any plan so far
        self._root: _Node = ()

    @property
    def objective(self) -> float:
        return sum(found.objective for found in self.plans)

    def gap(self, bound: float) -> float:
        return relative_gap(self.objective, bound, self._baseline)

    def is_settled(self, bound: float) -> bool:
        gap = self._series.gap
        return bound == -math.inf or is_within(self.objective, bound, gap, self._baseline)

    def run(self, own: Sequence[Found]) -> float:
        """Improve `plans`, and return a bound on the sum of any nested plans."""
        root = self._root = tuple(self._stage(at, found) for at, found in enumerate(own))
        for at in reversed(range(len(root))):
            self._chain(at, root[at].changes)
        # Among many near ties a branch only finds the next site along the street. So the changes
        # that have been of use are searched by themselves first, for better plans and no bound.
        others = np.setdiff1d(where(self._problems[-1].allowed), self._seen)
        others = others[~self._problems[-1].existing[others]]
        if len(others) > len(self._seen):
            whole = self._problems
            self._problems = [restricted(it, unmade=others) or it for it in whole]
            self._branch(root, self._series.control.remaining / 2)
            self._problems = whole
        return self._branch(root, 0.0)

    def _branch(self, root: _Node, seconds_to_leave: float) -> float:
        """Best bound first."""
        order, unsearched = itertools.count(), -math.inf
        queue = [(-_bound(root), next(order), root)]
        for taken in itertools.count(1):
            is_late = self._series.control.remaining <= seconds_to_leave
            if not queue or is_late or self.is_settled(-queue[0][0]):
                break
            node = heapq.heappop(queue)[2]
            if (clash := _clash(node)) is None:
                self._take(node)
                unsearched = max(unsearched, _bound(node))
                continue
            if not taken % _NODES_A_CHAIN:
                at = taken // _NODES_A_CHAIN % len(node)
                self._chain(at, node[at].changes)
            for is_made in (True, False):
                child = self._child(node, *clash, is_made)
                heapq.heappush(queue, (-_bound(child), -next(order), child))
        return max(self.objective, unsearched, -queue[0][0] if queue else -math.inf)

    def _child(self, node: _Node, stage: int, site: int, is_made: bool) -> _Node:
        """The change is made from `stage` on, or else not up to it."""
        stages = list(node)
        for at in range(stage, len(node)) if is_made else range(stage, -1, -1):
            it = stages[at]
            it = (
                it._replace(made=(*it.made, site))
                if is_made
                else it._replace(unmade=(*it.unmade, site))
            )
            if it.changes is not None and (site in it.changes) != is_made:
                it = it._replace(changes=None)
                if not self.is_settled(_bound(stages)):
                    aim = Aim(it.bound, self._needed([each.bound for each in stages], at))
                    found = self._solve(at, it.made, it.unmade, aim)
                    it = self._stage(at, found)._replace(made=it.made, unmade=it.unmade)
            stages[at] = it
        return tuple(stages)

    def _chain(self, pivot: int, changes: Indices | None) -> None:
        """From one stage's changes, each earlier stage takes the best of them, and each later one
        adds the best. If that is the best so far, its other stages are tried as pivots too."""
        if changes is None or (key := (pivot, np.sort(changes).tobytes())) in self._tried:
            return
        self._tried.add(key)
        most, plans = [it.bound for it in self._root], {}
        made: dict[int, Indices] = {}
        for at in (*range(pivot, -1, -1), *range(pivot + 1, len(most))):
            if self.is_settled(sum(most)):
                return
            near = changes if at == pivot else made[at + 1 if at < pivot else at - 1]
            kept, unmade = near if at >= pivot else (), self._all_but(near) if at <= pivot else ()
            plans[at] = self._solve(at, kept, unmade, Aim(most[at], self._needed(most, at)))
            if (found := self._stage(at, plans[at])).changes is None:
                return
            most[at], made[at] = found.objective, found.changes
        if self._offer([plans[at] for at in range(len(most))]):
            for at in made.keys() - {pivot}:
                self._chain(at, made[at])

    def _take(self, node: _Node) -> None:
        """A node with no clash has nested plans, unless the time left a stage with none."""
        changes = [it.changes for it in node if it.changes is not None]
        if len(changes) == len(node) and sum(it.objective for it in node) > self.objective:
            self._offer(
                [self._solve(at, it, self._all_but(it), Aim()) for at, it in enumerate(changes)]
            )

    def _offer(self, plans: list[Found]) -> bool:
        total = sum(found.objective for found in plans)
        if is_better := total - ROUNDING * abs(total) > self.objective:
            self.plans = plans
        return is_better

    def _needed(self, bounds: Sequence[float], at: int) -> float:
        """What one stage must exceed for the sum to be better, if the others reach their bounds."""
        return self.objective - sum(it for other, it in enumerate(bounds) if other != at)

    def _all_but(self, changes: Indices) -> Indices:
        return np.delete(np.arange(len(self._problems[0].site_ids), dtype=np.int32), changes)

    def _solve(self, at: int, made: ArrayLike, unmade: ArrayLike, aim: Aim) -> Found:
        problem = restricted(
            self._problems[at], *(np.asarray(it, np.int32) for it in (made, unmade))
        )
        seconds = self._series.share(_SOLVES_A_STAGE * len(self._problems))
        return self._series.solve(problem, f"nesting, {self._labels[at]}", seconds, aim)

    def _stage(self, at: int, found: Found) -> _Stage:
        if found.plan is None or found.score is None:
            return _Stage(None, found.objective, found.bound)
        served = np.zeros(len(self._problems[at].site_ids))
        served[found.plan.sites] = found.score.site_served
        changes = changes_of(self._problems[at], found.plan)
        self._seen = np.union1d(self._seen, changes)
        return _Stage(
            changes[np.argsort(-served[changes], kind="stable")], found.objective, found.bound
        )


def _bound(stages: Sequence[_Stage]) -> float:
    bounds = [it.bound for it in stages]
    return -math.inf if -math.inf in bounds else sum(bounds)


def _clash(node: _Node) -> tuple[int, int] | None:
    """A stage, and a change of its plan that the next one lacks."""
    for at, (this, then) in enumerate(itertools.pairwise(it.changes for it in node)):
        if this is not None and then is not None and len(lost := this[~np.isin(this, then)]):
            return at, int(lost[0])
    return None
