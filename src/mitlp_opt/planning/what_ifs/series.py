"""One prepared instance and one clock, for many solves and their tables."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from mitlp_opt.city.city import City
from mitlp_opt.core.control import (
    COMPILING,
    Control,
    CutShort,
    Progress,
    Stopped,
    TrialControl,
    stopping_on_ctrl_c,
)
from mitlp_opt.core.defaults import GAP
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding
from mitlp_opt.demand.build import build_problem, category_of, goal_of, question_warnings
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.names import GIVEN
from mitlp_opt.instance.query import CHANGE_KEYS, Query
from mitlp_opt.methods.plan_first import before_for_many
from mitlp_opt.methods.registry import method_named
from mitlp_opt.planning.what_ifs.attempt import Aim, Attempt, Found, is_within
from mitlp_opt.planning.what_ifs.defaults import MANY_SITES
from mitlp_opt.problem.cache import CachedSource
from mitlp_opt.problem.goal import Goal
from mitlp_opt.problem.problem import OPTIMAL_GAP, ROUNDING, Outcome, Plan, Problem
from mitlp_opt.problem.run import Run
from mitlp_opt.problem.scorer import BrokenPlan, objective_of, score_plan
from mitlp_opt.problem.store import ColumnStore
from mitlp_opt.results.bays import doubt_of_before, has_bays, plan_columns
from mitlp_opt.results.making import make_result
from mitlp_opt.results.notices import UNCHECKED_SITES
from mitlp_opt.results.privacy import homes_among
from mitlp_opt.results.result import Result
from mitlp_opt.results.tabulated import Row, Sheet, Tabulated
from mitlp_opt.results.verdict import ending

if TYPE_CHECKING:
    import pandas as pd

_EXACT = method_named("exact")
_NO_AIM = Aim()
_SHORTEST_RETRY = 0.05  # seconds
_SHARE_FOR_RESULTS = 0.2  # for what a result can do without, such as each site's `loss`
_OF_SOME_GOALS = ("market_share", "cannibalised")


@dataclass(frozen=True, eq=False, kw_only=True)
class WhatIf(Tabulated):
    """What every what-if says of its question. The fields are those of a `Result`."""

    category: str | None
    goal: str
    unit: str | None
    measure: str | None
    within: float | None
    decay: str
    days: int
    before: float | None
    has_bays: bool
    cut_short: CutShort | None  # what ended the search, if it ended with work left
    _goal: Goal = field(repr=False)

    @property
    def turned_away(self) -> "pd.DataFrame":
        """With bays, first come, first served: each plan's arrivals and refusals by hour."""
        return self._frame("turned_away")

    def _caution(self) -> str | None:
        if self.cut_short is None:
            return None
        return f"{ending(self.cut_short)}; this answer is unfinished, and better plans may exist."


def refuse_closures(query: Query, call: str) -> None:
    """For a call that knows a plan by its new sites alone."""
    for key in CHANGE_KEYS:
        if getattr(query, key):
            raise InputError(f"{call} cannot be combined with `{key}`.")


def with_usual_gap(run: Run, data: InstanceData, among_many: float) -> Run:
    gap = among_many if len(data.sites.ids) > MANY_SITES else GAP
    return replace(run, options=replace(run.options, gap=gap))


@contextmanager
def solve_series(data: InstanceData, query: Query, run: Run) -> Iterator["SolveSeries"]:
    _EXACT.refuse_unsupported(query)
    with stopping_on_ctrl_c(run.stop), run.control(timed=True) as control:
        yield SolveSeries(data, query, run, control)


