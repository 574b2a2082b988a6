"""`gap`: several methods on one instance, held against one proved bound."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack, cast

from mitlp_opt.core.arrays import Indices
from mitlp_opt.core.control import COMPILING, Control, Progress, Stopped
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding, placed
from mitlp_opt.core.names import counted, marked
from mitlp_opt.demand.build import asked_k, build_problem, with_query
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.query import Query
from mitlp_opt.methods.allocator import with_before
from mitlp_opt.methods.assignment.flow import assign_optimally
from mitlp_opt.methods.assignment.least_travel import assign_least_travel
from mitlp_opt.methods.custom import Heuristic, method_from
from mitlp_opt.methods.forest.build import build_forest
from mitlp_opt.methods.forest.forest import ForestStructure
from mitlp_opt.methods.forest.method import solve_forest, solve_forest_exact
from mitlp_opt.methods.mip.backends import find_solver
from mitlp_opt.methods.registry import (
    EXTRA_METHODS,
    FOREST_METHODS,
    METHODS,
    Method,
    MethodName,
    method_named,
)
from mitlp_opt.methods.running import run_method
from mitlp_opt.planning.keywords import SolveKeywords, run_from, with_keywords
from mitlp_opt.planning.load import Source, data_of, is_frame, query_of
from mitlp_opt.problem.problem import (
    OPTIMAL_GAP,
    ROUNDING,
    Options,
    Outcome,
    Plan,
    Problem,
)
from mitlp_opt.problem.run import Run
from mitlp_opt.problem.scorer import Score, score_plan
from mitlp_opt.results.bays import replay
from mitlp_opt.results.facts import Status
from mitlp_opt.results.making import FalseBound, checked_bound, status_of
from mitlp_opt.results.tabulated import Answer, Sheet, stamped
from mitlp_opt.results.words import clipped

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class GapRow:
    """One method at one k. `gap_sites` and `gap_assignment` add up to `gap`."""

    instance: str
    k: int
    method: str
    status: Status
    objective: float | None
    popularity: float | None
    served: float
    bound: float | None  # the best that any method proved at this k
    gap: float | None
    gap_sites: float | None
    gap_assignment: float | None
    bound_is_tight: bool  # some plan reaches the bound, so it is the optimum
    claimed: float | None
    seconds: float  # what this answer would take alone
    shared_seconds: float  # the part of `seconds` that was spent once for every k
    synthetic: bool
    # The switches as they ran; None where the method has no such step.
    leaves: str | None
    merges: str | None
    pairing: str | None
    rank_by: str | None
    pick: str | None
    assign: str | None
    goal: str
    unit: str | None  # of `objective`, `bound` and `before`
    before: float | None
    first_come: float | None  # with bays, those served first come, first served


_COLUMNS = [each.name for each in fields(GapRow)]
_SHOWN_COLUMNS = (
    "instance",
    "k",
    "method",
    "status",
    "objective",
    "served",
    "first_come",
    "bound",
    "gap",
    "seconds",
)
_LONGEST_NAME = 28  # so that a notebook has room for the mark of synthetic data


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Answer):
    """Every method against the best bound of the run.

    Attributes:
        records: The `rows`, as plain records.
    """

    records: tuple[GapRow, ...]
    warnings: tuple[Finding, ...]

    @cached_property
    def rows(self) -> "pd.DataFrame":
        """A row for each instance, k and method."""
        import pandas as pd

        figures = [each.name for each in fields(GapRow) if each.type == float | None]
        frame = pd.DataFrame([asdict(row) for row in self.records], columns=_COLUMNS)
        return frame.astype(dict.fromkeys(figures, float))

    def __repr__(self) -> str:
        sizes = counted(len(self.records), "row"), counted(len(self.warnings), "warning")
        return f"<Comparison: {', '.join(sizes)}>"

    def _table_names(self) -> Sequence[str]:
        return ["rows"]

    def _sheet(self, table: str) -> Sheet:
        return Sheet(_COLUMNS, [asdict(row) for row in self.records])

    def _facts(self) -> dict[str, Any]:
        return stamped(warnings=self.warnings)

    def _heading(self) -> str:
        return "Each method against the best proved bound"

    def _shown(self) -> Iterator[str | Sheet]:
        rows = [
            row | {"instance": marked(clipped(row["instance"], _LONGEST_NAME), row["synthetic"])}
            for row in self._rows("rows")
        ]
        is_replayed = any(row.first_come is not None for row in self.records)
        yield Sheet([name for name in _SHOWN_COLUMNS if is_replayed or name != "first_come"], rows)


class _Entry(NamedTuple):
    method: Method
    outcome: Outcome
    score: Score | None
    best_assigned: Score | None  # the same sites, optimally assigned
    seconds: float
    shared_seconds: float
    first_come: float | None = None


class _BuiltForest(NamedTuple):
    forest: ForestStructure
    seconds: float


def _reassigned(problem: Problem, sites: Indices, run: Run) -> Score | None:
    """The optimal assignment's score; None after a stop, or past the limits of served peers."""
    excused = (Stopped,) if problem.peers is None else (Stopped, InputError)
    with suppress(*excused), run.control() as control:
        assign = assign_least_travel if problem.goal.is_by_travel else assign_optimally
        plan = Plan(sites, assign(problem, sites, control))
        return score_plan(problem, plan, run.threads)
    return None


