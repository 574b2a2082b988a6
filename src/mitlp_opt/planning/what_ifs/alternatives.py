"""`alternatives`: the best plans that differ from one another, by Lawler's partition.

A region whose best plan is too like an earlier one is split by the first of that plan's sites that
is given up. The regions always cover every plan that is still wanted, so the greatest of their
bounds holds for them all. A region is solved only while its bound is the greatest, and only until
that bound falls to the best plan in hand.
"""

import heapq
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Unpack

import numpy as np

from mitlp_opt.city.city import City
from mitlp_opt.core.arrays import Floats, Indices, Mask, where
from mitlp_opt.core.checks import check_number, check_whole_number
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding, shared_reason
from mitlp_opt.core.names import counted
from mitlp_opt.demand.build import goal_of
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.query import Query
from mitlp_opt.planning.keywords import ExactKeywords, run_from, with_keywords
from mitlp_opt.planning.load import Source, data_of, query_of
from mitlp_opt.planning.what_ifs.attempt import NO_SITES, Aim, Found, decided, in_unit, keeping
from mitlp_opt.planning.what_ifs.defaults import ALTERNATIVES_GAP, PLANS, RADIUS
from mitlp_opt.planning.what_ifs.series import (
    SolveSeries,
    WhatIf,
    changes,
    figures_of,
    own_figures,
    refuse_closures,
    solve_series,
    stacked_sheets,
    with_usual_gap,
)
from mitlp_opt.problem.goal import Goal
from mitlp_opt.problem.problem import Problem, difference
from mitlp_opt.results.result import Result
from mitlp_opt.results.tabulated import Row, Sheet

if TYPE_CHECKING:
    import pandas as pd


class Distinction:
    """A plan must give up `differ` sites of the earlier one: open none within `radius` of them.

    At 1 site and no radius it is *plain*, and any other set of sites differs, even a larger one.
    Under `fewest` it is never plain, since a plan with a site too many is no alternative.
    """

    def __init__(self, differ: int, radius: float, xy: Floats | None, goal: Goal) -> None:
        self.differ, self.radius = differ, radius
        self.is_plain = differ == 1 and not radius and not goal.counts_sites
        self._xy = xy if radius else None
        self._around: dict[int, Indices] = {}

    def around(self, site: int) -> Indices:
        """The sites that count as the same, itself among them."""
        if site not in self._around:
            near = [site] if self._xy is None else where(self._is_near(self._xy - self._xy[site]))
            self._around[site] = np.array(near, np.int32)
        return self._around[site]

    def kept(self, earlier: Indices, sites: Indices) -> Mask:
        """Which of `earlier` are not given up by a plan of `sites`."""
        if self._xy is None:
            return np.isin(earlier, sites)
        return np.asarray(self._is_near(self._xy[sites] - self._xy[earlier, None]).any(axis=1))

    def separates(self, earlier: Indices, sites: Indices) -> bool:
        given_up = int(np.count_nonzero(~self.kept(earlier, sites)))
        return given_up >= self.differ or (self.is_plain and len(sites) != len(earlier))

    def __str__(self) -> str:
        if self.is_plain:
            return "Each plan is a different set of sites."
        rule = f"Each plan gives up at least {counted(self.differ, 'site')} of every plan before it"
        if not self.radius:
            return f"{rule}."
        return f"{rule}. A site counts as given up only if none opens within {self.radius:,g} m."

    def _is_near(self, offset: Floats) -> Mask:
        return np.asarray(np.hypot(offset[..., 0], offset[..., 1]) <= self.radius)


_SOLVES_A_PLAN = 6  # that the time for one plan is first shared among


@dataclass(frozen=True)
class _Region:
    """The plans that give up all of `gone`, and none of `kept`."""

    found: Found
    gone: tuple[int, ...] = ()
    kept: tuple[int, ...] = ()
    size: int | None = None  # the exact number of new sites, where the problem has only a most
    seconds: float = 0.0  # that its last solve had