class SolveSeries:
    """The solves of one what-if, which share its problem, its time limit and its warnings."""

    def __init__(self, data: InstanceData, query: Query, run: Run, control: Control) -> None:
        self.data, self.query, self.control = data, query, control
        self.gap = run.options.gap
        self.warnings = question_warnings(data, query)
        self._run = run
        self._problem: Problem | None = None
        self._first: Plan | None = None
        self._has_unproved = False

    def prepare(self, query: Query) -> Problem | None:
        """The problem, with all that its solves share worked out. None if the run ends first."""
        problem = self.build(query)
        return problem and self.with_today(problem)

    def build(self, query: Query) -> Problem | None:
        """As `prepare`, but without `today`."""
        try:
            problem = build_problem(self.data, query, self.control)
            if isinstance(self.data.content, City) and not problem.goal.is_by_travel:
                problem = replace(problem, source=CachedSource(problem.source))
                if not problem.allocation.is_timed:
                    ColumnStore(problem, self.control)  # or the first solve would pay for all
        except Stopped:
            return None
        self._problem = problem
        return problem

    def with_today(self, problem: Problem) -> Problem:
        """If that is slow, a plan of `problem` comes first, for later solves to fall back on."""
        self._problem, self._first = before_for_many(problem, self._run.options, self.control)
        return self._problem

    def at_least(self, found: Found, problem: Problem, plan: Plan | None) -> Found:
        """With `plan` in place of its own, if the problem admits that and it is better."""
        if plan is None or found.infeasible or not problem.admits(plan.sites):
            return found
        if (objective := objective_of(problem, plan)) - ROUNDING * abs(
            objective
        ) <= found.objective:
            return found
        try:
            score = score_plan(problem, plan, self.control.threads)
        except BrokenPlan:  # it was made for another problem, whose allocation may ask less
            return found
        return found._replace(plan=plan, score=score, bound=max(found.bound, score.objective))

    def is_within(self, objective: float, bound: float, gap: float | None = None) -> bool:
        """By the goal's own gap, which by default may be as wide as the run allows."""
        baseline = self._problem.baseline if self._problem else 0.0
        return is_within(objective, bound, self.gap if gap is None else gap, baseline)

    def is_proved(self, found: Found) -> bool:
        return self.is_within(found.objective, found.bound, OPTIMAL_GAP)

    def share(self, parts: int) -> float:
        """Of the time left, so that a solve that ends early leaves its rest to the others."""
        return self.control.remaining / parts

    def solve(
        self,
        problem: Problem | None,
        label: str,
        seconds: float,
        aim: Aim = _NO_AIM,
        gap: float | None = None,
        insist: bool = True,
    ) -> Found:
        """With `insist` it takes longer than `seconds` if it must, to find or rule out a plan."""
        if problem is None:
            return Found.impossible(
                Finding("no_sites_left", "too few sites are left, or too many must open")
            )
        options = replace(self._run.options, gap=self.gap if gap is None else gap)

        def relay(progress: Progress) -> None:
            if self._run.progress and progress.stage != COMPILING:  # `control` reports that
                stage = f"{label}: {progress.stage}"
                self._run.progress(replace(progress, stage=stage, seconds=self.control.seconds))

        found = Found(bound=aim.ceiling)
        while self.control.remaining > 0:
            attempt = Attempt(self.control, seconds, options, aim, relay)
            found = attempt.solve(problem)
            if found.plan is not None or found.infeasible or not (insist and attempt.ran_out):
                break
            seconds = max(4 * seconds, _SHORTEST_RETRY)
        self.warnings += found.warnings
        return self.at_least(found, problem, self._first)

    def improve(
        self, problem: Problem, start: Found, label: str, seconds: float, ceiling: float = math.inf
    ) -> Found:
        """Solve `problem`, but keep its plan `start` unless another is better by over the gap.

        Where sites nearly tie, a fresh solve would change many of them for nothing.
        """
        if self.is_within(start.objective, ceiling):
            return start._replace(bound=max(ceiling, start.objective))
        found = self.solve(problem, label, seconds, Aim(ceiling, start.objective))
        is_enough = self.is_within(start.objective, found.bound)
        if start.plan is None or (found.objective > start.objective and not is_enough):
            return found
        bound = max(found.bound, start.objective)
        return found._replace(plan=start.plan, score=start.score, bound=bound)

    def result(self, query: Query, problem: Problem | None, found: Found, left: int = 4) -> Result:
        """`left` results are still to come, this one included. Their solves need the time most."""
        outcome = Outcome(found.plan, found.bound, found.infeasible, warnings=found.warnings)
        if problem is not None and found.plan is not None:
            self.warnings += doubt_of_before(problem)
        seconds = math.inf if found.plan is None else _SHARE_FOR_RESULTS * self.share(left)
        brief = TrialControl(self.control, seconds)
        result = make_result(self.data, query, problem, outcome, _EXACT, self._run, brief)
        self.warnings += {UNCHECKED_SITES}.intersection(result.warnings)
        if found.ran_out and not self.is_within(found.objective, found.bound):
            self._has_unproved = True
            return replace(result, cut_short=self._cause)
        return result

    @property
    def _cause(self) -> CutShort:
        return "stop" if self.control.stop.is_set() else "time_limit"

    def facts(self) -> dict[str, Any]:
        """The fields of a `WhatIf`. Ask for them last."""
        last = []
        if self.control.stop.is_set():
            last = [Finding("series_stopped", "Stopped on request: this is what was found so far.")]
        elif self.control.remaining <= 0:
            last = [
                Finding("series_too_late", "The time limit came: this is what was found so far.")
            ]
        category, goal = category_of(self.data, self.query), goal_of(self.data, self.query)
        problem = self._problem
        return {
            "instance": self.data.name,
            "synthetic": self.data.synthetic,
            "category": category.name if category else None,
            "goal": goal.name,
            "unit": goal.unit,
            "measure": goal.measure,
            "within": goal.within,
            "decay": goal.decay,
            "days": problem.headcount.days if problem else 1,
            "before": problem.reported(problem.before) if problem else None,
            "has_bays": has_bays(problem),
            "cut_short": self._cause if last or self._has_unproved else None,
            "_goal": goal,
            "_homes": homes_among(self.data, self.data.sites.ids),
            "seconds": self.control.seconds,
            "warnings": tuple(dict.fromkeys([*self.warnings, *last])),
        }


