"""Smaller problems that choose the same sites, for cities with very many customers.

Customers with the same travel to every site become one. Under `median`, where any site can serve
anyone, each customer also gets a cap on their travel, and the pairs beyond it are left out.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, offsets, runs, where
from mitlp_opt.core.control import Control, InnerControl, Stopped, TrialControl, spans
from mitlp_opt.methods.assignment.greedy import assign_greedily
from mitlp_opt.methods.assignment.least_travel import last_plan
from mitlp_opt.methods.assignment.pairs import two_best
from mitlp_opt.methods.folding import WithLastSite
from mitlp_opt.methods.registry import Solve, method_named
from mitlp_opt.problem.columns import ColumnSource, Outline
from mitlp_opt.problem.problem import Assignment, Options, Outcome, Plan, Problem
from mitlp_opt.problem.scorer import objective_of
from mitlp_opt.problem.store import stream_columns

_FEWEST_TO_MERGE = 2000  # customers
_FEWEST_TO_CAP = 30_000_000  # pairs
_SAMPLED_PAIRS, _SAMPLED_A_SITE = 4_000_000, 20  # the second is in customers for each open site
_MOST_SAMPLED = 50_000_000  # pairs, beyond which the sites are sampled too
_SITES_A_CHUNK = 64
_PAIRS_A_SECOND = 2_000_000  # of the time that is left; a search of more would reach no bound
_GAP_AMONG_SOME = 0.002
_SHARE_FOR_THE_SAMPLE = 0.2  # of the time
# A cap is this many times the mean travel to the two nearest sites of a good plan. That mean is
# about the radius of a site's area, wherever in it the customer lives.
_CAP_RADII = (1.7, 3.0, 6.0)
_CROWDED_RADII, _SHARE_FULL = 2.3, 0.25  # the first, if that share of the plan's sites are full
_GAP_LEFT_FOR_CAPS = 0.1  # a share of the gap


def merge_alike(problem: Problem, control: Control) -> tuple[Problem, Callable[[Plan], Plan]]:
    """A problem in which every choice of sites has the same objective, which may be `problem`
    itself, and the way back from its plans."""
    is_large = len(problem.counts) >= _FEWEST_TO_MERGE and "merge" in problem.allocation.reductions
    if not is_large or (merged := problem.source.merged(problem.counts, control)) is None:
        return problem, lambda plan: plan
    source, group, first, gain = merged
    counts = np.bincount(group, problem.counts).astype(np.int64)
    ids = problem.customer_ids[first]
    smaller = replace(problem, source=source, counts=counts, customer_ids=ids, customer_rows=None)
    return smaller, partial(_shared_out, problem.counts, group, gain)


def _shared_out(counts: Counts, group: Counts, gain: Floats, plan: Plan) -> Plan:
    """People stand in a line, group by group, and each row takes the next of its group."""
    members = np.argsort(group, kind="stable").astype(np.int32)
    order = np.argsort(plan.assignment.customer, kind="stable")
    site, served, amount, value = Assignment._make(it[order] for it in plan.assignment)
    line, ahead = offsets(counts[members]), offsets(amount)[:-1]
    begin = line[np.searchsorted(group[members], served)]
    begin += ahead - ahead[np.searchsorted(served, served)]
    end = begin + amount
    first = np.searchsorted(line, begin, "right") - 1
    spanned = np.searchsorted(line, end) - first
    place, row = runs(first, spanned), np.repeat(np.arange(len(amount)), spanned)
    share = np.minimum(line[place + 1], end[row]) - np.maximum(line[place], begin[row])
    place, row, share = (column[share > 0] for column in (place, row, share))
    customer = members[place]
    return Plan(plan.sites, Assignment(site[row], customer, share, value[row] + gain[customer]))


def solve_capped(solve: Solve, problem: Problem, options: Options, control: Control) -> Outcome:
    """No plan is worse for the caps, so a bound with them holds without them.

    Plans are judged without caps. If that leaves the gap open, the caps are raised.
    """
    if (best := _plan_from_sample(problem, options, control)) is None:
        return solve(problem, options, control)
    bound, least = math.inf, np.zeros(len(problem.counts))
    control.objective = objective = objective_of(problem, best)
    with suppress(Stopped, KeyboardInterrupt):
        load = np.bincount(best.assignment.site, best.assignment.amount, len(problem.capacity))
        is_crowded = (load >= problem.capacity)[best.sites].mean() > _SHARE_FULL
        for radii in (_CROWDED_RADII if is_crowded else _CAP_RADII[0], *_CAP_RADII[1:], None):
            asked, gap = problem, options.gap
            if radii is not None:
                radius = two_best(problem, best.sites, control).value.mean(0)
                least = np.minimum(least, radii * radius)
                asked, gap = _with_caps(problem, least, control), gap * (1 - _GAP_LEFT_FOR_CAPS)
                if bound == math.inf and _is_too_large(asked, control):
                    return Outcome(_among_some_sites(solve, problem, least, best, options, control))
            outcome = solve(asked, replace(options, gap=gap), _BoundsOnly(control))
            bound = bound if outcome.bound is None else min(bound, outcome.bound)
            if outcome.plan is None:
                break
            sites = problem.with_existing(asked.chosen(outcome.plan.sites))
            found = last_plan(problem, sites, control)
            if found is not None and (value := objective_of(problem, found)) > objective:
                best, objective, control.objective = found, value, value
            # Higher caps are of no use to a method that has no bound, or that was stopped.
            is_closed = asked.gap(objective_of(asked, outcome.plan), bound) <= options.gap
            if bound == math.inf or not is_closed or problem.gap(objective, bound) <= options.gap:
                break
    return Outcome(best, bound if bound < math.inf else None)


def _to_choose(problem: Problem) -> int:
    return problem.k - int(np.count_nonzero(problem.fixed))


def _is_too_large(capped: Problem, control: Control) -> bool:
    """Whether there are so many sites that their pairs would take much memory and give no bound."""
    sites, customers = len(capped.site_ids) - 1, len(capped.counts)
    if sites * min(customers, _SAMPLED_A_SITE * _to_choose(capped)) <= _MOST_SAMPLED:
        return False
    sample = np.unique(np.linspace(0, sites - 1, _SITES_A_CHUNK).astype(np.int32))
    pairs = sum(len(it.value) for _, it in stream_columns(capped, sample, control))
    return pairs * sites / len(sample) > _PAIRS_A_SECOND * control.remaining


def _among_some_sites(
    solve: Solve, problem: Problem, least: Floats, best: Plan, options: Options, control: Control
) -> Plan:
    """`best`, or a better plan among its sites and a sample of the others. It proves nothing."""
    size = 2 * _SAMPLED_A_SITE * _to_choose(problem)
    kept = np.union1d(_sampled_sites(problem, size, options.seed + 1), best.sites)
    asked = _with_caps(problem.among_sites(kept, _SomeSites(problem.source, kept)), least, control)
    roughly = replace(options, gap=max(options.gap, _GAP_AMONG_SOME))
    if (plan := solve(asked, roughly, TrialControl(control, math.inf)).plan) is None:
        return best
    found = last_plan(problem, problem.with_existing(kept[asked.chosen(plan.sites)]), control)
    return max(best, found or best, key=partial(objective_of, problem))


class _BoundsOnly(InnerControl):
    """Passes on a better bound. An objective with caps may flatter its plan, so it stays here."""

    def report(self, stage: str, fraction: float | None = None) -> None:
        known = self._whole.bound
        if self.bound is not None and (known is None or self.bound < known):
            self._whole.bound = self.bound
        super().report(stage, fraction)


def _plan_from_sample(problem: Problem, options: Options, control: Control) -> Plan | None:
    """A good plan from a sample of the customers, if caps would pay and one is found."""
    sites, people = len(problem.site_ids), int(problem.counts.sum())
    can_cap = problem.goal.sums_travel and "cap" in problem.allocation.reductions
    if not can_cap or sites * len(problem.counts) < _FEWEST_TO_CAP:
        return None
    size = max(_SAMPLED_PAIRS // sites, _SAMPLED_A_SITE * _to_choose(problem))
    if problem.k < 2 or 2 * size > len(problem.counts):
        return None
    # Each draw stands for an equal share of the people, so capacities mean what they did.
    edges = np.linspace(0, people, size + 1).astype(np.int64)
    drawn = np.searchsorted(np.cumsum(problem.counts), (edges[:-1] + edges[1:]) // 2, "right")
    counts = np.bincount(drawn, np.diff(edges)).astype(np.int64)
    chosen = where(counts > 0)
    source = problem.source.among(chosen, np.full(len(chosen), -np.inf), control)
    if source is None:
        return None
    ids = problem.customer_ids[chosen]
    sample = replace(problem, source=source, counts=counts[chosen], customer_ids=ids)
    kept, few = np.arange(sites, dtype=np.int32), max(2 * _SAMPLED_PAIRS // size, size)
    if few * len(chosen) <= _MOST_SAMPLED < sites * len(chosen):
        kept = _sampled_sites(problem, few, options.seed)
        sample = sample.among_sites(kept, _SomeSites(source, kept))
    enough = control.seconds + _SHARE_FOR_THE_SAMPLE * control.remaining
    brief = TrialControl(
        control, math.inf, lambda objective, _: objective is not None and control.seconds > enough
    )
    if (plan := method_named("local-search").solve(sample, options, brief).plan) is None:
        return None
    opened = kept[plan.sites]
    return last_plan(problem, opened, control) or _hasty_plan(problem, opened, control)


def _sampled_sites(problem: Problem, size: int, seed: int) -> Indices:
    """Among very many, a sample leaves one near every place. It has the required and existing."""
    is_kept = problem.required | problem.existing
    is_kept[np.random.default_rng(seed).permutation(where(problem.allowed))[:size]] = True
    is_kept[[] if problem.start is None else problem.start] = True
    return where(is_kept)


class _SomeSites(ColumnSource):
    """The columns of `sites`, which are in rising order. Those of the others are never made."""

    def __init__(self, source: ColumnSource, sites: Indices) -> None:
        self._source, self._sites, self.floor = source, sites, source.floor
        self._outline: Outline | None = None

    def outline(self, control: Control) -> Outline:
        if self._outline is None:
            chunks = [self._sites[span] for span in spans(len(self._sites), _SITES_A_CHUNK)]
            columns = Columns.joined([*control.map(self._source.values, chunks)])
            self._outline = Outline(columns, np.full(len(self._sites), -np.inf))
        return self._outline

    def values(self, sites: Indices) -> Columns:
        return self._source.values(self._sites[sites])

    def sites_near(self, customers: Indices) -> Indices:
        return where(np.isin(self._sites, self._source.sites_near(customers)))

    def among(self, customers: Indices, least: Floats, control: Control) -> ColumnSource | None:
        source = self._source.among(customers, least, control)
        return source and _SomeSites(source, self._sites)


def _hasty_plan(problem: Problem, sites: Indices, control: Control) -> Plan | None:
    """For a run that would otherwise end with no plan at all."""
    if control.remaining > 0:
        return None
    with Control(threads=control.threads) as untimed:
        rows = assign_greedily(problem, sites, untimed)
    return Plan(sites, rows) if rows.amount.sum() >= problem.least_served else None


def _with_caps(problem: Problem, least: Floats, control: Control) -> Problem:
    """The caps are one more existing facility, which serves anyone for their `least` value."""
    least = np.maximum(least, problem.source.floor)
    near = problem.source.among(np.arange(len(least), dtype=np.int32), least, control)
    assert near is not None
    return problem.with_last_site(WithLastSite(near, len(problem.site_ids), least))
