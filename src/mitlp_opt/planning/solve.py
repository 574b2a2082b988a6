"""`solve`."""

from dataclasses import replace
from functools import partial
from typing import Unpack

from mitlp_opt.core.control import Stopped, in_background
from mitlp_opt.demand.build import build_problem, category_of
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.query import Query, query_from
from mitlp_opt.methods.custom import Heuristic, method_from
from mitlp_opt.methods.goals import with_before, with_closest
from mitlp_opt.methods.registry import Method, run_method
from mitlp_opt.planning.keywords import SolveKeywords, run_from, with_keywords
from mitlp_opt.planning.load import Source, data_of
from mitlp_opt.planning.score import solve_against_bound
from mitlp_opt.planning.start import Start, read_start, with_start
from mitlp_opt.problem.problem import Outcome
from mitlp_opt.problem.run import Run
from mitlp_opt.results.making import make_result
from mitlp_opt.results.notices import TieWatch, notices
from mitlp_opt.results.result import Result


@with_keywords()
def solve(
    instance: Source,
    k: int | None = None,
    *,
    method: str | Heuristic = "exact",
    start: Start | None = None,
    **keywords: Unpack[SolveKeywords],
) -> Result:
    """Choose sites and assign customers to them.

    A constraint left at None comes from `query`, or else the instance's own. `time_limit` is in
    seconds, and holds for `exact`, `mip` and `local-search`. Setting `stop`, or Ctrl-C, ends any
    method with its best plan so far. The switches from `leaves` to `assign` each change one step
    of a forest; `rank_by` also applies to `kmedoids`.

    `method` may be a function of your own, from a `ProblemView` to sites. Its plan is held against
    a bound from `exact`.

    `start` is an earlier plan for `exact` or `local-search` to begin from: a result, its JSON file
    or site ids. Among equally good plans, the answer keeps its sites.
    """
    chosen = method_from(method)
    run = run_from(keywords, [chosen])
    if start is not None:
        chosen.refuse_start()
    earlier = () if start is None else read_start(start)
    data = data_of(instance, run)
    query = query_from(data.query, keywords, k)
    if not callable(method):
        return solve_query(data, query, chosen, run, earlier)
    return solve_against_bound(data, query, chosen, run, partial(run_method, chosen))


def solve_query(
    data: InstanceData, query: Query, method: Method, run: Run, start: tuple[str, ...] = ()
) -> Result:
    method.refuse_unsupported(query)
    with run.control(method.is_timed) as control, in_background(control) as beside:
        try:
            problem = build_problem(data, query, control)
            if problem.bays is None:  # seating is a search, so a plan comes before it
                problem = with_before(problem, control)
        except (Stopped, KeyboardInterrupt):
            control.note_cut_short()
            return make_result(data, query, None, Outcome(), method, run, control)
        problem, unknown = with_start(problem, start)
        watch = TieWatch(problem, beside)
        outcome = run_method(method, watch.problem(), run.options, control)
        problem = problem.with_today(outcome.today)
        outcome = with_closest(problem, outcome, run.options, control)
        outcome = replace(outcome, warnings=(*unknown, *outcome.warnings))
        if outcome.plan is not None:
            remarks = notices(problem, watch.ties(control), category_of(data, query))
            outcome = replace(outcome, warnings=(*outcome.warnings, *remarks))
        return make_result(data, query, problem, outcome, method, run, control)
