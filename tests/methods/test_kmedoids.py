import threading
from dataclasses import replace

import numpy as np
import pytest

from mitlp_opt.core.control import Control
from mitlp_opt.methods.kmedoids import solve_kmedoids
from mitlp_opt.problem.problem import Options
from mitlp_opt.problem.scorer import score_plan
from mitlp_opt.problem.switches import Switches
from tests.support.heuristics import Plain, groups_of, heuristic_problem, shrink_limits
from tests.support.problems import problem_from

NAN = np.nan
# The third site is nobody's favourite and so no leaf, but it is the best for the first two.
COMPROMISE = [[5, 1, NAN], [1, 4, NAN], [4, 3.5, NAN]]


@pytest.mark.parametrize("rank_by", ["value", "popularity"])
@pytest.mark.parametrize("tiny_limits", [False, True])
def test_matches_the_plain_method(monkeypatch, tiny_limits, rank_by):
    for seed in range(150):
        if tiny_limits:
            shrink_limits(monkeypatch, seed)
        problem = heuristic_problem(seed + 1000 * tiny_limits, 20, 30)
        if seed % 2:  # more unused sites to move to
            problem = replace(problem, k=min(problem.k, 3))
        with Control(threads=2 if seed % 10 == 0 else 1) as control:
            plan = solve_kmedoids(
                problem, Options(switches=Switches(rank_by=rank_by)), control
            ).plan
        found = plan and (plan.sites.tolist(), groups_of(plan.assignment))
        assert found == Plain(problem, rank_by).kmedoids(), seed
        if plan:
            score_plan(problem, plan, threads=1)


def test_a_medoid_moves_to_a_site_that_is_no_leaf():
    problem = problem_from(COMPROMISE, k=1)
    plan = solve_kmedoids(problem, Options(), Control()).plan
    assert plan.sites.tolist() == [2]
    assert score_plan(problem, plan).objective == 7.5


def test_a_medoid_stays_on_a_tie():
    problem = problem_from([[0.1, 0.2], [0.25, 0.05]], k=1)
    assert solve_kmedoids(problem, Options(), Control()).plan.sites.tolist() == [1]


def test_an_excluded_site_is_never_a_medoid():
    problem = problem_from(COMPROMISE, k=1, allowed=np.array([True, True, False]))
    assert solve_kmedoids(problem, Options(), Control()).plan.sites.tolist() == [0]


def test_names_a_stranded_customer():
    outcome = solve_kmedoids(problem_from(COMPROMISE, k=1, serve_all=True), Options(), Control())
    assert outcome.plan is None and outcome.infeasible is None
    assert "1 of 3 customers, such as 'c0002'" in outcome.warnings[0]


@pytest.mark.parametrize("by_keyboard", [False, True])
def test_a_stop_returns_the_best_plan_so_far(by_keyboard):
    stop = threading.Event()

    def stop_when_moving(progress):
        if progress.stage.startswith("moving"):
            if by_keyboard:
                raise KeyboardInterrupt
            stop.set()

    control = Control(progress=stop_when_moving, stop=stop)
    outcome = solve_kmedoids(problem_from(COMPROMISE, k=1), Options(), control)
    assert outcome.plan.sites.tolist() == [0]
    assert "stopped" in outcome.warnings[0]


def test_a_stop_before_the_first_plan_gives_none():
    outcome = solve_kmedoids(problem_from(COMPROMISE, k=1), Options(), Control(time_limit=0))
    assert outcome.plan is None
    assert outcome.warnings == ("`kmedoids` was stopped before it had a plan.",)