class Ranking:
    """Each of `plans` has a bound on all the plans that differ from those before it."""

    def __init__(
        self, series: SolveSeries, problem: Problem, first: Found, rule: Distinction
    ) -> None:
        self.plans = [first]
        self._series, self._problem, self._rule = series, problem, rule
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
        control = self._series.control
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

    def best_first(self) -> list[Found]:
        """Within a gap, a plan can beat an earlier one. It moves up as far as the rule allows."""
        plans, order = self.plans, list[int]()
        for number, found in enumerate(plans):
            place = number
            while place and _rank(above := plans[order[place - 1]]) < _rank(found):
                if not self._rule.separates(self._sites(found), self._sites(above)):
                    break
                place -= 1
            order.insert(place, number)
        # The bound of the earliest plan that is not above a place rests only on plans that are.
        bounds = [plans[min(order[place:])].bound for place in range(len(order))]
        return [
            plans[number]._replace(bound=max(bound, plans[number].objective))
            for number, bound in zip(order, bounds, strict=True)
        ]

    @property
    def _bound(self) -> float:
        return self._regions[0][2].found.bound if self._regions else -math.inf

    @property
    def _is_settled(self) -> bool:
        return self.is_exhausted or self._series.is_within(self._best.objective, self._bound)

    @property
    def _label(self) -> str:
        return f"plan {len(self.plans) + 1}"

    def _sites(self, found: Found) -> Indices:
        """Plans differ only in their new sites."""
        return NO_SITES if found.plan is None else self._problem.new_sites(found.plan.sites)

    def _push(self, region: _Region) -> None:
        if not region.found.infeasible:
            heapq.heappush(
                self._regions, (-_significant(region.found.bound), next(self._order), region)
            )

    def _resembled(self, found: Found) -> Found | None:
        """An earlier plan that this one is too like."""
        for earlier in self.plans if found.plan is not None else ():
            if not self._rule.separates(self._sites(earlier), self._sites(found)):
                return earlier
        return None

    def _offer(self, found: Found) -> None:
        if found.plan is not None and self._resembled(found) is None:
            self._pool.append(found)
            self._best = max(self._best, found, key=_rank)

    def _explore(self, region: _Region, seconds: float) -> None:
        aim = Aim(region.found.bound, self._best.objective)
        found = self._series.solve(self._problem_of(region), self._label, seconds, aim)
        self._offer(found)
        self._push(replace(region, found=found, seconds=seconds))

    def _problem_of(self, region: _Region) -> Problem | None:
        """Of a kept site with neighbours, one of them must open. Leaving that out only relaxes."""
        problem, around = self._problem, self._rule.around
        if region.size is not None:
            problem = replace(problem, k=region.size + problem.existing_count, exactly_k=True)
        alone = [site for site in region.kept if len(around(site)) == 1]
        return decided(problem, alone, np.concatenate([NO_SITES, *map(around, region.gone)]))

    def _split(self, region: _Region, earlier: Found) -> None:
        rule, sites, kept = self._rule, self._sites(region.found), region.kept
        unsolved = Found(bound=region.found.bound)
        movable = np.array([it for it in self._movable(earlier) if it not in kept], np.int32)
        is_held = rule.kept(movable, sites)
        for place, site in enumerate(movable[is_held].tolist()):
            if len(movable) - place >= rule.differ:
                self._push(_Region(unsolved, (*region.gone, site), kept, region.size))
            kept = (*kept, site)
        if rule.is_plain and not self._problem.exactly_k and region.size is None:
            for size in range(len(sites) + 1, self._problem.new_k + 1):
                self._push(_Region(unsolved, region.gone, kept, size))

    def _movable(self, found: Found) -> list[int]:
        """The sites of a plan that another may give up, those that it will miss least first."""
        assert found.plan is not None and found.score is not None
        sites, around, score = self._sites(found), self._rule.around, found.score
        value = np.zeros(len(self._problem.required))
        is_by_people = self._problem.goal.seeks_least  # a site's own travel says nothing of that
        value[found.plan.sites] = score.site_served if is_by_people else score.site_value
        free = [it for it in sites.tolist() if not self._problem.required[around(it)].any()]
        return sorted(free, key=lambda site: (_significant(value[around(site)].sum()), site))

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
        nearby, aim = (
            keeping(problem, self._sites(region.found)),
            Aim(incumbent=self._best.objective),
        )
        closely = self._series.gap / 10  # so few sites are free that this costs little
        found = self._series.solve(nearby, self._label, seconds, aim, closely, insist=False)
        if is_thorough:
            found = self._series.improve(problem, found, self._label, seconds, self._bound)
        self._offer(found)


def _significant(figure: float) -> float:
    """Without its last digits, so that rounding errors never decide between ties."""
    return float(f"{figure:.11e}")


def _rank(found: Found) -> float:
    return _significant(found.objective)


