"""`curve`: what each added site, or each added bay, brings."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Unpack

from mitlp_opt.core.checks import check_flag, check_whole_number
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.figures import share
from mitlp_opt.core.findings import Finding
from mitlp_opt.core.names import counted, first_few
from mitlp_opt.demand.build import goal_of, with_query
from mitlp_opt.instance.query import Query, has_size, merge_query, query_from
from mitlp_opt.planning.keywords import OwnSizeKeywords, run_from, with_keywords
from mitlp_opt.planning.load import Source, data_of
from mitlp_opt.planning.what_ifs.attempt import Found, keeping
from mitlp_opt.planning.what_ifs.defaults import CURVE_GAP, MOST_SIZES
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
from mitlp_opt.problem.problem import Problem
from mitlp_opt.results.result import Result
from mitlp_opt.results.tabulated import Row, Sheet

if TYPE_CHECKING:
    import pandas as pd

_USUAL_POINTS = 10
_FIGURES = ("status", "objective", "bound", "gap", "gain", "served", "served_share", "cost")


@dataclass(frozen=True, eq=False, kw_only=True)
class Curve(WhatIf):
    """The best plan found at each k, or at each `total_bays`.

    Attributes:
        over: `k` or `total_bays`.
        results: Each plan whole, by that number.
    """

    EXTENSIONS: ClassVar[tuple[str, ...]] = (".json", ".csv", ".png")

    over: str
    exactly_k: bool
    customers: float
    results: Mapping[int, Result] = field(repr=False)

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

        write_plot(self, self.over, self.exactly_k, self.customers, path)

    def _shown(self) -> Iterator[str | Sheet]:
        columns, rows = self._sheets["points"]
        yield Sheet([name for name in columns if name != "sites"], rows)


@with_keywords(gap=None)
def curve(  # type: ignore[misc]
    instance: Source,
    k: int | Iterable[int] | None = None,
    *,
    total_bays: int | Iterable[int] | None = None,
    at_most: bool | None = None,
    **keywords: Unpack[OwnSizeKeywords],
) -> Curve:
    """Solve for several numbers of sites, or of bays, to show what each one more gains.

    Under `fewest`, a curve over k is that of `coverage`, and says where it meets the target.
    `time_limit` is for the whole curve. `gap` defaults to 1e-6, or 1e-4 among over 1,000 sites.

    Args:
        k: The numbers of sites. By default there are about ten, up to twice the instance's own.
        total_bays: The most bays to add. Given a list, the curve runs over those instead, with one
            k or the instance's.
        at_most: Whether each k is a `max_k`. That is the default with a `max_k` or a budget and no
            k.

    Returns:
        The best plan found at each point, with its bound.

    Raises:
        InputError: The input is invalid, or both `k` and `total_bays` are lists.
    """
    sizes = None if k is None else _checked_steps(k, "k", 1)
    totals = _checked_steps(total_bays, "total_bays", 0) if _is_list(total_bays) else None
    if totals and sizes and len(sizes) > 1:
        raise InputError("a curve runs over k or over total_bays, so give just one of the other")
    run = run_from(keywords)
    data = data_of(instance, run)
    asked = query_from(data.query, {**keywords, "total_bays": totals[-1] if totals else total_bays})
    if at_most is None:
        at_most = asked.k is None and has_size(asked) and not (totals and sizes)
    exactly = not check_flag(at_most, "at_most")
    query, counts_sites = asked, GOALS[asked.goal].counts_sites
    if totals and (size := sizes[0] if sizes else asked.k or asked.max_k):
        query = _sized(asked, size, exactly and not counts_sites)
    elif not totals and counts_sites:
        query = merge_query(asked, goal=Coverage.name)
    run = with_usual_gap(run, data, CURVE_GAP) if keywords["gap"] is None else run
    with solve_series(data, query, run) as series:
        over, results = "total_bays" if totals else "k", {}
        problem = series.prepare(query if totals else _sized(query, len(data.sites.ids), False))
        if problem is not None and totals:
            queries = {total: replace(query, total_bays=total) for total in totals}
            results = _solve_each(series, problem, over, queries)
        elif problem is not None:
            own = asked.k or asked.max_k or 1
            if counts_sites and sizes is None:
                own = _fewest_found(series, problem, asked)
            sizes = _possible_sizes(series, problem, sizes, own)
            queries = {size: _sized(query, size, exactly) for size in sizes}
            results = _solve_each(series, problem, over, queries)
            if counts_sites:
                series.warnings.append(_where_the_target_is_met(asked, results))
        people = data.customers.counts.sum().item() * (query.share or 1)
        return Curve(
            over=over,
            exactly_k=query.k is not None if totals else exactly,
            customers=problem.headcount.people(int(problem.counts.sum())) if problem else people,
            results=results,
            _sheets={"points": _points(series, over, results), **stacked_sheets(over, results)},
            **series.facts(),
        )


def _is_list(steps: object) -> bool:
    return isinstance(steps, Iterable) and not isinstance(steps, str)


def _checked_steps(steps: Any, name: str, least: int) -> list[int]:
    given = list(itertools.islice(steps, MOST_SIZES + 1)) if _is_list(steps) else [steps]
    if not 0 < len(given) <= MOST_SIZES:
        raise InputError(f"a curve takes from 1 to {MOST_SIZES:,} values of {name}")
    return sorted({check_whole_number(step, name, least) for step in given})


def _sized(query: Query, size: int, exactly: bool) -> Query:
    return replace(query, k=size if exactly else None, max_k=None if exactly else size)


def _fewest_found(series: SolveSeries, coverage: Problem, query: Query) -> int:
    """The two goals have the same pairs, so one problem serves both."""
    problem = replace(coverage, today=None, goal=goal_of(series.data, query))
    found = series.solve(with_query(problem, query), "the fewest", series.share(4), insist=False)
    return 1 if found.plan is None else max(1, len(problem.new_sites(found.plan.sites)))


def _where_the_target_is_met(query: Query, results: Mapping[int, Result]) -> Finding:
    target = query.target or 1.0
    enough = [k for k, it in results.items() if it.served >= target * it.customers * (1 - 1e-12)]
    first = f"first at {counted(enough[0], 'site')}" if enough else "at none of them"
    return Finding(
        "curve_of_coverage",
        "`fewest` has no k, so this curve shows `coverage`: the most people that each number of "
        "sites can serve. Its plans meet the target of {target} {first}.",
        "This curve shows the most people that each number of sites can serve. Its plans meet "
        "the target of {target} {first}.",
        target=share(target, 1),
        first=first,
    )


def _possible_sizes(
    series: SolveSeries, problem: Problem, sizes: list[int] | None, own: int
) -> list[int]:
    required = int(problem.required.sum()) - problem.existing_count
    least, most = max(1, required), int(problem.allowed.sum()) - problem.existing_count
    if sizes is None:
        top = min(most, max(2 * own, least + _USUAL_POINTS - 1))
        step = max(1, round((top - least) / _USUAL_POINTS))
        usual = {least, own, top, *range(step, top, step)}
        sizes = sorted(size for size in usual if least <= size <= most) or [1]
    possible = [size for size in sizes if least <= size <= most]
    limits = f"{required:,} of the {most:,} candidates that may open are required"
    if not required:
        limits = f"the number of candidates that may open is {most:,}"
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


def _solve_each(
    series: SolveSeries, widest: Problem, over: str, queries: Mapping[int, Query]
) -> dict[int, Result]:
    results, last = {}, Found()
    for place, (step, query) in enumerate(queries.items()):
        problem, label, start = with_query(widest, query), f"{over} = {step}", Found()
        if last.plan is not None:
            seconds = series.share(3 * (len(queries) - place))
            start = series.solve(keeping(problem, last.plan.sites), label, seconds, insist=False)
            # Where a limit has only risen the last plan still stands, so the curve never falls.
            if problem.permits(last.plan.sites) and last.objective > start.objective:
                start = last
        found = series.improve(problem, start, label, series.share(len(queries) - place))
        results[step] = series.result(query, problem, found)
        last = last if found.plan is None else found
    return results


def _points(series: SolveSeries, over: str, results: Mapping[int, Result]) -> Sheet:
    figures = (*_FIGURES, *own_figures(series, results.values()), "reason")
    rows: list[Row] = []
    last, last_step = None, 0
    for step, result in results.items():
        row = figures_of(result, (name for name in figures if name != "served_share"))
        row["served_share"] = result.served / result.customers if result.has_plan else None
        row["gain"] = _gain_a_step(result, last, step - last_step)
        ordered = {name: row[name] for name in figures}
        rows.append({over: step} | ordered | changes(result, last))
        last, last_step = (result, step) if result.has_plan else (last, last_step)
    return Sheet((over, *figures, "sites", "opened", "closed"), rows)


def _gain_a_step(result: Result, last: Result | None, steps: int) -> float | None:
    """Against the plan before, or else against building nothing. Better is above zero."""
    if result.objective is None or not steps:
        return None
    if last is not None and last.objective is not None:
        rise = (result.objective - last.objective) / steps
        return 0.0 - rise if result._goal.seeks_least else rise
    if not result._goal.is_by_travel:
        return result.objective if steps == 1 and not result.serve_all else None
    return None if result.gain is None else result.gain / steps
