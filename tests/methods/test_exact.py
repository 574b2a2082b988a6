import threading

import numpy as np
import pytest

from mitlp_opt.core.control import Control
from mitlp_opt.methods.exact import first_plan, plans, search
from mitlp_opt.methods.exact.branching import TUNING, Tuning
from mitlp_opt.methods.exact.method import solve_exact, solve_local_search
from mitlp_opt.methods.exact.pricing import Pricer
from mitlp_opt.methods.exact.rounding import Rounder
from mitlp_opt.methods.mip.method import solve_mip
from mitlp_opt.problem import cache
from mitlp_opt.problem.problem import Options, relative_gap
from mitlp_opt.problem.scorer import score_plan
from tests.support.problems import (
    crowded_problem,
    enumerated_optimum,
    matrix_of,
    problem_from,
    random_problem,
)

ROUTES = {
    "as is": TUNING,
    "no heuristics": TUNING,
    "mip at once": Tuning(first_residual_after=1, first_mip_after=1, mip_size_a_branch=10**6),
    "little memory": Tuning(most_queued_bytes=0),
}


def objective(problem, outcome):
    return score_plan(problem, outcome.plan, threads=1).objective


@pytest.fixture(scope="module")
def mip_optimum():
    known = {}

    def optimum(seed):
        if seed not in known:
            problem = crowded_problem(seed)
            outcome = solve_mip(problem, Options(), Control(threads=1))
            known[seed] = None if outcome.infeasible else objective(problem, outcome)
        return known[seed]

    return optimum


def assert_proves(problem, optimum, tolerance, tuning=TUNING):
    outcome = solve_exact(problem, Options(), Control(), tuning)
    if optimum is None:
        assert outcome.infeasible and outcome.plan is None
    else:
        assert objective(problem, outcome) == pytest.approx(optimum, rel=tolerance, abs=1e-8)
        assert optimum - 1e-8 <= outcome.bound
        assert relative_gap(objective(problem, outcome), outcome.bound) <= max(tolerance, 1e-9)


@pytest.mark.seeds(range(80))
def test_the_shortcuts_for_many_sites_lead_to_the_same_optimum(seed, monkeypatch):
    monkeypatch.setattr(search, "_MANY_SITES", 0)
    monkeypatch.setattr(first_plan, "_SHORTLIST", 2)
    problem = random_problem(seed)
    assert_proves(problem, enumerated_optimum(problem), 1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_a_shortlist_leaves_the_greedy_choice_as_it_is(seed, monkeypatch):
    problem = problem_from(np.random.default_rng(seed).random((40, 60)), 8, capacity=10)

    def greedy():
        return first_plan.greedy_sites(problem, Pricer(problem, Control()), 0.0, Control())[0]

    among_all = greedy()
    monkeypatch.setattr(first_plan, "_SHORTLIST", 3)
    assert greedy().tolist() == among_all.tolist()


@pytest.mark.seeds(range(500))
def test_exact_agrees_with_enumeration_and_local_search_never_beats_it(seed):
    problem = random_problem(seed)
    optimum = enumerated_optimum(problem)
    assert_proves(problem, optimum, 1e-12)
    searched = solve_local_search(problem, Options(), Control())
    assert searched.bound is None
    if searched.plan is not None or not problem.serve_all:
        assert objective(problem, searched) <= optimum + 1e-8


@pytest.mark.seeds(range(30))
@pytest.mark.parametrize("variant", ROUTES)
def test_every_route_to_a_proof_agrees_with_the_plain_mip(seed, variant, mip_optimum, monkeypatch):
    if variant != "as is":  # or good plans would hide a reduction that cuts too much
        for heuristic in ("polish", "round", "dive"):
            monkeypatch.setattr(Rounder, heuristic, lambda *_: None)
    if variant == "little memory":
        monkeypatch.setattr(cache, "MOST_BYTES", 0)
    assert_proves(crowded_problem(seed), mip_optimum(seed), 1e-6, ROUTES[variant])


@pytest.mark.parametrize("seed", range(1, 5))
@pytest.mark.parametrize("reports", [1, 8, 12, 20, 40, 80])
@pytest.mark.parametrize("interrupt", [False, True])
def test_a_stop_at_any_moment_leaves_a_true_bound(seed, reports, interrupt, mip_optimum):
    problem, stop, heard = crowded_problem(seed), threading.Event(), []

    def listen(progress):
        heard.append(progress)
        if len(heard) == reports:
            if interrupt:
                raise KeyboardInterrupt
            stop.set()

    outcome = solve_exact(problem, Options(), Control(progress=listen, stop=stop))
    bounds = [outcome.bound, *(report.bound for report in heard if report.bound is not None)]
    assert min(bounds) >= mip_optimum(seed) - 1e-8
    assert outcome.plan is not None or reports < 12
    if outcome.plan is not None:
        assert objective(problem, outcome) <= mip_optimum(seed) + 1e-8


@pytest.mark.parametrize("seed", range(1, 5))
def test_a_looser_gap_is_met_with_a_true_bound(seed, mip_optimum, monkeypatch):
    monkeypatch.setattr(plans, "_CLOSED_FULLY_UP_TO", 0)
    problem = crowded_problem(seed)
    outcome = solve_exact(problem, Options(gap=0.05), Control())
    assert outcome.bound >= mip_optimum(seed) - 1e-8
    assert relative_gap(objective(problem, outcome), outcome.bound) <= 0.05


def test_threads_do_not_change_the_plan():
    problem = crowded_problem(7, sites=40, customers=300)
    with Control(threads=1) as one, Control(threads=3) as three:
        first, second = (solve_exact(problem, Options(gap=1e-3), c) for c in (one, three))
    assert first.plan.sites.tolist() == second.plan.sites.tolist()
    assert first.bound == second.bound


@pytest.mark.parametrize("scale", [1e-6, 1e7])
@pytest.mark.parametrize("seed", [1, 2, 4, 7])
def test_the_mip_on_the_rest_proves_the_same_optimum_at_any_scale(
    seed, scale, mip_optimum, monkeypatch
):
    for heuristic in ("polish", "round", "dive"):
        monkeypatch.setattr(Rounder, heuristic, lambda *_: None)
    given = crowded_problem(seed)
    rules = given.capacity, given.bonus * scale, given.counts
    problem = problem_from(matrix_of(given) * scale, given.k, *rules, exactly_k=given.exactly_k)
    outcome = solve_exact(problem, Options(), Control(), ROUTES["mip at once"])
    assert outcome.bound / scale >= mip_optimum(seed) - 1e-8
    assert objective(problem, outcome) / scale == pytest.approx(mip_optimum(seed), rel=1e-5)


def test_huge_counts_beside_single_customers_move_in_bulk():
    many = 10**9
    values = [[0.03, 0.18, 0.25, 0.92], [0.78, 0.81, 0.02, 0.47], [0.74, 0.89, 0.99, 0.24]]
    problem = problem_from(values, 3, [many, many + 1, many], counts=[many, many, 1, 1])
    outcome = solve_exact(problem, Options(), Control(60))
    assert objective(problem, outcome) == pytest.approx(enumerated_optimum(problem), abs=1e-5)
