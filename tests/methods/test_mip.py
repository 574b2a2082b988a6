import importlib.util
import threading

import numpy as np
import psutil
import pytest

from mitlp_opt.core import memory
from mitlp_opt.core.control import Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.methods.mip import formulation as gather
from mitlp_opt.methods.mip.method import simple_choice, solve_mip
from mitlp_opt.methods.mip.supervise import STAGE
from mitlp_opt.problem.problem import Options, relative_gap
from mitlp_opt.problem.scorer import score_plan
from tests.support.problems import enumerated_optimum, problem_from, random_problem

NAN = np.nan
NO_SCIP = importlib.util.find_spec("pyscipopt") is None
SCIP = pytest.param("scip", marks=pytest.mark.skipif(NO_SCIP, reason="needs pyscipopt"))
SOLVERS = ["highs", "cbc", SCIP]


def hard_problem(sites=60, customers=200):
    """Unrelated values leave the relaxation weak, so that a proof takes minutes."""
    return problem_from(np.random.default_rng(0).random((sites, customers)), 8, capacity=24)


def objective_of(problem, outcome):
    return score_plan(problem, outcome.plan).objective


def check_against_enumeration(problem, solver):
    outcome = solve_mip(problem, Options(solver=solver), Control())
    optimum = enumerated_optimum(problem)
    assert outcome.warnings == ()
    if optimum is None:
        assert outcome.infeasible and outcome.plan is None
    else:
        assert objective_of(problem, outcome) == pytest.approx(optimum, abs=1e-8)
        assert relative_gap(objective_of(problem, outcome), outcome.bound) <= 1e-6
        assert outcome.bound >= optimum - 1e-8


@pytest.mark.seeds(range(300))
def test_it_agrees_with_enumeration(seed):
    check_against_enumeration(random_problem(seed), "highs")


@pytest.mark.parametrize("solver", ["cbc", SCIP])
def test_other_solvers_agree_with_enumeration(solver):
    for seed in range(3):
        check_against_enumeration(random_problem(seed), solver)


@pytest.mark.parametrize("solver", SOLVERS)
def test_it_proves_that_no_choice_serves_everyone(solver):
    check_against_enumeration(problem_from([[1, NAN], [NAN, 1]], 1, serve_all=True), solver)


@pytest.mark.parametrize("solver", SOLVERS)
def test_small_values_count_beside_huge_ones(solver):
    values = [[1e9, NAN, NAN], [1e9 - 1, 0.1, 0.1], [NAN, 0.4, NAN], [NAN, 0.1, 0.1]]
    outcome = solve_mip(problem_from(values, 2), Options(solver=solver), Control())
    assert outcome.plan.sites.tolist() == [0, 2]


def test_tiny_values_are_not_taken_for_zero():
    values = 1e-8 * np.array([[5, 5, NAN], [5, 4, NAN], [NAN, NAN, 3]])
    assert solve_mip(problem_from(values, 2), Options(), Control()).plan.sites.tolist() == [0, 2]


def test_the_simple_bound_holds():
    for seed in range(100):
        problem = random_problem(seed)
        if (optimum := enumerated_optimum(problem)) is not None:
            assert simple_choice(gather.gather(problem, Control()))[1] >= optimum - 1e-9


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_loose_gap_still_gives_a_true_bound(solver):
    problem = problem_from(np.random.default_rng(1).random((10, 110)), 2, capacity=50)
    outcome = solve_mip(problem, Options(solver=solver, gap=0.2), Control())
    assert outcome.bound >= enumerated_optimum(problem) - 1e-8
    assert relative_gap(objective_of(problem, outcome), outcome.bound) <= 0.2 + 1e-9


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_time_limit_leaves_a_plan_an_open_gap_and_no_process(solver, capfd):
    problem, before = hard_problem(), psutil.Process().children(recursive=True)
    with Control(time_limit=1.5) as control:
        outcome = solve_mip(problem, Options(solver=solver), control)
    assert relative_gap(objective_of(problem, outcome), outcome.bound) > 1e-3
    assert psutil.Process().children(recursive=True) == before
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("by_exception", [False, True])
def test_a_stop_keeps_what_the_solver_has_found(by_exception):
    problem, stop = hard_problem(30, 100), threading.Event()
    simple_bound = simple_choice(gather.gather(problem, Control()))[1]

    def stop_at_first_bound(progress):
        if progress.stage == STAGE and progress.bound < simple_bound:
            if by_exception:
                raise KeyboardInterrupt
            stop.set()

    outcome = solve_mip(problem, Options(), Control(progress=stop_at_first_bound, stop=stop))
    assert objective_of(problem, outcome) < outcome.bound < simple_bound


def test_a_killed_solver_is_reported_and_leaves_a_plan():
    problem, before = hard_problem(), set(psutil.Process().children())

    def kill_worker(progress):
        for process in set(psutil.Process().children()) - before:
            process.kill()

    outcome = solve_mip(problem, Options(), Control(progress=kill_worker))
    assert objective_of(problem, outcome) < outcome.bound
    assert "failed before its end" in outcome.warnings[0]


def test_no_time_gives_no_plan():
    assert solve_mip(hard_problem(), Options(), Control(time_limit=0)).plan is None


def test_too_many_pairs_are_refused(monkeypatch):
    monkeypatch.setattr(gather, "MOST_PAIRS", 5000)
    with pytest.raises(InputError, match=r"at most 5,000 site-customer pairs.*`exact`"):
        solve_mip(hard_problem(), Options(), Control())


def test_too_little_memory_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 10**6)
    with pytest.raises(InputError, match=r"12,000 site-customer pairs needs.*`exact`"):
        solve_mip(hard_problem(), Options(), Control())


def test_a_missing_solver_lists_the_installed_ones():
    with pytest.raises(InputError, match=r"'abacus' is not installed. Available: cbc, .*highs"):
        solve_mip(random_problem(0), Options(solver="abacus"), Control())
