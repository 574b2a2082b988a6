from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linprog

from mitlp_opt.core.control import Control
from mitlp_opt.methods.covering import max_cover, program, set_cover
from mitlp_opt.methods.covering.cover import Cover, reduced
from mitlp_opt.methods.covering.local_search import Limits, Opening, anneal, cover_every_row
from mitlp_opt.methods.covering.method import solve_covering
from mitlp_opt.methods.covering.relaxation import Relaxation
from mitlp_opt.methods.exact.method import solve_exact
from mitlp_opt.methods.mip.method import solve_mip
from mitlp_opt.problem.problem import Options
from mitlp_opt.problem.scorer import score_plan
from tests.support.covering import enumerated_optimum, plane, random_problem, travel_problem


def random_cover(seed, columns=25, rows=40):
    random = np.random.default_rng(seed)
    reach = np.linalg.norm(random.random((columns, 1, 2)) - random.random((rows, 2)), axis=2) < 0.3
    reach[0] |= ~reach.any(axis=0)
    weight, row = random.integers(1, 9, rows) * 1.0, np.nonzero(reach)[1].astype(np.int32)
    return Cover.of(np.arange(columns, dtype=np.int32), weight, reach.sum(axis=1), row), reach


def relaxed_optimum(reach, weight, slots, opened=None):
    columns, rows = reach.shape
    limits = [(float(column == opened), 1) for column in range(columns + rows)]
    if slots is None:
        return -linprog(
            np.ones(columns), -1.0 * reach.T, -np.ones(rows), bounds=limits[:columns]
        ).fun
    matrix = np.block([[-1.0 * reach.T, np.eye(rows)], [np.ones(columns), np.zeros(rows)]])
    cost = np.append(np.zeros(columns), -weight)
    return -linprog(cost, matrix, np.append(np.zeros(rows), slots), bounds=limits).fun


@pytest.mark.parametrize("slots", [None, 3])
def test_prices_reach_the_relaxation_and_reductions_keep_it(slots):
    for seed in range(6):
        cover, reach = random_cover(seed)
        optimum = relaxed_optimum(reach, cover.weight, slots)
        cover = reduced(cover, Control(), needs_every_row=slots is None, has_rules=False)
        assert cover.pairs < reach.sum()
        relaxation = Relaxation(cover, slots)
        for _ in range(30):
            relaxation.improve(Control())
            assert relaxation.reached - 1e-6 <= optimum <= relaxation.bound
        assert relaxation.bound == pytest.approx(optimum, rel=1e-3)
        bounds = relaxation.bounds_if_open()
        forced = relaxed_optimum(cover.matrix.toarray(), cover.weight, slots, bounds.argmin())
        assert forced <= bounds.min() + 1e-9


def test_the_searches_keep_true_gains_and_losses():
    cover, reach = random_cover(0)
    opening = Opening.of(cover, cover.weight.copy(), np.arange(3, dtype=np.int32), 0)
    best, first = opening.chosen, cover.weight @ reach[:3].any(axis=0)
    gained = anneal(opening, np.full(200, 2.0), best, 0.0)
    assert cover.weight @ reach[best].any(axis=0) == first + gained > first
    assert not cover_every_row(opening, Limits.of(None), 2, opening.effort + 50_000)
    times, chosen = reach[opening.chosen].sum(axis=0), opening.chosen
    assert (opening.gain == reach @ (opening.weight * (times == 0))).all()
    assert (opening.loss[chosen] == reach[chosen] @ (opening.weight * (times == 1))).all()


@pytest.mark.seeds(range(60))
def test_plain_coverage_agrees_with_enumeration(monkeypatch, seed):
    monkeypatch.setattr(max_cover, "_FEW_PAIRS", 0)
    problem = random_problem(seed, "coverage")
    if seed % 4:
        problem = replace(problem, budget=None, min_spacing=None, capacity=problem.capacity + 99)
    optimum, outcome = enumerated_optimum(problem), solve_exact(problem, Options(), Control())
    if optimum is not None:
        objective = score_plan(problem, outcome.plan, threads=1).objective
        assert objective == outcome.bound == pytest.approx(optimum), seed


@pytest.mark.parametrize("is_large", [False, True])
def test_the_mip_finishes_what_a_weak_search_leaves(monkeypatch, is_large):
    monkeypatch.setattr(max_cover, "_FEW_PAIRS", 0)
    monkeypatch.setattr(max_cover, "_BREADTHS", (1,))
    monkeypatch.setattr(max_cover, "_FIRST_SWEEPS", 0)
    monkeypatch.setattr(set_cover, "_FIRST_EFFORT_A_PAIR", 0)
    monkeypatch.setattr(set_cover, "_EFFORT_A_PAIR", 0)
    monkeypatch.setattr(program, "MOST_PAIRS_IN_PROCESS", 0 if is_large else 10**6)
    counts = np.random.default_rng(0).integers(1, 50, 200)
    covering = travel_problem(plane(3, 200), 14, "coverage", 150, counts=counts)
    fewest = travel_problem(plane(3, 200), 200, "fewest", 150)
    outcomes = [(covering, solve_exact(covering, Options(), Control(threads=2)))]
    if not is_large:
        outcomes += [(fewest, solve_covering(solve_exact, fewest, Options(), Control()))]
    for problem, outcome in outcomes:
        optimum = solve_mip(problem, Options(), Control()).bound
        assert score_plan(problem, outcome.plan).objective == outcome.bound == optimum


def test_a_share_is_reached_with_the_fewest_sites(monkeypatch):
    monkeypatch.setattr(max_cover, "_FEW_PAIRS", 0)
    for seed in range(6):
        counts, required = (
            3 * np.random.default_rng(seed).integers(1, 9, 60),
            np.arange(60) < seed % 2,
        )
        changes = {"counts": counts, "required": required}
        problem = travel_problem(plane(seed, 60), 60, "fewest", 200, 0.7 + seed / 20, **changes)
        outcome = solve_covering(solve_exact, problem, Options(), Control())
        optimum = solve_mip(problem, Options(), Control()).bound
        assert score_plan(problem, outcome.plan).objective == outcome.bound == optimum


def test_serving_everyone_is_settled_on_both_sides_of_its_limit():
    travel = plane(4, 150)
    fewest = solve_mip(travel_problem(travel, 150, "fewest", 200), Options(), Control())
    k, stages = len(fewest.plan.sites), set()
    too_few = travel_problem(travel, k - 1, "median", 200)
    control = Control(progress=lambda it: stages.add(it.stage))
    assert solve_exact(too_few, Options(), control).infeasible and "branching" not in stages
    enough = solve_exact(replace(too_few, k=k), Options(gap=0.5), Control())
    assert enough.plan.assignment.amount.sum() == 150