_SITES_A_CHANGE = 10  # by default, a tenth of a plan must change
_FIGURES = ("rank", "status", "objective", "loss", "bound", "gap", "served", "cost")
BOUND_MEANING = (
    "A row's bound holds for every plan that differs in this way from the rows above it, and "
    "`optimal` means proved best among those. `loss`, `opened` and `closed` are against plan 1."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Alternatives(WhatIf):
    """Distinct plans, best first.

    Attributes:
        results: Each plan whole, against the overall bound.
        differ: How many sites of every earlier plan each gives up.
        radius: The metres around those within which it opens none.
        rule: `differ` and `radius` in words.
        is_exhausted: Whether it is proved that fewer distinct plans exist than were asked for.
    """

    differ: int
    radius: float
    rule: str
    is_exhausted: bool
    reason: str | None  # why there is no plan at all
    results: tuple[Result, ...] = field(repr=False)

    @property
    def plans(self) -> "pd.DataFrame":
        """A row for each plan."""
        return self._frame("plans")

    @property
    def sites(self) -> "pd.DataFrame":
        """A row for each open site of each plan."""
        return self._frame("sites")

    def _shown(self) -> Iterator[str | Sheet]:
        yield (
            f"No plan: {shared_reason(self.reason)}."
            if self.reason
            else f"{self.rule} {BOUND_MEANING}"
        )
        columns, rows = self._sheets["plans"]
        yield Sheet([name for name in columns if name != "sites"], rows)


@with_keywords(gap=None)
def alternatives(
    instance: Source,
    k: int | None = None,
    *,
    plans: int = PLANS,
    differ: int | None = None,
    radius: float | None = None,
    **keywords: Unpack[ExactKeywords],
) -> Alternatives:
    """Find the best plan, then the best that differs from it, and so on.

    `differ=1, radius=0` ranks all sets of sites. `time_limit` is for the whole call. After the
    first plan, `gap` defaults to 1e-3 among over 1,000 sites.

    Args:
        plans: The most plans to find.
        differ: How many sites of every earlier plan each must give up. The default is a tenth.
        radius: No site opens within so many metres of those given up. The default is 500, but at
            most half of `reach` or `within`, and 0 without roads.

    Returns:
        The plans, best first.

    Raises:
        InputError: The input is invalid, or `differ` is more than a plan has sites.
    """
    wanted = check_whole_number(plans, "plans", 1)
    differ = None if differ is None else check_whole_number(differ, "differ", 1)
    radius = None if radius is None else check_number(radius, "radius", least=0)
    run = run_from(keywords)
    data = data_of(instance, run)
    query = query_of(data, keywords, k)
    refuse_closures(query, "`alternatives`")
    radius = _radius_for(data, query, radius)
    gap = run.options.gap  # the first plan keeps the tighter default
    run = with_usual_gap(run, data, ALTERNATIVES_GAP) if keywords["gap"] is None else run
    with solve_series(data, query, run) as series:
        problem, first = series.prepare(query), Found()
        if problem is not None:
            if differ is not None and differ > problem.new_k:
                raise InputError(
                    f"differ is {differ:,}, but a plan has at most {problem.new_k:,} sites"
                )
            first = series.solve(problem, "plan 1", series.share(min(wanted, 3)), gap=gap)
        opened = problem.new_sites(first.plan.sites) if problem and first.plan else NO_SITES
        usual = max(1, math.ceil((len(opened) - len(query.require)) / _SITES_A_CHANGE))
        rule = Distinction(differ or usual, radius, data.sites.xy, goal_of(data, query))
        found, is_exhausted = [], first.infeasible is not None
        if problem is not None and first.plan is not None:
            ranking = Ranking(series, problem, first, rule)
            for left in range(wanted - 1, 0, -1):
                if not ranking.extend(series.share(left)):
                    break
            found, is_exhausted = ranking.best_first(), ranking.is_exhausted
        if found and is_exhausted:
            series.warnings.append(
                Finding("no_other_plan", "No other plan differs enough from these.")
            )
        results = [series.result(query, problem, it._replace(bound=first.bound)) for it in found]
        return Alternatives(
            differ=rule.differ,
            radius=radius,
            rule=str(rule),
            is_exhausted=is_exhausted,
            reason=None if found else series.result(query, problem, first).reason,
            results=tuple(results),
            _sheets={
                "plans": _plans(series, problem, found, results),
                **stacked_sheets("rank", dict(enumerate(results, 1))),
            },
            **series.facts(),
        )


def _radius_for(data: InstanceData, query: Query, radius: float | None) -> float:
    if radius is None:
        if not isinstance(data.content, City):
            return 0.0
        goal = goal_of(data, query)
        metres = data.settings.speed * 1000 / 60 if goal.measure == "minutes" else 1.0
        reach = goal.longest_travel * metres if goal.is_by_travel else data.settings.reach
        return min(RADIUS, round(reach / 2, 3))
    if radius and data.sites.xy is None:
        raise InputError(
            "radius needs the sites' positions. Give them `lon` and `lat`, or `x` and `y`."
        )
    return radius


def _plans(
    series: SolveSeries, problem: Problem | None, found: Sequence[Found], results: Sequence[Result]
) -> Sheet:
    rows: list[Row] = []
    others = own_figures(series, results)
    for rank, (each, result) in enumerate(zip(found, results, strict=True), 1):
        assert problem is not None
        figures = (
            rank,
            "optimal" if series.is_proved(each) else "feasible",
            result.objective,
            in_unit(problem, difference(found[0].objective, each.objective)),
            problem.reported(each.bound),
            problem.gap(each.objective, each.bound) if math.isfinite(each.bound) else None,
            result.served,
            result.cost,
        )
        row = dict(zip(_FIGURES, figures, strict=True)) | figures_of(result, others)
        rows.append(row | changes(result, results[0]))
    return Sheet((*_FIGURES, *others, "sites", "opened", "closed"), rows)
