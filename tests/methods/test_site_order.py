"""Existing facilities may stand anywhere among a problem's sites."""

from dataclasses import replace

import numpy as np
import pytest

from mitlp_opt.core.control import Control
from mitlp_opt.methods.custom import method_from
from mitlp_opt.methods.running import run_method
from mitlp_opt.problem.problem import Options, Plan
from mitlp_opt.problem.scorer import score_plan
from tests.support import bays, covering
from tests.support.problems import matrix_of, problem_from


def with_facilities(seed, goal):
    problems = (covering.random_problem(100 * seed + each, goal) for each in range(100))
    problem = next(it for it in problems if it.existing.any())
    return replace(problem, min_spacing=35.0) if seed % 2 else problem


def in_order(problem, order):
    timed, values = problem.source, problem_from(matrix_of(problem)[order], 1).source
    source = bays.TimedSource(values, timed.arrival[order], timed.stay, timed.travel[order])
    return problem.among_sites(order, source)


def solved(problem, method):
    with Control(60, threads=1) as control:
        return run_method(method_from(method), problem, Options(), control)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("goal", ["coverage", "median", "center", "fewest"])
def test_the_order_of_the_sites_changes_nothing(goal, seed):
    problem = with_facilities(seed, goal)
    optimum = covering.enumerated_optimum(problem)
    order = np.random.default_rng(seed).permutation(len(problem.site_ids)).astype(np.int32)
    mixed = in_order(problem, order)
    if optimum is None:
        assert solved(mixed, "exact").infeasible
        return
    for method in ("local-search", "mip", "exact"):
        plan = solved(mixed, method).plan
        objective = score_plan(mixed, plan).objective
        assert objective == pytest.approx(optimum) or method == "local-search"
        rows = plan.assignment._replace(site=order[plan.assignment.site])
        unmixed = Plan(order[plan.sites], rows)
        assert score_plan(problem, unmixed).objective == pytest.approx(objective)

    def the_same_sites(view):
        return np.flatnonzero(np.isin(view.site_ids, mixed.site_ids[plan.sites])).tolist()

    assert score_plan(mixed, solved(mixed, the_same_sites).plan).objective == pytest.approx(optimum)
