"""`explain`."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from mitlp_opt.api.defaults import GAP, TIME_LIMIT
from mitlp_opt.api.loading import Source, data_of
from mitlp_opt.api.result import Result, Status
from mitlp_opt.api.run import OnProgress, checked_run
from mitlp_opt.api.tabulated import Sheet, Tabulated
from mitlp_opt.arrays import Indices
from mitlp_opt.errors import InputError
from mitlp_opt.instance.query import merge_query
from mitlp_opt.model.problem import Problem
from mitlp_opt.what_ifs.attempt import Found, is_within
from mitlp_opt.what_ifs.dossier import Dossier, empty_sheets
from mitlp_opt.what_ifs.features import Features
from mitlp_opt.what_ifs.forcing import Forcing, cost_of, force
from mitlp_opt.what_ifs.pointing import check_plan, named_sites, nearest_sites, plan_sites, query_of
from mitlp_opt.what_ifs.variants import among, decided
from mitlp_opt.what_ifs.workbench import Workbench, workbench

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, kw_only=True)
class Explanation(Tabulated):
    """Why some sites are in a plan or not. The figures from `status` on are that plan's.

    `result` is the plan whole, and `forced` each site's best plan with the opposite choice.
    """

    category: str | None
    status: Status
    reason: str | None
    objective: float | None
    bound: float | None
    gap: float | None
    plan: tuple[str, ...]
    result: Result = field(repr=False)
    forced: Mapping[str, Result] = field(repr=False)

    @property
    def summary(self) -> dict[str, str]:
        """A few sentences on each site, by id."""
        return {row["id"]: row["summary"] for row in self.rows("sites")}

    @property
    def sites(self) -> "pd.DataFrame":
        """A row for each site asked about, with the cost of forcing it in or out."""
        return self._frame("sites")

    @property
    def features(self) -> "pd.DataFrame":
        """Each feature's part in the site's value, and in the change that forcing it brings."""
        return self._frame("features")

    @property
    def customers(self) -> "pd.DataFrame":
        """Those whom each site serves or would serve, with their utilities by feature."""
        return self._frame("customers")

    @property
    def moves(self) -> "pd.DataFrame":
        """The customers who change site when each site is forced. A missing site is unserved."""
        return self._frame("moves")

    def _shown(self) -> Iterator[str | Sheet]:
        if self.reason:
            yield f"No plan: {self.reason}."
        for site, summary in self.summary.items():
            yield summary
            rows = [row for row in self.rows("features") if row["site"] == site]
            yield Sheet(("feature", "value", "change"), rows)


def explain(
    instance: Source,
    sites: str | Sequence[str] | None = None,
    k: int | None = None,
    *,
    at: Iterable[Sequence[float]] | None = None,
    plan: Result | Sequence[str] | None = None,
    max_k: int | None = None,
    category: str | None = None,
    serve_all: bool | None = None,
    require: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    budget: float | None = None,
    min_spacing: float | None = None,
    time_limit: float | None = TIME_LIMIT,
    gap: float = GAP,
    seed: int = 0,
    threads: int | None = None,
    progress: OnProgress | None = None,
    stop: threading.Event | None = None,
) -> Explanation:
    """Say why each of `sites`, and the candidate nearest to each position `at`, won or lost.

    The plan is that of `solve`, or the sites of `plan` with their best assignment. A result given
    as `plan` also gives the defaults of the constraints. Positions are in the kind of coordinates
    that results have. `time_limit` is for the whole call.
    """
    run = checked_run(
        time_limit=time_limit, gap=gap, seed=seed, threads=threads, progress=progress, stop=stop
    )
    data = data_of(instance, run)
    asked: dict[int, float | None] = dict.fromkeys(named_sites(data.sites, sites, "sites").tolist())
    asked |= {} if at is None else nearest_sites(data.sites, at)
    if not asked:
        raise InputError("give at least one site to explain, by its id or by a position")
    given = None if plan is None else plan_sites(data.sites, plan)
    rules = {"require": require, "exclude": exclude, "budget": budget, "min_spacing": min_spacing}
    usual = query_of(plan) if isinstance(plan, Result) else data.query
    query = merge_query(usual, k=k, max_k=max_k, category=category, serve_all=serve_all, **rules)
    if given is not None and k is None and query.max_k is None and (query.k or not query.budget):
        query = merge_query(query, k=len(given))
    with workbench(data, query, run) as bench:
        problem, shown, sheets, forced = bench.prepare(query), Found(), empty_sheets(data), {}
        if problem is not None:
            shown, best = _plan_to_explain(bench, problem, given, len(asked))
        if problem is not None and shown.plan is not None:
            dossier = Dossier(data, problem, shown, Features(data, query, problem))
            forcings = [
                force(bench, problem, shown, site, bench.share(len(asked) - place))
                for place, site in enumerate(asked)
            ]
            best = _best_seen(bench, shown, best, forcings)
            for each in forcings:
                dossier.add(each, cost_of(each, best, shown.bound), asked[each.site])
                forced[data.sites.ids[each.site]] = bench.result(
                    each.query, each.problem, each.found
                )
            sheets = dossier.sheets
        result = bench.result(query, problem, shown)
        return Explanation(
            **{it: getattr(result, it) for it in ("status", "reason", "objective", "bound", "gap")},
            plan=tuple(row["id"] for row in result.rows("sites")),
            result=result,
            forced=forced,
            _sheets=sheets,
            **bench.facts(),
        )


def _plan_to_explain(
    bench: Workbench, problem: Problem, given: Indices | None, questions: int
) -> tuple[Found, float]:
    """It has a bound on the whole problem. Beside it is the best objective seen."""
    parts = min(questions, 2) + 1  # every answer rests on this bound
    if given is None:
        found = bench.solve(problem, "the plan", bench.share(parts))
        return found, found.objective
    check_plan(problem, given)
    only = among(problem, given)
    own = bench.solve(only and decided(only, given), "the plan", bench.share(3 * parts), gap=0.0)
    if own.infeasible:
        raise InputError(f"plan: {own.infeasible}")
    found = bench.improve(problem, own, "the bound", bench.share(parts))
    return own._replace(bound=found.bound), found.objective


def _best_seen(bench: Workbench, shown: Found, best: float, forcings: Sequence[Forcing]) -> float:
    best = max([best, *(each.found.objective for each in forcings if not each.is_lifted)])
    if not is_within(shown.objective, best, max(bench.gap, GAP)):
        bench.warnings.append(
            f"The plan is not the best: another is worth {best - shown.objective:.6g} more. Each "
            "cost of forcing is against the best plan, and each change against this one."
        )
    return best
