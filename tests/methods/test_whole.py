"""Whole customers and least loads, against enumeration and an independent MIP."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import highspy
import numpy as np
import pytest
from scipy import optimize

import mitlp_opt as mo
from mitlp_opt.core.highs import run_highs
from mitlp_opt.core.jit import kernel
from mitlp_opt.methods.whole import bounding, branching, cells, method
from mitlp_opt.methods.whole.knapsack import Items, States, pack
from mitlp_opt.methods.whole.plans import Plans
from tests.support.districts import Districts, matrix_town


def check(town, result, best):
    assert result.status == ("infeasible" if best is None else "optimal"), result.reason
    assert result.objective == pytest.approx(best, abs=1e-6)
    assert not (town.query["whole"] and result.split)


@pytest.mark.seeds(range(210))
def test_exact_agrees_with_enumeration(seed):
    town = Districts.drawn(seed)
    check(town, mo.solve(town.instance(), threads=1), town.best())


@pytest.mark.seeds(range(700, 728))
def test_the_steps_for_large_problems_agree_with_enumeration(seed, monkeypatch):
    monkeypatch.setattr(method, "_MANY_PAIRS", 0)
    monkeypatch.setattr(method, "_MOST_PAIRS", 10**6 * (seed % 2))
    monkeypatch.setattr(branching, "_MANY_PAIRS", 0)
    monkeypatch.setattr(cells, "_CUSTOMERS_A_SITE", 0)
    town = Districts.drawn(seed)
    check(town, mo.solve(town.instance(), threads=1), town.best())


@pytest.mark.seeds(range(300, 328))
def test_the_mip_agrees_with_enumeration(seed):
    town = Districts.drawn(seed)
    check(town, mo.solve(town.instance(), method="mip", threads=1), town.best())


@pytest.mark.seeds(range(400, 421))
def test_local_search_finds_a_plan_and_claims_nothing(seed):
    town = Districts.drawn(seed)
    result, best = mo.solve(town.instance(), method="local-search", threads=1), town.best()
    assert result.bound is None and result.has_plan == (best is not None)


@pytest.mark.seeds(range(500, 535))
def test_given_sites_get_their_best_assignment(seed):
    town = Districts.drawn(seed)
    if not (choices := list(town.choices())):
        return
    is_open, ids = choices[seed % len(choices)], town.sites.id.to_numpy()
    is_old, best = np.arange(len(ids)) >= len(ids) - town.old, town.best([is_open])
    chosen = ids[is_open & ~(is_old & ("close" not in town.query and "move" not in town.query))]
    own = mo.solve(town.instance(), method=lambda view: chosen.tolist(), threads=1)
    assert own.objective == pytest.approx(best)
    if len(new := ids[is_open & ~is_old]):
        scored = mo.score(town.instance(), new, closed=ids[is_old & ~is_open].tolist(), threads=1)
        assert scored.objective == pytest.approx(best)
        assert best is not None or scored.status == "infeasible"


@pytest.mark.parametrize("seed", range(600, 614))
def test_an_exported_model_has_the_same_optimum(seed, tmp_path):
    town, highs = Districts.drawn(seed), highspy.Highs()
    mo.export(town.instance(), tmp_path / "model.lp")
    highs.silent()
    highs.readModel(str(tmp_path / "model.lp"))
    run_highs(highs)
    is_solved = highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
    assert (highs.getObjectiveValue() if is_solved else None) == pytest.approx(town.best())


def town_of(seed, sites=9, customers=30):
    """Too large to enumerate. Returns its values, and the keywords of its instance and query."""
    random = np.random.default_rng(seed)
    counts, k = random.integers(1, 40, customers) * random.choice([1, 1000]), 3 + seed % 2
    counts += random.integers(0, 1 + counts.min() // 2, customers)
    apart = np.linalg.norm(random.random((sites, 1, 2)) - random.random((customers, 2)), axis=2)
    values = (np.rint(-100 * apart) / counts if seed % 3 else -apart) * 1.0
    serve_all = seed % 5 > 0
    values = values if serve_all else 0.4 - apart
    capacity = np.rint(counts.sum() / k * random.uniform(0.9, 1.3, sites))
    least = np.rint(capacity * random.uniform(0.6, 0.9, sites)) * (seed % 4 < 2)
    bonus = -random.random(sites) * np.abs(values * counts).mean() * 3
    given = {"counts": counts, "capacity": capacity, "min_load": least, "bonus": bonus}
    size = {"k": k} if seed % 7 < 3 else {"max_k": k if seed % 7 < 4 else sites}
    return values, given, size | {"serve_all": serve_all, "whole": seed % 8 > 0}


def by_milp(values, given, query):
    sites, customers = values.shape
    counts, each, one = given["counts"], np.eye(sites), np.ones((1, sites))
    load, k = np.kron(each, counts / counts.sum()), query.get("k") or query["max_k"]
    rows = [
        ([np.zeros((customers, sites)), np.kron(one, np.eye(customers))], query["serve_all"], 1),
        ([-each * given["capacity"] / counts.sum(), load], -np.inf, 0),
        ([-each * given["min_load"] / counts.sum(), load], 0, np.inf),
        ([-np.repeat(each, customers, 0), np.eye(values.size)], -np.inf, 0),
        ([one, np.zeros((1, values.size))], query.get("k", 0), k),
    ]
    with ThreadPoolExecutor(1) as thread:  # HiGHS keeps a pool for each thread that calls it
        found = thread.submit(
            optimize.milp,
            -np.append(given["bonus"], values * counts),
            constraints=[optimize.LinearConstraint(np.hstack(it), *ends) for it, *ends in rows],
            integrality=np.append(np.ones(sites), np.full(values.size, query["whole"])),
            bounds=(0, 1),
            options={"mip_rel_gap": 0},
        ).result()
    return found.fun and -found.fun


@pytest.mark.seeds(range(16))
def test_the_tree_alone_agrees_with_another_solver(seed, monkeypatch):
    """Without annealing, the best plan is found only if no bound or fixing cuts it off."""
    monkeypatch.setattr(Plans, "anneal", lambda *_: False)
    monkeypatch.setattr(bounding, "_FEW_PAIRS", 50)
    values, given, query = town_of(seed, customers=18)
    result = mo.solve(mo.Instance.from_matrix(values, **given), **query, threads=1)
    assert result.status != "feasible"
    assert result.objective == pytest.approx(by_milp(values, given, query), rel=2e-6)


@pytest.mark.seeds(range(1, 5))
def test_the_steps_for_large_problems_keep_a_true_bound(seed, monkeypatch):
    random = np.random.default_rng(seed)
    travel = np.linalg.norm(random.random((12, 1, 2)) - random.random((150, 2)), axis=2)
    counts = random.integers(1, 30, 150)
    limits = {"capacity": counts.sum() * 11 // 40, "min_load": counts.sum() // 5 * (seed % 2)}
    city = matrix_town(travel, counts, **limits)
    query = {"goal": "median", "k": 4, "whole": True, "gap": 0.002, "threads": 1}
    plain = mo.solve(city, **query)
    monkeypatch.setattr(method, "_MANY_PAIRS", 0)
    monkeypatch.setattr(branching, "_MANY_PAIRS", 0)
    monkeypatch.setattr(method, "_MOST_PAIRS", 0 if seed % 4 < 2 else 10**6)
    large = mo.solve(city, **query)
    assert large.bound <= plain.objective and large.objective <= 1.02 * plain.objective


@pytest.mark.seeds(range(20))
def test_a_knapsack_is_exact_or_else_bounded(seed):
    random, run = np.random.default_rng(seed), kernel_of_pack()
    subsets = np.array([*itertools.product([0, 1], repeat=9)])
    for most_states in (0, 2, 1000) * 10:
        items, weight = Items.empty(9), random.integers(1, 30, 9)
        gain = random.integers(-4, 5, 9) + random.random(9) * (seed % 2)
        items.gain[:], items.weight[:], items.label[:] = gain, weight, range(9)
        least, most = np.sort(random.integers(0, 150, 2))
        fits = (subsets @ weight >= least) & (subsets @ weight <= most)
        best = (subsets[fits] @ (gain * weight)).max(initial=-np.inf)
        worth, ceiling, _ = run(items, 9, least, most, random.normal(), States.empty(), most_states)
        assert ceiling + 1e-9 >= worth + 1e-9 >= best
        if most_states == 1000:
            assert worth == pytest.approx(best)
            taken = items.part @ (gain * weight)[items.label]
            assert best == -np.inf or taken == pytest.approx(best)


@cache
def kernel_of_pack():
    return kernel(pack.py_func)
