"""`budget` and `min_spacing` in every method that honours them."""

import itertools
import math
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from mitlp_opt.core.control import Control
from mitlp_opt.methods.cliques import greedy_clique
from mitlp_opt.methods.exact import search
from mitlp_opt.methods.exact.branching import Tuning
from mitlp_opt.methods.exact.method import solve_exact
from mitlp_opt.methods.exact.rounding import Rounder
from mitlp_opt.methods.registry import method_named
from mitlp_opt.methods.running import run_method
from mitlp_opt.methods.served import partition
from mitlp_opt.methods.served.method import ServedSearch
from mitlp_opt.problem.problem import Options, Plan
from mitlp_opt.problem.scorer import BrokenPlan, score_plan
from tests.support.problems import (
    crowded_problem,
    enumerated_optimum,
    keeps_the_rules,
    problem_from,
    random_problem,
)
from tests.support.served import PlainServed


def with_rules(problem, seed, widths=(1, 1.5, 2, 3)):
    """Whole positions and round costs, so that many choices lie exactly on a limit."""
    rng, size = np.random.default_rng([seed, 1]), len(problem.site_ids)
    kind = rng.integers(3)
    if kind != 0:
        cost = rng.integers(0, 9, size) * rng.choice([0.1, 1, 5e6])
        budget = np.sort(cost)[: problem.k].sum() + rng.integers(-1, 8) * cost.max() / 8
        problem = replace(problem, cost=cost, budget=max(0.0, float(budget)))
    if kind != 1:
        xy = rng.integers(0, 7, (size, 2)).astype(float)
        problem = replace(problem, xy=xy, min_spacing=float(rng.choice(widths)))
    return problem


def solved(problem, method, **changes):
    """The objective, checked by the scorer and by the plain rules, and the outcome."""
    method = replace(method_named(method), **changes)
    outcome = run_method(method, problem, Options(), Control(threads=1))
    if outcome.plan is None:
        return None, outcome
    assert keeps_the_rules(problem, outcome.plan.sites)
    return score_plan(problem, outcome.plan, threads=1).objective, outcome


def assert_proves(problem, method, optimum, **changes):
    objective, outcome = solved(problem, method, **changes)
    if optimum is None:
        assert objective is None and "cannot hold" in outcome.infeasible
    else:
        assert objective == pytest.approx(optimum, rel=1e-6, abs=1e-7)
        assert optimum - 1e-7 <= outcome.bound <= objective + 2e-6 * (1 + abs(objective))


@pytest.mark.seeds(range(240))
def test_methods_agree_with_enumeration(seed):
    problem = with_rules(random_problem(seed, most_sites=8), seed)
    optimum = enumerated_optimum(problem)
    assert_proves(problem, "exact", optimum)
    if seed % 3 == 0:
        assert_proves(problem, "mip", optimum)
    if optimum is None:  # the search must prove it too, without the quick checks
        assert solve_exact(problem, Options(), Control(threads=1)).infeasible
    searched, _ = solved(problem, "local-search")
    assert searched is None or searched <= optimum + 1e-7


@pytest.mark.seeds(range(18))
def test_branching_alone_and_the_closing_mip_each_reach_the_plain_mips_optimum(seed, monkeypatch):
    problem = with_rules(crowded_problem(seed), seed, widths=(1.5, 2, 2.5))
    optimum, _ = solved(problem, "mip")
    assert_proves(problem, "exact", optimum)
    for heuristic in ("polish", "round", "dive"):
        monkeypatch.setattr(Rounder, heuristic, lambda *_: None)
    tuning = Tuning(first_mip_after=1 if seed % 2 else math.inf, mip_size_a_branch=10_000)
    assert_proves(problem, "exact", optimum, solvers={"split": partial(solve_exact, tuning=tuning)})


@pytest.mark.seeds(range(24))
def test_served_peers_agree_with_enumeration(seed, monkeypatch):
    plain = PlainServed(seed, sites=5, customers=6)
    problem = with_rules(plain.problem(**{"max_k" if seed % 2 else "k": 2 + seed % 3 // 2}), seed)
    optimum = plain.optimum(problem)
    optimum = None if optimum == -math.inf else optimum
    assert_proves(problem, "exact", optimum)
    assert_proves(problem, "mip", optimum)
    searched, _ = solved(problem, "local-search")
    assert searched is None or searched <= optimum + 1e-7
    # Without the search or any branching, the MIP on listed groups must keep the rules itself.
    monkeypatch.setattr(ServedSearch, "run", lambda *_: None)
    monkeypatch.setattr(partition.Partition, "undecided", lambda *_: ((), ()))
    assert_proves(problem, "exact", optimum)


def test_cliques_bring_the_first_bound_down_to_the_optimum(monkeypatch):
    """Ten tight clusters, each of which may have one site: branching alone would take ages."""
    rng = np.random.default_rng(0)
    cluster = np.arange(200) // 20
    worth = 1 + cluster + rng.random(200) / 10
    xy = np.column_stack([1000 * cluster, np.zeros(200)]) + 50 * rng.random((200, 2))
    values = np.where(np.eye(200), worth, np.nan)
    problem = problem_from(values, 8, xy=xy, min_spacing=100.0)
    monkeypatch.setattr(search.Search, "_branch", lambda *_: ())
    objective, outcome = solved(problem, "exact")
    assert objective == pytest.approx(worth.reshape(10, 20).max(axis=1)[2:].sum())
    assert objective <= outcome.bound + 1e-9 < 1.002 * objective


@pytest.mark.parametrize("seed", range(20))
def test_a_greedy_clique_is_the_plain_one(seed):
    rng = np.random.default_rng(seed)
    xy = rng.integers(0, 9, (150, 2)).astype(float) if seed % 2 else 8 * rng.random((150, 2))
    members = []
    for i, point in enumerate(xy):
        if all(math.dist(point, xy[j]) <= 5.5 for j in members):
            members.append(i)
    assert np.flatnonzero(greedy_clique(xy, 5.5)).tolist() == members


def test_local_search_packs_a_line_where_greedy_runs_out_of_room():
    """The best sites are the second and fourth of five, which leave no place for a third."""
    xy = np.array([[100.0 * i, 0] for i in range(5)])
    problem = problem_from(np.diag([1, 5, 1, 5, 1]), 3, xy=xy, min_spacing=150.0)
    objective, outcome = solved(problem, "local-search")
    assert (objective, sorted(outcome.plan.sites)) == (3, [0, 2, 4])


def test_local_search_prefers_several_cheap_sites_to_a_dear_one():
    cost = np.array([10.0, *itertools.repeat(2.0, 5)])
    problem = problem_from(np.diag([6, 2, 2, 2, 2, 2]), 5, exactly_k=False, cost=cost, budget=10.0)
    assert solved(problem, "local-search")[0] == 10


@pytest.mark.parametrize(
    ("rule", "message"),
    [({"cost": np.ones(2), "budget": 1.5}, "budget"), ({"min_spacing": 2.0}, "too close")],
)
def test_the_scorer_refuses_a_plan_that_breaks_a_rule(rule, message):
    problem = problem_from(np.eye(2), 2, xy=np.eye(2))
    plan = Plan(*solved(problem, "exact")[1].plan)
    with pytest.raises(BrokenPlan, match=message):
        score_plan(replace(problem, **rule), plan)
