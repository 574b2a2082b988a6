"""`solve`."""

import threading
from collections.abc import Sequence
from dataclasses import replace

from mitlp_opt.core.control import Stopped
from mitlp_opt.core.defaults import GAP, TIME_LIMIT
from mitlp_opt.demand.build import build_problem, category_of
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.query import merge_query
from mitlp_opt.instance.settings import Query
from mitlp_opt.methods.registry import Method, method_named, refuse_if_unsupported, run_method
from mitlp_opt.planning.load import Source, data_of
from mitlp_opt.problem.problem import Outcome
from mitlp_opt.problem.run import OnProgress, Run, checked_method, checked_run, checked_switches
from mitlp_opt.results.making import make_result
from mitlp_opt.results.notices import TieWatch, notices
from mitlp_opt.results.result import Result


def solve(
    instance: Source,
    k: int | None = None,
    *,
    max_k: int | None = None,
    category: str | None = None,
    method: str = "exact",
    serve_all: bool | None = None,
    require: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    budget: float | None = None,
    min_spacing: float | None = None,
    time_limit: float | None = TIME_LIMIT,
    gap: float = GAP,
    seed: int = 0,
    threads: int | None = None,
    solver: str = "highs",
    leaves: str | None = None,
    merges: str | None = None,
    pairing: str | None = None,
    rank_by: str | None = None,
    pick: str | None = None,
    assign: str | None = None,
    progress: OnProgress | None = None,
    stop: threading.Event | None = None,
) -> Result:
    """Choose sites and assign customers to them.

    A constraint left at None comes from the instance's own query. `time_limit` is in seconds,
    and holds for `exact`, `mip` and `local-search`. Setting `stop`, or Ctrl-C, ends any method
    with its best plan so far. The switches from `leaves` to `assign` each change one step of a
    forest; `rank_by` also applies to `kmedoids`.
    """
    method = checked_method(method)
    switches = checked_switches(
        [method],
        leaves=leaves,
        merges=merges,
        pairing=pairing,
        rank_by=rank_by,
        pick=pick,
        assign=assign,
    )
    run = checked_run(
        time_limit=time_limit,
        gap=gap,
        seed=seed,
        threads=threads,
        solver=solver,
        switches=switches,
        progress=progress,
        stop=stop,
    )
    data = data_of(instance, run)
    query = merge_query(
        data.query,
        k=k,
        max_k=max_k,
        category=category,
        serve_all=serve_all,
        require=require,
        exclude=exclude,
        budget=budget,
        min_spacing=min_spacing,
    )
    return solve_query(data, query, method, method_named(method), run)


def solve_query(data: InstanceData, query: Query, name: str, method: Method, run: Run) -> Result:
    with run.control(name) as control:
        try:
            problem = build_problem(data, query, control)
        except (Stopped, KeyboardInterrupt):
            return make_result(data, query, None, Outcome(), name, run, control)
        refuse_if_unsupported(name, problem)
        watch = TieWatch(problem)
        outcome = run_method(method, watch.problem(), run.options, control)
        if outcome.plan is not None:
            watch.catch_up(control)
            remarks = notices(problem, watch.ties, category_of(data, query))
            outcome = replace(outcome, warnings=(*outcome.warnings, *remarks))
        return make_result(data, query, problem, outcome, name, run, control)
