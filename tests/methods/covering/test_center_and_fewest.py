import numpy as np
import pytest

from mitlp_opt.core.control import Control
from mitlp_opt.methods.bays.method import solve_bays
from mitlp_opt.methods.covering import sample
from mitlp_opt.methods.covering.method import solve_covering
from mitlp_opt.methods.exact.method import solve_exact, solve_local_search
from mitlp_opt.methods.mip.method import solve_mip
from mitlp_opt.problem.feasibility import why_rules_cannot_hold
from mitlp_opt.problem.problem import Options, Outcome
from mitlp_opt.problem.scorer import score_plan
from tests.support.covering import (
    enumerated_optimum,
    optimum_with_bays,
    plane,
    problem_with_bays,
    random_problem,
    travel_problem,
)

both_goals = pytest.mark.parametrize("goal", ["center", "fewest"])


def assert_proves(problem, outcome, optimum, seed):
    if optimum is None:
        assert outcome.infeasible and outcome.plan is None, seed
    else:
        objective = score_plan(problem, outcome.plan, threads=1).objective
        assert objective == outcome.bound == optimum, seed


@pytest.mark.seeds([*range(60), 1033])  # the last has customers who count 0 at full sites
@both_goals
def test_the_search_and_the_mip_agree_with_enumeration(goal, seed):
    problem = random_problem(seed, goal)
    optimum = enumerated_optimum(problem)
    if reason := why_rules_cannot_hold(problem):  # every run asks this before it searches
        outcome = Outcome(infeasible=reason)
    else:
        outcome = solve_covering(solve_exact, problem, Options(), Control())
    assert_proves(problem, outcome, optimum, seed)
    if seed % 60 < 20:
        assert_proves(problem, solve_mip(problem, Options(), Control()), optimum, seed)


@pytest.mark.seeds(range(12))
@both_goals
def test_under_bays_they_agree_with_cp_sat(goal, seed):
    problem = problem_with_bays(seed, goal)
    optimum = optimum_with_bays(problem)
    outcome = solve_covering(solve_bays, problem, Options(), Control())
    assert_proves(problem, outcome, optimum, seed)
    assert_proves(problem, solve_mip(problem, Options(), Control()), optimum, seed)


@both_goals
def test_a_heuristic_gives_a_true_plan_and_no_bound(goal):
    for seed in range(20):
        problem = random_problem(seed, goal)
        outcome = solve_covering(solve_local_search, problem, Options(), Control(), proves=False)
        optimum = enumerated_optimum(problem)
        assert outcome.bound is None and not (outcome.infeasible and optimum is not None)
        if outcome.plan is not None:
            assert score_plan(problem, outcome.plan, threads=1).objective <= optimum


def test_a_sample_of_the_customers_grows_until_it_decides_fewest(monkeypatch):
    problem = travel_problem(plane(0, 150), 150, "fewest", within=170)
    optimum = solve_mip(problem, Options(), Control()).bound
    monkeypatch.setattr(sample, "_FIRST_PAIRS", 50)
    assert_proves(problem, solve_covering(solve_exact, problem, Options(), Control()), optimum, 0)


def test_the_radius_is_the_least_at_which_the_fewest_sites_are_k():
    travel = plane(1, 120)
    outcome = solve_covering(solve_exact, travel_problem(travel, 9, "center"), Options(), Control())
    radius = travel[outcome.plan.sites].min(axis=0).max()
    shorter = travel_problem(travel, 120, "fewest", within=radius - 1e-4)
    assert outcome.bound == -radius and solve_mip(shorter, Options(), Control()).bound < -9


@both_goals
@pytest.mark.parametrize("capacity", [None, 9])
def test_a_stop_at_any_moment_leaves_a_true_plan_and_bound(goal, capacity):
    within, k = (330, 30) if goal == "fewest" else (None, 4)
    problem = travel_problem(plane(2, 30), k, goal, within, capacity=capacity)
    optimum = solve_covering(solve_exact, problem, Options(), Control()).bound

    class Impatient(Control):
        @property
        def remaining(self):
            self.time_limit -= 1
            return np.inf if self.time_limit > 0 else 0.0

    for looks in 2 ** np.arange(10):
        outcome = solve_covering(solve_exact, problem, Options(), Impatient(looks))
        assert not outcome.infeasible and outcome.bound >= optimum
        if outcome.plan is not None:
            assert score_plan(problem, outcome.plan, threads=1).objective <= optimum