def changes(result: Result, before: Result | None) -> dict[str, list[str]]:
    """The result's sites, most valuable first, and how they differ from those of `before`."""
    now = _ids(result)
    earlier = _ids(before) if before is not None and result.has_plan else {}
    return {
        "sites": list(now),
        "opened": [site for site in now if site not in earlier],
        "closed": [site for site in earlier if site not in now],
    }


def own_figures(series: SolveSeries, results: Collection[Result]) -> tuple[str, ...]:
    """The columns that a table of plans gains under a goal in travel, with bays or closures."""
    is_by_travel = goal_of(series.data, series.query).is_by_travel
    shares = tuple(
        it for it in _OF_SOME_GOALS if any(getattr(r, it, None) is not None for r in results)
    )
    closures = ("worse_off", "facilities_closed") * any(bool(it.rows("closed")) for it in results)
    travel = ("mean_travel", "worst_travel", "idle") * is_by_travel
    return plan_columns(results) + travel + shares + closures


def figures_of(result: Result, names: Iterable[str]) -> Row:
    """`names` are fields of the result, or among those of `own_figures`."""
    worked_out = {
        "idle": [site["id"] for site in result.rows("sites") if not site["served"]],
        "turned_away": sum(hour["count"] for hour in result.rows("turned_away"))
        if result.has_plan
        else None,
        "facilities_closed": [site["id"] for site in result.rows("closed")],
    }
    return {it: worked_out[it] if it in worked_out else getattr(result, it) for it in names}


def stacked_sheets(key: str, results: Mapping[Any, Result]) -> dict[str, Sheet]:
    """Every result's `sites` and `turned_away`, with its number under `key`."""
    sheets = {}
    for table, first in (("sites", "id"), ("turned_away", "hour")):
        rows = [
            {key: n} | {GIVEN * (name == key) + name: cell for name, cell in row.items()}
            for n, result in results.items()
            for row in result.rows(table)
        ]
        sheets[table] = Sheet(list(rows[0]) if rows else [key, first], rows)
    return sheets


def _ids(result: Result) -> dict[str, None]:
    return dict.fromkeys(row["id"] for row in result.rows("sites"))
