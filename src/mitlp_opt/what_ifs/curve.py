"""`curve`."""

import itertools
import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from mitlp_opt.api.defaults import GAP, TIME_LIMIT
from mitlp_opt.api.loading import Source, data_of
from mitlp_opt.api.result import Result
from mitlp_opt.api.run import OnProgress, checked_run
from mitlp_opt.api.tabulated import Row, Sheet, Tabulated
from mitlp_opt.errors import InputError
from mitlp_opt.instance.checks import check_flag, check_whole_number
from mitlp_opt.instance.query import merge_query
from mitlp_opt.io.names import first_few
from mitlp_opt.model.build import with_query
from mitlp_opt.model.problem import Problem
from mitlp_opt.what_ifs.attempt import Found
from mitlp_opt.what_ifs.defaults import MOST_SIZES
from mitlp_opt.what_ifs.plan_tables import changes, sites_sheet
from mitlp_opt.what_ifs.variants import keeping
from mitlp_opt.what_ifs.workbench import Workbench, with_usual_gap, workbench

if TYPE_CHECKING:
    import pandas as pd

_USUAL_POINTS = 10
_FIGURES = ("k", "status", "objective", "bound", "gap", "gain", "served", "served_share", "cost")


@dataclass(frozen=True, eq=False, kw_only=True)
class Curve(Tabulated):
    """The best plan found at each k. `results` holds each whole, by k."""

    EXTENSIONS: ClassVar[tuple[str, ...]] = (".json", ".csv", ".png")

    category: str | None
    exactly_k: bool
    customers: int
    results: Mapping[int, Result] = field(repr=False)

    @property
    def points(self) -> "pd.DataFrame":
        """A row for each k."""
        return self._frame("points")

    @property
    def sites(self) -> "pd.DataFrame":
        """A row for each open site at each k."""
        return self._frame("sites")

    def write(self, path: str | os.PathLike[str], table: str | None = None) -> None:
        """Write everything as `.json`, one table as `.csv`, or a plot as `.png`."""
        if Path(path).suffix.lower() != ".png":
            super().write(path, table)
            return
        from mitlp_opt.what_ifs.curve_plot import write_plot  # slow to import

        write_plot(self.to_dict(), Path(path))

    def _shown(self) -> Iterator[str | Sheet]:
        yield self._sheets["points"]._replace(columns=(*_FIGURES, "opened", "closed", "reason"))


def curve(
    instance: Source,
    k: int | Iterable[int] | None = None,
    *,
    at_most: bool | None = None,
    category: str | None = None,
    serve_all: bool | None = None,
    require: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    budget: float | None = None,
    min_spacing: float | None = None,
    time_limit: float | None = TIME_LIMIT,
    gap: float | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: OnProgress | None = None,
    stop: threading.Event | None = None,
) -> Curve:
    """Solve at each k: by default, at about ten up to twice the instance's own.

    With `at_most`, each k is a `max_k`; that is the default with a `max_k` or a budget and no k.
    `time_limit` is for the whole curve. `gap` defaults to 1e-6, or 1e-3 among over 1,000 sites.
    """
    sizes = None if k is None else _checked_sizes(k)
    asked = GAP if gap is None else gap
    run = checked_run(
        time_limit=time_limit, gap=asked, seed=seed, threads=threads, progress=progress, stop=stop
    )
    data = data_of(instance, run)
    rules = {"require": require, "exclude": exclude, "budget": budget, "min_spacing": min_spacing}
    query = merge_query(data.query, category=category, serve_all=serve_all, **rules)
    if at_most is None:
        at_most = query.k is None and not (query.max_k is None and query.budget is None)
    exactly = not check_flag(at_most, "at_most")
    with workbench(data, query, with_usual_gap(run, data) if gap is None else run) as bench:
        widest = merge_query(query, max_k=len(data.sites.ids))
        problem = bench.prepare(widest)
        results = {} if problem is None else _solve_each(bench, problem, sizes, exactly)
        sheets = {"points": _points(results), "sites": sites_sheet("k", results)}
        people = int(data.customers.counts.sum())
        return Curve(
            exactly_k=exactly, customers=people, results=results, _sheets=sheets, **bench.facts()
        )


def _checked_sizes(k: int | Iterable[int]) -> list[int]:
    is_list = isinstance(k, Iterable) and not isinstance(k, str)
    given = list(itertools.islice(k, MOST_SIZES + 1)) if is_list else [k]  # type: ignore[arg-type]
    if not 0 < len(given) <= MOST_SIZES:
        raise InputError(f"a curve takes from 1 to {MOST_SIZES:,} values of k")
    return sorted({check_whole_number(size, "k", 1) for size in given})


def _possible_sizes(bench: Workbench, problem: Problem, sizes: list[int] | None) -> list[int]:
    least, most = max(1, int(problem.required.sum())), int(problem.allowed.sum())
    if sizes is None:
        own = bench.query.k or bench.query.max_k or 1
        top = min(most, max(2 * own, least + _USUAL_POINTS - 1))
        step = max(1, round((top - least) / _USUAL_POINTS))
        usual = {least, own, top, *range(step, top, step)}
        sizes = sorted(size for size in usual if least <= size <= most) or [1]
    possible = [size for size in sizes if least <= size <= most]
    limits = f"{problem.required.sum():,} of the {most:,} candidates that may open are required"
    if not problem.required.any():
        limits = f"the number of candidates that may open is {most:,}"
    if not possible:
        raise InputError(f"no k is possible: {limits}")
    if others := [str(size) for size in sizes if not least <= size <= most]:
        bench.warnings.append(f"Left out k = {first_few(others)}: {limits}.")
    return possible


def _solve_each(
    bench: Workbench, widest: Problem, asked: list[int] | None, exactly: bool
) -> dict[int, Result]:
    sizes = _possible_sizes(bench, widest, asked)
    results, last = {}, Found()
    for place, size in enumerate(sizes):
        query = replace(bench.query, k=size if exactly else None, max_k=None if exactly else size)
        problem, label, start = with_query(widest, query), f"k = {size}", Found()
        if last.plan is not None:
            seconds = bench.share(3 * (len(sizes) - place))
            start = bench.solve(keeping(problem, last.plan.sites), label, seconds, insist=False)
        found = bench.improve(problem, start, label, bench.share(len(sizes) - place))
        results[size] = bench.result(query, problem, found)
        last = last if found.plan is None else found
    return results


def _points(results: Mapping[int, Result]) -> Sheet:
    rows: list[Row] = []
    last = None
    for size, result in results.items():
        row = {name: getattr(result, name, None) for name in (*_FIGURES, "reason")}
        if result.objective is not None:
            row["served_share"] = result.served / result.customers
            if last is not None and last.objective is not None:
                row["gain"] = (result.objective - last.objective) / (size - last.k)
            elif size == 1 and not result.serve_all:  # against opening nothing
                row["gain"] = result.objective
        rows.append(row | changes(result, last))
        last = result if result.has_plan else last
    return Sheet((*_FIGURES, "reason", "sites", "opened", "closed"), rows)
