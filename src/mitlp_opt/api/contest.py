"""Several methods on one instance, sharing the work that does not depend on k or the method."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from typing import NamedTuple

from mitlp_opt.api.comparison import GapRow
from mitlp_opt.api.defaults import FOREST_METHODS, PROVING_METHODS
from mitlp_opt.api.methods import method_named, refuse_if_unsupported, run_method
from mitlp_opt.api.reporting import FalseBound, checked_bound, status_of
from mitlp_opt.api.run import Run
from mitlp_opt.arrays import Indices
from mitlp_opt.assignment.flow import assign_optimally
from mitlp_opt.errors import InputError
from mitlp_opt.forest.build import build_forest
from mitlp_opt.forest.forest import Forest
from mitlp_opt.forest.method import solve_forest, solve_forest_exact
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.settings import Query
from mitlp_opt.model.build import asked_k, build_problem, with_query
from mitlp_opt.model.problem import OPTIMAL_GAP, Options, Outcome, Plan, Problem, relative_gap
from mitlp_opt.model.scorer import Score, score_plan
from mitlp_opt.runtime.control import COMPILING, Control, Progress, Stopped


class _Entry(NamedTuple):
    method: str
    outcome: Outcome
    score: Score | None
    best_assigned: Score | None  # the same sites, optimally assigned
    seconds: float
    shared_seconds: float


class _BuiltForest(NamedTuple):
    forest: Forest
    seconds: float


def _reassigned(problem: Problem, sites: Indices, run: Run) -> Score | None:
    """The optimal assignment's score; None after a stop, or past the limits of served peers."""
    excused = (Stopped,) if problem.peers is None else (Stopped, InputError)
    with suppress(*excused), run.control() as control:
        plan = Plan(sites, assign_optimally(problem, sites, control))
        return score_plan(problem, plan, run.threads)
    return None