class _MethodRuns:
    """Fills `rows` and `warnings`. Unless `strict`, a method is skipped where it refuses."""

    def __init__(
        self, data: InstanceData, methods: Sequence[Method], strict: bool, run: Run
    ) -> None:
        self.rows: list[GapRow] = []
        self.warnings = [placed(data.name, warning) for warning in data.warnings]
        self._data, self._methods, self._strict, self._run = data, methods, strict, run
        self._forests: dict[str, _BuiltForest] = {}
        self._best_assigned: dict[frozenset[int], Score | None] = {}
        self._preparing = 0.0

    def compare(self, queries: Sequence[Query]) -> None:
        for method in self._methods if self._strict else ():
            method.refuse_unsupported(queries[0])
        with self._run.control() as control:
            first = with_before(build_problem(self._data, queries[0], control), control)
            problems = [with_query(first, query) for query in queries]
            # Otherwise the first method would pay for the outline, and the others not.
            first.by_totals().source.outline(control)
            self._preparing = control.seconds
        methods = list(self._methods)
        if not self._strict:
            methods += map(method_named, EXTRA_METHODS.get(first.allocation.name, ()))
        for query, problem in zip(queries, problems, strict=True):
            entries = []
            for method in methods:
                if self._run.stop.is_set():
                    break
                try:
                    method.refuse_unsupported(query)
                    entries.append(self._enter(method, problem))
                except InputError as refusal:
                    if self._strict:
                        raise
                    warning = Finding(
                        "method_skipped",
                        "{instance}: {method} is skipped. {refusal}",
                        "{instance}: {method} is skipped.",
                        instance=self._data.name,
                        method=method.name,
                        private={"refusal": str(refusal)},
                    )
                    if warning not in self.warnings:
                        self.warnings.append(warning)
            self._judge(problem, asked_k(self._data, query), entries)

    def _enter(self, method: Method, problem: Problem) -> _Entry:
        name = method.name
        run = self._labelled(f"{name}, k = {problem.new_k}")
        ask = partial(self._ask_forest, name)
        solve = method.solving_by(ask) if name in FOREST_METHODS else method
        built = self._forests.get(name)
        with run.control(method.is_timed, self._preparing) as control:
            outcome = run_method(solve, problem, run.options, control)
            seconds = self._preparing + control.seconds + (built.seconds if built else 0.0)
        built = self._forests.get(name)
        shared = self._preparing + (built.seconds if built else 0.0)
        if outcome.plan is None:
            return _Entry(method, outcome, None, None, seconds, shared)
        score = score_plan(problem, outcome.plan, run.threads)
        if found := replay(problem, outcome.plan.sites, score, run.threads):
            # With bays every method's sites are seated in the same way.
            served = problem.headcount.people(found.served)
            return _Entry(method, outcome, score, score, seconds, shared, served)
        chosen = frozenset(outcome.plan.sites.tolist())
        if outcome.bound is not None and problem.gap(score.objective, outcome.bound) <= OPTIMAL_GAP:
            self._best_assigned[chosen] = score
        elif chosen not in self._best_assigned:  # methods often agree on the sites
            self._best_assigned[chosen] = _reassigned(problem, outcome.plan.sites, run)
        return _Entry(method, outcome, score, self._best_assigned[chosen], seconds, shared)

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

    def _judge(self, problem: Problem, k: int, entries: Sequence[_Entry]) -> None:
        where = f"{self._data.name}, k = {k}"
        bounds = [entry.outcome.bound for entry in entries if entry.method.proves]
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
                self.warnings.append(
                    Finding(
                        "no_gaps",
                        "{where}: no method gave a bound, so there are no gaps.",
                        where=where,
                    )
                )
            elif not (tight := (spare := problem.gap(best.objective, bound)) <= OPTIMAL_GAP):
                self.warnings.append(
                    Finding(
                        "gaps_too_large",
                        "{where}: the bound is not proved tight, so each gap may be up to "
                        "{points:.3g} percentage points too large.",
                        where=where,
                        points=100 * spare,
                    )
                )
        self.warnings += [placed(where, proof) for proof in proofs[:1]]
        for entry in entries:
            name = entry.method.name
            self.warnings += [placed(f"{where}, {name}", each) for each in entry.outcome.warnings]
            self.rows.append(self._row(problem, k, entry, bound, tight))

    def _row(
        self, problem: Problem, k: int, entry: _Entry, bound: float | None, tight: bool
    ) -> GapRow:
        score = entry.score
        gap = lost_by_sites = lost_by_assignment = None
        if score and bound is not None:
            gap = problem.gap(score.objective, bound)
            if entry.best_assigned:
                regained = entry.best_assigned.objective - score.objective
                is_real = gap and regained > ROUNDING * score.magnitude
                share = regained / (bound - score.objective) if is_real else 0.0
                lost_by_assignment = gap * share
                lost_by_sites = gap - lost_by_assignment
        return GapRow(
            instance=self._data.name,
            k=k,
            method=entry.method.name,
            status=status_of(entry.outcome, gap),
            objective=problem.reported(score.objective if score else None),
            popularity=problem.reported(score.total("popularity") if score else None),
            served=problem.headcount.people(score.site_served.sum().item() if score else 0),
            bound=problem.reported(bound),
            gap=gap,
            gap_sites=lost_by_sites,
            gap_assignment=lost_by_assignment,
            bound_is_tight=tight,
            claimed=problem.reported(entry.outcome.claimed),
            seconds=entry.seconds,
            shared_seconds=entry.shared_seconds,
            synthetic=self._data.synthetic,
            goal=problem.goal.name,
            unit=problem.goal.unit,
            before=problem.reported(problem.before),
            first_come=entry.first_come,
            **asdict(entry.method.switched(self._run.options.switches)),
        )


