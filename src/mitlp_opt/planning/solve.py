"""`solve`."""

import math
from dataclasses import replace
from functools import partial
from typing import Unpack

from mitlp_opt.core.arrays import where
from mitlp_opt.core.control import Control, Stopped, in_background, stopping_on_ctrl_c
from mitlp_opt.demand.build import build_problem, category_of
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.query import Query
from mitlp_opt.methods.custom import Heuristic, method_from
from mitlp_opt.methods.nearest_two import with_nearest_two
from mitlp_opt.methods.plan_first import run_plan_first
from mitlp_opt.methods.registry import Method, MethodName
from mitlp_opt.methods.running import run_method, with_closest
from mitlp_opt.planning.keywords import SolveKeywords, run_from, with_keywords
from mitlp_opt.planning.load import Source, data_of, query_of
from mitlp_opt.planning.score import solve_against_bound
from mitlp_opt.planning.start import Start, read_start, with_start
from mitlp_opt.problem.problem import Outcome, Problem
from mitlp_opt.problem.run import Run
from mitlp_opt.results.making import make_result
from mitlp_opt.results.notices import TieWatch, notices
from mitlp_opt.results.result import Result

_FEWEST_TO_RESERVE = 10_000  # customers; with fewer, the finish takes no time to speak of
_COLUMNS_FOR_THE_NEAREST = 100  # finding the nearest sites by position takes about as long
_SITES_TIMED, _USUAL_FEWEST = 8, 100  # the second stands for a k that the goal finds
# Scoring and the last assignment, in passes over the plan's columns, and as shares of the limit.
_PASSES_TO_SCORE, _PASSES_TO_ASSIGN, _PASSES_TO_FILL, _MOST_RESERVED = 2, 1, 8, 0.1


@with_keywords()
def solve(
    instance: Source,
    k: int | None = None,
    *,
    method: MethodName | Heuristic = "exact",
    start: Start | None = None,
    **keywords: Unpack[SolveKeywords],
) -> Result:
    """Choose sites and assign customers to them.

    A key of the query that is left at None comes from `query`, or else from the instance's own.
    Ctrl-C ends the search with its best plan so far.

    Args:
        method: `exact` is Lagrangian relaxation with branch and bound, and `mip` gives the whole
            model to a MIP solver. Both prove a bound. `local-search` is a quick heuristic, and the
            others are baselines. A function of your own, from a `ProblemView` to sites, is held
            against a bound from `exact`.
        start: An earlier plan for `exact` or `local-search` to begin from: a result, its JSON file
            or site ids. Among equally good plans, the answer keeps its sites.

    Returns:
        The plan with its bound. Having no plan is no error: see `status` and `reason`.

    Raises:
        InputError: The instance or an argument is invalid, or the method cannot honour the query.
    """
    chosen = method_from(method)
    run = run_from(keywords, [chosen])
    if start is not None:
        chosen.refuse_start()
    earlier = () if start is None else read_start(start)
    data = data_of(instance, run)
    query = query_of(data, keywords, k)
    if not callable(method):
        return solve_query(data, query, chosen, run, earlier)
    return solve_against_bound(data, query, chosen, run, partial(run_method, chosen))


def solve_query(
    data: InstanceData, query: Query, method: Method, run: Run, start: tuple[str, ...] = ()
) -> Result:
    method.refuse_unsupported(query)
    with (
        run.control(method.is_timed) as control,
        in_background(control) as beside,
        stopping_on_ctrl_c(control.stop),
    ):
        try:
            problem = with_nearest_two(build_problem(data, query, control), control)
            _reserve_the_finish(problem, control)
        except (Stopped, KeyboardInterrupt):
            control.note_cut_short()
            return make_result(data, query, None, Outcome(), method, run, control)
        problem, unknown = with_start(problem, start)
        watch = TieWatch(problem, beside)
        outcome = run_plan_first(method, watch.problem(), run.options, control)
        problem = replace(problem, today=outcome.today or problem.today)
        outcome = with_closest(problem, outcome, run.options, control)
        outcome = replace(outcome, warnings=(*unknown, *outcome.warnings))
        if outcome.plan is not None:
            remarks = notices(problem, watch.ties(control), category_of(data, query))
            outcome = replace(outcome, warnings=(*outcome.warnings, *remarks))
        return make_result(data, query, problem, outcome, method, run, control)


def _reserve_the_finish(problem: Problem, control: Control) -> None:
    """It is judged by the time that a few columns take."""
    if control.time_limit == math.inf or len(problem.counts) < _FEWEST_TO_RESERVE:
        return
    sites = where(problem.allowed)
    timed = sites[:: len(sites) // _SITES_TIMED + 1]
    problem.source.details(timed[:1])  # the first call also sets up working memory
    began = control.seconds
    problem.source.details(timed)
    opened = problem.k
    if problem.goal.finds_k and not problem.exactly_k:
        opened = min(opened, problem.existing_count + _USUAL_FEWEST)
    if problem.source.positions() and not (problem.capacity < problem.counts.sum()).any():
        opened = min(opened, _COLUMNS_FOR_THE_NEAREST)
    a_pass = (control.seconds - began) * opened / max(1, len(timed))
    # Beside facilities, one more pass gives each site's loss.
    passes = {"scoring": _PASSES_TO_SCORE + bool(problem.existing_count)}
    if problem.goal.is_by_travel and not problem.allocation.is_search:
        is_limited = (problem.capacity < problem.counts.sum()).any()
        passes["assignment"] = _PASSES_TO_FILL if is_limited else _PASSES_TO_ASSIGN
    for step, many in passes.items():
        control.reserve(step, min(many * a_pass, _MOST_RESERVED * control.time_limit))
