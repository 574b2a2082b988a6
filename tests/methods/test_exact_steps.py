"""Branching on the number of sites, components and the residual MIP, each against enumeration."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from mitlp_opt.core.control import Control
from mitlp_opt.methods.exact import branching, components, search
from mitlp_opt.methods.exact.branching import Branching, Tuning
from mitlp_opt.methods.exact.node import Node
from mitlp_opt.methods.exact.plans import Plans, _objective_step, pruner_for
from mitlp_opt.methods.exact.pricing import Pricer
from mitlp_opt.methods.exact.relaxation import Relaxation
from mitlp_opt.methods.exact.rounding import Rounder
from mitlp_opt.problem.problem import Options
from mitlp_opt.problem.scorer import score_plan
from tests.support.problems import (
    best_assignment_value,
    half_hidden,
    matrix_of,
    problem_from,
    random_problem,
)


def towns(seed, sites_a_town=3):
    """Three towns with opening costs, and a last site that reaches into all of them."""
    rng = np.random.default_rng(seed)
    sites, customers = 3 * sites_a_town + 1, 15
    values = rng.integers(-2, 6, (sites, customers)) * 2.0 if seed % 3 else rng.random((sites, 15))
    town = np.arange(sites) // sites_a_town
    is_near = (town[:, None] == np.arange(customers) // 5) & (rng.random(values.shape) < 0.9)
    is_near[-1] = (rng.random(customers) < 0.4) & (seed % 4 < 2)
    required = np.arange(sites) == (sites - 1 if seed % 4 < 2 else rng.integers(2 * sites))
    problem = problem_from(
        np.where(is_near, values, np.nan),
        int(rng.integers(4, 9)),
        capacity=np.append(rng.choice([3, 4, 5, 6, 99], sites - 1), 99),
        bonus=-rng.integers(1, 6, sites) * (2.0 if seed % 3 else 0.3),
        counts=rng.integers(1, 3, customers),
        exactly_k=seed % 5 == 0,
        serve_all=seed % 2 == 0,
        required=required,
    )
    if seed % 4 == 1 or seed % 10 == 2:  # huge counts with no common divisor, beside single people
        counts = np.where(rng.random(customers) < 0.2, 1, problem.counts * 499_999_993)
        scaled = {"capacity": problem.capacity * 500_000_000, "bonus": problem.bonus * 5e8}
        problem = replace(problem, counts=counts, **scaled)
    return half_hidden(problem) if seed % 7 == 0 else problem


def optimum_of(problem):
    """Every choice of sites is assigned, by the kernel that other tests hold against networkx."""
    pricer = Pricer(problem, Control())
    plans, required = Plans(problem, pricer, Control()), np.flatnonzero(problem.required)
    free = np.flatnonzero(~problem.required)
    for size in [problem.k] if problem.exactly_k else range(len(required), problem.k + 1):
        for sites in itertools.combinations(free, size - len(required)):
            plans.evaluate(np.array([*required, *sites], np.int32))
    return plans.best and plans.best.value


@pytest.fixture(scope="module")
def cases():
    return [(problem, optimum_of(problem)) for problem in map(towns, range(30))]


STEPS = {
    "number": (Branching, "_splits_on_number"),
    "enumerated components": (components.Component, "_enumerated"),
    "searched components": (components.Component, "advance"),
    "mip": (branching, "solve_residual"),
}


@pytest.mark.parametrize("step", STEPS)
def test_each_step_proves_the_optimum_and_never_reports_a_false_bound(step, cases, monkeypatch):
    for heuristic in ("polish", "round", "dive"):  # or good plans would hide a wrong reduction
        monkeypatch.setattr(Rounder, heuristic, lambda *_: None)
    tuning = Tuning(first_residual_after=10**9 if step == "number" else 1)
    if step == "searched components":
        monkeypatch.setattr(components, "_MOST_ENUMERATED", 0)
        monkeypatch.setattr(components, "_FIRST_STEPS", 1)
    if step == "mip":
        monkeypatch.setattr(branching, "components_of", lambda *_: None)
        tuning = replace(tuning, first_mip_after=1, mip_size_a_branch=10**6)
    uses, original = [], getattr(*STEPS[step])
    monkeypatch.setattr(*STEPS[step], lambda *args: uses.append(it := original(*args)) or it)

    for problem, optimum in cases:
        heard = []
        found = search.Search(problem, Options(), Control(progress=heard.append), tuning)
        found.run()
        assert found.finished
        if optimum is None:
            assert found.plans.best is None
            continue
        objective = score_plan(problem, found.plans.best_plan(), threads=1).objective
        noise = 1e-12 * problem.counts.sum()
        assert objective == pytest.approx(optimum, rel=1e-8, abs=noise)
        assert found.bound == pytest.approx(optimum, rel=5e-7, abs=noise)
        assert all(it.bound is None or it.bound >= optimum - noise for it in heard)
        assert all(it.objective is None or it.objective <= optimum + noise for it in heard)
    assert sum(map(bool, uses)) >= 5


@pytest.mark.parametrize("seed", range(40))
def test_the_bound_and_penalties_hold_for_any_range_of_the_number_of_sites(seed):
    problem, rng = random_problem(seed), np.random.default_rng(seed)
    problem = replace(problem, serve_all=False, bonus=rng.normal(-1, 1, len(problem.bonus)))
    pricer = Pricer(problem, Control())
    pruner = pruner_for(problem, pricer, Plans(problem, pricer, Control()), 0.0, Control())
    relaxation = Relaxation(problem, pricer, pruner, Control())
    node = Node.root(problem, rng.random(len(problem.counts)))
    node = node.counting(*np.sort(rng.integers(node.forced, problem.k + 1, 2)).tolist())
    worth, places = (
        relaxation.price(node, exact=len(node.sites)),
        range(node.forced, len(node.sites)),
    )
    base = node.descent.price @ problem.counts + worth[: node.forced].sum()
    totals = {
        choice: base + worth[list(choice)].sum()
        for size in range(node.fewest, node.most + 1)
        for choice in itertools.combinations(places, size - node.forced)
    }
    assert node.value == pytest.approx(max(totals.values()))
    for is_open, penalty in zip((True, False), relaxation.penalties(node), strict=True):
        for place in places:
            left = [total for choice, total in totals.items() if (place in choice) == is_open]
            assert node.value - penalty[place] == pytest.approx(max(left, default=-np.inf))


def test_the_sites_that_it_takes_to_hold_everyone_are_counted_whole():
    problem = problem_from(np.ones((6, 25)), 6, capacity=10, exactly_k=False, serve_all=True)
    assert Node.root(problem, np.zeros(25)).fewest == 3
    assert Node.root(replace(problem, k=2), np.zeros(25)).is_empty


@pytest.mark.parametrize(
    ("unit", "bonus", "crowd", "step"),
    [
        (1, 0, 1, 1),
        (4, -6, 1, 2),
        (1, -30, 20, 10),
        (0.25, 0, 8, 2),
        (0, -7, 3, 7),
        (0.25, 1, 1, 0),
    ],
)
def test_every_objective_is_a_multiple_of_the_step(unit, bonus, crowd, step):
    values = unit * np.array([[1.0, 2, 3], [4, 1, 2]])
    problem = problem_from(values, 2, [2 * crowd, 10**9 + 1], bonus, np.array([1, 2, 3]) * crowd)
    assert _objective_step(problem, values.ravel()) == step
    for sites in ([0], [1], [0, 1]) if step else ():
        earned = best_assignment_value(problem, matrix_of(problem), sites)
        assert (earned + bonus * len(sites)) % step == 0
