"""`curve`, as a table and a picture."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Unpack

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from mitlp_opt.core.checks import check_flag, check_whole_number
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import first_few
from mitlp_opt.demand.build import with_query
from mitlp_opt.instance.query import has_size, merge_query, query_from
from mitlp_opt.planning.keywords import OwnSizeKeywords, run_from, with_keywords
from mitlp_opt.planning.load import Source, data_of
from mitlp_opt.planning.what_ifs.attempt import Found, keeping
from mitlp_opt.planning.what_ifs.defaults import CURVE_GAP, MOST_SIZES
from mitlp_opt.planning.what_ifs.series import (
    SolveSeries,
    changes,
    sites_sheet,
    solve_series,
    with_usual_gap,
)
from mitlp_opt.problem.problem import Problem
from mitlp_opt.results.result import Result
from mitlp_opt.results.tabulated import Row, Sheet, Tabulated
from mitlp_opt.tables.write import write_png

if TYPE_CHECKING:
    import pandas as pd


_LINE = {"color": "#1f5f8b", "marker": "o", "markersize": 4}


def write_plot(curve: Mapping[str, Any], path: Path) -> None:
    """`curve` is as `Curve.to_dict` gives it."""
    k, objective, bound, gain, share = (
        np.array([point[name] for point in curve["points"]], float)
        for name in ("k", "objective", "bound", "gain", "served_share")
    )
    figure = Figure((7.5, 8), layout="constrained")
    total, served, marginal = panels = figure.subplots(3, sharex=True)
    total.plot(k, objective, label="best plan found", **_LINE)
    total.plot(k, bound, "_--", color="#d1802a", linewidth=1, label="no plan is above this")
    total.legend(frameon=False)
    served.plot(k, share, **_LINE)
    served.yaxis.set_major_formatter(PercentFormatter(1))
    marginal.plot(k, gain, **_LINE)
    marginal.set_xlabel(f"{'Sites' if curve['exactly_k'] else 'Most sites'} open (k)")
    marginal.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    titles = "Objective", f"Customers served, of {curve['customers']:,}", "Gain for each added site"
    for axes, title in zip(panels, titles, strict=True):
        axes.set_title(title, loc="left", fontsize=11)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.axhline(0, color="grey", linewidth=0.6)  # keeps small differences looking small
        for missing in k[np.isnan(objective)]:
            axes.axvline(missing, color="grey", linestyle=":")
    name = curve["instance"] + (" (synthetic)" if curve["synthetic"] else "")
    note = "dotted: no plan" if np.isnan(objective).any() else None
    figure.suptitle(", ".join(filter(None, [name, curve["category"], note])), parse_math=False)
    write_png(path, figure, dpi=110)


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

    def _draw(self, path: Path, table: str, personal: bool) -> None:
        write_plot(self.to_dict(), path)

    def _shown(self) -> Iterator[str | Sheet]:
        yield self._sheets["points"]._replace(columns=(*_FIGURES, "opened", "closed", "reason"))


@with_keywords(gap=None)
def curve(
    instance: Source,
    k: int | Iterable[int] | None = None,
    *,
    at_most: bool | None = None,
    **keywords: Unpack[OwnSizeKeywords],
) -> Curve:
    """Solve at each k: by default, at about ten up to twice the instance's own.

    With `at_most`, each k is a `max_k`; that is the default with a `max_k` or a budget and no k.
    `time_limit` is for the whole curve. `gap` defaults to 1e-6, or 1e-4 among over 1,000 sites.
    """
    sizes = None if k is None else _checked_sizes(k)
    run = run_from(keywords)
    data = data_of(instance, run)
    query = query_from(data.query, keywords)
    if at_most is None:
        at_most = query.k is None and has_size(query)
    exactly = not check_flag(at_most, "at_most")
    run = with_usual_gap(run, data, CURVE_GAP) if keywords["gap"] is None else run
    with solve_series(data, query, run) as series:
        widest = merge_query(query, max_k=len(data.sites.ids))
        problem = series.prepare(widest)
        results = {} if problem is None else _solve_each(series, problem, sizes, exactly)
        sheets = {"points": _points(results), "sites": sites_sheet("k", results)}
        people = int(data.customers.counts.sum())
        return Curve(
            exactly_k=exactly, customers=people, results=results, _sheets=sheets, **series.facts()
        )


def _checked_sizes(k: int | Iterable[int]) -> list[int]:
    is_list = isinstance(k, Iterable) and not isinstance(k, str)
    given = list(itertools.islice(k, MOST_SIZES + 1)) if is_list else [k]  # type: ignore[arg-type]
    if not 0 < len(given) <= MOST_SIZES:
        raise InputError(f"a curve takes from 1 to {MOST_SIZES:,} values of k")
    return sorted({check_whole_number(size, "k", 1) for size in given})


def _possible_sizes(series: SolveSeries, problem: Problem, sizes: list[int] | None) -> list[int]:
    least, most = max(1, int(problem.required.sum())), int(problem.allowed.sum())
    if sizes is None:
        own = series.query.k or series.query.max_k or 1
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
        series.warnings.append(f"Left out k = {first_few(others)}: {limits}.")
    return possible


def _solve_each(
    series: SolveSeries, widest: Problem, asked: list[int] | None, exactly: bool
) -> dict[int, Result]:
    sizes = _possible_sizes(series, widest, asked)
    results, last = {}, Found()
    for place, size in enumerate(sizes):
        query = replace(series.query, k=size if exactly else None, max_k=None if exactly else size)
        problem, label, start = with_query(widest, query), f"k = {size}", Found()
        if last.plan is not None:
            seconds = series.share(3 * (len(sizes) - place))
            start = series.solve(keeping(problem, last.plan.sites), label, seconds, insist=False)
        found = series.improve(problem, start, label, series.share(len(sizes) - place))
        results[size] = series.result(query, problem, found)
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