@with_keywords()
def gap(
    instances: "Source | Sequence[Source]",
    k: int | Iterable[int] | None = None,
    *,
    methods: Sequence[MethodName | Heuristic] | None = None,
    **keywords: Unpack[SolveKeywords],
) -> Comparison:
    """Run several methods on each instance at each k, and hold each against the best bound.

    `time_limit` is for each method at each k. A switch applies to the methods that have it.

    Args:
        instances: An instance or its path, or a list of them.
        k: The number of sites, or a list of numbers.
        methods: Names or functions, as `solve` takes them. `exact` joins them if none gives a
            bound. By default every method runs, and one that refuses is skipped with a warning.

    Returns:
        A row for each instance, k and method.

    Raises:
        InputError: The input is invalid, or a method that was named cannot honour the query.
    """
    chosen = _checked_methods(methods)
    run = run_from(keywords, chosen)
    if any(method.uses_solver for method in chosen):
        find_solver(run.options.solver)
    is_list = isinstance(instances, Iterable) and not isinstance(instances, str)
    is_list = is_list and not is_frame(instances)
    sources = list(cast(Iterable[Source], instances)) if is_list else [cast(Source, instances)]
    sizes = list(k) if isinstance(k, Iterable) and not isinstance(k, str) else [k]
    if not sources or not sizes:
        raise InputError("gap needs at least one instance and one k")
    rows, warnings = [], []
    for source in sources:
        if run.stop.is_set():
            break
        data = data_of(source, run)
        queries = [query_of(data, keywords, size) for size in sizes]
        runs = _MethodRuns(data, chosen, strict=methods is not None, run=run)
        with suppress(Stopped):
            runs.compare(list(dict.fromkeys(queries)))
        rows += runs.rows
        warnings += runs.warnings
    if run.stop.is_set():
        warnings.append(
            Finding(
                "rows_stopped",
                "Stopped on request: the last row may be cut short, and others missing.",
            )
        )
    return Comparison(tuple(rows), tuple(warnings))


def _checked_methods(methods: Sequence[str | Heuristic] | None) -> list[Method]:
    if methods is None:
        return list(map(method_named, METHODS))
    chosen: list[Method] = []
    for each in [methods] if isinstance(methods, str) or callable(methods) else methods:
        if (method := method_from(each, [it.name for it in chosen])) not in chosen:
            chosen.append(method)
    return chosen if any(method.proves for method in chosen) else [method_named("exact"), *chosen]
