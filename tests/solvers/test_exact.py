import pytest

from mitlp_opt.model.problem import Options
from mitlp_opt.model.scorer import score_plan
from mitlp_opt.runtime.control import Control
from mitlp_opt.solvers.exact.method import solve_exact, solve_local_search
from tests.support.problems import enumerated_optimum, random_problem


@pytest.mark.parametrize("seed", range(600))
def test_exact_agrees_with_enumeration_and_local_search_never_beats_it(seed):
    problem = random_problem(seed)
    optimum = enumerated_optimum(problem)
    exact = solve_exact(problem, Options(), Control(30))
    searched = solve_local_search(problem, Options(), Control(30))
    if optimum is None:
        assert exact.infeasible and exact.plan is None and searched.plan is None
        return
    assert score_plan(problem, exact.plan).objective == pytest.approx(optimum, abs=1e-8)
    assert exact.bound == pytest.approx(optimum, abs=1e-8)
    if searched.plan is not None or not problem.serve_all:
        assert score_plan(problem, searched.plan).objective <= optimum + 1e-8
