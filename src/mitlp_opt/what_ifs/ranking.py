"""The best plan that differs from all earlier ones, time after time, by Lawler's partition.

A region whose best plan is too like an earlier one is split by the first of that plan's sites that
is given up. The regions always cover every plan that is still wanted, so the greatest of their
bounds holds for them all. A region is solved only while its bound is the greatest, and only until
that bound falls to the best plan in hand.
"""

import heapq
import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

from mitlp_opt.arrays import Indices
from mitlp_opt.model.problem import Problem
from mitlp_opt.what_ifs.attempt import Aim, Found, is_within
from mitlp_opt.what_ifs.distinction import Distinction
from mitlp_opt.what_ifs.variants import NO_SITES, decided, keeping
from mitlp_opt.what_ifs.workbench import Workbench

_SOLVES_A_PLAN = 6  # that the time for one plan is first shared among


@dataclass(frozen=True)
class _Region:
    """The plans that give up all of `gone`, and none of `kept`."""

    found: Found
    gone: tuple[int, ...] = ()
    kept: tuple[int, ...] = ()
    size: int | None = None  # the exact number of sites, where the problem has only a most
    seconds: float = 0.0  # that its last solve had


class Ranking:
    """Each of `plans` has a bound on all the plans that differ from those before it."""

    def __init__(self, bench: Workbench, problem: Problem, first: Found, rule: Distinction) -> None:
        self.plans = [first]
        self._bench, self._problem, self._rule = bench, problem, rule
        self._order = itertools.count()
        self._regions: list[tuple[float, int, _Region]] = []
        self._pool: list[Found] = []  # those seen that differ from all of `plans`
        self._best = Found()
        self._dived: set[frozenset[int]] = set()
        self._push(_Region(first))

    @property
    def is_exhausted(self) -> bool:
        """Whether it is proved that no other plan differs from those found."""
        return not self._regions

    def extend(self, seconds: float) -> bool:
        """Find the next plan, in about `seconds`. Returns whether there is one."""
        control = self._bench.control
        deadline, pool = control.seconds + seconds, self._pool
        self._pool, self._best = [], Found()
        for found in pool:
            self._offer(found)
        self._dive(_Region(self.plans[0]), seconds / _SOLVES_A_PLAN, is_thorough=True)
        stuck = []
        while not self._is_settled:
            left = deadline - control.seconds
            if control.remaining <= 0 or (left <= 0 and self._best.plan is not None):
                break
            region = heapq.heappop(self._regions)[2]
            if (earlier := self._resembled(region.found)) is not None:
                self._split(region, earlier)
                self._dive(region, seconds / _SOLVES_A_PLAN, is_thorough=False)
            elif region.found.was_cut:
                allowed = max(seconds / _SOLVES_A_PLAN, 2 * region.seconds)
                self._explore(region, min(allowed, left) if left > 0 else allowed)
            else:  # the solver can say no more of it
                stuck.append(region)
        for region in stuck:
            self._push(region)
        if self._best.plan is not None:
            self.plans.append(self._best._replace(bound=max(self._bound, self._best.objective)))
        return self._best.plan is not None

    @property
    def _bound(self) -> float:
        return -self._regions[0][0] if self._regions else -math.inf

    @property
    def _is_settled(self) -> bool:
        return self.is_exhausted or is_within(self._best.objective, self._bound, self._bench.gap)

    @property
    def _label(self) -> str:
        return f"plan {len(self.plans) + 1}"

    def _push(self, region: _Region) -> None:
        if not region.found.infeasible:
            heapq.heappush(self._regions, (-region.found.bound, next(self._order), region))

    def _resembled(self, found: Found) -> Found | None:
        """An earlier plan that this one is too like."""
        for earlier in self.plans if found.plan is not None else ():
            if not self._rule.separates(_sites(earlier), _sites(found)):
                return earlier
        return None

    def _offer(self, found: Found) -> None:
        if found.plan is not None and self._resembled(found) is None:
            self._pool.append(found)
            self._best = max(self._best, found, key=lambda each: each.objective)

    def _explore(self, region: _Region, seconds: float) -> None:
        aim = Aim(region.found.bound, self._best.objective)
        found = self._bench.solve(self._problem_of(region), self._label, seconds, aim)
        self._offer(found)
        self._push(replace(region, found=found, seconds=seconds))

    def _problem_of(self, region: _Region) -> Problem | None:
        """Of a kept site with neighbours, one of them must open. Leaving that out only relaxes."""
        problem, around = self._problem, self._rule.around
        if region.size is not None:
            problem = replace(problem, k=region.size, exactly_k=True)
        alone = [site for site in region.kept if len(around(site)) == 1]
        return decided(problem, alone, np.concatenate([NO_SITES, *map(around, region.gone)]))

    def _split(self, region: _Region, earlier: Found) -> None:
        rule, sites, kept = self._rule, _sites(region.found), region.kept
        unsolved = Found(bound=region.found.bound)
        movable = np.array([it for it in self._movable(earlier) if it not in kept], np.int32)
        is_held = rule.kept(movable, sites)
        for place, site in enumerate(movable[is_held].tolist()):
            if len(movable) - place >= rule.differ:
                self._push(_Region(unsolved, (*region.gone, site), kept, region.size))
            kept = (*kept, site)
        if rule.is_plain and not self._problem.exactly_k and region.size is None:
            for size in range(len(sites) + 1, self._problem.k + 1):
                self._push(_Region(unsolved, region.gone, kept, size))

    def _movable(self, found: Found) -> list[int]:
        """The sites of a plan that another may give up, weakest first."""
        assert found.score is not None
        sites = _sites(found)[np.argsort(found.score.site_value, kind="stable")].tolist()
        return [it for it in sites if not self._problem.required[self._rule.around(it)].any()]

    def _dive(self, region: _Region, seconds: float, *, is_thorough: bool) -> None:
        """Get a plan in hand at once: give up enough of each earlier plan's weakest sites."""
        gone, around = list(region.gone), self._rule.around
        for earlier in self.plans:
            movable = self._movable(earlier)
            held = [site for site in movable if site not in gone]
            if len(movable) < self._rule.differ:
                return
            gone += held[: max(0, self._rule.differ - len(movable) + len(held))]
        problem = decided(self._problem, closed=np.concatenate([NO_SITES, *map(around, gone)]))
        if problem is None or frozenset(gone) in self._dived or self._is_settled:
            return
        self._dived.add(frozenset(gone))
        nearby, aim = keeping(problem, _sites(region.found)), Aim(incumbent=self._best.objective)
        found = self._bench.solve(nearby, self._label, seconds, aim, insist=False)
        if is_thorough:
            found = self._bench.improve(problem, found, self._label, seconds, self._bound)
        self._offer(found)


def _sites(found: Found) -> Indices:
    return NO_SITES if found.plan is None else found.plan.sites
