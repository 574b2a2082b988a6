"""Any rows, given straight to a problem, hold in every method that takes constraints."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest

from mitlp_opt.core.control import Control
from mitlp_opt.core.jit import kernel
from mitlp_opt.methods.exact import search
from mitlp_opt.methods.registry import method_named
from mitlp_opt.methods.running import run_method
from mitlp_opt.problem.feasibility import broken_rule
from mitlp_opt.problem.problem import Options, Plan
from mitlp_opt.problem.rows import Row
from mitlp_opt.problem.rules import may_swap
from mitlp_opt.problem.scorer import BrokenPlan, score_plan
from tests.support import bays, covering, problems
from tests.support.problems import keeps_the_rules, problem_from, with_random_rows
from tests.support.served import PlainServed


@kernel
def swap_is_legal(room, joining, leaving):
    return may_swap(room, joining, leaving)


def solved(problem, method):
    with Control(60, threads=1) as control:
        return run_method(method_named(method), problem, Options(), control)


def assert_agree(problem, optimum):
    for method in ("exact", "mip", "local-search"):
        outcome = solved(problem, method)
        if optimum is None:
            assert outcome.plan is None and (outcome.infeasible or method == "local-search")
        elif method != "local-search":
            assert score_plan(problem, outcome.plan).objective == pytest.approx(optimum, abs=1e-6)
            assert outcome.bound == pytest.approx(optimum, rel=1e-5, abs=1e-5)
        elif outcome.plan is not None or not problem.least_served:
            assert score_plan(problem, outcome.plan).objective <= optimum + 1e-6


@pytest.mark.seeds(range(40))
def test_given_values(seed):
    problem = with_random_rows(problems.random_problem(seed, most_customers=8), seed)
    assert_agree(problem, problems.enumerated_optimum(problem))


@pytest.mark.seeds(range(20))
@pytest.mark.parametrize("goal", ["coverage", "median", "center", "fewest"])
def test_goals_in_travel(goal, seed):
    problem = with_random_rows(covering.random_problem(seed, goal), seed)
    assert_agree(problem, covering.enumerated_optimum(problem))


@pytest.mark.seeds(range(20))
def test_bays(seed):
    problem = with_random_rows(bays.random_problem(seed, customers=9), seed)
    assert_agree(problem, bays.plain_optimum(problem))


@pytest.mark.seeds(range(5))
@pytest.mark.parametrize("goal", ["coverage", "median", "center", "fewest"])
def test_bays_under_goals_in_travel(goal, seed):
    problem = covering.problem_with_bays(seed, "fewest" if goal == "coverage" else goal)
    problem = with_random_rows(problem.without_demands() if goal == "coverage" else problem, seed)
    plain = bays.plain_optimum if problem.goal.is_a_sum else covering.optimum_with_bays
    assert_agree(problem, plain(problem))


@pytest.mark.seeds(range(8))
def test_served_peers(seed):
    plain = PlainServed(seed, sites=5, customers=6)
    problem = with_random_rows(plain.problem(**{"max_k" if seed % 2 else "k": 3}), seed)
    optimum = plain.optimum(problem)
    assert_agree(problem, None if optimum == -math.inf else optimum)


@pytest.mark.seeds(range(4))
def test_problems_that_need_branching(seed):
    problem = with_random_rows(problems.crowded_problem(seed), seed)
    plan = solved(problem, "mip").plan
    assert_agree(problem, plan and score_plan(problem, plan).objective)


@pytest.mark.seeds(range(30))
def test_no_site_of_a_plan_is_barred_from_joining_or_swapping(seed):
    problem = with_random_rows(problem_from(np.ones((7, 1)), 4, exactly_k=seed % 2 == 0), seed)
    rules, every = problem.rules, np.arange(7, dtype=np.int32)
    sizes = [4] if problem.exactly_k else range(5)
    choices = (it for size in sizes for it in itertools.combinations(every, size))
    for plan in (np.array(it, np.int32) for it in choices if keeps_the_rules(problem, it)):
        for size in range(len(plan) + 1):
            others = np.setdiff1d(every, plan[:size])
            fits = rules.joinable(plan[:size], others, problem.still_needed(size))
            assert np.isin(plan[size:], others[fits]).all()
        for joining, leaving in itertools.product([-1, *others], [-1, *plan]):
            swapped = list({*plan, joining} - {leaving, -1})
            is_legal = swap_is_legal(rules.room(plan), int(joining), int(leaving))
            assert is_legal == keeps_the_rules(problem, swapped)


def districts(low, high):
    """Ten districts of twenty sites, of which the later are worth more."""
    district = np.arange(200) // 20
    worth = 1 + district + np.random.default_rng(0).random(200) / 10
    sites = np.arange(200, dtype=np.int32).reshape(10, 20)
    rows = tuple(Row("quota", it, np.ones(20), low, high) for it in sites)
    problem = problem_from(np.where(np.eye(200), worth, np.nan), 20, rows=rows)
    return problem, -np.sort(-worth.reshape(10, 20))


@pytest.mark.parametrize(
    ("low", "high", "taken"),
    [(1, math.inf, [1] * 9 + [11]), (2, 2, [2] * 10), (1, 6, [1] * 8 + [6, 6])],
)
def test_multipliers_bring_the_first_bound_down_to_the_optimum(monkeypatch, low, high, taken):
    problem, worth = districts(low, high)
    optimum = sum(it[:size].sum() for it, size in zip(worth, taken, strict=True))
    monkeypatch.setattr(search.Search, "_branch", lambda *_: ())
    assert optimum - 1e-9 <= solved(problem, "exact").bound < 1.002 * optimum
    found = score_plan(problem, solved(problem, "local-search").plan)
    assert found.objective == pytest.approx(optimum)


@pytest.mark.parametrize("method", ["exact", "mip"])
def test_a_low_sees_cents_beside_millions(method):
    use = np.array([5_000_000.01, 5_000_000.02, 5_000_000.04, 5_000_000.07])
    row = Row("spend", np.arange(4, dtype=np.int32), use, 10_000_000.06, 10_000_000.06)
    problem = problem_from(np.diag([9.0, 3.0, 2.0, 1.0]), 2, rows=(row,))
    assert sorted(solved(problem, method).plan.sites) == [1, 2]


def test_a_missed_low_is_caught_and_explained():
    problem, _ = districts(1, math.inf)
    free = solved(replace(problem, rows=()), "exact").plan
    with pytest.raises(BrokenPlan, match="quota"):
        score_plan(problem, Plan(*free))
    reason = broken_rule(problem, free.sites, "sites")
    assert reason == "quota cannot hold: the sites count 0, and it is at least 1"
    assert broken_rule(problem, free.sites, "sites", may_grow=True) is None
    assert (
        "it takes at least 10 sites, and k is 9" in solved(replace(problem, k=9), "mip").infeasible
    )