class Contest:
    """Fills `rows` and `warnings`. Unless `strict`, a method that refuses is skipped."""

    def __init__(self, data: InstanceData, methods: Sequence[str], strict: bool, run: Run) -> None:
        self.rows: list[GapRow] = []
        self.warnings = [f"{data.name}: {warning}" for warning in data.warnings]
        self._data, self._methods, self._strict, self._run = data, list(methods), strict, run
        self._forests: dict[str, _BuiltForest] = {}
        self._best_assigned: dict[frozenset[int], Score | None] = {}
        self._preparing = 0.0

    def hold(self, queries: Sequence[Query]) -> None:
        with self._run.control() as control:
            first = build_problem(self._data, queries[0], control)
            problems = [with_query(first, query) for query in queries]
            for name in self._methods if self._strict else ():
                refuse_if_unsupported(name, first)
            # Otherwise the first method would pay for the outline, and the others not.
            first.source.outline(control)
            self._preparing = control.seconds
        for query, problem in zip(queries, problems, strict=True):
            entries = []
            for name in list(self._methods):
                if self._run.stop.is_set():
                    break
                try:
                    entries.append(self._enter(name, problem))
                except InputError as refusal:
                    if self._strict:
                        raise
                    self._methods.remove(name)
                    self.warnings.append(f"{self._data.name}: {name} is skipped. {refusal}")
            self._judge(asked_k(self._data, query), entries)

    def _enter(self, name: str, problem: Problem) -> _Entry:
        refuse_if_unsupported(name, problem)
        run = self._labelled(f"{name}, k = {problem.k}")
        method = partial(self._ask_forest, name) if name in FOREST_METHODS else method_named(name)
        built = self._forests.get(name)
        with run.control(name, self._preparing) as control:
            outcome = run_method(method, problem, run.options, control)
            seconds = self._preparing + control.seconds + (built.seconds if built else 0.0)
        built = self._forests.get(name)
        shared = self._preparing + (built.seconds if built else 0.0)
        if outcome.plan is None:
            return _Entry(name, outcome, None, None, seconds, shared)
        score = score_plan(problem, outcome.plan, run.threads)
        chosen = frozenset(outcome.plan.sites.tolist())
        if (
            outcome.bound is not None
            and relative_gap(score.objective, outcome.bound) <= OPTIMAL_GAP
        ):
            self._best_assigned[chosen] = score
        elif chosen not in self._best_assigned:  # methods often agree on the sites
            self._best_assigned[chosen] = _reassigned(problem, outcome.plan.sites, run)
        return _Entry(name, outcome, score, self._best_assigned[chosen], seconds, shared)

    def _ask_forest(
        self, name: str, problem: Problem, options: Options, control: Control
    ) -> Outcome:
        exact = name == "forest-exact"
        if name not in self._forests:
            before = control.seconds
            forest = build_forest(problem, control, exact=exact, switches=options.switches)
            self._forests[name] = _BuiltForest(forest, control.seconds - before)
        solve = solve_forest_exact if exact else solve_forest
        return solve(problem, options, control, forest=self._forests[name].forest)

    def _labelled(self, label: str) -> Run:
        """The run, with progress that says which method is at work."""
        if (listener := self._run.progress) is None:
            return self._run

        def relay(progress: Progress) -> None:
            if progress.stage != COMPILING:
                progress = replace(progress, stage=f"{label}: {progress.stage}")
            listener(progress)

        return replace(self._run, progress=relay)

    def _judge(self, k: int, entries: Sequence[_Entry]) -> None:
        where = f"{self._data.name}, k = {k}"
        bounds = [entry.outcome.bound for entry in entries if entry.method in PROVING_METHODS]
        bound = min((each for each in bounds if each is not None), default=None)
        scores = [score for each in entries for score in (each.score, each.best_assigned) if score]
        proofs = [entry.outcome.infeasible for entry in entries if entry.outcome.infeasible]
        tight = False
        if scores and proofs:
            raise FalseBound(f"{where}: a plan exists, yet {proofs[0]}")
        if scores:
            best = max(scores, key=lambda score: score.objective)
            bound = checked_bound(bound, best)
            if bound is None:
                self.warnings.append(f"{where}: no method gave a bound, so there are no gaps.")
            elif not (tight := (spare := relative_gap(best.objective, bound)) <= OPTIMAL_GAP):
                self.warnings.append(
                    f"{where}: the bound is not proved tight, so each gap may be up to "
                    f"{100 * spare:.3g} percentage points too large."
                )
        self.warnings += [f"{where}: {proof}" for proof in proofs[:1]]
        for entry in entries:
            self.warnings += [f"{where}, {entry.method}: {w}" for w in entry.outcome.warnings]
            self.rows.append(self._row(k, entry, bound, tight))

    def _row(self, k: int, entry: _Entry, bound: float | None, tight: bool) -> GapRow:
        score = entry.score
        gap = lost_by_sites = lost_by_assignment = None
        if score and bound is not None:
            gap = relative_gap(score.objective, bound)
            if entry.best_assigned:
                regained = entry.best_assigned.objective - score.objective
                share = regained / (bound - score.objective) if gap and regained >= 1e-9 else 0.0
                lost_by_assignment = gap * share
                lost_by_sites = gap - lost_by_assignment
        return GapRow(
            instance=self._data.name,
            k=k,
            method=entry.method,
            status=status_of(entry.outcome, gap),
            objective=score.objective if score else None,
            popularity=score.popularity if score else None,
            served=int(score.site_served.sum()) if score else 0,
            bound=bound,
            gap=gap,
            gap_sites=lost_by_sites,
            gap_assignment=lost_by_assignment,
            bound_is_tight=tight,
            claimed=entry.outcome.claimed,
            seconds=entry.seconds,
            shared_seconds=entry.shared_seconds,
            synthetic=self._data.synthetic,
            **asdict(self._run.options.switches.for_method(entry.method)),
        )
