"""`curve`: what each added site, bay, sum of money, closure or move brings."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Unpack

from mitlp_opt.core.checks import check_flag, check_number, check_whole_number
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.figures import percent, plain_number, share
from mitlp_opt.core.findings import Finding
from mitlp_opt.core.names import counted, first_few
from mitlp_opt.demand.build import goal_of, is_timed, with_query
from mitlp_opt.instance.query import CHANGE_KEYS, KEYS, SIZE_KEYS, Query, has_size, merge_query
from mitlp_opt.planning.keywords import ExactKeywords, run_from, with_keywords
from mitlp_opt.planning.load import Source, data_of, query_of
from mitlp_opt.planning.what_ifs.attempt import Found, in_unit
from mitlp_opt.planning.what_ifs.defaults import AXES, CURVE_GAP, MOST_SIZES
from mitlp_opt.planning.what_ifs.roll_out import following, roll_out
from mitlp_opt.planning.what_ifs.series import (
    SolveSeries,
    WhatIf,
    changes,
    figures_of,
    own_figures,
    solve_series,
    stacked_sheets,
    with_usual_gap,
)
from mitlp_opt.problem.goals import GOALS, Coverage
from mitlp_opt.problem.problem import OPTIMAL_GAP, Problem, difference
from mitlp_opt.results.figures import objective_text
from mitlp_opt.results.result import Result
from mitlp_opt.results.tabulated import Row, Sheet

if TYPE_CHECKING:
    import pandas as pd

_USUAL_POINTS = 10
_FIGURES = ("status", "objective", "bound", "gap", "gain", "served", "served_share", "cost")


@dataclass(frozen=True, eq=False, kw_only=True)
class Curve(WhatIf):
    """The best plan found at each value of one key of the query.

    Attributes:
        over: `k`, `total_bays`, `budget`, `close` or `move`.
        nested: Whether each plan keeps the sites of the one before.
        objective: If so, the sum of the plans' objectives.
        bound: No nested plans have a better sum.
        gap: The relative gap between those two.
        results: Each plan whole, by that value.
    """

    EXTENSIONS: ClassVar[tuple[str, ...]] = (".json", ".csv", ".png")

    over: str
    exactly_k: bool
    customers: float
    nested: bool
    objective: float | None = None
    bound: float | None = None
    gap: float | None = None
    results: Mapping[float, Result] = field(repr=False)

    @property
    def points(self) -> "pd.DataFrame":
        """A row for each point of the curve."""
        return self._frame("points")

    @property
    def sites(self) -> "pd.DataFrame":
        """A row for each new site at each point."""
        return self._frame("sites")

    def _draw(self, path: Path, table: str, personal: bool) -> None:
        from mitlp_opt.planning.what_ifs.plot import write_plot

        note = self._standing() if self.nested else ""
        write_plot(self, self.over, self.exactly_k, self.customers, note, path)

    def _shown(self) -> Iterator[str | Sheet]:
        columns, rows = self._sheets["points"]
        if self.nested:
            yield self._standing()
        yield Sheet([name for name in columns if name != "sites"], rows)

    def _standing(self) -> str:
        """Of nested plans, in words."""
        if self.objective is None:
            return "No nested plans were found for all the stages."
        total, bound = (objective_text(self._goal, it) for it in (self.objective, self.bound))
        text = f"Each plan keeps the sites of the one before. Their objectives sum to {total}"
        if self.gap is None:
            return f"{text}."
        if self.gap <= OPTIMAL_GAP:
            return f"{text}, which is proved to be the best."
        gap = percent(self.gap) + " of the change" * bool(self._goal.baseline(self.before))
        return f"{text}, and no nested plans beat {bound}: a gap of {gap}."


@with_keywords(gap=None)
def curve(  # type: ignore[misc]
    instance: Source,
    k: int | Iterable[int] | None = None,
    *,
    total_bays: int | Iterable[int] | None = None,
    budget: float | Iterable[float] | None = None,
    close: int | Iterable[int] | None = None,
    move: int | Iterable[int] | None = None,
    nested: bool = False,
    at_most: bool | None = None,
    **keywords: Unpack[ExactKeywords],
) -> Curve:
    """Solve for several numbers of sites, bays, closures or moves, or for several budgets.

    The curve runs over whichever of those is a list, and by default over k. Under `fewest`, a
    curve over k is that of `coverage`, and says where it meets the target. `time_limit` is for the
    whole curve. `gap` defaults to 1e-6, or 1e-4 among over 1,000 sites.

    Args:
        k: The numbers of sites. By default there are about ten, up to twice the instance's own.
        total_bays: The most bays to add, or a list of such limits.
        budget: A limit on the new sites' total cost, or a list. Each counts all spending so far.
        close: How many existing facilities close, or a list.
        move: How many more may move, or a list.
        nested: Whether each plan must keep the new sites and the closures of the one before. The
            sum of their objectives is then what is optimised.
        at_most: Whether each k is a `max_k`. That is the default with a `max_k` or a budget and no
            k.

    Returns:
        The best plan found at each point, with its bound.

    Raises:
        InputError: The input is invalid, or two of the keys are lists.
    """
    nested = check_flag(nested, "nested")
    sizes = None if k is None else _checked_steps(k, "k")
    Query(k=sizes[0] if sizes else None, max_k=keywords["max_k"])  # it refuses the two together
    given = {"total_bays": total_bays, "budget": budget, "close": close, "move": move}
    lists = {key: _checked_steps(it, key) for key, it in given.items() if _is_list(it)}
    if len(axes := ["k"] * (len(sizes or ()) > 1) + [*lists]) > 1:
        raise InputError(
            f"a curve runs over {' or over '.join(axes[:2])}, so give just one of the other"
        )
    over, run = next(iter(lists), "k"), run_from(keywords)
    data = data_of(instance, run)
    asked = query_of(data, {**keywords, **given, **{key: it[-1] for key, it in lists.items()}})
    if at_most is None:
        at_most = asked.k is None and has_size(asked) and not (lists and sizes)
    exactly = not check_flag(at_most, "at_most")
    query, counts_sites = asked, asked.kind.counts_sites
    size = sizes[0] if sizes else asked.max_k if asked.k is None else asked.k
    if lists and size is not None:
        query = _sized(asked, size, exactly and not counts_sites)
    elif not lists and (counts_sites or asked.target):
        is_fewest = GOALS[asked.goal].counts_sites  # any other goal does so only for a target
        query = merge_query(asked, goal=Coverage.name) if is_fewest else replace(asked, target=None)
    if nested and is_timed(data, query):
        raise InputError("`nested` cannot be combined with bays or opening hours.")
    run = with_usual_gap(run, data, CURVE_GAP) if keywords["gap"] is None else run
    with solve_series(data, query, run) as series:
        problem = series.build(query if lists else _sized(query, len(data.sites.ids), False))
        queries = {}
        if problem is not None and lists:
            queries = {step: replace(query, **{over: step}) for step in lists[over]}
        elif problem is not None:
            own = 1 if size is None else size
            if counts_sites and sizes is None:
                own = _fewest_found(series, problem, asked)
            sizes = _possible_sizes(series, problem, sizes, own)
            queries = {size: _sized(query, size, exactly) for size in sizes}
        results, own_columns, sums = _solved(series, problem, over, queries, nested)
        if problem is not None and counts_sites and not lists:
            series.warnings.append(_where_the_target_is_met(asked, results))
        people = data.customers.counts.sum().item() * (query.share or 1)
        points = _points(series, over, results, own_columns)
        return Curve(
            over=over,
            exactly_k=query.k is not None if lists else exactly,
            customers=problem.headcount.people(int(problem.counts.sum())) if problem else people,
            nested=nested,
            results=results,
            _sheets={"points": points, **stacked_sheets(over, results)},
            **sums,
            **series.facts(),
        )


def _is_list(steps: object) -> bool:
    return isinstance(steps, Iterable) and not isinstance(steps, str)


def _checked_steps(steps: Any, name: str) -> list[Any]:
    given = list(itertools.islice(steps, MOST_SIZES + 1)) if _is_list(steps) else [steps]
    if not 0 < len(given) <= MOST_SIZES:
        raise InputError(f"a curve takes from 1 to {MOST_SIZES:,} values of {name}")
    if KEYS[name].kind is int:
        return sorted({check_whole_number(step, name, 0) for step in given})
    amounts = {check_number(step, name, least=0) for step in given}
    return sorted(it if it % 1 else int(it) for it in amounts)


def _sized(query: Query, size: int, exactly: bool) -> Query:
    return replace(query, k=size if exactly else None, max_k=None if exactly else size)


def _fewest_found(series: SolveSeries, coverage: Problem, query: Query) -> int:
    """The two goals have the same pairs, so one problem serves both."""
    problem = replace(coverage, today=None, goal=goal_of(series.data, query))
    found = series.solve(with_query(problem, query), "the fewest", series.share(4), insist=False)
    return 1 if found.plan is None else max(1, len(problem.new_sites(found.plan.sites)))


def _where_the_target_is_met(query: Query, results: Mapping[float, Result]) -> Finding:
    target = query.target or query.floor or 1.0
    enough = [k for k, it in results.items() if it.served >= target * it.customers * (1 - 1e-12)]
    first = f"first at {counted(int(enough[0]), 'site')}" if enough else "at none of them"
    return Finding(
        "curve_of_coverage",
        "{cause} the most people that each number of sites can serve. Its plans meet the target "
        "of {target} {first}.",
        "This curve shows the most people that each number of sites can serve. Its plans meet "
        "the target of {target} {first}.",
        cause="`fewest` has no k, so this curve shows `coverage`:"
        if GOALS[query.goal].counts_sites
        else "A `target` has no k, so this curve shows",
        target=share(target, 1),
        first=first,
    )


def _possible_sizes(
    series: SolveSeries, problem: Problem, sizes: list[int] | None, own: int
) -> list[int]:
    required, most = (
        int(it[problem.candidates].sum()) for it in (problem.required, problem.allowed)
    )
    least = max(required - problem.moves, 0 if problem.standing else 1)
    if sizes is None:
        top = min(most, max(2 * own, (first := max(1, least)) + _USUAL_POINTS - 1))
        step = max(1, round((top - first) / _USUAL_POINTS))
        usual = {first, own, top, *range(step, top, step)}
        sizes = sorted(size for size in usual if least <= size <= most) or [1]
    possible = [size for size in sizes if least <= size <= most]
    limits = f"{required:,} of the {most:,} candidates that may open are required"
    if not required:
        limits = f"the number of candidates that may open is {most:,}"
    if 0 in sizes and not problem.standing and not required:
        limits += ", and with no existing facility at least one must"
    if not possible:
        raise InputError(f"no k is possible: {limits}")
    if others := [str(size) for size in sizes if not least <= size <= most]:
        series.warnings.append(
            Finding(
                "sizes_left_out",
                "Left out k = {sizes}: {limits}.",
                "Plans of {sizes} sites are left out: {limits}.",
                sizes=first_few(others),
                limits=limits,
            )
        )
    return possible


def _solved(
    series: SolveSeries,
    widest: Problem | None,
    over: str,
    queries: Mapping[float, Query],
    nested: bool,
) -> tuple[dict[float, Result], dict[str, list[float | None]], dict[str, Any]]:
    """The results. Nested ones also have columns of their own, and the figures of their sum."""
    if widest is None:
        return {}, {}, {}
    first = series.with_today(with_query(widest, next(iter(queries.values()))))
    widest = replace(widest, today=first.today)
    stages = (
        (f"{over} = {plain_number(step)}", with_query(widest, it)) for step, it in queries.items()
    )

    def results_of(solved: Iterable[tuple[Problem, Found]]) -> dict[float, Result]:
        every = enumerate(zip(queries.items(), solved, strict=True))
        return {
            step: series.result(query, *it, len(queries) - at) for at, ((step, query), it) in every
        }

    if not nested:
        return results_of(_solve_each(series, stages, len(queries))), {}, {}
    rolled = roll_out(series, problems := dict(stages))
    results = results_of(zip(problems.values(), rolled.plans, strict=True))
    losses = map(difference, rolled.own_best, (it.objective for it in rolled.plans))
    columns = {
        "own_best": [first.reported(it) for it in rolled.own_best],
        "loss": [in_unit(first, it) if math.isfinite(it) else None for it in losses],
    }
    sums = {"objective": first.reported(rolled.objective), "bound": first.reported(rolled.bound)}
    return results, columns, sums | {"gap": rolled.gap}


def _solve_each(
    series: SolveSeries, stages: Iterable[tuple[str, Problem]], count: int
) -> Iterator[tuple[Problem, Found]]:
    last = Found()
    for left, (label, problem) in zip(range(count, 0, -1), stages, strict=True):
        start = Found()
        if last.plan is not None:  # where a limit has only risen, the curve thus never falls
            start = following(series, problem, last, label, series.share(3 * left), insist=False)
        found = series.improve(problem, start, label, series.share(left))
        yield problem, found
        last = last if found.plan is None else found


def _points(
    series: SolveSeries,
    over: str,
    results: Mapping[float, Result],
    own_columns: Mapping[str, Sequence[float | None]],
) -> Sheet:
    figures = (*_FIGURES, *own_columns, *own_figures(series, results.values()), "reason")
    rows: list[Row] = []
    last, last_step = None, 0.0
    for at, (step, result) in enumerate(results.items()):
        row = {name: column[at] for name, column in own_columns.items()}
        row["served_share"] = result.served / result.customers if result.has_plan else None
        row["gain"] = _gain_a_step(result, last, step - last_step if AXES[over].step else 1)
        if last is None and _changes_otherwise(result.query, over):
            row["gain"] = None
        row |= figures_of(result, (name for name in figures if name not in row))
        ordered = {name: row[name] for name in figures}
        rows.append({over: step} | ordered | changes(result, last))
        last, last_step = (result, step) if result.has_plan else (last, last_step)
    return Sheet((over, *figures, "sites", "opened", "closed"), rows)


def _changes_otherwise(query: Query, over: str) -> bool:
    """Whether a plan's gain over today is not all due to the key that the curve runs over."""
    keys = (*CHANGE_KEYS, *SIZE_KEYS) if over in CHANGE_KEYS else CHANGE_KEYS
    return any(getattr(query, key) for key in keys if key != over)


def _gain_a_step(result: Result, last: Result | None, steps: float) -> float | None:
    """Against the plan before, or else against building nothing. Better is above zero."""
    if result.objective is None or not steps:
        return None
    if last is not None and last.objective is not None:
        rise = difference(result.objective, last.objective) / steps
        return 0.0 - rise if result._goal.seeks_least else rise
    if not result._goal.is_by_travel:
        return result.objective if steps == 1 and not result.serve_all else None
    return None if result.gain is None else result.gain / steps
