"""`exact` and `local-search` with served peers."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, where
from mitlp_opt.core.control import Answer, Chunk, Control, Stopped
from mitlp_opt.core.findings import Finding
from mitlp_opt.core.jit import kernel
from mitlp_opt.demand.paper.peers import served_peers
from mitlp_opt.methods.assignment.flow import assign_by_flow
from mitlp_opt.methods.exact import method as linear
from mitlp_opt.methods.served.greedy import fill, polish, seating_of
from mitlp_opt.methods.served.groups import TooLarge
from mitlp_opt.methods.served.partition import MOST_PEOPLE, MOST_SITES, Effort, Partition
from mitlp_opt.methods.served.seating import revalued, rows_of, worth
from mitlp_opt.problem.problem import SPLIT, Options, Outcome, Plan, Problem, relative_gap
from mitlp_opt.problem.store import stream_columns

_PROOF_TOLERANCE = 1e-9  # of one customer's utility, which is about 1 in every city
_CANDIDATES = 256
_TRIES_A_SITE = 5
_FAILURES_IN_A_ROW = 200


class ServedSearch:
    """`plan` has true values and is the best so far, so the search can be stopped at any time."""

    def __init__(self, problem: Problem, start: Plan, control: Control) -> None:
        self._problem, self._terms, self._control = problem, served_peers(problem).terms, control
        self.plan = revalued(problem, Plan(np.sort(start.sites), start.assignment))
        self.value = control.objective = worth(problem, self.plan)

    def run(self, enough: float = np.inf) -> None:
        """Until nothing tried helps, or the value is `enough`."""
        if self.value < enough:
            self.reassign()
        failures, improved = 0, True
        while improved and self.value < enough:
            improved = False
            for sites in filter(self._problem.permits, self._neighbours()):
                self._control.report("changing sites")
                failures = 0 if self._try(sites) else failures + 1
                improved |= failures == 0
                if failures >= _FAILURES_IN_A_ROW or self.value >= enough:
                    return

    def reassign(self) -> None:
        """Move customers alone."""
        self._try(self.plan.sites)

    def _try(self, sites: Indices) -> bool:
        """Keep those served at `sites` there, serve others greedily, and polish."""
        problem, terms, control = self._problem, self._terms, self._control
        rows = rows_of(self.plan.assignment, np.isin(self.plan.assignment.site, sites))
        seating = seating_of(problem, sites, rows, control, movable=True)
        fill(terms, seating, problem.serve_all, control)
        if problem.serve_all and seating.size.sum() < len(problem.counts):
            rows = assign_by_flow(problem, sites, control)
            if len(rows.customer) < len(problem.counts):
                return False
            seating = seating_of(problem, sites, rows, control, movable=True)
        before = self.value
        try:
            polish(terms, seating, problem.serve_all, control)
        finally:
            plan = Plan(sites, seating.assignment(terms))
            if (value := worth(problem, plan)) > self.value + 1e-10:
                self.plan, self.value, control.objective = plan, value, value
        return self.value > before

    def _neighbours(self) -> Iterator[Indices]:
        """Sets of sites that differ by one from the plan, which may change in between."""
        problem, rows = self._problem, self.plan.assignment
        pool = self._candidates()
        parts = stream_columns(problem, pool, self._control)
        columns = Columns.joined([part for _, part in parts])

        def joined_by_best(others: Indices) -> Iterator[Indices]:
            plan, gains = self.plan, self._estimate_gains(pool, columns, others)
            ranked = pool[np.argsort(-gains, kind="stable")]
            if problem.rules:
                joinable = problem.rules.joinable(others, ranked, 0)
                ranked = ranked[:0] if joinable is None else ranked[joinable]
            for site in ranked[~np.isin(ranked, plan.sites)][:_TRIES_A_SITE]:
                if self.plan is plan:
                    yield np.sort(np.append(others, site))

        value = problem.bonus + np.bincount(rows.site, rows.value, len(problem.bonus))
        optional = self.plan.sites[~problem.required[self.plan.sites]]
        for site in optional[np.argsort(value[optional], kind="stable")]:
            others = self.plan.sites[self.plan.sites != site]
            if not problem.exactly_k:
                yield others
            if site in self.plan.sites:
                yield from joined_by_best(others)
        if len(self.plan.sites) < problem.k:
            yield from joined_by_best(self.plan.sites)

    def _candidates(self) -> Indices:
        """Where there are many, the sites whose on-route customers would gain most."""
        sites = where(self._problem.allowed)
        if len(sites) <= _CANDIDATES:
            return sites
        passing = self._problem.source.outline(self._control).columns.view(sites)
        gains = self._estimate_gains(sites, passing, self.plan.sites)
        return np.sort(sites[np.argsort(-gains, kind="stable")[:_CANDIDATES]])

    def _estimate_gains(self, sites: Indices, columns: Columns, staying: Indices) -> Floats:
        """Roughly what each of `sites` would add to those `staying`."""
        problem, rows = self._problem, self.plan.assignment
        held, kept = np.zeros(len(problem.counts)), np.isin(rows.site, staying)
        held[rows.customer[kept]] = rows.value[kept]
        gains = np.empty(len(sites))
        _sum_best_gains(columns, problem.capacity[sites], held, gains)
        return np.asarray(gains + problem.bonus[sites])


@kernel
def _sum_best_gains(columns: Columns, capacity: Counts, held: Floats, out: Floats) -> None:
    """Estimate the sum of each column's best `capacity` gains over `held`, without a sort."""
    for i in range(len(out)):
        least = out[i] = 0.0
        for _ in range(4):
            total, many = 0.0, 0
            for pair in range(columns.start[i], columns.end[i]):
                gain = columns.value[pair] - held[columns.customer[pair]]
                if gain > least:
                    total, many = total + gain, many + 1
            if many <= capacity[i]:
                out[i] = max(out[i], total + least * (capacity[i] - many) / 2)
                break
            least = total / many
            out[i] = least * capacity[i]


