"""`alternatives`."""

import math
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from mitlp_opt.api.defaults import GAP, TIME_LIMIT
from mitlp_opt.api.loading import Source, data_of
from mitlp_opt.api.result import Result
from mitlp_opt.api.run import OnProgress, checked_run
from mitlp_opt.api.tabulated import Row, Sheet, Tabulated
from mitlp_opt.city.city import City
from mitlp_opt.errors import InputError
from mitlp_opt.instance.checks import check_number, check_whole_number
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.query import merge_query
from mitlp_opt.model.problem import relative_gap
from mitlp_opt.what_ifs.attempt import Found
from mitlp_opt.what_ifs.defaults import PLANS, RADIUS
from mitlp_opt.what_ifs.distinction import Distinction
from mitlp_opt.what_ifs.plan_tables import changes, sites_sheet
from mitlp_opt.what_ifs.ranking import Ranking
from mitlp_opt.what_ifs.workbench import with_usual_gap, workbench

if TYPE_CHECKING:
    import pandas as pd

_SITES_A_CHANGE = 10  # by default, a tenth of a plan must change
_FIGURES = ("rank", "status", "objective", "loss", "bound", "gap", "served", "cost")
BOUND_MEANING = (
    "A row's bound holds for every plan that differs in this way from the rows above it, and "
    "`optimal` means proved best among those. `loss`, `opened` and `closed` are against plan 1."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Alternatives(Tabulated):
    """Distinct plans, in the order found. `results` holds each whole, against the overall bound."""

    category: str | None
    differ: int
    radius: float
    rule: str  # `differ` and `radius` in words
    is_exhausted: bool  # it is proved that fewer distinct plans follow than were asked for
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
        yield f"No plan: {self.reason}." if self.reason else f"{self.rule} {BOUND_MEANING}"
        yield self._sheets["plans"]._replace(columns=(*_FIGURES, "opened", "closed"))


def alternatives(
    instance: Source,
    k: int | None = None,
    *,
    plans: int = PLANS,
    differ: int | None = None,
    radius: float | None = None,
    max_k: int | None = None,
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
) -> Alternatives:
    """The best plan, then the best that differs from it, and so on, up to `plans` in all.

    Each gives up at least `differ` sites of every earlier plan (by default a tenth), and opens none
    within `radius` metres of those (by default 500, but at most half of `reach`, and 0 for a value
    instance). `differ=1, radius=0` ranks all sets of sites. `time_limit` is for the whole call.
    After the first plan, `gap` defaults to 1e-3 among over 1,000 sites.
    """
    wanted = check_whole_number(plans, "plans", 1)
    differ = None if differ is None else check_whole_number(differ, "differ", 1)
    radius = None if radius is None else check_number(radius, "radius", least=0)
    gap, is_usual = (GAP, True) if gap is None else (gap, False)
    run = checked_run(
        time_limit=time_limit, gap=gap, seed=seed, threads=threads, progress=progress, stop=stop
    )
    data = data_of(instance, run)
    radius = _radius_for(data, radius)
    rules = {"require": require, "exclude": exclude, "budget": budget, "min_spacing": min_spacing}
    query = merge_query(
        data.query, k=k, max_k=max_k, category=category, serve_all=serve_all, **rules
    )
    with workbench(data, query, with_usual_gap(run, data) if is_usual else run) as bench:
        problem, first = bench.prepare(query), Found()
        if problem is not None:
            if differ is not None and differ > problem.k:
                raise InputError(
                    f"differ is {differ:,}, but a plan has at most {problem.k:,} sites"
                )
            first = bench.solve(problem, "plan 1", bench.share(min(wanted, 3)), gap=gap)
        free = len(first.plan.sites) - len(query.require) if first.plan else 0
        rule = Distinction(
            differ or max(1, math.ceil(free / _SITES_A_CHANGE)), radius, data.sites.xy
        )
        found, is_exhausted = [], first.infeasible is not None
        if problem is not None and first.plan is not None:
            ranking = Ranking(bench, problem, first, rule)
            found = ranking.plans
            while len(found) < wanted and ranking.extend(bench.share(wanted - len(found))):
                pass
            is_exhausted = ranking.is_exhausted
        if found and is_exhausted:
            bench.warnings.append("No other plan differs enough from these.")
        results = [bench.result(query, problem, it._replace(bound=first.bound)) for it in found]
        return Alternatives(
            differ=rule.differ,
            radius=radius,
            rule=str(rule),
            is_exhausted=is_exhausted,
            reason=None if found else bench.result(query, problem, first).reason,
            results=tuple(results),
            _sheets={
                "plans": _plans(found, results),
                "sites": sites_sheet("rank", dict(enumerate(results, 1))),
            },
            **bench.facts(),
        )


def _radius_for(data: InstanceData, radius: float | None) -> float:
    if radius is None:
        return min(RADIUS, data.settings.reach / 2) if isinstance(data.content, City) else 0.0
    if radius and data.sites.xy is None:
        raise InputError(
            "radius needs the sites' positions. Give them `lon` and `lat`, or `x` and `y`."
        )
    return radius


def _plans(found: Sequence[Found], results: Sequence[Result]) -> Sheet:
    rows: list[Row] = []
    for rank, (each, result) in enumerate(zip(found, results, strict=True), 1):
        bound = each.bound if math.isfinite(each.bound) else None
        figures = (
            rank,
            "optimal" if each.is_proved else "feasible",
            each.objective,
            found[0].objective - each.objective,
            bound,
            None if bound is None else relative_gap(each.objective, bound),
            result.served,
            result.cost,
        )
        rows.append(dict(zip(_FIGURES, figures, strict=True)) | changes(result, results[0]))
    return Sheet((*_FIGURES, "sites", "opened", "closed"), rows)
