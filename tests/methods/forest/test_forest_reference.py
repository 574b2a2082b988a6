"""The fast forest against the plain one."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, milp

from mitlp_opt import generate
from mitlp_opt.core.control import Control
from mitlp_opt.demand.build import build_problem
from mitlp_opt.methods.forest.bounds import OfferBounds
from mitlp_opt.methods.forest.build import build_forest, make_leaves
from mitlp_opt.methods.forest.columns import PreparedColumns
from mitlp_opt.methods.forest.method import solve_forest, solve_forest_exact
from mitlp_opt.methods.forest.offers import RoundOffers
from mitlp_opt.methods.forest.query import pick_sites
from mitlp_opt.methods.forest.ranking import GroupRanking
from mitlp_opt.problem.problem import Options
from mitlp_opt.problem.scorer import score_plan
from mitlp_opt.problem.switches import Switches
from tests.support.heuristics import (
    Plain,
    assert_same_forest,
    groups_of,
    heuristic_problem,
    shrink_limits,
    with_single_pairs,
)
from tests.support.problems import best_assignment_value, matrix_of, problem_from


@pytest.mark.parametrize("rank_by", ["value", "popularity"])
@pytest.mark.parametrize("tiny_limits", [False, True])
def test_trees_and_answers_match(monkeypatch, tiny_limits, rank_by):
    for seed in range(200):
        if tiny_limits:
            shrink_limits(monkeypatch, seed)
        problem = heuristic_problem(seed + 1000 * tiny_limits, 20, 40)
        if seed % 3:
            problem = with_single_pairs(problem)
        plain = Plain(problem, rank_by)
        roots = plain.forest()
        with Control(threads=2 if seed % 10 == 0 else 1) as control:
            forest = build_forest(problem, control, exact=False, switches=Switches(rank_by=rank_by))
            assert_same_forest(forest, plain, roots, seed)
            for k in range(1 + seed % 2, len(plain.candidates) + 1, 2):
                sites, claimed = pick_sites(forest, k, problem, control)
                expected_sites, expected_claim = plain.pick(roots, k)
                assert sites.tolist() == expected_sites, (seed, k)
                assert claimed == pytest.approx(expected_claim, abs=1e-9), (seed, k)


@pytest.mark.parametrize("rank_by", ["value", "popularity"])
def test_the_trees_of_a_city_match(monkeypatch, rank_by):
    for seed in range(12):
        if seed % 3:
            shrink_limits(monkeypatch, seed)
        sizes = {"nodes": 100, "customers": 50, "friendships": 100, "checkins": 100, "sites": 40}
        data = generate("small", seed=seed, k=1, trip_length=400, **sizes).instance().data
        settings = replace(data.settings, reach=250.0, service_reward=seed % 2)
        problem = build_problem(replace(data, settings=settings), data.query, Control())
        problem = replace(problem, capacity=np.random.default_rng(seed).integers(2, 12, 40))
        plain = Plain(problem, rank_by)
        with Control(threads=1 + seed % 2) as control:
            forest = build_forest(problem, control, exact=False, switches=Switches(rank_by=rank_by))
        assert_same_forest(forest, plain, plain.forest(), seed)


@pytest.mark.parametrize("rank_by", ["value", "popularity"])
def test_no_offer_left_off_a_shortlist_beats_its_cutoff(monkeypatch, rank_by):
    left_off = 0
    for seed in range(100):
        shrink_limits(monkeypatch, seed)
        problem, rng = with_single_pairs(heuristic_problem(seed)), np.random.default_rng(seed)
        labels, held = make_leaves(problem, Control(), exact=False)
        if not len(labels):
            continue
        plain, groups = Plain(problem, rank_by), groups_of(held)
        ranking, columns = GroupRanking(problem, rank_by), PreparedColumns(problem)
        bounds = OfferBounds(RoundOffers(ranking, labels, held, np.inf, columns), Control(), "")
        takers, most = np.arange(len(labels), dtype=np.int32), rng.integers(0, 8)
        start, listed, cutoff = bounds.shortlists(takers, rng.choice([-np.inf, 2, np.inf]), most)
        for (i, taker), (_, other) in itertools.permutations(enumerate(plain.leaves(groups)), 2):
            is_listed = set(other.customers) <= set(listed[start[i] : start[i + 1]])
            if not is_listed and plain.may_merge(taker, other, np.inf):
                left_off += 1
                offer = plain.node(taker.label, taker.customers + other.customers)
                assert offer.score <= cutoff[i], seed
    assert left_off > 500


def test_the_plan_is_a_fresh_greedy_assignment():
    for seed in range(150):
        problem = heuristic_problem(seed)
        plain = Plain(problem)
        sites, _ = plain.pick(plain.forest(), problem.k)
        groups = plain.assign(sites)
        outcome = solve_forest(problem, Options(), Control())
        if problem.serve_all and sum(map(len, groups.values())) < problem.counts.sum():
            assert outcome.plan is None and len(outcome.warnings) == 1
        else:
            assert groups_of(outcome.plan.assignment) == groups, seed
            score_plan(problem, outcome.plan, threads=1)


def test_the_exact_forest_has_optimal_leaves_and_an_optimal_assignment(monkeypatch):
    for seed in range(100):
        shrink_limits(monkeypatch, seed)
        problem = heuristic_problem(seed)
        plain = Plain(problem)
        _, held = make_leaves(problem, Control(), exact=True)
        best = best_assignment_value(problem, plain.values, plain.candidates)
        assert best is None or held.amount @ held.value == pytest.approx(best, abs=1e-8)
        roots = plain.forest(groups_of(held))
        assert_same_forest(build_forest(problem, Control(), exact=True), plain, roots, seed)

        sites, _ = plain.pick(roots, problem.k)
        best = best_assignment_value(problem, plain.values, sites)
        plan = solve_forest_exact(problem, Options(), Control()).plan
        assert (plan is None) == (best is None)
        if plan:
            objective = score_plan(problem, plan, threads=1).objective
            assert objective == pytest.approx(best + problem.bonus[sites].sum(), abs=1e-8)


def two_label_optimum(problem, amounts):
    """Open one of two sites and serve up to `amounts` there. Variables: open, then served."""
    values, size = matrix_of(problem), len(amounts)
    by_site = np.kron(np.eye(2), np.ones(size))
    result = milp(
        -np.append(problem.bonus, np.nan_to_num(values, nan=-1e3)),
        constraints=[
            LinearConstraint(np.append([1, 1], np.zeros(2 * size)), 1, 1),
            LinearConstraint(np.hstack([-np.diag(problem.capacity), by_site]), ub=0),
        ],
        integrality=1,
        bounds=(0, np.concatenate([[1, 1], amounts, amounts])),
        options={"mip_rel_gap": 0},
    )
    return -result.fun


def test_a_merge_is_the_optimum_of_the_two_label_mip():
    merges = 0
    for seed in range(80):
        rng = np.random.default_rng(seed)
        values = np.where(rng.random((2, 7)) < 0.2, np.nan, rng.uniform(-0.3, 1, (2, 7)))
        problem = problem_from(values, 1, rng.integers(2, 12, 2), counts=rng.integers(1, 4, 7))
        problem = replace(problem, bonus=rng.normal(0, 0.5, 2))
        forest = build_forest(problem, Control(), exact=True)
        if len(forest.label) == 3:
            merges += 1
            _, held = make_leaves(problem, Control(), exact=True)
            optimum = two_label_optimum(problem, np.bincount(held.customer, held.amount, 7))
            assert forest.value[forest.depth == 0] == pytest.approx([optimum], abs=1e-6)
    assert merges >= 40