_LINEAR_SHARE = 0.75  # of the time left
_SHARE_BEFORE_A_PROOF = 0.3  # for the linear method, and again for the search
_EFFORT = Effort(math.inf, math.inf, groups=(1000, 4000, 16_000, 64_000), nodes=1_000_000)


class _Stage(Control):
    """A share of a run's remaining time. Its objective is passed on only if `is_true`."""

    def __init__(self, whole: Control, share: float, *, is_true: bool) -> None:
        limit = whole.seconds + share * whole.remaining
        super().__init__(limit, whole.threads, stop=whole.stop)
        self._whole, self._is_true = whole, is_true

    @property
    def seconds(self) -> float:
        return self._whole.seconds

    def report(self, stage: str, fraction: float | None = None) -> None:
        if self.bound is not None:
            self._whole.bound = self.bound
        if self._is_true:
            self._whole.objective = self.objective
        self._whole.report(stage, fraction)

    def map(
        self, work: Callable[[Chunk], Answer], chunks: Sequence[Chunk], stage: str | None = None
    ) -> Iterator[Answer]:
        for answer in self._whole.map(work, chunks, stage):
            yield answer
            self.check()


def solve_exact(problem: Problem, options: Options, control: Control) -> Outcome:
    small = problem.allowed.sum() <= MOST_SITES and len(problem.counts) <= MOST_PEOPLE
    # The true values are below the best cases, so half the gap is left for the difference.
    closer = replace(options, gap=options.gap / 2)
    share = _SHARE_BEFORE_A_PROOF if small else _LINEAR_SHARE
    first, interrupted = _best_case(linear.solve_exact, problem, closer, share, control)
    if first.plan is None:
        return first  # the same plans are feasible whatever the values
    bound = math.inf if first.bound is None else first.bound
    stage = _Stage(control, _SHARE_BEFORE_A_PROOF if small else 1.0, is_true=True)
    search, partition = ServedSearch(problem, first.plan, stage), None
    enough = bound - max(options.gap * (1 - 1e-3) * abs(search.value), 5e-10)
    warnings: tuple[Finding, ...] = ()
    with suppress(Stopped, KeyboardInterrupt):
        if interrupted:
            raise Stopped
        with suppress(Stopped):
            search.run(enough)
        control.objective = search.value
        if small and search.value < enough:
            try:
                partition = Partition(problem, search.plan, options.gap, _EFFORT, control)
                partition.run()
            except TooLarge as refusal:
                warning = Finding(
                    "gap_left_open",
                    "The gap is left open: a proof takes at most {limit}.",
                    "This problem is too large to prove which plan is best.",
                    limit=refusal.limit,
                )
                warnings = (warning,)
                if stage.remaining <= 0:
                    stage.time_limit = control.time_limit
                    search.run(enough)
    plan, value = search.plan, search.value
    if partition is not None:
        bound = min(bound, partition.bound)
        if partition.value > value:
            plan, value = partition.plan, partition.value
    if bound - value <= _PROOF_TOLERANCE:
        bound = value
    if math.isfinite(bound) and relative_gap(value, bound) <= options.gap:
        warnings = ()
    return Outcome(plan, bound, warnings=warnings)


def solve_local_search(problem: Problem, options: Options, control: Control) -> Outcome:
    first, interrupted = _best_case(
        linear.solve_local_search, problem, options, _LINEAR_SHARE, control
    )
    if first.plan is None:
        return first
    search = ServedSearch(problem, first.plan, control)
    if not interrupted:
        with suppress(Stopped, KeyboardInterrupt):
            search.run()
    return Outcome(search.plan)


def _best_case(
    method: Callable[[Problem, Options, Control], Outcome],
    problem: Problem,
    options: Options,
    share: float,
    control: Control,
) -> tuple[Outcome, bool]:
    """The linear method's answer, and whether it was interrupted."""
    linear_problem = replace(problem, allocation=SPLIT)
    stage = _Stage(control, share, is_true=False)
    outcome = method(linear_problem, options, stage)
    if outcome.plan is None and not outcome.infeasible and stage.remaining <= 0:
        stage.time_limit = control.time_limit  # finding a plan matters more than improving it
        outcome = method(linear_problem, options, stage)
    # The method keeps Ctrl-C to itself, but nothing else ends it early with its gap open.
    interrupted = (
        outcome.plan is not None
        and outcome.bound is not None
        and stage.remaining > 0
        and relative_gap(worth(problem, outcome.plan), outcome.bound) > 2 * options.gap + 1e-6
    )
    return outcome, interrupted
